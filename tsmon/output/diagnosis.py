"""What is wrong with a run, and how fresh that knowledge is, in sentences."""

from collections.abc import Sequence

from tsmon.model.evidence.job import Job
from tsmon.model.evidence.machine import Gpu, Usage
from tsmon.model.evidence.ranks import Ranks
from tsmon.model.report import ENDED, SYMBOLS, Finding, Report, State
from tsmon.model.run import Problem, Run
from tsmon.output.cluster import whereabouts, why_waiting
from tsmon.recorder.names import LOADING, TRAINING
from tsmon.text.lines import Line, line, squeeze, wrap
from tsmon.text.numbers import counted, duration, number, speed
from tsmon.text.safe import cells, safe

NO_RUN_HELP = (
    "A run is a folder with checkpoint-N folders, a trainer_state.json, a tfevents file or a "
    "Trainer's console log; or a job of yours that writes there. --mine adds your jobs that write "
    "elsewhere. For a log in another folder, add --logs GLOB."
)

_INDENT = line("  ")
_SHORTEST_PATH = 24
_MINUTE = 60
# The cells that a wrapped line loses, to its indent and its ragged end.
_LOST_TO_WRAPPING = 8


def run_heading(report: Report) -> Line:
    """Return the line that names a run, with its state and step."""
    whereabouts = f"  {report.status.state}, {report.run.step_label}"
    return line((report.run.name, "bold"), (whereabouts, "dim"))


def diagnosis(report: Report, width: int) -> list[Line]:
    """Return the lines on all of a run's findings and problems."""
    lines = []
    for finding in report.findings:
        lines += finding_lines(finding, width)
    for problem in report.run.problems:
        lines += problem_lines(problem, width, report.run)
    return lines


def finding_lines(finding: Finding, width: int) -> list[Line]:
    """Return a finding's message, and its advice too unless another explains it."""
    lines = [_finding_heading(finding), *wrap(finding.message, width, lead=_INDENT)]
    if finding.caused_by:
        return lines
    advice, command = finding.guidance.words, finding.guidance.resume_command
    if not command:
        return lines + wrap(advice, width, "dim", _INDENT)
    lines += wrap(f"{advice} To resume:", width, "dim", _INDENT)
    lines.append(line("    ", (command, "accent")))  # In one piece, so that it can be copied.
    return lines


def _finding_heading(finding: Finding) -> Line:
    return line(
        (f"{SYMBOLS[finding.severity]} ", finding.severity),
        (finding.rule, "bold"),
        (f"  {circumstances(finding)}", "dim"),
    )


def circumstances(finding: Finding) -> str:
    """Return a finding's level, with whether it is over and which other explains it."""
    remarks: list[str] = [finding.severity]
    if not finding.active and not finding.traits.is_momentary:
        remarks.append("over")
    if finding.caused_by:
        remarks.append(f"explained by {finding.caused_by}")
    return ", ".join(remarks)


def problem_lines(
    problem: Problem, width: int, run: Run | None = None, most: int | None = None
) -> list[Line]:
    """Return a problem's path and cause in at most `most` lines.

    A path inside `run` is given from there.
    """
    path = str(problem.path)
    if run is not None and run.path in problem.path.parents:
        path = str(problem.path.relative_to(run.path))
    if most:  # Where room is short the path gives way, since the cause matters more.
        room = most * (width - _LOST_TO_WRAPPING) - cells(safe(problem.message))
        path = squeeze(path, max(_SHORTEST_PATH, room))
    return wrap(f"{path}: {problem.message}", width, lead=line(("? ", "warning")), most=most)


def progress(report: Report, now: float) -> list[str]:
    """Return short facts about where a run stands, the most wanted first."""
    run, status = report.run, report.status
    age, eta = report.age(now), report.eta(now)
    usage = run.find(Usage)
    facts = list(filter(None, (run.step_label if run.step else None, phase(report, now))))
    facts += whereabouts(run, now)
    if usage and usage.gpus:
        facts.append(gpu_memory(usage.gpus))
    if run.read_from and age is not None:
        facts.append(_freshness(run, age))
    if status.steps_per_second:
        facts.append(speed(status.steps_per_second))
    if eta is not None:
        facts.append(f"{duration(eta)} left")
    if status.elapsed:
        facts.append(f"{duration(status.elapsed)} trained")
    if run.epoch:
        facts.append(f"epoch {number(run.epoch, 3)}")
    return facts


def phase(report: Report, now: float) -> str | None:
    """Return what a recorded job does in place of training, as in `evaluating, 40 s`."""
    ranks = report.run.find(Ranks)
    if ranks is None or ranks.phase in (None, TRAINING) or not report.is_live(now):
        return None
    seconds = ranks.seconds_in_phase(now)
    so_far = f"{seconds:.0f} s" if seconds < _MINUTE else duration(seconds)
    return f"{ranks.phase}, {so_far}"


def gpu_memory(gpus: Sequence[Gpu]) -> str:
    """Return the number of GPUs and their memory in use, as in `2 GPUs 122/170 GB`."""
    used = sum(gpu.memory_used_bytes or 0 for gpu in gpus)
    total = sum(gpu.memory_total_bytes or 0 for gpu in gpus)
    count = counted(len(gpus), "GPU")
    return f"{count} {used / 1e9:.0f}/{total / 1e9:.0f} GB" if total else count


def _freshness(run: Run, age: float) -> str:
    """Return where a run's latest data came from, and how old it is."""
    latest = run.read_from[0]
    if run.is_only_remembered:
        latest += ", no longer on disk"
    return f"{latest}, {duration(age)} old"


def why_empty(report: Report) -> str | None:
    """Return a sentence on why a run has no loss to show, or None if it has one."""
    run, curves = report.run, report.run.curves
    if report.status.state is State.UNREADABLE or curves.loss or curves.reinforcement:
        return None
    if reason := why_waiting(report):
        return reason
    if report.status.state in ENDED:
        return _why_none_was_found(run)
    job = run.find(Job)
    if (ranks := run.find(Ranks)) and ranks.phase == LOADING:
        return "The Trainer has started, and has not begun its first step yet."
    if job and job.no_console_reason and not ranks:  # A finding says why.
        return None
    if job and run.starting:
        return f"{job.name} has started, and has not drawn its progress bar yet."
    return _why_no_loss(run)


def _why_no_loss(run: Run) -> str:
    """Return the sentences that say why a run shows no loss, and when one is due."""
    if not run.read_from:
        first_save = run.interval("save") or "save_steps"
        return (
            f"No save is complete yet. The Trainer first writes its state at step {first_save}; "
            'with report_to="tensorboard", every log shows at once.'
        )
    return f"No training loss is in the {run.read_from[0]} yet. {_when_it_is_logged(run)}"


def _why_none_was_found(run: Run) -> str:
    """Return why a run that has ended shows no loss."""
    if not run.read_from:
        return "The run ended, and left no log or save to read a training loss from."
    source = run.read_from[0]
    return f"The run ended with no training loss in the {source}. {_when_it_is_logged(run)}"


def _when_it_is_logged(run: Run) -> str:
    due = "every logging_steps steps (500 by default)"
    if steps := run.interval("logging"):
        due = f"every {steps} steps"
    return f"The Trainer logs it {due}."
