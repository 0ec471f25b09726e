"""A run's worst flag in a few lines: its cause, what to do, and the keys that do it."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from tsmon.actions.errors import NotDoneError
from tsmon.model.report import SYMBOLS, Finding, Report, State
from tsmon.text.lines import BLANK, Line, Span, fit, flow, line, width_of, wrap
from tsmon.text.numbers import counted
from tsmon.ui import actions
from tsmon.ui.widgets.footer import hints_line

_INDENT = line("  ")
_BETWEEN_SENTENCES = re.compile(r"(?<=[.?!]) (?=[A-Z0-9`])")
_FLAGS_KEY = "4"
# Less than this of a sentence would say nothing.
_SHORTEST_START = 30
# Where room is short, the sentences go from the last of these ranks to the first.
_CAUSE, _ROTATION, _REMEDY, _DETAIL, _FURTHER_REMEDY = range(5)
# A remedy often opens with the act, and gives its reason in the second sentence.
_MAIN_REMEDIES = 2


class _Sentence(NamedTuple):
    span: Span
    rank: int
    paragraph: int


def sentences_of(text: str) -> list[str]:
    return _BETWEEN_SENTENCES.split(text) if text else []


def advice_lines(report: Report, flag: Finding, width: int, most: int) -> list[Line]:
    """Return a flag's cause and remedy in at most `most` lines, with the keys at their end."""
    return list(_fitted(flag, tuple(_hints(report, flag)), width, most))


@lru_cache(maxsize=16)
def _fitted(flag: Finding, hints: tuple[str, ...], width: int, most: int) -> Sequence[Line]:
    """Return the lines of `advice_lines`.

    The parts get a line each if there is room, and else run on. Then the least needed sentences
    give way, and the key of the flags tab joins the others.
    """
    lead = line((f"{SYMBOLS[flag.severity]} ", flag.severity))
    sentences = _sentences(flag)
    lines = _with_hints(_in_paragraphs(sentences, width, lead), hints, width)
    while len(lines) > most and sentences:
        lines = flow((sentence.span for sentence in sentences), width, lead)
        lines = _with_hints(lines, hints, width)
        sentences = _briefer(sentences)
        if not any(hint.startswith(_FLAGS_KEY) for hint in hints):
            hints += (f"{_FLAGS_KEY} read on",)
    return lines if len(lines) <= most else wrap(flag.message, width, "bold", lead, most)


def _briefer(sentences: Sequence[_Sentence]) -> list[_Sentence]:
    """Return the sentences without the least needed one, or without the last word of a remedy."""
    least = max(reversed(sentences), key=lambda sentence: sentence.rank)
    start = least.span.text.rpartition(" ")[0].rstrip(",;:")
    if least.rank == _REMEDY and len(start) >= _SHORTEST_START:
        cut = least._replace(span=Span(f"{start}…", least.span.style))
        return [cut if sentence is least else sentence for sentence in sentences]
    return [sentence for sentence in sentences if sentence is not least]


def _sentences(flag: Finding) -> list[_Sentence]:
    """Return all that there is to say of a flag, in the order of reading."""
    found = [
        _Sentence(Span(text, "bold"), _DETAIL if place else _CAUSE, 0)
        for place, text in enumerate(sentences_of(flag.message))
    ]
    if warning := flag.guidance.rotation_warning:
        found.append(_Sentence(Span(warning, "warning"), _ROTATION, 1))
    elif flag.calls_for_a_checkpoint and flag.checkpoint_before:
        text = f"Last checkpoint before it: {flag.checkpoint_before.name}."
        found.append(_Sentence(Span(text), _DETAIL, 1))
    for place, text in enumerate(sentences_of(flag.guidance.remedy)):
        rank = _REMEDY if place < _MAIN_REMEDIES else _FURTHER_REMEDY
        found.append(_Sentence(Span(text), rank, 2))
    return found


def _in_paragraphs(sentences: Sequence[_Sentence], width: int, lead: Line) -> list[Line]:
    """Return the sentences wrapped, with each paragraph on a new line and `lead` first."""
    lines: list[Line] = []
    for paragraph in sorted({sentence.paragraph for sentence in sentences}):
        spans = (sentence.span for sentence in sentences if sentence.paragraph == paragraph)
        lines += flow(spans, width, _INDENT if lines else lead)
    return lines


def _hints(report: Report, flag: Finding) -> list[str]:
    """Return the keys that carry out a flag's advice, of those that would work for this run."""
    hints = []
    if flag.guidance.rotation_warning and not report.run.id.host:
        hints.append("Ctrl+K keep it")
    if flag.spoils and _can_be_stopped(report):
        hints.append("X stop the job")
    if report.status.state is State.CRASHED and report.run.console:
        hints.append("7 log")
    if len(report.flags) > 1:
        hints.append(f"{_FLAGS_KEY} see {counted(len(report.flags) - 1, 'more flag')}")
    return hints


def _can_be_stopped(report: Report) -> bool:
    """Return whether `X` would offer to stop a run's job."""
    try:
        actions.stopping(report)
    except NotDoneError:
        return False
    return True


def _with_hints(lines: Sequence[Line], hints: Sequence[str], width: int) -> list[Line]:
    """Return the lines with some keys at the right of the last one, or else below it."""
    if not hints:
        return list(lines)
    keys = hints_line(hints, "accent")
    *above, last = lines
    if width_of(last) + len("  ") + width_of(keys) > width:
        above, last = list(lines), BLANK
    return [*above, (*fit(last, width - width_of(keys)), *keys)]
