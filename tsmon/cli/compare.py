"""`tsmon compare`."""

import sys
from argparse import Namespace

from tsmon.cli.common import read
from tsmon.output.console import terminal_width, write
from tsmon.output.markdown import markdown
from tsmon.output.ranking_document import ranking_document
from tsmon.output.ranking_table import ranking_lines
from tsmon.query.fields import QueryError
from tsmon.settings import UsageError
from tsmon.sweeps.ranking import ranked_as_asked


def run(arguments: Namespace) -> int:
    """Print the leaderboard of the runs, and return the exit status."""
    survey = read(arguments)
    survey.mention_problems()
    if not survey.reports:
        return survey.status
    try:
        ranking = ranked_as_asked(survey.reports, arguments.metric)
    except QueryError as error:
        raise UsageError(str(error)) from None
    if arguments.json:
        print(ranking_document(ranking, survey.now))
    elif arguments.markdown:
        sys.stdout.write(markdown(ranking, survey.now))
    else:
        write(ranking_lines(ranking, survey.now, terminal_width()))
    return survey.status
