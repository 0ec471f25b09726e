"""The end of a run's console log."""

from collections.abc import Sequence

from tsmon.formats.endings.text import last_lines
from tsmon.text.lines import Line, line, width_of, wrap
from tsmon.ui.tabs.base import RunTab, remark
from tsmon.ui.widgets.scrolling import TextView

_NO_LOG = (
    "No console log was found for this run. Redirect the script's output to a .log file in the "
    "run's folder, or name the log with --logs GLOB."
)


class LogTab(RunTab, TextView):
    FROM_END = True

    def subject(self) -> object:
        return self.report.run.console

    def text(self, width: int) -> Sequence[Line]:
        console = self.report.run.console
        if console is None:
            return remark(_NO_LOG, width)
        lines: list[Line] = []
        for end in console.last_bytes:
            for text in last_lines(end):
                row = line(text)
                lines += wrap(text, width) if width_of(row) > width else [row]
        return lines + wrap(str(console.path), width, "dim")
