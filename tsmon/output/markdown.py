"""A sweep's leaderboard as Markdown, for a pull request, an issue or a chat."""

import re
from collections.abc import Iterable

from tsmon.output.ranking_table import all_advice, all_columns, remarks_below, summary
from tsmon.sweeps.ranking import Ranking
from tsmon.sweeps.remarks import caveat
from tsmon.text.lines import plain
from tsmon.text.safe import safe

_MARKUP = re.compile(
    r"""[\\`*\[\]|~$#@]
    | (?<![^\W_]) _ | _ (?![^\W_])  # Between two letters or digits, an underscore is no emphasis.
    | : (?=\S) | (?<=www) \.        # These would make a link or an emoji.
    """,
    re.VERBOSE,
)
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", safe(text)).translate(_ENTITIES)


def markdown(ranking: Ranking, now: float) -> str:
    """Return a leaderboard as Markdown: a title, the table, and the verdicts and remarks."""
    columns = all_columns(ranking)
    lines = [f"**{escaped(summary(ranking))}**", ""]
    if warning := caveat(ranking):
        lines += [escaped(warning), ""]
    lines.append(_row(escaped(column.title) for column in columns))
    lines.append(_row("---:" if column.heading.right else "---" for column in columns))
    for cells in zip(*(column.cells for column in columns), strict=True):
        lines.append(_row(escaped(plain(cell)) for cell in cells))
    points = [
        f"- **{advice.verdict}** {escaped(advice.names)}: {escaped(advice.text)}"
        for advice in all_advice(ranking, now)
    ]
    points += [f"- {escaped(remark)}" for remark in remarks_below(ranking)]
    if points:
        lines += ["", *points]
    return "\n".join(lines) + "\n"


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
