"""The end of a run's console log, or else the traceback that its recorder saw."""

from collections.abc import Sequence

from tsmon.formats.endings.text import last_lines
from tsmon.model.evidence.ranks import Ranks
from tsmon.model.run import Run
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
        return self.report.run.console, _recorded_traceback(self.report.run)

    def text(self, width: int) -> Sequence[Line]:
        """Return the last lines of the run's console log, or else its recorded traceback."""
        console, traceback = self.report.run.console, _recorded_traceback(self.report.run)
        if console:
            ends, origin = console.last_bytes, str(console.path)
        elif traceback:
            ends, origin = (traceback.encode(errors="replace"),), "from the job's recording"
        else:
            return remark(_NO_LOG, width)
        lines: list[Line] = []
        for end in ends:
            for text in last_lines(end):
                row = line(text)
                lines += wrap(text, width) if width_of(row) > width else [row]
        return lines + wrap(origin, width, "dim")


def _recorded_traceback(run: Run) -> str:
    """Return the traceback that a run's recorder saw, if there was one."""
    ranks = run.find(Ranks)
    return next((rank.traceback for rank in ranks.ranks if rank.traceback), "") if ranks else ""
