"""What someone needs to know of a run in order to act, with nothing but a phone."""

from pathlib import Path

from tsmon.health import resume
from tsmon.health.training import main_score
from tsmon.model.curves import Best, Curves
from tsmon.model.report import Finding, Report, State
from tsmon.text.numbers import duration, number


def checkpoint(report: Report, finding: Finding | None) -> Path | None:
    """Return the checkpoint that an alert names.

    That is the one to go back to from a fault, the best one at a finish, and else the newest.
    """
    if finding and finding.calls_for_a_checkpoint:
        return finding.checkpoint_before
    has_finished = finding is None and report.status.state is State.FINISHED
    found = resume.best(report.run) if has_finished else None
    found = found or resume.resumable(report.run)
    return found.path if found else None


def whereabouts(report: Report, finding: Finding) -> str:
    """Return sentences on the host, the step and the checkpoint, as far as each is known."""
    run, parts = report.run, []
    if run.host:
        parts.append(f"on {run.host}")
    if run.step:
        parts.append(f"at {run.step_label}")
    place = ", ".join(parts)
    sentences = [f"{place[0].upper()}{place[1:]}."] if place else []
    if path := checkpoint(report, finding):
        which = "Last good" if finding.calls_for_a_checkpoint else "Newest"
        sentences.append(f"{which} checkpoint: {path.name}.")
    elif finding.calls_for_a_checkpoint:
        sentences.append("No good checkpoint is on disk.")
    return " ".join(sentences)


def finish(report: Report) -> str:
    """Return the message for a finished run: its last step, duration and best values."""
    run = report.run
    ending = f"Finished at {run.step_label}"
    if seconds := _seconds_trained(report):
        ending += f" after {duration(seconds)}"
    return " ".join([f"{ending}.", *(_best(report, best) for best in bests(run.curves))])


def _seconds_trained(report: Report) -> float | None:
    """Return how long a run trained, if that is known.

    The summary's runtime is exact, but covers only the last attempt.
    """
    runtime = report.run.metrics.get("train_runtime")
    stated = runtime.finite.last if runtime and runtime.finite else 0
    return max(report.status.elapsed or 0, stated, 0) or None


def bests(curves: Curves) -> list[Best]:
    """Return the best evaluation, and the best of the task's score too, which may peak later."""
    if curves.best is None:
        return []
    score = main_score(curves, curves.meaning(curves.best.metric).eval_set)
    of_score = curves.best_of(score.name) if score else None
    return list(dict.fromkeys(best for best in (curves.best, of_score) if best))


def _best(report: Report, best: Best) -> str:
    """Return a sentence on a best value, and on the checkpoint that has it."""
    text = f"Best {best.metric}: {number(best.value)} at step {best.step}"
    saved = resume.resumable(report.run, best.step)
    if saved and saved.step == best.step:
        return f"{text}, in {saved.path.name}."
    on_disk = resume.best(report.run) if best == report.run.curves.best else None
    if on_disk:
        return f"{text}; the best on disk is {on_disk.path.name}."
    return f"{text}, which has no checkpoint."
