"""`tsmon check`."""

from argparse import Namespace
from collections.abc import Iterator, Sequence

from tsmon.cli import exits
from tsmon.cli.common import reaches, read
from tsmon.model.report import Report, State
from tsmon.output.console import terminal_width, write
from tsmon.output.diagnosis import diagnosis, run_heading, why_empty
from tsmon.output.document import document
from tsmon.output.run_state import tally
from tsmon.query.order import by_urgency
from tsmon.settings import UsageError
from tsmon.text.lines import BLANK, Line, line, width_of, wrap
from tsmon.text.numbers import counted

_WIDEST_TO_READ = 120
# In a log or a pipe, whole sentences on one line are easier to search for.
_UNWRAPPED = 10_000
_INDENT = line("  ")
_FOLLOWING_FLAGS = (
    *("until", "every", "notify", "exec", "interval"),
    *("alert-verdicts", "guard", "stop-broken"),
)


def run(arguments: Namespace) -> int:
    """Run `tsmon check`: print the findings, and return a status that fails on grave ones."""
    if arguments.follow or arguments.test_alert:
        from tsmon.cli import follow  # Deferred: a single check needs no monitor and no alerts.

        return follow.run(arguments)
    for flag in _FOLLOWING_FLAGS:
        if getattr(arguments, flag.replace("-", "_")):
            raise UsageError(f"--{flag} needs --follow")
    survey = read(arguments)
    reports = by_urgency(survey.reports, survey.now)
    if arguments.json:
        print(document(reports, survey.problems, survey.now))
    elif reports:
        write(_lines(reports))
    findings = [finding for report in reports for finding in report.findings]
    if any(reaches(finding.severity, arguments.fail_on) for finding in findings):
        return exits.FAILED
    return survey.status


def _lines(reports: Sequence[Report]) -> Iterator[Line]:
    """Yield a paragraph for each run of which there is something to say, and then the totals."""
    columns = terminal_width()
    width = min(columns, _WIDEST_TO_READ) if columns else _UNWRAPPED
    width -= width_of(_INDENT)
    for report in reports:
        rows = diagnosis(report, width)
        if reason := why_empty(report):
            rows += wrap(reason, width, "dim")
        if rows:
            yield run_heading(report)
            yield from (_INDENT + row for row in rows)
            yield BLANK
    totals = tally(reports)
    if not any(report.worst for report in reports):
        totals += line((" · ", "dim"), ("no flags", "good"))
    yield totals
    if unknown := sum(map(_has_unknown_fate, reports)):
        runs = counted(unknown, "unfinished run")
        text = f"No process was found for {runs}, so tsmon cannot tell if training goes on."
        yield from wrap(text, width, "dim")


def _has_unknown_fate(report: Report) -> bool:
    """Return whether a run counts as unfinished or running only for want of any word of its end."""
    is_open = report.status.state in (State.RUNNING, State.UNFINISHED)
    return is_open and not report.run.is_alive
