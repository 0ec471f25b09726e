"""`tsmon list`."""

from argparse import Namespace

from tsmon.cli.common import read
from tsmon.output import run_table
from tsmon.output.console import say, terminal_width, write
from tsmon.output.document import document
from tsmon.query.fields import QueryError, check_field
from tsmon.query.filter import matching
from tsmon.query.order import by_field, by_urgency
from tsmon.settings import UsageError
from tsmon.text.table import table


def run(arguments: Namespace) -> int:
    survey = read(arguments)
    now, sort = survey.now, arguments.sort
    try:
        fields = [
            check_field(field, survey.reports)
            for field in (*arguments.column, *([sort] if sort else []))
        ]
        reports = matching(survey.reports, arguments.filter, now)
    except QueryError as error:
        raise UsageError(str(error)) from None
    if sort:
        reports = by_field(reports, fields[-1], arguments.reverse, now)
    else:
        reports = by_urgency(reports, now)[:: -1 if arguments.reverse else 1]
    if arguments.json:
        print(document(reports, survey.problems, now))
    elif reports:
        extra = [field for field in dict.fromkeys(fields) if field not in run_table.COLUMN_OF]
        rows = [run_table.cells(report, now, extra) for report in reports]
        write(table(run_table.headings(extra), rows, terminal_width()))
        survey.mention_problems()
    elif survey.reports:
        say("no run matches the filter")
    return survey.status
