"""A run's attempts in words, as a table and as JSON."""

import time
from typing import Any

from tsmon.health.rules.ended_early import SHORT_SHARE
from tsmon.model.evidence import Conclusion
from tsmon.model.report import Report, State
from tsmon.model.restarts import AttemptSummary, Restart, attempts_of, restarts_of
from tsmon.text.lines import BLANK, Line, line
from tsmon.text.numbers import counted
from tsmon.text.table import Heading, table

_HEADINGS = (
    Heading("START", right=True),
    Heading("BEGAN", priority=3),
    Heading("FROM", right=True),
    Heading("TO", right=True),
    Heading("LOST", priority=1, right=True),
    Heading("ENDING", shrinks_to=12),
)
# A time beyond this is garbage, and the calendar would refuse it.
_LATEST_TIME = 2**35
_AFTER = {State.CRASHED: "a crash", State.FINISHED: "finishing"}


def life_sentence(report: Report) -> str | None:
    """Return a sentence on the latest restart, if it was a resume or followed a crash."""
    restarts = restarts_of(report)
    if not restarts:
        return None
    latest = restarts[-1]
    # People stop a script and start it afresh all day, and know it.
    if not latest.is_resume and latest.before.ending is not State.CRASHED:
        return None
    sentence = _restart_in_words(latest)
    if len(restarts) > 1:
        lost = sum(restart.steps_lost or 0 for restart in restarts)
        sentence += f" In all, {counted(len(restarts), 'restart')} lost {counted(lost, 'step')}."
    return sentence


def early_stop_sentence(report: Report) -> str | None:
    """Return why a run finished short of its steps, if its last evaluations were not its best."""
    run, best = report.run, report.run.curves.best
    if report.status.state is not State.FINISHED or not run.max_steps or best is None:
        return None
    evaluations, conclusion = run.curves.get(best.metric), run.find(Conclusion)
    if evaluations is None or not best.step < run.step <= evaluations.steps[-1]:
        return None
    is_out_of_patience = conclusion and conclusion.out_of_patience and run.step < run.max_steps
    if not is_out_of_patience and run.step >= SHORT_SHARE * run.max_steps:
        return None
    since = counted(int((evaluations.steps > best.step).sum()), "evaluation")
    return (
        f"Stopped early at {run.step_label}: {best.metric} had not improved in {since}, "
        f"since step {best.step}."
    )


def _restart_in_words(restart: Restart) -> str:
    before, after = restart
    words = f"Resumed from step {after.first_step}" if restart.is_resume else "Started again"
    words += f" after {_AFTER.get(before.ending or State.STOPPED, 'a stop')}"
    if before.last_step is not None:
        words += f" at step {before.last_step}"
    if restart.steps_lost:
        words += f"; {counted(restart.steps_lost, 'step')} lost"
    return f"{words}."


def life_table(report: Report, width: int) -> list[Line]:
    """Return a table with a row for each attempt."""
    attempts = attempts_of(report)
    lost = [*(restart.steps_lost for restart in restarts_of(report)), None]
    rows = [
        [line(str(number)), *_span_cells(attempt), _step(steps), _ending(attempt, report)]
        for number, (attempt, steps) in enumerate(zip(attempts, lost, strict=False), 1)
    ]
    return table(_HEADINGS, rows, width)


def _span_cells(attempt: AttemptSummary) -> list[Line]:
    """Return the cells for when an attempt began, and for its first and last step."""
    began = BLANK
    if attempt.began_at is not None and 0 < attempt.began_at < _LATEST_TIME:
        began = line((time.strftime("%b %d %H:%M", time.localtime(attempt.began_at)), "dim"))
    return [began, _step(attempt.first_step), _step(attempt.last_step)]


def _step(step: int | None) -> Line:
    return BLANK if step is None else line(str(step))


def _ending(attempt: AttemptSummary, report: Report) -> Line:
    """Return the cell for how an attempt ended, or the run's state if it has not."""
    if attempt.ending is None:
        return line((report.status.state.value, "dim"))
    if attempt.ending is State.CRASHED:
        return line(("crashed", "error"), f": {attempt.cause}" if attempt.cause else "")
    return line(attempt.ending.value)


def attempts_fields(report: Report) -> list[dict[str, Any]]:
    """Return the JSON of a run's attempts."""
    return [
        {
            "first_step": attempt.first_step,
            "last_step": attempt.last_step,
            "ending": attempt.ending.value if attempt.ending else None,
        }
        for attempt in attempts_of(report)
    ]
