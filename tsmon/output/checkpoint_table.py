"""The table of a run's checkpoints."""

from tsmon.health import resume
from tsmon.model.checkpoint import Checkpoint, Lineage
from tsmon.model.report import Report
from tsmon.model.run import Run
from tsmon.text.lines import BLANK, Line, join, line, squeeze
from tsmon.text.numbers import duration, number, size
from tsmon.text.table import Heading, table

_LONGEST_METRIC = 20
_STATE_ONLY, _MODEL_ONLY = "state only", "model only"
FILES_EXPLAINED = {
    _STATE_ONLY: "the folder holds the Trainer's log but no weights",
    _MODEL_ONLY: "the folder holds the weights, but not all that training needs to resume exactly",
}
"""What the brief words of the FILES column mean."""


def checkpoint_table(report: Report, now: float, width: int | None) -> list[Line]:
    """Return the lines of a table with one row for each checkpoint of a run."""
    return table(*checkpoint_cells(report, now), width)


def checkpoint_cells(report: Report, now: float) -> tuple[list[Heading], list[list[Line]]]:
    """Return the headings and the rows of the table of a run's checkpoints."""
    run = report.run
    metric = squeeze(run.curves.best.metric, _LONGEST_METRIC) if run.curves.best else "EVAL"
    headings = [
        Heading("CHECKPOINT", shrinks_to=16, squeezed=True),
        Heading("STEP", priority=6, right=True),
        Heading("AGE", priority=4, right=True),
        Heading("SIZE", priority=3, right=True),
        Heading(metric, priority=2, right=True),
        Heading("LAYOUT", priority=5),
        Heading("FILES", priority=1, shrinks_to=14),
        Heading("NOTES", priority=1, shrinks_to=20),
    ]
    rows = [
        [*_facts(run, checkpoint, now), notes]
        for checkpoint, notes in zip(run.checkpoints, _notes(report), strict=True)
    ]
    return headings, rows


def _facts(run: Run, checkpoint: Checkpoint, now: float) -> list[Line]:
    """Return a checkpoint's cells: its name, step, age, size, score, layout and files."""
    age = max(0, now - checkpoint.written_at)
    score = resume.score(run, checkpoint)
    return [
        line(checkpoint.path.name),
        line(str(checkpoint.step)),
        line((duration(age), "dim")),
        BLANK if checkpoint.saving else line(size(checkpoint.size)),
        BLANK if score is None else line(number(score)),
        line((checkpoint.layout, "dim")) if checkpoint.layout else BLANK,
        _files(run, checkpoint),
    ]


def _files(run: Run, checkpoint: Checkpoint) -> Line:
    """Return the FILES cell: whether a checkpoint is complete, or what it lacks."""
    if checkpoint.saving:
        return line(("being saved", "dim"))
    if checkpoint.flaws:
        flaw = checkpoint.flaws[0]
        return line((f"{'hollow' if flaw.is_hollow else 'damaged'} {flaw.part}", "warning"))
    if parts := resume.lacks(run, checkpoint):
        # Only from a numbered checkpoint does the Trainer resume by itself.
        style = "warning" if checkpoint.numbered else "dim"
        return line((f"no {', '.join(parts)}", style))
    if "weights" in checkpoint.missing:
        return line((_STATE_ONLY, "dim"))
    if checkpoint.missing:
        return line((_MODEL_ONLY, "dim"))
    return line("complete")


def _notes(report: Report) -> list[Line]:
    """Return the NOTES cell of each checkpoint: whether it is the best, and safe to resume from."""
    run = report.run
    best = resume.best(run)
    healthy_until = resume.healthy_until(run, report.findings)
    fault = next((finding.rule for finding in report.findings if finding.spoils), None)

    def safety(checkpoint: Checkpoint) -> Line:
        """Return whether a checkpoint is another run's, or from before or after the fault."""
        if checkpoint.lineage is not Lineage.OWN:
            return line((checkpoint.lineage.value, "warning"))
        if healthy_until is None or checkpoint.flaws:
            return BLANK
        if checkpoint.step <= healthy_until:
            return line((f"before {fault}", "good"))
        return line((f"after {fault}", "error"))

    notes = []
    for checkpoint in run.checkpoints:
        star = line(("★ best", "good")) if checkpoint == best else BLANK
        kept = line("kept") if checkpoint.is_kept else BLANK
        notes.append(join([star, kept, safety(checkpoint)], line(", ")))
    return notes
