"""All rules applied to a run, and their findings made into one diagnosis."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from tsmon.health.resume import (
    last_good_step,
    resumable,
    rotation_warning,
    spoils,
    with_resume_line,
)
from tsmon.health.rule import CURVE_RULES, RUN_RULES, Sign
from tsmon.health.rules import RULES
from tsmon.health.status import status
from tsmon.model.curves import Curves
from tsmon.model.run import Problem, Run
from tsmon.model.verdict import PROCESS_RULES, SEVERITIES, Finding, Report, State, Status, rank

_Outcome = tuple[list[Finding], list[Problem]]
_diagnosed: WeakKeyDictionary[Curves, _Outcome] = WeakKeyDictionary()


def judge(run: Run, now: float, ignore: Collection[str] = ()) -> Report:
    """The curve rules run once for each version of the curves; the rest is cheap enough for every tick."""
    current = status(run, now)
    if run.curves not in _diagnosed:
        _diagnosed[run.curves] = _apply(
            run, {name: partial(r.check, run.curves) for name, r in CURVE_RULES.items()}
        )
    of_curves, failures = _diagnosed[run.curves]
    of_run, more = _apply(
        run, {name: partial(rule.check, run, current) for name, rule in RUN_RULES.items()}
    )
    findings = _link([finding for finding in (*of_curves, *of_run) if finding.rule not in ignore])
    findings = [_urged(finding, current) for finding in findings]
    findings = [_with_checkpoint(run, current, finding, findings) for finding in findings]
    findings = _ordered(findings)
    if new := [
        problem for problem in (*failures, *more) if problem not in run.problems
    ]:  # A run is judged again.
        run = replace(run, problems=(*run.problems, *new))
    return Report(run, current, tuple(findings))


def _apply(run: Run, checks: dict[str, Callable[[], Iterable[Sign]]]) -> _Outcome:
    findings, problems = [], []
    with np.errstate(all="ignore"):
        for name, check in checks.items():
            try:
                findings += [_finding(name, sign) for sign in check()]
            except Exception as error:  # One rule's fault must not silence the others.
                problems.append(Problem.internal(run.path, error, f"the rule {name}"))
    return findings, problems


def _finding(name: str, sign: Sign) -> Finding:
    level = rank(sign.severity or RULES[name].severity)
    severity = SEVERITIES[level if sign.active else max(0, level - 1)]
    return Finding(
        name,
        severity,
        sign.active,
        sign.metric,
        sign.first_step,
        sign.last_step,
        sign.message,
        sign.advice,
    )


def _link(findings: list[Finding]) -> list[Finding]:
    """Give each consequence the name of its root cause."""
    return [
        replace(f, caused_by=root.rule) if (root := _root_of(f, findings)) else f for f in findings
    ]


def _root_of(effect: Finding, findings: list[Finding]) -> Finding | None:
    causes = (
        cause for name in RULES[effect.rule].follows for cause in findings if cause.rule == name
    )
    direct = next((cause for cause in causes if _explains(cause, effect)), None)
    return direct and (_root_of(direct, findings) or direct)


def _ordered(findings: list[Finding]) -> list[Finding]:
    """The worst root cause first, and each one's consequences right after it."""
    findings = sorted(
        findings,
        key=lambda finding: (-rank(finding.severity), not finding.active, finding.first_step),
    )
    roots = [finding.rule for finding in findings if finding.caused_by is None]
    return sorted(
        findings, key=lambda f: (roots.index(f.caused_by or f.rule), f.caused_by is not None)
    )


def _explains(cause: Finding, effect: Finding) -> bool:
    overlap = cause.first_step <= effect.last_step and (
        cause.active or effect.first_step <= cause.last_step
    )
    # A graver or still active finding is never hidden behind a lesser one.
    return (
        overlap and rank(cause.severity) >= rank(effect.severity) and cause.active >= effect.active
    )


def _urged(finding: Finding, current: Status) -> Finding:
    wasting = current.state is State.RUNNING and finding.severity == "error" and spoils(finding)
    return replace(finding, advice=f"Stop the run. {finding.advice}") if wasting else finding


def _with_checkpoint(
    run: Run, current: Status, finding: Finding, everything: list[Finding]
) -> Finding:
    if not run.checkpoints or (finding.rule in RUN_RULES and finding.rule not in PROCESS_RULES):
        return finding
    # A crash that follows a fault must not send the user back to a checkpoint from after that fault.
    relevant = (
        [finding, *filter(spoils, everything)] if finding.rule in PROCESS_RULES else [finding]
    )
    checkpoint = resumable(run, min(last_good_step(run, other) for other in relevant))
    if checkpoint is None:
        return finding
    finding = replace(finding, checkpoint_before=checkpoint.path)
    if finding.caused_by or not (spoils(finding) or finding.rule in PROCESS_RULES):
        return finding
    advice = " ".join(filter(None, (rotation_warning(run, current, finding), finding.advice)))
    return replace(
        finding,
        advice=advice if finding.rule == "overfitting" else with_resume_line(advice, checkpoint),
    )
