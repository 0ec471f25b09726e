"""`tsmon report`."""

import os
import shutil
import tempfile
from argparse import Namespace
from pathlib import Path

from tsmon import __version__
from tsmon.cli.common import Survey, read
from tsmon.output.console import say
from tsmon.output.html.page import page
from tsmon.query.fields import QueryError
from tsmon.settings import UsageError
from tsmon.sweeps.ranking import Ranking, ranked_as_asked
from tsmon.text.numbers import counted, size


def run(arguments: Namespace) -> int:
    target = Path(os.path.realpath(arguments.output))
    # Renaming a file over a device or a pipe would destroy that.
    if os.path.exists(arguments.output) and not target.is_file():
        raise UsageError(f"{arguments.output}: not a plain file; give a name such as report.html")
    survey = read(arguments)
    survey.mention_problems()
    if not survey.reports:
        return survey.status
    ranking = _ranking(survey, arguments.metric)
    content = page(survey.reports, ranking, survey.now, __version__).encode()
    try:
        _replace(target, content)
    except OSError as error:
        raise UsageError(f"{arguments.output}: {error.strerror}") from None
    say(f"wrote {arguments.output}: {counted(len(survey.reports), 'run')}, {size(len(content))}")
    return survey.status


def _ranking(survey: Survey, asked: list[str]) -> Ranking | None:
    """Runs that cannot be ranked still have their findings and charts."""
    try:
        return ranked_as_asked(survey.reports, asked)
    except QueryError as error:
        if asked:
            raise UsageError(str(error)) from None
        say(f"the report has no leaderboard, since {error}")
        return None


def _replace(target: Path, content: bytes) -> None:
    """A reader finds the old file or the new one, and never a part."""
    # A folder, since a file of `tempfile`'s would be readable by its owner alone.
    with tempfile.TemporaryDirectory(prefix=".tsmon-", dir=target.parent) as folder:
        draft = Path(folder, "draft")
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
