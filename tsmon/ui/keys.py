"""The one table of keys. The bindings, the footer, the help and docs/keys.md are made from it."""

from typing import NamedTuple

from textual.binding import Binding, BindingType

TABS = (
    "charts",
    "metrics",
    "history",
    "flags",
    "checkpoints",
    "config",
    "log",
    "machine",
    "completions",
)
"""The tabs of the run page, in the order of their number keys."""


class Key(NamedTuple):
    """One action, with its keys and its descriptions."""

    keys: dict[str, int]
    """Characters or Textual's names for keys, each with the action's argument, or 0 for none."""
    action: str
    """The action's name. The innermost widget that binds it has a method `action_<name>`."""
    text: str
    hint: str = ""
    """What the footer says of it, unless a page has words of its own."""

    @property
    def label(self) -> str:
        return " ".join(_SPELLINGS.get(key, key) for key in self.keys)

    @property
    def first_keys(self) -> dict[int, str]:
        """For each argument, the label of the first key that gives it."""
        found: dict[int, str] = {}
        for key, argument in self.keys.items():
            found.setdefault(argument, _SPELLINGS.get(key, key))
        return found

    @property
    def brief(self) -> str:
        return _BRIEFS.get(self.action, self.text)

    def call(self, argument: int) -> str:
        return f"{self.action}({argument})" if argument else self.action


_SPELLINGS = {
    "up": "↑",
    "down": "↓",
    "left": "←",
    "right": "→",
    "enter": "Enter",
    "escape": "Esc",
    "space": "Space",
    "tab": "Tab",
    "shift+tab": "Shift+Tab",
    "pageup": "PgUp",
    "pagedown": "PgDn",
    "home": "Home",
    "end": "End",
    **{f"ctrl+{letter}": f"Ctrl+{letter.upper()}" for letter in "bcfklpz"},
}

SECTIONS = {
    "Moving": (
        Key({"up": -1, "down": 1, "k": -1, "j": 1}, "move", "previous or next run, row or chart"),
        Key({"pageup": -1, "pagedown": 1, "ctrl+b": -1, "ctrl+f": 1}, "page", "a page up or down"),
        Key({"g": -1, "G": 1, "home": -1, "end": 1}, "edge", "first or last"),
        Key({"enter": 0}, "open", "open the run; show a row's chart or text", "Enter open"),
        Key(
            {"escape": 0},
            "back",
            "hide the cursor, else clear the filter, else go back",
            "Esc back",
        ),
        Key(
            {"tab": 1, "shift+tab": -1},
            "cycle",
            "next tab of a run; next chart in the overview",
        ),
        Key({str(n): n for n in range(1, len(TABS) + 1)}, "tab", "go to a tab of the run"),
        Key({"[": -1, "]": 1}, "neighbour", "previous or next run, in the same view", "[] run"),
    ),
    "Runs": (
        Key({"/": 0}, "filter", "filter the runs, or a run's metrics", "/ filter"),
        Key({"s": 0}, "sort", "sort the runs, or a run's metrics", "s sort"),
        Key({"r": 0}, "reverse", "reverse the order"),
        Key({"C": 0}, "column", "add or remove a column"),
        Key({"space": 0}, "mark", "mark a run to compare, or a metric for one chart", "Space mark"),
        Key({"a": 0}, "mark_all", "mark all that the filter shows, or none"),
        Key({"c": 0}, "compare", "compare the marked runs, else all shown", "c compare"),
        Key({"m": 0}, "metric", "choose the metric to compare by", "m metric"),
        Key({"M": 0}, "also", "add or remove a further metric to compare by", "M more"),
        Key({"v": 0}, "versus", "compare the scores against each hyperparameter", "v versus"),
        Key({"H": 0}, "hide", "hide the run, or bring it back; it still alerts", "H hide"),
        Key({"u": 0}, "hidden", "show the hidden runs, or the others again"),
        Key({"e": 0}, "explain", "explain the flag; without one, list the rules", "e explain"),
        Key({"y": 0}, "copy_path", "copy the run's or checkpoint's path", "y copy path"),
        Key(
            {"Y": 0}, "copy_diagnosis", "copy the diagnosis, or a comparison as Markdown", "Y copy"
        ),
    ),
    "Actions, which ask first": (
        Key({"ctrl+k": 0}, "keep", "keep the selected or last healthy checkpoint", "Ctrl+K keep"),
        Key({"S": 0}, "save", "ask the job to save now"),
        Key({"X": 0}, "stop", "stop the job; under `run --control` it saves first"),
    ),
    "Charts": (
        Key({"f": 0}, "fill", "fill the screen with the chart, and back", "f full"),
        Key(
            {"left": -1, "right": 1, "h": -1, "l": 1},
            "cursor",
            "move the cursor; scroll the history's columns; another step's completions",
            "←→ cursor",
        ),
        Key({",": -1, ".": 1}, "point", "move the cursor by one point"),
        Key({"^": 1, "_": -1}, "extreme", "cursor to the highest or lowest value in view"),
        Key({"n": 1, "N": -1}, "finding", "cursor to the next or previous flag"),
        Key({"K": 0}, "checkpoint", "cursor to the next checkpoint"),
        Key({"b": 0}, "best", "cursor to the best step"),
        Key({"+": 1, "-": -1, "=": 1}, "zoom", "zoom in or out, around the cursor", "+- zoom"),
        Key({"<": -1, ">": 1}, "pan", "pan; at the right edge the view follows new data"),
        Key({"t": 0}, "tail", "show the last 100, 1,000, 10,000... steps"),
        Key({"w": 1, "W": -1}, "smooth", "smoothing: auto, off, light, medium, strong", "w smooth"),
        Key({"L": 0}, "log", "log or linear scale", "L log"),
        Key({"o": 0}, "clip", "scale to the outliers, or mark them at the edge"),
        Key({"x": 0}, "axis", "x axis: step, epoch, time, tokens"),
        Key({"0": 0}, "reset", "reset the view", "0 reset"),
        Key({"p": 0}, "pin", "pin the metric to the overview, or unpin it", "p pin"),
    ),
    "Everywhere": (
        Key({"?": 0}, "help", "keys and symbols", "? help"),
        Key(
            {":": 0, "ctrl+p": 0},
            "palette",
            "find an action or run; go to a step; set the y range",
            ": find",
        ),
        Key({"T": 0}, "theme", "theme: dark or light"),
        Key({"ctrl+l": 0}, "repaint", "redraw the screen"),
        Key({"ctrl+z": 0}, "suspend", "suspend; `fg` brings it back"),
        Key({"q": 0, "ctrl+c": 0}, "quit", "quit", "q quit"),
    ),
}
BY_ACTION = {key.action: key for keys in SECTIONS.values() for key in keys}

MAIN_ACTIONS = (
    *("move", "open", "back", "cycle", "compare", "filter"),
    *("fill", "cursor", "zoom", "explain", "palette", "quit"),
)
"""The help opens on these."""

# For the help, where a text is too long to stand in one of its columns.
_BRIEFS = {
    "move": "run, row or chart",
    "open": "open the run or row",
    "back": "back",
    "cycle": "next tab or chart",
    "neighbour": "previous or next run",
    "filter": "filter runs or metrics",
    "sort": "sort",
    "mark": "mark a run or metric",
    "mark_all": "mark all or none",
    "compare": "compare runs",
    "metric": "metric to compare by",
    "also": "compare a further metric",
    "versus": "score by hyperparameter",
    "hide": "hide or unhide the run",
    "hidden": "show the hidden runs",
    "explain": "explain the flag or rules",
    "copy_path": "copy the path",
    "copy_diagnosis": "copy diagnosis or ranking",
    "keep": "keep a checkpoint",
    "stop": "stop the job",
    "fill": "one chart, full screen",
    "cursor": "move the cursor",
    "point": "cursor by one point",
    "extreme": "cursor to peak or low",
    "finding": "cursor to a flag",
    "checkpoint": "cursor to a checkpoint",
    "zoom": "zoom",
    "pan": "pan",
    "tail": "show the last steps",
    "smooth": "smoothing",
    "clip": "scale to the outliers",
    "axis": "x axis: epoch, time...",
    "pin": "pin to the overview",
    "palette": "find action, run or step",
    "suspend": "suspend",
}
# For the palette, the name of each way that an action can go.
_WAYS: dict[str, dict[int, str]] = {
    "move": {-1: "move up", 1: "move down"},
    "page": {-1: "page up", 1: "page down"},
    "edge": {-1: "go to the first row", 1: "go to the last row"},
    "cycle": {-1: "previous tab, chart or metric", 1: "next tab, chart or metric"},
    "tab": {number: f"{name} tab" for number, name in enumerate(TABS, 1)},
    "neighbour": {-1: "previous run", 1: "next run"},
    "cursor": {-1: "cursor left", 1: "cursor right"},
    "point": {-1: "cursor to the previous point", 1: "cursor to the next point"},
    "extreme": {-1: "cursor to the lowest value", 1: "cursor to the highest value"},
    "finding": {-1: "cursor to the previous flag", 1: "cursor to the next flag"},
    "zoom": {-1: "zoom out", 1: "zoom in"},
    "pan": {-1: "pan left", 1: "pan right"},
    "smooth": {-1: "smoothing: the previous level", 1: "smoothing: the next level"},
    "axis": {0: "x axis: step, epoch, time, tokens"},
}

MOUSE = (
    "A click selects a row or a tab, or puts the cursor on a chart. "
    "The wheel scrolls a list and zooms a chart."
)
LEGEND = {
    "✖ ▲ ·": "error, warning, note",
    "?": "a file cannot be read",
    "● ✓": "running, finished",
    "○ ■": "waiting, not running",
    "≈ ~": "recent mean, estimate",
    "⠶": "an evaluation",
    "[t]": "the line marked with a t",
    "★": "the best evaluation or run",
    "░": "forecast for the run's end",
    "↻": "training resumed here",
    "×": "NaN or infinite",
    "↑ ↓": "beyond the chart's edge",
}


def bindings(*actions: str, priority: bool = False) -> list[BindingType]:
    """Return Textual's bindings for all the keys of these actions."""
    found: list[BindingType] = []
    for action in actions:
        entry = BY_ACTION[action]
        for key, argument in entry.keys.items():
            name = key.replace(",", "comma")  # To Textual, a comma separates keys.
            found.append(Binding(name, entry.call(argument), entry.text, priority=priority))
    return found


class PaletteEntry(NamedTuple):
    name: str
    key: str
    call: str
    """As a binding spells it."""


def commands() -> list[PaletteEntry]:
    """Return what the palette offers. Moving about comes last, since it needs no palette."""
    entries = sorted(BY_ACTION.values(), key=lambda entry: entry in SECTIONS["Moving"])
    return [
        PaletteEntry(
            _WAYS.get(entry.action, {}).get(argument, entry.brief), key, entry.call(argument)
        )
        for entry in entries
        for argument, key in entry.first_keys.items()
        if entry.action != "palette"
    ]


def markdown() -> str:
    """Return the text of docs/keys.md."""
    parts = ["# Keys", "<!-- Generated from the key table by `make docs`. -->"]
    for section, entries in SECTIONS.items():
        rows = ["| Keys | Action |", "|---|---|"]
        for entry in entries:
            label = " ".join(f"`{word}`" for word in entry.label.split())
            rows.append(f"| {label} | {entry.text} |")
        parts += [f"## {section}", "\n".join(rows)]
    rows = ["| Symbol | Meaning |", "|---|---|"]
    rows += [f"| `{symbol}` | {text} |" for symbol, text in LEGEND.items()]
    parts += ["## Mouse", MOUSE, "## Symbols", "\n".join(rows)]
    return "\n\n".join(parts) + "\n"
