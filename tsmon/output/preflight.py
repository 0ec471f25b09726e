"""What `tsmon run --preflight` prints."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from tsmon.model.evidence.inspection import Inspection
from tsmon.model.report import Finding
from tsmon.output.console import terminal_width
from tsmon.output.diagnosis import finding_lines
from tsmon.recorder.inside.shown_row import RowPiece
from tsmon.text.lines import BLANK, Line, line, wrap
from tsmon.text.numbers import counted

_OPENS, _CLOSES = "[[", "]]"


def preflight_lines(
    steps: int,
    inspection: Inspection,
    row: Sequence[RowPiece],
    findings: Sequence[Finding],
    reasons: Mapping[str, str | None],
) -> Iterator[Line]:
    """Yield a row, the findings, and what became of the other checks.

    `reasons` has each rule with no finding: with why it could not be checked, or with None.
    """
    width = terminal_width() or sys.maxsize
    yield line(("Preflight", "bold"), f"  {counted(steps, 'step')}; the Trainer saved nothing")
    yield from wrap(inspection.text, width, "dim")
    yield BLANK
    yield from _row_lines(row, has_labels=inspection.counted_tokens is not None)
    yield BLANK
    for finding in findings:
        yield from finding_lines(finding, width)
    if passed := [rule for rule, reason in reasons.items() if reason is None]:
        yield from wrap(", ".join(passed), width, lead=line(("✓ Passed: ", "good")))
    for reason in dict.fromkeys(filter(None, reasons.values())):
        rules = ", ".join(rule for rule in reasons if reasons[rule] == reason)
        text = f"Not checked in full, since {reason}: {rules}"
        yield from wrap(text, width, lead=line(("? ", "note")))


def _row_lines(row: Sequence[RowPiece], *, has_labels: bool) -> Iterator[Line]:
    """Yield a row's text in one line, which the terminal wraps without dropping a space."""
    if not row:
        yield line(("No row is shown, since the job has no tokens or no tokenizer.", "dim"))
        return
    legend = f"The tokens in {_OPENS} {_CLOSES} count in the loss."
    yield line(("The first row. ", "bold"), legend if has_labels else "Its tokens have no labels.")
    spans: list[tuple[str, str]] = []
    for is_counted, pieces in groupby(row, key=lambda piece: piece[1]):
        style = "accent" if is_counted else ""
        texts = [(text, f"{style} bold" if is_special else style) for text, _, is_special in pieces]
        spans += [(_OPENS, "dim"), *texts, (_CLOSES, "dim")] if is_counted else texts
    yield line(*spans)
