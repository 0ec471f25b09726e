"""`tsmon report`."""

from argparse import Namespace

from tsmon import __version__
from tsmon.cli.common import Survey, read
from tsmon.cli.output_file import deliver, ending_of, require_writable
from tsmon.output.console import say
from tsmon.output.html.page import is_report, page
from tsmon.query.fields import QueryError
from tsmon.settings import UsageError
from tsmon.sweeps.ranking import Ranking, ranked_as_asked
from tsmon.text.numbers import counted

_ENDINGS = (".html", ".htm", "")


def run(arguments: Namespace) -> int:
    """Run `tsmon report`: write the runs as one HTML page."""
    name = arguments.output
    if ending_of(name) not in _ENDINGS:
        raise UsageError(
            f"{name}: a report's name must end in .html; for a PDF, print it from a browser"
        )
    require_writable(name, "report", is_report)
    survey = read(arguments)
    survey.mention_problems()
    if not survey.reports:
        return survey.status
    ranking = _ranking(survey, arguments.metric)
    content = page(survey.reports, survey.problems, ranking, survey.now, __version__)
    deliver(name, content, counted(len(survey.reports), "run"))
    return survey.status


def _ranking(survey: Survey, asked: list[str]) -> Ranking | None:
    """Return the leaderboard, or None if the runs cannot be ranked and no metric was asked for."""
    try:
        return ranked_as_asked(survey.reports, asked)
    except QueryError as error:
        if asked:
            raise UsageError(str(error)) from None
        if len(survey.reports) > 1:
            say(f"the report has no leaderboard, since {error}")
        return None
