"""`tsmon list`."""

from argparse import Namespace
from collections.abc import Sequence

from tsmon.cli.common import Survey, read
from tsmon.model.report import Report
from tsmon.output import run_table
from tsmon.output.console import say, terminal_width, write
from tsmon.output.document import document
from tsmon.query.fields import QueryError, check_field
from tsmon.query.filter import matching
from tsmon.query.order import by_field, by_place, by_urgency
from tsmon.settings import UsageError
from tsmon.text.lines import Line
from tsmon.text.table import table, with_numbers


def run(arguments: Namespace) -> int:
    """Run `tsmon list`: print the filtered and sorted runs as a table or as JSON."""
    survey = read(arguments)
    try:
        fields = _fields(arguments, survey)
        reports = _rows(arguments, survey)
    except QueryError as error:
        raise UsageError(str(error)) from None
    if arguments.json:
        print(document(reports, survey.problems, survey.now))
    elif reports:
        write(_table(reports, fields, survey))
        survey.mention_problems()
    elif survey.reports:
        say("no run matches the filter")
    return survey.status


def _fields(arguments: Namespace, survey: Survey) -> list[str]:
    """Return the fields of `--column` and `--sort`. Raises QueryError for an unknown one."""
    words = list(arguments.column)
    if arguments.sort:
        words.append(arguments.sort)
    return [check_field(word, survey.reports) for word in words]


def _rows(arguments: Namespace, survey: Survey) -> list[Report]:
    """Return the runs that match the filter, in the order that was asked for."""
    reports = matching(survey.reports, arguments.filter, survey.now)
    if arguments.sort:
        field = check_field(arguments.sort, survey.reports)
        return by_field(reports, field, reverse=arguments.reverse, now=survey.now)
    reports = by_urgency(reports, survey.now)
    if not arguments.json:
        reports = by_place(reports, survey.now)
    if arguments.reverse:
        reports.reverse()
    return reports


def _table(reports: Sequence[Report], fields: Sequence[str], survey: Survey) -> list[Line]:
    columns = run_table.columns_for(reports, run_table.extra_fields(fields, reports), survey.now)
    # A pipe has no edge at which further metrics would give way, and `--column` adds them.
    columns = columns._replace(metrics=(), is_live=False, in_steps=True)
    rows = [run_table.cells(report, survey.now, columns) for report in reports]
    width = terminal_width()
    return table(run_table.headings(columns, width), with_numbers(rows), width)
