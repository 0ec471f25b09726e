"""The table of a run's checkpoints."""

from tsmon.health import resume
from tsmon.model.run import Checkpoint, Lineage, Run
from tsmon.model.verdict import Report
from tsmon.text.lines import Line, join, line, squeeze
from tsmon.text.numbers import duration, number, size
from tsmon.text.table import Heading, table


def checkpoint_table(report: Report, now: float, width: int | None) -> list[Line]:
    run = report.run
    metric = squeeze(run.curves.best.metric, 20) if run.curves.best else "EVAL"
    headings = [
        Heading("CHECKPOINT", shrinks_to=16, squeezed=True),
        Heading("STEP", 6, right=True),
        Heading("AGE", 4, right=True),
        Heading("SIZE", 3, right=True),
        Heading(metric, 2, right=True),
        Heading("LAYOUT", 5),
        Heading("FILES", 1, shrinks_to=14),
        Heading("NOTES", 1, shrinks_to=20),
    ]
    best, until = resume.best(run), resume.healthy_until(run, report.findings)
    fault = next((finding.rule for finding in report.findings if resume.spoils(finding)), None)
    rows = []
    for checkpoint in run.checkpoints:
        score = resume.score(run, checkpoint)
        notes = [line(("★ best", "good"))] if checkpoint == best else []
        if checkpoint.lineage is not Lineage.OWN:
            notes.append(line((checkpoint.lineage.value, "warning")))
        elif until is not None:
            notes.append(
                line(
                    (f"before {fault}", "good")
                    if checkpoint.step <= until
                    else (f"after {fault}", "error")
                )
            )
        rows.append(
            [
                line(checkpoint.path.name),
                line(str(checkpoint.step)),
                line((duration(max(0, now - checkpoint.written_at)), "dim")),
                () if checkpoint.saving else line(size(checkpoint.size)),
                () if score is None else line(number(score)),
                line((checkpoint.layout, "dim")) if checkpoint.layout else (),
                line(_files(run, checkpoint)),
                join(notes, line(", ")),
            ]
        )
    return table(headings, rows, width)


def _files(run: Run, checkpoint: Checkpoint) -> tuple[str, str]:
    if checkpoint.saving:
        return "being saved", "dim"
    if parts := resume.lacks(run, checkpoint):
        return f"no {', '.join(parts)}", "warning" if checkpoint.numbered else "dim"
    if checkpoint.missing:
        return "state only" if "weights" in checkpoint.missing else "model only", "dim"
    return "complete", ""
