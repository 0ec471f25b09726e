"""A run's checkpoints."""

from tsmon.model.run import Checkpoint
from tsmon.output.checkpoint_table import checkpoint_table
from tsmon.text.lines import Line, line
from tsmon.ui.parts import Host
from tsmon.ui.tabs.base import ListTab, Show, empty


class CheckpointsTab(ListTab):
    def __init__(self, host: Host, show: Show) -> None:
        super().__init__(host, show, from_end=True)

    def hints(self) -> list[str]:
        return ["copy_path", "open"]

    def _checkpoint(self) -> Checkpoint | None:
        return next(iter(self.report.run.checkpoints[self.rows.index :]), None)

    def render(self, width: int, height: int) -> list[Line]:
        run = self.report.run
        if not run.checkpoints:
            interval = None if run.finished else run.interval("save")
            due = (
                f" The next save is due at step {(run.step // interval + 1) * interval}."
                if interval
                else ""
            )
            return empty(f"No checkpoint is on disk.{due}", width)
        header, *rows = checkpoint_table(self.report, self.session.clock(), width - 2)
        body = [self.row(at, rows[at], width) for at in self.rows.visible(len(rows), height - 1)]
        return [(*line("  "), *header), *body]

    def do_open(self, _: int) -> None:
        if checkpoint := self._checkpoint():
            self.show(None, checkpoint.step)

    def do_copy_path(self, _: int) -> bool:
        if checkpoint := self._checkpoint():
            self.host.copy(str(checkpoint.path))
        return checkpoint is not None
