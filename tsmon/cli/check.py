"""`tsmon check`."""

from argparse import Namespace
from collections.abc import Iterator, Sequence

from tsmon.cli.common import reaches, read
from tsmon.model.verdict import Report
from tsmon.output.console import terminal_width, write
from tsmon.output.diagnosis import diagnosis, why_empty
from tsmon.output.document import document
from tsmon.output.run_table import tally
from tsmon.query.order import by_urgency
from tsmon.settings import UsageError
from tsmon.text.lines import BLANK, Line, line, wrap


def run(arguments: Namespace) -> int:
    if arguments.follow or arguments.test_alert:
        from tsmon.cli import follow

        return follow.run(arguments)
    for flag in ("until", "notify", "exec", "interval"):
        if getattr(arguments, flag):
            raise UsageError(f"--{flag} needs --follow")
    survey = read(arguments)
    reports = by_urgency(survey.reports, survey.now)
    if arguments.json:
        print(document(reports, survey.problems, survey.now))
    elif reports:
        # Whole sentences on one line are easier to search for in a log.
        write(_lines(reports, min(width, 120) if (width := terminal_width()) else 10_000))
    failing = any(
        reaches(f.severity, arguments.fail_on) for report in reports for f in report.findings
    )
    return 1 if failing else survey.status


def _lines(reports: Sequence[Report], width: int) -> Iterator[Line]:
    for report in reports:
        rows = diagnosis(report, width - 2)
        rows += wrap(reason, width - 2, "dim") if (reason := why_empty(report)) else []
        if rows:
            yield line(
                (report.run.name, "bold"),
                (f"  {report.status.state}, {report.run.position}", "dim"),
            )
            yield from ((*line("  "), *row) for row in rows)
            yield BLANK
    flagged = any(report.worst for report in reports)
    yield tally(reports) + (() if flagged else line((" · ", "dim"), ("no flags", "good")))
