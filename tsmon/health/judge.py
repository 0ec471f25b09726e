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
from tsmon.model.report import PROCESS_RULES, SEVERITIES, Finding, Report, State, Status, rank
from tsmon.model.run import Problem, Run


class _Outcome(NamedTuple):
    findings: list[Finding]
    problems: list[Problem]
    """One for each rule that raised an exception."""


_outcomes_of_curves: WeakKeyDictionary[Curves, _Outcome] = WeakKeyDictionary()


def judge(
    run: Run, now: float, ignore: Collection[str] = (), limits: Sequence[Threshold] = ()
) -> Report:
    """Cheap enough for every tick, since the curve rules run once for a version of the curves."""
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
    findings, problems = [], []
    with np.errstate(all="ignore"):  # A sick run's values overflow.
        for name, check in checks.items():
            try:
                findings += [finding_of(name, sign) for sign in check()]
            except Exception as error:  # One rule's fault must not silence the others.
                problems.append(Problem.internal(run.path, error, f"the rule {name}"))
    return _Outcome(findings, problems)


def finding_of(name: str, sign: Detection) -> Finding:
    severity = sign.severity or RULES[name].severity
    if not sign.active and severity != "note":
        severity = SEVERITIES[rank(severity) - 1]
    return Finding(
        rule=name,
        severity=severity,
        active=sign.active,
        metric=sign.metric,
        first_step=sign.first_step,
        last_step=sign.last_step,
        message=sign.message,
        advice=sign.advice,
    )


def _with_cause(finding: Finding, findings: list[Finding]) -> Finding:
    root = _root_cause(finding, findings)
    return replace(finding, caused_by=root.rule) if root else finding


def _root_cause(effect: Finding, findings: list[Finding]) -> Finding | None:
    for name in RULES[effect.rule].follows:
        for cause in findings:
            if cause.rule == name and _explains(cause, effect):
                return _root_cause(cause, findings) or cause
    return None


def _explains(cause: Finding, effect: Finding) -> bool:
    """A graver or still active finding is never hidden behind a lesser one."""
    if rank(cause.severity) < rank(effect.severity):
        return False
    if cause.first_step > effect.last_step:
        return False
    if cause.active:
        return True
    return not effect.active and effect.first_step <= cause.last_step


def _with_urge_to_stop(finding: Finding, current: Status) -> Finding:
    if current.state is State.RUNNING and finding.severity == "error" and resume.spoils(finding):
        return replace(finding, advice=f"Stop the run. {finding.advice}")
    return finding


def _with_checkpoint(
    run: Run, current: Status, finding: Finding, findings: list[Finding]
) -> Finding:
    """Name the last good checkpoint, and have a root cause's advice say how to go back to it."""
    checkpoint = _checkpoint_before(run, finding, findings)
    if checkpoint is None:
        return finding
    finding = replace(finding, checkpoint_before=checkpoint.path)
    calls_for_it = resume.spoils(finding) or finding.rule in PROCESS_RULES
    if finding.caused_by or not calls_for_it:
        return finding

    advice = finding.advice
    if warning := resume.rotation_warning(run, current, finding):
        advice = f"{warning} {advice}"
    if finding.rule != "overfitting":  # Training on from there would only overfit again.
        advice = resume.with_resume_line(advice, checkpoint)
    return replace(finding, advice=advice)


def _checkpoint_before(run: Run, finding: Finding, findings: list[Finding]) -> Checkpoint | None:
    if not run.checkpoints:
        return None
    if finding.rule in CURVE_RULES:
        faults = [finding]
    elif finding.rule in PROCESS_RULES:
        # A crash that follows a fault must not send the user to a checkpoint after that fault.
        faults = [finding, *filter(resume.spoils, findings)]
    else:
        return None
    return resume.resumable(run, min(resume.last_good_step(run, fault) for fault in faults))


def _ordered(findings: list[Finding]) -> tuple[Finding, ...]:
    """The worst root cause first, and each one's consequences right after it."""

    def by_urgency(finding: Finding) -> tuple[int, bool, int]:
        return -rank(finding.severity), not finding.active, finding.first_step

    def by_root(finding: Finding) -> tuple[int, bool]:
        return roots.index(finding.caused_by or finding.rule), finding.caused_by is not None

    worst_first = sorted(findings, key=by_urgency)
    roots = [finding.rule for finding in worst_first if finding.caused_by is None]
    return tuple(sorted(worst_first, key=by_root))
