"""What the judge adds to a detection: its level, its rule's traits and the way back."""

from dataclasses import replace

import pytest

from tests.support.builders import THEN, entries
from tests.support.stated_reports import ALIVE, curves_of, run_at, saved_at
from tsmon.health.judge import finding_of, judge
from tsmon.health.rule import CURVE_RULES, RUN_RULES, Detection
from tsmon.health.rules import RULES
from tsmon.model.report import Finding, Guidance, Traits

SEEN = Detection("loss", 250, 400, "It is wrong.", "Mend it.")


def test_a_finding_has_all_that_its_rule_detected():
    detection = SEEN._replace(last_good_step=7, subject="kl>1")
    stated = "zero-loss", "error", True, "loss", 250, 400, "It is wrong.", Guidance(("Mend it.",))
    expected = Finding(*stated, Traits(spoils=True), last_good_step=7, subject="kl>1")
    assert finding_of("zero-loss", detection) == expected
    assert finding_of("zero-loss", SEEN._replace(advice=("a", "b"))).advice == "a b"


@pytest.mark.parametrize(
    ("stated", "while_active", "afterwards"),
    [(None, "error", "warning"), ("warning", "warning", "note"), ("note", "note", "note")],
)
def test_a_finding_that_is_over_is_one_level_lower(stated, while_active, afterwards):
    detections = (SEEN._replace(severity=stated, active=active) for active in (True, False))
    levels = [finding_of("zero-loss", detection).severity for detection in detections]
    assert levels == [while_active, afterwards]


def test_each_trait_belongs_to_the_rules_that_it_describes():
    def having(trait):
        return {name for name, rule in RULES.items() if getattr(rule.traits, trait)}

    assert having("is_halt") == {"run-crashed", "run-hung", "run-stopped", "job-stalled"}
    assert having("is_about_the_link") == {"host-lost"}
    assert having("is_about_the_time_limit") == {"time-limit"}
    assert having("is_past_its_best") == {"overfitting"}
    assert having("is_momentary") == {"lr-jump"}
    assert having("spoils") <= CURVE_RULES.keys()


AT_THE_END, OVER = Detection.at(400, "It has ended.", "Mend it."), SEEN._replace(active=False)
EARLIER = SEEN._replace(first_step=150)
# Whether to stop, the checkpoint before it, whether that is to be copied, and to be resumed from.
WAYS_BACK = {
    "a harmful error": ({"zero-loss": SEEN}, (True, 200, True, True)),
    "a harmful warning": ({"not-learning": SEEN}, (False, 200, True, True)),
    "one that is over": ({"zero-loss": OVER}, (False, 200, False, False)),
    "a consequence": ({"zero-loss": SEEN, "not-learning": SEEN}, (False, 200, False, False)),
    "past its best": ({"overfitting": SEEN}, (False, 200, True, False)),
    "of the machine": ({"disk-filling": AT_THE_END}, (False, None, False, False)),
    "a crash": ({"run-crashed": AT_THE_END}, (False, 300, False, True)),
    "after harm": ({"zero-loss": EARLIER, "run-crashed": AT_THE_END}, (False, 100, False, True)),
    "after the earlier harm": (
        {"zero-loss": SEEN, "not-learning": EARLIER, "run-crashed": AT_THE_END},
        (False, 100, False, True),
    ),
    "after no harm": ({"zero-loss": OVER, "run-crashed": AT_THE_END}, (False, 300, False, True)),
}


@pytest.mark.parametrize(("detections", "expected"), WAYS_BACK.values(), ids=WAYS_BACK)
def test_a_finding_gets_the_way_back_that_it_calls_for(monkeypatch, detections, expected):
    for name, detection in detections.items():
        registry = CURVE_RULES if name in CURVE_RULES else RUN_RULES
        rule = replace(registry[name], check=lambda *_, found=detection: [found])
        monkeypatch.setitem(registry, name, rule)
    checkpoints = {saved_at(step).path: step for step in (100, 200, 300)}
    curves = curves_of(entries(400), save_total_limit=3)
    run = run_at(400, ALIVE, curves=curves, checkpoints=tuple(map(saved_at, checkpoints.values())))
    (last,) = (found for found in judge(run, THEN).findings if found.rule == [*detections][-1])
    *urge, remedy = last.guidance.sentences
    way_back = bool(last.guidance.rotation_warning), bool(last.guidance.resume_command)
    assert (bool(urge), checkpoints.get(last.checkpoint_before), *way_back) == expected
    assert remedy == "Mend it."
