"""What is wrong with a run, and how fresh that knowledge is, in sentences."""

from tsmon.health.resume import split_resume_line
from tsmon.model.run import Problem, Run
from tsmon.model.verdict import SYMBOLS, Finding, Report, State
from tsmon.text.lines import Line, line, squeeze, wrap
from tsmon.text.numbers import duration, number

NO_RUN_HELP = (
    "A run is a folder with checkpoint-N folders, a trainer_state.json, a tfevents file or a Trainer's console log. "
    "For a log that lies elsewhere, such as Slurm's, add --logs GLOB."
)


def finding_lines(finding: Finding, width: int) -> list[Line]:
    """A root cause with its advice; a consequence in brief."""
    lead = line((f"{SYMBOLS[finding.severity]} ", finding.severity))
    remarks = [finding.severity, *([] if finding.active or finding.rule == "lr-jump" else ["over"])]
    remarks += [f"follows from {finding.caused_by}"] if finding.caused_by else []
    indent = line("  ")
    lines = [(*lead, *line((finding.rule, "bold"), (f"  {', '.join(remarks)}", "dim")))]
    lines += wrap(finding.message, width, lead=indent)
    if not finding.caused_by:
        advice, command = split_resume_line(finding.advice)
        lines += wrap(f"{advice} To resume:" if command else advice, width, "dim", indent)
        lines += [line("    ", (command, "accent"))] if command else []
    return lines


def problem_lines(
    problem: Problem, width: int, run: Run | None = None, most: int | None = None
) -> list[Line]:
    inside = run is not None and run.path in problem.path.parents
    path = problem.path.relative_to(run.path) if run and inside else problem.path
    # Where room is short the path gives way, since the cause matters more.
    shown = squeeze(str(path), max(24, most * (width - 8) - len(problem.message))) if most else path
    return wrap(f"{shown}: {problem.message}", width, lead=line(("? ", "warning")), most=most)


def diagnosis(report: Report, width: int) -> list[Line]:
    lines = [row for finding in report.findings for row in finding_lines(finding, width)]
    return lines + [
        row for problem in report.run.problems for row in problem_lines(problem, width, report.run)
    ]


def progress(report: Report, now: float) -> list[str]:
    """Short facts about where a run stands, the most wanted first."""
    run, status = report.run, report.status
    facts = [report.run.position] if run.step else []
    if run.read_from and (age := report.age(now)) is not None:
        gone = ", no longer on disk" if run.is_only_remembered else ""
        facts.append(f"{run.read_from[0]}{gone}, {duration(age)} old")
    if rate := status.steps_per_second:
        facts.append(f"{number(rate, 2)} steps/s" if rate >= 1 else f"{number(1 / rate, 2)} s/step")
    facts += [f"{duration(eta)} left"] if (eta := report.eta(now)) is not None else []
    facts += [f"{duration(status.elapsed)} trained"] if status.elapsed else []
    return facts + ([f"epoch {number(run.epoch, 3)}"] if run.epoch else [])


def why_empty(report: Report) -> str | None:
    """What a run with no curves, or no loss, is waiting for."""
    run, curves = report.run, report.run.curves
    logging, saving = run.interval("logging"), run.interval("save")
    if report.status.state is State.UNREADABLE or curves.loss or curves.reinforcement:
        return None
    if not run.read_from:
        due = f" at step {saving}" if saving else ""
        return (
            f"No save is complete yet. The Trainer first writes its state{due or ' at step save_steps'}; "
            'with report_to="tensorboard", every log shows at once.'
        )
    due = f"every {logging} steps" if logging else "every logging_steps steps (500 by default)"
    yet = "" if run.finished else " yet"
    return f"No training loss is in the {run.read_from[0]}{yet}. The Trainer logs it {due}."
