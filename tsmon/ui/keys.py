"""The one table of keys. The bindings, the footer, the help and docs/keys.md are made from it."""

from typing import NamedTuple

from textual.binding import Binding, BindingType

TABS = (
    "charts",
    "metrics",
    "history",
    "findings",
    "checkpoints",
    "config",
    "log",
    "machine",
)
"""The tabs of the run page, in the order of their number keys."""


class Key(NamedTuple):
    keys: dict[str, int]
    """Characters or Textual's names for keys, each with the action's argument, or 0 for none."""
    action: str
    """Handled by the method `action_<action>` of the innermost widget that binds it."""
    text: str
    hint: str = ""
    """What the footer says of it, if anything."""

    @property
    def label(self) -> str:
        return " ".join(_SPELLINGS.get(key, key) for key in self.keys)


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
    **{f"ctrl+{letter}": f"Ctrl+{letter.upper()}" for letter in "bcflz"},
}

SECTIONS = {
    "Moving": (
        Key({"up": -1, "down": 1, "k": -1, "j": 1}, "move", "previous or next run, row or chart"),
        Key({"pageup": -1, "pagedown": 1, "ctrl+b": -1, "ctrl+f": 1}, "page", "a page up or down"),
        Key({"g": -1, "G": 1, "home": -1, "end": 1}, "edge", "first or last"),
        Key({"enter": 0}, "open", "open the run; show a metric's or finding's chart", "Enter open"),
        Key({"escape": 0}, "back", "drop the cursor, then the filter, then go back", "Esc back"),
        Key(
            {"tab": 1, "shift+tab": -1},
            "cycle",
            "next tab of a run; next chart in the overview",
            "Tab next",
        ),
        Key({str(n): n for n in range(1, len(TABS) + 1)}, "tab", "go to a tab of the run"),
        Key({"[": -1, "]": 1}, "neighbour", "previous or next run, with the view kept", "[] run"),
    ),
    "Runs": (
        Key({"/": 0}, "filter", "filter the runs, or a run's metrics", "/ filter"),
        Key({"s": 0}, "sort", "sort by a column, hyperparameter or metric", "s sort"),
        Key({"r": 0}, "reverse", "reverse the order"),
        Key({"C": 0}, "column", "add or remove a column"),
        Key({"space": 0}, "mark", "mark the run for comparing", "Space mark"),
        Key({"a": 0}, "mark_all", "mark all that the filter shows, or none"),
        Key({"c": 0}, "compare", "compare the marked runs, else all shown", "c compare"),
        Key({"m": 0}, "metric", "choose the metric to compare by", "m metric"),
        Key({"e": 0}, "explain", "explain the finding", "e explain"),
        Key({"y": 0}, "copy_path", "copy the run's or checkpoint's path", "y copy path"),
        Key({"Y": 0}, "copy_diagnosis", "copy the diagnosis as plain text", "Y copy"),
    ),
    "Charts": (
        Key({"f": 0}, "fill", "fill the screen with the chart, and back", "f full"),
        Key(
            {"left": -1, "right": 1, "h": -1, "l": 1},
            "cursor",
            "move the cursor; scroll the history's columns",
            "←→ cursor",
        ),
        Key({",": -1, ".": 1}, "point", "move the cursor by one point"),
        Key(
            {"^": 1, "_": -1}, "extreme", "cursor to the highest or lowest value in view", "^ peak"
        ),
        Key({"n": 1, "N": -1}, "finding", "cursor to the next or previous finding"),
        Key({"K": 0}, "checkpoint", "cursor to the next checkpoint"),
        Key({"b": 0}, "best", "cursor to the best step"),
        Key({"+": 1, "-": -1, "=": 1}, "zoom", "zoom in or out, around the cursor", "+- zoom"),
        Key({"<": -1, ">": 1}, "pan", "pan; at the right edge the view follows new data"),
        Key({"t": 0}, "tail", "show the last 100, 1,000, 10,000... steps"),
        Key({"w": 1, "W": -1}, "smooth", "smoothing: auto, off, light, medium, strong", "w smooth"),
        Key({"L": 0}, "log", "log scale", "L log"),
        Key({"o": 0}, "clip", "scale to the outliers, or mark them at the edge"),
        Key({"x": 0}, "axis", "x axis: step, epoch, time, tokens"),
        Key({"0": 0}, "reset", "reset the view", "0 reset"),
        Key({"p": 0}, "pin", "pin the metric to the overview, or unpin it", "p pin"),
    ),
    "Everywhere": (
        Key({"?": 0}, "help", "keys, symbols and rules", "? help"),
        Key({"T": 0}, "theme", "dark or light"),
        Key({"ctrl+l": 0}, "repaint", "redraw the screen"),
        Key({"ctrl+z": 0}, "suspend", "suspend; `fg` brings it back"),
        Key({"q": 0, "ctrl+c": 0}, "quit", "quit", "q quit"),
    ),
}
BY_ACTION = {key.action: key for keys in SECTIONS.values() for key in keys}

MOUSE = (
    "A click selects a row or a tab, or puts the cursor on a chart. "
    "The wheel scrolls a list and zooms a chart."
)
LEGEND = {
    "✖ ▲ ·": "an error, a warning, a note; on a chart, its onset",
    "?": "a file of the run cannot be read",
    "●": "an evaluation; in the table, a run with no flag",
    "★": "the best evaluation",
    "×": "a value that is NaN or infinite",
    "↑ ↓": "a value beyond the chart's edge",
}


def bindings(*actions: str, priority: bool = False) -> list[BindingType]:
    """Textual's bindings for all the keys of these actions."""
    found: list[BindingType] = []
    for action in actions:
        entry = BY_ACTION[action]
        for key, argument in entry.keys.items():
            call = f"{action}({argument})" if argument else action
            name = key.replace(",", "comma")  # To Textual, a comma separates keys.
            found.append(Binding(name, call, entry.text, priority=priority))
    return found


def markdown() -> str:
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
