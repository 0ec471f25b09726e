"""What the overview and the run page share: the selected run's charts, its verdict, and the keys that act on it."""

from collections.abc import Callable, Sequence

from tsmon.charts import chart as charts
from tsmon.charts.chart import Chart
from tsmon.health import manual
from tsmon.health.resume import rotation_warning, split_resume_line, spoils
from tsmon.model.curves import Curves
from tsmon.model.verdict import SYMBOLS, Finding, Report, State
from tsmon.output.diagnosis import diagnosis, problem_lines, progress, why_empty
from tsmon.text.lines import Line, join, line, plain, width_of, wrap
from tsmon.text.numbers import counted
from tsmon.ui.chart_grid import ChartGrid
from tsmon.ui.pages.text import TextPage
from tsmon.ui.parts import Host

CHART_HINTS = ("cursor", "zoom", "fill", "smooth", "log", "extreme", "reset", "pin")


def run_grid(host: Host, names: Callable[[Curves], Sequence[str]]) -> ChartGrid:
    """A grid of the selected run's charts."""
    session = host.session

    def build(name: str) -> Chart:
        assert session.report is not None
        return charts.of_run(session.report, session.report.run.curves.families[name])

    def reports() -> list[Report]:
        return [session.report] if session.report else []

    return ChartGrid(
        host, lambda: names(session.report.run.curves) if session.report else [], build, reports
    )


def facts_line(report: Report, now: float, width: int, lead: Line = ()) -> Line:
    """As many facts about where the run stands as fit."""
    parts = [lead] if lead else []
    for fact in progress(report, now):
        if sum(width_of(part) + 3 for part in parts) + len(fact) <= width:
            parts.append(line((fact, "dim")))
    return join(parts, line((" · ", "faint")))


def verdict(report: Report, now: float, width: int, height: int) -> list[Line]:
    """The root cause, where to resume, and how old that knowledge is, in at most `height` lines."""
    run, indent = report.run, line("  ")
    lead = next(iter(report.flags), None)
    lines: list[Line] = []
    if lead:
        mark = line((f"{SYMBOLS[lead.severity]} ", lead.severity))
        lines += wrap(lead.message, width, "bold", mark, most=max(1, min(2, height - 1)))
        others = len(report.flags) - 1
        notes = (
            [f"Last checkpoint before it: {lead.checkpoint_before.name}."]
            if _resumes(lead) and lead.checkpoint_before
            else []
        )
        urgent = rotation_warning(run, report.status, lead)
        notes = [urgent] if urgent else notes
        notes += [f"{counted(others, 'more flag')}."] if others else []
        lines += wrap(" ".join(notes), width, "warning" if urgent else "", indent, most=1)
    for problem in run.problems[: max(0, height - len(lines) - bool(lines))][:2]:
        lines += problem_lines(problem, width, run, most=2)
    if not lines and run.curves.history.size:
        note = next(iter(report.findings), None)
        ok = line(
            ("● ", "good"), "No flags" if report.status.state is not State.WAITING else "Waiting"
        )
        lines.append(facts_line(report, now, width, ok))
        lines += wrap(note.message, width, "dim", line(("· ", "note")), most=1) if note else []
    else:
        lines += [(*indent, *facts)] if (facts := facts_line(report, now, width - 2)) else []
    if (reason := why_empty(report)) and height > len(lines):
        lines += wrap(reason, width, "dim", indent, most=height - len(lines))
    if lead and height > len(lines):
        advice = split_resume_line(lead.advice)[0].removeprefix(
            rotation_warning(run, report.status, lead) or ""
        )
        lines[-1:-1] = wrap(advice.strip(), width, "", indent, most=height - len(lines))
    return lines[:height]


def _resumes(finding: Finding) -> bool:
    return spoils(finding) or finding.metric is None


def explain(host: Host, finding: Finding | None) -> None:
    host.push(
        TextPage(
            host, lambda width: manual.page(finding.rule, width) if finding else manual.index(width)
        )
    )


class RunActions:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._session = host.session

    def do_neighbour(self, amount: int) -> None:
        self._session.select(self._session.index + amount)

    def do_mark(self, _: int) -> None:
        if (report := self._session.report) and self._session.marks.pop(
            report.run.path, None
        ) is None:
            self._session.mark(report.run.path)

    def do_explain(self, _: int) -> None:
        report = self._session.report
        explain(self._host, next(iter(report.findings), None) if report else None)

    def do_copy_path(self, _: int) -> None:
        if report := self._session.report:
            self._host.copy(str(report.run.path))

    def do_copy_diagnosis(self, _: int) -> None:
        if report := self._session.report:
            heading = line(f"{report.run.name}: {report.status.state}, {report.run.position}")
            self._host.copy(
                "\n".join(
                    map(plain, (heading, *(diagnosis(report, 10_000) or [line("No findings.")])))
                )
            )
