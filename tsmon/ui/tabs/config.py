"""Where a run is, and its arguments."""

from collections.abc import Sequence

from tsmon.text.lines import BLANK, Line
from tsmon.ui.tabs.base import RunTab, remark
from tsmon.ui.widgets.scrolling import TextView, labelled

_NO_ARGUMENTS = (
    "The other arguments are in training_args.bin or a tfevents file, and neither was found."
)


class ConfigTab(RunTab, TextView):
    def subject(self) -> object:
        return self.report

    def text(self, width: int) -> Sequence[Line]:
        """Return where the run is and was read from, and then its training arguments."""
        run = self.report.run
        places = {"path": str(run.path), "read from": ", ".join(run.read_from) or "nothing yet"}
        places |= {fact.label: fact.text for fact in run.evidence if fact.label}
        longest = max(len(name) for name in (*places, *run.arguments))
        column = min(longest + 2, width // 2)
        lines: list[Line] = []
        for name, place in places.items():
            lines += labelled(name, "dim", place, column, width)
        lines.append(BLANK)
        for name, value in run.arguments.items():
            lines += labelled(name, "dim", str(value), column, width)
        if "learning_rate" not in run.arguments:
            lines += remark(_NO_ARGUMENTS, width)
        return lines
