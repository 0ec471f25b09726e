"""A run's checkpoints."""

from collections.abc import Sequence
from pathlib import Path

from tsmon.output.checkpoint_table import checkpoint_table
from tsmon.text.lines import Line
from tsmon.ui import keys
from tsmon.ui.tabs.base import RunTab, ShowChart, remark
from tsmon.ui.widgets.panel import indented
from tsmon.ui.widgets.scrolling import RowList


class CheckpointsTab(RunTab, RowList):
    BINDINGS = keys.bindings("open")
    HINTS = ("copy_path", "open", "keep")
    FROM_END = True

    @property
    def path(self) -> Path:
        run = self.report.run
        return run.checkpoints[self.selected].path if run.checkpoints else run.path

    def count(self) -> int:
        return len(self.report.run.checkpoints)

    def empty(self, width: int) -> Sequence[Line]:
        """Return the text for a run with no checkpoint, with when its next save is due."""
        run, text = self.report.run, "No checkpoint is on disk."
        interval = run.interval("save")
        if interval and not run.finished:
            text += f" The next save is due at step {(run.step // interval + 1) * interval}."
        return remark(text, width)

    def table(self, rows: range, width: int) -> Sequence[Line]:
        header, *body = checkpoint_table(self.report, self.session.clock(), width - 1)
        return [indented(row) for row in (header, *body[rows.start : rows.stop])]

    def action_open(self) -> None:
        if self.count():
            self.post_message(ShowChart(step=self.report.run.checkpoints[self.selected].step))
