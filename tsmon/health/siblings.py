"""Where a run's neighbour differs only in its learning rate, it settles a guess about that rate."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from weakref import WeakKeyDictionary

from tsmon.health.training import has_fallen
from tsmon.model.curves import Curves
from tsmon.model.report import Finding, RateGuess, Report
from tsmon.text.numbers import number

# Runs at nearer rates than this can differ by luck.
RATE_FACTOR = 2
# Without arguments, runs of one model on one data set are known by their length and first loss.
FIRST_LOSS_TOLERANCE = 0.1

_MAY_DIFFER = ("learning_rate", "output_dir", "logging_dir", "seed", "data_seed")

_has_learnt: WeakKeyDictionary[Curves, bool] = WeakKeyDictionary()


def with_sibling_advice(reports: Sequence[Report]) -> list[Report]:
    """The same reports, with those replaced whose advice a sibling improves."""
    if not any(map(_guesses_at_the_rate, reports)):
        return list(reports)
    sound: dict[object, list[Report]] = defaultdict(list)
    for report in reports:
        if report.worst is None and report.run.curves.peak_rate:
            sound[_family(report)].append(report)
    return [
        _advised(report, sound[_family(report)]) if _guesses_at_the_rate(report) else report
        for report in reports
    ]


def _guesses_at_the_rate(report: Report) -> bool:
    return any(finding.guidance.rate_guess for finding in report.findings)


def _family(report: Report) -> tuple[Path, int | None, frozenset[object]]:
    run = report.run
    settings = frozenset(item for item in run.arguments.items() if item[0] not in _MAY_DIFFER)
    return run.path.parent, run.max_steps, settings


def _advised(report: Report, family: Sequence[Report]) -> Report:
    siblings = [other for other in family if _vouches(other, report)]
    findings = tuple(_settled(finding, report, siblings) for finding in report.findings)
    return report if findings == report.findings else report._replace(findings=findings)


def _vouches(sibling: Report, report: Report) -> bool:
    """Whether a run without flags trains the same thing, and has learnt it."""
    own, other = report.run.curves, sibling.run.curves
    if own.loss is None or other.loss is None or other.reinforcement:
        return False
    first_losses = own.loss.values[0], other.loss.values[0]
    starts_alike = math.isclose(*first_losses, rel_tol=FIRST_LOSS_TOLERANCE)
    if "learning_rate" not in own.arguments and not starts_alike:
        return False
    if other not in _has_learnt:
        _has_learnt[other] = has_fallen(other.loss.finite.values)
    return _has_learnt[other]


def _settled(finding: Finding, report: Report, siblings: Sequence[Report]) -> Finding:
    guess = finding.guidance.rate_guess
    own = _rate_of(report)
    witnesses = [sibling for sibling in siblings if sibling.run.step >= finding.first_step]
    if guess is None or not own or not witnesses:
        return finding
    lowest, highest = min(witnesses, key=_rate_of), max(witnesses, key=_rate_of)
    if own >= RATE_FACTOR * _rate_of(highest):
        verdict, witness = "is probably too high", highest
    elif _rate_of(lowest) >= RATE_FACTOR * own and guess is not RateGuess.UNSTABLE:
        verdict, witness = "is probably too low", lowest
    elif _rate_of(highest) >= own and (_rate_of(lowest) <= own or guess is RateGuess.UNSTABLE):
        verdict, witness = "is an unlikely cause", highest
    else:
        return finding
    sentence = (
        f"The learning rate, {number(own, 2)}, {verdict}: {witness.run.name} learns well at "
        f"{number(_rate_of(witness), 2)}."
    )
    sentences = tuple(sentence if part is guess else part for part in finding.guidance.sentences)
    return replace(finding, guidance=finding.guidance._replace(sentences=sentences))


def _rate_of(report: Report) -> float:
    curves = report.run.curves
    return curves.number("learning_rate") or curves.peak_rate or 0
