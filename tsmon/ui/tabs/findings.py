"""A run's findings with their advice, and the files that could not be read."""

from tsmon.model.verdict import Finding
from tsmon.output.diagnosis import finding_lines, problem_lines
from tsmon.text.lines import BLANK, Line, line, plain, width_of, wrap
from tsmon.ui.run_parts import explain
from tsmon.ui.tabs.base import ListTab, empty

_WIDEST = 120


class FindingsTab(ListTab):
    _owners: tuple[int, ...] = ()
    """For each line in view, its finding."""

    def hints(self) -> list[str]:
        return ["open", "explain", "copy_diagnosis"]

    def _finding(self) -> Finding | None:
        return next(iter(self.report.findings[self.rows.index :]), None)

    def render(self, width: int, height: int) -> list[Line]:
        report, room = self.report, min(width - 2, _WIDEST)
        blocks = [finding_lines(finding, room) for finding in report.findings]
        blocks += [
            problem_lines(problem, room, report.run) for problem in report.run.problems[:200]
        ]
        if not blocks:
            return empty("No findings. `e` lists what tsmon looks for.", width)
        # The line to resume with is longer than a narrow pane, and none of it may be lost.
        blocks = [[part for row in block for part in _folded(row, room)] for block in blocks]
        self.rows.visible(len(blocks), len(blocks))
        first = 0
        while (
            first < self.rows.index
            and sum(len(b) + 1 for b in blocks[first : self.rows.index + 1]) > height + 1
        ):
            first += 1
        lines: list[Line] = []
        self._owners = ()
        for at, (heading, *rest) in enumerate(blocks[first:], first):
            lines += [
                self.rows.dress(at, heading, width),
                *((*line(" "), *row) for row in rest),
                BLANK,
            ]
            self._owners += (at,) * (len(rest) + 2)
        return lines

    def point(self, x: int, y: int, wheel: int) -> None:
        self.rows.go(
            self._owners[y] if y < len(self._owners) and not wheel else self.rows.index + wheel
        )

    def do_open(self, _: int) -> None:
        if finding := self._finding():
            self.show(finding.metric, finding.first_step)

    def do_explain(self, _: int) -> None:
        explain(self.host, self._finding())


def _folded(row: Line, width: int) -> list[Line]:
    return (
        [row]
        if width_of(row) <= width
        else wrap(plain(row).strip(), width, row[-1].style, line("    "))
    )
