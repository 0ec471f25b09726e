"""What matters most about a run, in a few lines."""

from tsmon.health.resume import rotation_warning, split_resume_line, spoils
from tsmon.model.verdict import SYMBOLS, Finding, Report, State
from tsmon.output.diagnosis import problem_lines, progress, why_empty
from tsmon.output.run_table import symbol
from tsmon.text.lines import BLANK, Line, join, line, width_of, wrap
from tsmon.text.numbers import counted
from tsmon.ui.widgets.panel import indented

_INDENT = line("  ")
_SEPARATOR = line((" · ", "faint"))
_MOST_PROBLEMS = 2


def facts_line(report: Report, now: float, width: int, lead: Line = BLANK) -> Line:
    """As many facts about where the run stands as fit."""
    row = lead
    for fact in progress(report, now):
        longer = join([row, line((fact, "dim"))], _SEPARATOR)
        if width_of(longer) <= width:
            row = longer
    return row


def cause_lines(finding: Finding, width: int, most: int) -> list[Line]:
    mark = line((f"{SYMBOLS[finding.severity]} ", finding.severity))
    return wrap(finding.message, width, "bold", mark, most=most)


def verdict(report: Report, now: float, width: int, height: int) -> list[Line]:
    """The root cause, where to resume, and how old that knowledge is, in at most `height` lines."""
    cause = next(iter(report.flags), None)
    lines: list[Line] = []
    room_for_problems = height
    if cause:
        lines += cause_lines(cause, width, most=2 if height > 2 else 1)
        lines += _resume_line(report, cause, width)
        room_for_problems = max(0, height - len(lines) - 1)  # One line is kept for the facts.
    for problem in report.run.problems[: min(room_for_problems, _MOST_PROBLEMS)]:
        lines += problem_lines(problem, width, report.run, most=2)

    if not lines and report.run.curves.history.size:
        lines += _all_is_well(report, now, width)
    elif facts := facts_line(report, now, width - 2):
        lines.append(indented(facts, 2))
    if not cause and not report.run.curves.history.size:
        lines += _first_note(report, width)

    reason = why_empty(report)
    if reason and len(lines) < height:
        lines += wrap(reason, width, "dim", _INDENT, most=height - len(lines))
    if cause and len(lines) < height:
        advice = wrap(_advice(report, cause), width, "", _INDENT, most=height - len(lines))
        lines = [*lines[:-1], *advice, lines[-1]]  # The facts stay last.
    return lines[:height]


def _resume_line(report: Report, cause: Finding, width: int) -> list[Line]:
    urgent = rotation_warning(report.run, report.status, cause)
    calls_for_resuming = spoils(cause) or cause.metric is None
    sentences = []
    if urgent:
        sentences.append(urgent)
    elif calls_for_resuming and cause.checkpoint_before:
        sentences.append(f"Last checkpoint before it: {cause.checkpoint_before.name}.")
    if len(report.flags) > 1:
        sentences.append(f"{counted(len(report.flags) - 1, 'more flag')}.")
    return wrap(" ".join(sentences), width, "warning" if urgent else "", _INDENT, most=1)


def _all_is_well(report: Report, now: float, width: int) -> list[Line]:
    word = "Waiting" if report.status.state is State.WAITING else "No flags"
    lines = [facts_line(report, now, width, line(symbol(report), " ", word))]
    lines += _first_note(report, width)
    return lines


def _first_note(report: Report, width: int) -> list[Line]:
    if not report.findings:
        return []
    note, lead = report.findings[0], line(("· ", "note"))
    if note.metric is None:  # Of the job, and so about something to do now.
        return wrap(f"{note.message} {split_resume_line(note.advice)[0]}", width, "", lead, most=3)
    return wrap(note.message, width, "dim", lead, most=1)


def _advice(report: Report, cause: Finding) -> str:
    """Without the command to resume with, and without what the line above it has said."""
    advice, _ = split_resume_line(cause.advice)
    said = rotation_warning(report.run, report.status, cause) or ""
    return advice.removeprefix(said).strip()
