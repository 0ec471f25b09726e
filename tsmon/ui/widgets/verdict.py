"""What matters most about a run, in a few lines."""

import re
from collections.abc import Sequence

from tsmon.model.outlook import Verdict
from tsmon.model.report import SYMBOLS, Finding, Report
from tsmon.output.diagnosis import problem_lines, progress, why_empty
from tsmon.output.life import life_sentence
from tsmon.output.outlook import advice_on
from tsmon.text.lines import BLANK, Line, Span, fit, join, line, squeeze, width_of, wrap
from tsmon.text.numbers import counted

_INDENT = line("  ")
_SEPARATOR = line((" · ", "faint"))
_NO_FLAGS = (*_SEPARATOR, *line("No flags"))
_SEE_THE_TAB = line(("  Press 4 for what to do.", "dim"))
_DASH = Span("─", "faint")
_MOST_PROBLEMS = 2
_SHORTEST_NAME = 16
# A long name gives way to so many facts, which reach as far as the age of the data.
_MAIN_FACTS = 3
# What the rule takes besides its texts: a blank on each side of both, and some dashes.
_AROUND_THE_TEXTS = len("─  ──  ─")
_BETWEEN_SENTENCES = re.compile(r"(?<=[.?!]) (?=[A-Z0-9`])")


def facts_line(report: Report, now: float, width: int, lead: Line = BLANK) -> Line:
    """Return a line with as many facts about where the run stands as fit."""
    return _fitting(progress(report, now), width, lead)


def _fitting(facts: Sequence[str], width: int, lead: Line = BLANK) -> Line:
    row = lead
    for fact in facts:
        longer = join([row, line((fact, "dim"))], _SEPARATOR)
        if width_of(longer) <= width:
            row = longer
    return row


def heading(report: Report, now: float, width: int) -> Line:
    """Return a rule across the screen that names the run, and says how old its data is."""
    run, known = report.run, progress(report, now)
    room = width - _AROUND_THE_TEXTS
    spare = room - width_of(_fitting(known[:_MAIN_FACTS], room))
    name = line((squeeze(run.name, max(_SHORTEST_NAME, min(spare, width // 3))), "bold"))
    is_clean = not report.findings and not run.problems and run.curves.history.size
    if is_clean and width_of(name) + width_of(_NO_FLAGS) <= spare:
        name += _NO_FLAGS
    facts = _fitting(known, room - width_of(name))
    right = (Span(" "), *facts, Span(" "), _DASH) if facts else BLANK
    return (*fit((_DASH, Span(" "), *name, Span(" ")), width - width_of(right), _DASH), *right)


def whole_sentences(text: str, width: int, style: str, lead: Line, most: int) -> list[Line]:
    """Return as many of a text's sentences as fit in `most` lines, which may be none."""
    sentences = _BETWEEN_SENTENCES.split(text)
    while sentences and most > 0:
        lines = wrap(" ".join(sentences), width, style, lead)
        if len(lines) <= most:
            return lines
        sentences.pop()
    return []


def _at_least_the_start(text: str, width: int, style: str, lead: Line, most: int) -> list[Line]:
    """Return the sentences that fit in `most` lines, or else the start of the first."""
    if most <= 0:
        return []
    return whole_sentences(text, width, style, lead, most) or wrap(text, width, style, lead, most)


def cause_lines(finding: Finding, width: int, most: int) -> list[Line]:
    symbol = line((f"{SYMBOLS[finding.severity]} ", finding.severity))
    return _at_least_the_start(finding.message, width, "bold", symbol, most)


def life_lines(report: Report, width: int, most: int) -> list[Line]:
    return whole_sentences(life_sentence(report) or "", width, "", line(("↻ ", "note")), most)


def _stop_lines(report: Report, now: float, width: int, most: int) -> list[Line]:
    """Return the reason for a `stop` verdict. The other verdicts call for no action."""
    if report.verdict is not Verdict.STOP:
        return []
    advice = advice_on(report, report.outlook, now)
    return _at_least_the_start(advice, width, "", line(("stop ", "bold")), most)


def verdict(report: Report, now: float, width: int, height: int) -> list[Line]:
    """Return the root cause, where to resume and what to do, in at most `height` lines."""
    lines = _verdict(report, now, width, height, cause_height=max(1, min(2, height - 1)))
    if _SEE_THE_TAB in lines and _first_sentence_fits(report.flags[0], width):
        # What to do matters more than the cause's second sentence.
        briefer = _verdict(report, now, width, height, cause_height=1)
        return lines if _SEE_THE_TAB in briefer else briefer
    return lines


def _first_sentence_fits(cause: Finding, width: int) -> bool:
    return bool(whole_sentences(cause.message, width, "", _INDENT, most=1))


def _verdict(report: Report, now: float, width: int, height: int, cause_height: int) -> list[Line]:
    cause = next(iter(report.flags), None)
    lines: list[Line] = []
    if cause:
        lines += cause_lines(cause, width, cause_height)
        lines += _resume_lines(report, cause, width, height - len(lines))
    for problem in report.run.problems[:_MOST_PROBLEMS]:
        lines += problem_lines(problem, width, report.run, most=2)
    if cause:
        lines += _advice_lines(cause, width, height - len(lines))
    lines += _stop_lines(report, now, width, height - len(lines))
    lines += life_lines(report, width, height - len(lines))
    if not cause:
        lines += _first_note(report, width, height - len(lines))
    if reason := why_empty(report):
        lines += _at_least_the_start(reason, width, "dim", _INDENT, height - len(lines))
    return lines[:height]


def _resume_lines(report: Report, cause: Finding, width: int, most: int) -> list[Line]:
    urgent = cause.guidance.rotation_warning
    calls_for_resuming = cause.spoils or cause.metric is None
    sentences = []
    if urgent:
        sentences.append(urgent)
    elif calls_for_resuming and cause.checkpoint_before:
        sentences.append(f"Last checkpoint before it: {cause.checkpoint_before.name}.")
    if len(report.flags) > 1:
        sentences.append(f"{counted(len(report.flags) - 1, 'more flag')}.")
    style = "warning" if urgent else ""
    return _at_least_the_start(" ".join(sentences), width, style, _INDENT, min(1, most))


def _advice_lines(cause: Finding, width: int, most: int) -> list[Line]:
    """Return the remedy's lines, or a pointer to its tab if not even one sentence fits."""
    lines = whole_sentences(cause.guidance.remedy, width, "", _INDENT, most)
    if lines or most <= 0 or not cause.guidance.remedy:
        return lines
    return [_SEE_THE_TAB]


def _first_note(report: Report, width: int, most: int) -> list[Line]:
    if not report.findings:
        return []
    note, lead = report.findings[0], line(("· ", "note"))
    if note.metric is None:  # Of the job, and so about something to do now.
        text = f"{note.message} {note.guidance.words}"
        return _at_least_the_start(text, width, "", lead, most)
    return _at_least_the_start(note.message, width, "dim", lead, min(2, most))
