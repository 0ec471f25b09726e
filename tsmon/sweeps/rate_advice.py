"""Settles a finding's guess about the learning rate, by a rival that differs only in its rate."""

from collections.abc import Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

from tsmon.health.training import has_fallen
from tsmon.model.curves import Curves
from tsmon.model.report import Finding, RateGuess, Report
from tsmon.query.hyperparameters import RATE, is_part_of_a_setting
from tsmon.sweeps.rivals import rival_groups
from tsmon.text.numbers import number

# Runs at nearer rates than this can differ by luck.
_RATE_FACTOR = 2

_known_to_learn: WeakKeyDictionary[Curves, bool] = WeakKeyDictionary()


def with_rate_advice(reports: Sequence[Report]) -> list[Report]:
    """Return the reports in their order, with those replaced whose advice a rival improves."""
    if not any(map(_guesses_at_the_rate, reports)):
        return list(reports)
    advised = {
        report.run.id: _advised(report, rivals)
        for rivals in rival_groups(reports)
        for report in filter(_guesses_at_the_rate, rivals)
    }
    return [advised.get(report.run.id, report) for report in reports]


def _guesses_at_the_rate(report: Report) -> bool:
    return any(finding.guidance.rate_guess for finding in report.findings)


def _advised(report: Report, rivals: Sequence[Report]) -> Report:
    """Return a report with its guesses settled, or the same object if no rival settles any."""
    setting = _all_but_the_rate(report)
    learning = [rival for rival in filter(_learns, rivals) if _all_but_the_rate(rival) == setting]
    findings = tuple(_settled(finding, report, learning) for finding in report.findings)
    return report if findings == report.findings else report._replace(findings=findings)


def _all_but_the_rate(report: Report) -> object:
    """Return what two runs have in common if they differ only in their learning rate."""
    arguments = report.run.arguments
    names = (name for name in arguments if name != RATE and is_part_of_a_setting(name))
    return report.run.max_steps, {name: arguments[name] for name in names}


def _learns(report: Report) -> bool:
    """Return whether a run has no flags and a known rate, and its loss has fallen."""
    curves = report.run.curves
    if report.worst or not curves.peak_rate:
        return False
    if curves.loss is None or curves.reinforcement:
        return False
    if curves not in _known_to_learn:
        _known_to_learn[curves] = has_fallen(curves.loss.finite.values)
    return _known_to_learn[curves]


def _settled(finding: Finding, report: Report, learning: Sequence[Report]) -> Finding:
    """Return a finding whose guess is replaced by what the runs that learn show, if they do."""
    guess, rate = finding.guidance.rate_guess, _rate_of(report)
    witnesses = [rival for rival in learning if rival.run.step >= finding.first_step]
    if guess is None or not rate or not witnesses:
        return finding
    lowest, highest = min(witnesses, key=_rate_of), max(witnesses, key=_rate_of)
    if rate >= _RATE_FACTOR * _rate_of(highest):
        verdict, witness = "is probably too high", highest
    elif _rate_of(lowest) >= _RATE_FACTOR * rate and guess is not RateGuess.UNSTABLE:
        verdict, witness = "is probably too low", lowest
    elif _rate_of(highest) >= rate and (_rate_of(lowest) <= rate or guess is RateGuess.UNSTABLE):
        verdict, witness = "is an unlikely cause", highest
    else:
        return finding
    sentence = (
        f"The learning rate, {_format_rate(report)}, {verdict}: {witness.run.name} learns well at "
        f"{_format_rate(witness)}."
    )
    sentences = tuple(sentence if part is guess else part for part in finding.guidance.sentences)
    return replace(finding, guidance=finding.guidance._replace(sentences=sentences))


def _rate_of(report: Report) -> float:
    curves = report.run.curves
    return curves.number(RATE) or curves.peak_rate or 0


def _format_rate(report: Report) -> str:
    """Return a run's rate, with `~` if it is only the peak of those logged."""
    return ("" if report.run.curves.number(RATE) else "~") + number(_rate_of(report), 2)
