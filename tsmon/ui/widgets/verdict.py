"""What matters most about a run, in a few lines."""

from collections.abc import Collection, Sequence

from tsmon.model.outlook import Verdict
from tsmon.model.report import SYMBOLS, Finding, Report, State
from tsmon.output.diagnosis import problem_lines, progress, why_empty
from tsmon.output.life import early_stop_sentence, life_sentence
from tsmon.output.outlook import advice_on
from tsmon.output.run_cells import updated
from tsmon.output.run_state import state_style, state_word
from tsmon.output.run_table import STATE_WIDTH
from tsmon.text.lines import BLANK, Line, Span, fit, join, line, width_of, wrap
from tsmon.text.names import shortened
from tsmon.text.safe import safe
from tsmon.ui.widgets.advice import advice_lines, sentences_of

STANDING_FIELDS = ("state", "flags", "age")
"""The fields that say whether a run is alive and well. A narrow table may have no room for them."""

_INDENT = line("  ")
_NOTE = line(("· ", "note"))
_SEPARATOR = line((" · ", "faint"))
_DASH = Span("─", "faint")
_MOST_PROBLEMS = 2
# In a wide pane, so many facts come before the word that there are no flags.
_MAIN_FACTS = 2
_NAME_SHARE = 0.34
# What the rule takes besides its texts: a blank on each side of both, and some dashes.
_AROUND_THE_TEXTS = len("─  ─  ─")


def facts_line(report: Report, now: float, width: int, lead: Line = BLANK) -> Line:
    """Return a line with as many facts about where the run stands as fit."""
    return _fitting([line((fact, "dim")) for fact in progress(report, now)], width, lead)


def _fitting(facts: Sequence[Line], width: int, lead: Line = BLANK) -> Line:
    """Return the facts joined in one line, leaving out each that would not fit."""
    row = lead
    for fact in facts:
        longer = join([row, fact], _SEPARATOR)
        if width_of(longer) <= width:
            row = longer
    return row


def short_name(report: Report, neighbours: Sequence[Report], width: int) -> str:
    """Return a run's name for a line of some width, with what tells it from its neighbours."""
    names = {safe(other.run.name) for other in (report, *neighbours)}
    return shortened(tuple(sorted(names)), int(width * _NAME_SHARE))[safe(report.run.name)]


def heading(report: Report, name: str, now: float, width: int, in_table: Collection[str]) -> Line:
    """Return a rule across the screen that names a run, and says where it stands.

    It gives those of the `STANDING_FIELDS` that are not `in_table`.
    """
    run, room = report.run, width - _AROUND_THE_TEXTS
    facts = [line((fact, "dim")) for fact in progress(report, now)]
    standing, left_room = [], room
    if "state" not in in_table:
        standing.append(line((state_word(report), state_style(report))))
    if "flags" not in in_table:
        standing += [line((flag.rule, flag.severity)) for flag in report.flags[:1]]
    if width > STATE_WIDTH:
        left_room -= width_of(join(facts[:_MAIN_FACTS], _SEPARATOR))
    elif report.status.state is State.UNFINISHED and "age" not in in_table:
        # Only its age tells whether such a run may still be going.
        facts = [updated(report, now), *facts[:1]]
    if not report.worst and not run.problems and run.curves.history.size:
        standing.append(line("No flags"))
    left = _fitting(standing, left_room, line((name, "bold")))
    fitted = _fitting(facts, room - width_of(left))
    right = (Span(" "), *fitted, Span(" "), _DASH) if fitted else BLANK
    return (*fit((_DASH, Span(" "), *left, Span(" ")), width - width_of(right), _DASH), *right)


def _whole_sentences(text: str, width: int, style: str, lead: Line, most: int) -> list[Line]:
    """Return as many of a text's sentences as fit in `most` lines, which may be none."""
    sentences = sentences_of(text)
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
    return _whole_sentences(text, width, style, lead, most) or wrap(text, width, style, lead, most)


def cause_lines(finding: Finding, width: int, most: int) -> list[Line]:
    symbol = line((f"{SYMBOLS[finding.severity]} ", finding.severity))
    return _at_least_the_start(finding.message, width, "bold", symbol, most)


def life_lines(report: Report, width: int, most: int) -> list[Line]:
    return _whole_sentences(life_sentence(report) or "", width, "", line(("↻ ", "note")), most)


def _stop_lines(report: Report, now: float, width: int, most: int) -> list[Line]:
    """Return why a live run is worth stopping. The comparison has the other verdicts."""
    if report.verdict is not Verdict.STOP or not report.is_live(now):
        return []
    advice = advice_on(report, report.outlook, now)
    return _at_least_the_start(advice, width, "", line(("stop ", "bold")), most)


def verdict(report: Report, now: float, width: int, height: int) -> list[Line]:
    """Return the worst flag with its advice, and what else is worth a word, in `height` lines."""
    lines: list[Line] = []
    for problem in report.run.problems[:_MOST_PROBLEMS]:
        lines += problem_lines(problem, width, report.run, most=2)
    if report.flags:
        lines[:0] = advice_lines(report, report.flags[0], width, max(1, height - len(lines)))
    else:
        lines += _stop_lines(report, now, width, height - len(lines))
    if sentence := early_stop_sentence(report):
        lines += _at_least_the_start(sentence, width, "", _NOTE, height - len(lines))
    lines += life_lines(report, width, height - len(lines))
    if not report.flags:
        lines += _first_note(report, width, height - len(lines))
    if reason := why_empty(report):
        lines += _at_least_the_start(reason, width, "dim", _INDENT, height - len(lines))
    return lines[:height]


def _first_note(report: Report, width: int, most: int) -> list[Line]:
    """Return the run's first finding, in at most `most` lines and marked as a note."""
    if not report.findings:
        return []
    note = report.findings[0]
    if note.metric is None:  # Of the job, and so about something to do now.
        return _at_least_the_start(f"{note.message} {note.guidance.words}", width, "", _NOTE, most)
    return _at_least_the_start(note.message, width, "dim", _NOTE, min(2, most))
