"""All rules applied to a run, and their findings made into one diagnosis."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from tsmon.health import resume
from tsmon.health.rule import CURVE_RULES, RUN_RULES, THRESHOLD_RULES, Detection
from tsmon.health.rules import RULES
from tsmon.health.status import status
from tsmon.model.checkpoint import Checkpoint
from tsmon.model.curves import Curves
from tsmon.model.expression import Threshold
from tsmon.model.report import SEVERITIES, Finding, Guidance, Report, State, Status, rank
from tsmon.model.run import Problem, Run


class _Outcome(NamedTuple):
    """What some rules found in a run."""

    findings: list[Finding]
    problems: list[Problem]
    """One for each rule that raised an exception."""


_outcomes_of_curves: WeakKeyDictionary[Curves, _Outcome] = WeakKeyDictionary()


def judge(
    run: Run, now: float, ignore: Collection[str] = (), limits: Sequence[Threshold] = ()
) -> Report:
    """Return a run's report: its state, and the findings of all rules that are not ignored.

    It is cheap enough for every tick, since the curve rules run once for each version of the
    curves.
    """
    current = status(run, now)
    of_curves = _apply_curve_rules(run)
    of_run = _apply_run_rules(run, current)

    findings = [*of_curves.findings, *of_run.findings]
    findings = [finding for finding in findings if finding.rule not in ignore]
    if current.state is State.PRUNED:  # The search has dealt with whatever was wrong.
        findings = [replace(finding, severity="note") for finding in findings]
    findings = [_with_cause(finding, findings) for finding in findings]
    findings = [_with_urge_to_stop(finding, current) for finding in findings]
    findings = [_with_checkpoint(run, current, finding, findings) for finding in findings]

    problems = [*of_curves.problems, *of_run.problems]
    if limits:
        of_limits = _apply_limits(Report(run, current, tuple(findings)), limits, now)
        findings += [finding for finding in of_limits.findings if finding.rule not in ignore]
        problems += of_limits.problems

    # A run that is judged again has these problems already.
    problems = [problem for problem in problems if problem not in run.problems]
    if problems:
        run = replace(run, problems=(*run.problems, *problems))
    return Report(run, current, _ordered(findings))


def _apply_curve_rules(run: Run) -> _Outcome:
    """Return what the curve rules find, worked out once for each version of the curves."""
    if run.curves not in _outcomes_of_curves:
        checks = {name: partial(rule.check, run.curves) for name, rule in CURVE_RULES.items()}
        _outcomes_of_curves[run.curves] = _apply(run, checks)
    return _outcomes_of_curves[run.curves]


def _apply_run_rules(run: Run, current: Status) -> _Outcome:
    checks = {name: partial(rule.check, run, current) for name, rule in RUN_RULES.items()}
    return _apply(run, checks)


def _apply_limits(report: Report, limits: Sequence[Threshold], now: float) -> _Outcome:
    checks = {
        name: partial(rule.check, report, limits, now) for name, rule in THRESHOLD_RULES.items()
    }
    return _apply(report.run, checks)


def _apply(run: Run, checks: Mapping[str, Callable[[], Iterable[Detection]]]) -> _Outcome:
    """Run some rules, and turn an exception in any of them into a problem of the run."""
    findings, problems = [], []
    with np.errstate(all="ignore"):  # A sick run's values overflow.
        for name, check in checks.items():
            try:
                findings += [finding_of(name, detection) for detection in check()]
            except Exception as error:  # One rule's fault must not silence the others.
                problems.append(Problem.internal(run.path, error, f"the rule {name}"))
    return _Outcome(findings, problems)


def finding_of(name: str, detection: Detection) -> Finding:
    """Return the finding for what the rule of this name has detected."""
    sentences = (detection.advice,) if isinstance(detection.advice, str) else detection.advice
    severity = detection.severity or RULES[name].severity
    if not detection.active and severity != "note":
        severity = SEVERITIES[rank(severity) - 1]
    return Finding(
        rule=name,
        severity=severity,
        active=detection.active,
        metric=detection.metric,
        first_step=detection.first_step,
        last_step=detection.last_step,
        message=detection.message,
        guidance=Guidance(sentences),
        traits=RULES[name].traits,
        last_good_step=detection.last_good_step,
        subject=detection.subject,
    )


def _with_cause(finding: Finding, findings: list[Finding]) -> Finding:
    """Return the finding with the name of its root cause, if another finding explains it."""
    root = _root_cause(finding, findings)
    return replace(finding, caused_by=root.rule) if root else finding


def _root_cause(effect: Finding, findings: list[Finding]) -> Finding | None:
    """Return the finding at the start of the chain of causes that explains this one."""
    for name in RULES[effect.rule].follows:
        for cause in findings:
            if cause.rule == name and _explains(cause, effect):
                return _root_cause(cause, findings) or cause
    return None


def _explains(cause: Finding, effect: Finding) -> bool:
    """Return whether one finding explains another.

    A graver or still active finding is never hidden behind a lesser one.
    """
    if rank(cause.severity) < rank(effect.severity):
        return False
    if cause.first_step > effect.last_step:
        return False
    if cause.active:
        return True
    return not effect.active and effect.first_step <= cause.last_step


def _with_urge_to_stop(finding: Finding, current: Status) -> Finding:
    """Return the finding with "Stop the run" first, if an error is harming a live run's weights."""
    if current.state is State.RUNNING and finding.severity == "error" and finding.spoils:
        return replace(finding, guidance=Guidance(("Stop the run.", *finding.guidance.sentences)))
    return finding


def _with_checkpoint(
    run: Run, current: Status, finding: Finding, findings: list[Finding]
) -> Finding:
    """Return the finding with its last good checkpoint, and for a root cause the way back."""
    checkpoint = _checkpoint_before(run, finding, findings)
    if checkpoint is None:
        return finding
    finding = replace(finding, checkpoint_before=checkpoint.path)
    if finding.caused_by or not finding.calls_for_a_checkpoint:
        return finding

    guidance = resume.guidance_on_rotation(run, current, finding)
    if not finding.traits.is_past_its_best:
        guidance = resume.with_resume_command(guidance, checkpoint)
    return replace(finding, guidance=guidance)


def _checkpoint_before(run: Run, finding: Finding, findings: list[Finding]) -> Checkpoint | None:
    """Return the newest complete checkpoint from before a finding, if it calls for one."""
    if not run.checkpoints:
        return None
    if finding.rule in CURVE_RULES:
        faults = [finding]
    elif finding.traits.is_halt:
        # A crash that follows a fault must not send the user to a checkpoint after that fault.
        faults = [finding, *(fault for fault in findings if fault.spoils)]
    else:
        return None
    return resume.resumable(run, min(resume.last_good_step(run, fault) for fault in faults))


def _ordered(findings: list[Finding]) -> tuple[Finding, ...]:
    """Return the findings with the worst root cause first, each followed by its consequences."""

    def by_urgency(finding: Finding) -> tuple[int, bool, int]:
        return -rank(finding.severity), not finding.active, finding.first_step

    def by_root(finding: Finding) -> tuple[int, bool]:
        return roots.index(finding.caused_by or finding.rule), finding.caused_by is not None

    worst_first = sorted(findings, key=by_urgency)
    roots = [finding.rule for finding in worst_first if finding.caused_by is None]
    return tuple(sorted(worst_first, key=by_root))
