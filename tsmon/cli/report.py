"""`tsmon report`."""

import os
from argparse import Namespace
from pathlib import Path

from tsmon import __version__
from tsmon.cli.common import Survey, read
from tsmon.output.console import say
from tsmon.output.html.page import page
from tsmon.query.fields import QueryError
from tsmon.settings import UsageError
from tsmon.storage.atomic import write_atomically
from tsmon.sweeps.ranking import Ranking, ranked_as_asked
from tsmon.text.numbers import counted, size

# Every report has this tag among its first lines, so it must never change.
_REPORT_TAG = b'<meta name="generator" content="tsmon '
_HEAD_BYTES = 1024


def run(arguments: Namespace) -> int:
    target = Path(os.path.realpath(arguments.output))
    if os.path.exists(arguments.output):
        _require_replaceable(target, arguments.output)
    survey = read(arguments)
    survey.mention_problems()
    if not survey.reports:
        return survey.status
    ranking = _ranking(survey, arguments.metric)
    content = page(survey.reports, ranking, survey.now, __version__).encode()
    try:
        write_atomically(target, content)
    except OSError as error:
        raise UsageError(f"{arguments.output}: {error.strerror}") from None
    say(f"wrote {arguments.output}: {counted(len(survey.reports), 'run')}, {size(len(content))}")
    return survey.status


def _require_replaceable(target: Path, shown: str) -> None:
    """Raise UsageError unless an existing file is empty or an earlier report."""
    if not target.is_file():  # Renaming a file over a device or a pipe would destroy that.
        raise UsageError(f"{shown}: not a plain file; give a name such as report.html")
    with target.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    is_report = head.lstrip().startswith(b"<!doctype html>") and _REPORT_TAG in head
    if head and not is_report:
        raise UsageError(f"{shown}: exists and is no tsmon report; remove it, or give another name")


def _ranking(survey: Survey, asked: list[str]) -> Ranking | None:
    """Return the leaderboard, or None if the runs cannot be ranked and no metric was asked for."""
    try:
        return ranked_as_asked(survey.reports, asked)
    except QueryError as error:
        if asked:
            raise UsageError(str(error)) from None
        say(f"the report has no leaderboard, since {error}")
        return None
