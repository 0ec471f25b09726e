from dataclasses import replace

import pytest

from tests.support.builders import NAN, THEN, in_memory
from tests.support.edges import either_side, logs
from tests.support.findings import numbers_in
from tsmon.health.judge import judge
from tsmon.model.expression import Threshold


def crossed(history, *texts, ignore=(), **facts):
    run = replace(in_memory(history, learning_rate=1e-4).run, **facts)
    report = judge(run, THEN, ignore, [Threshold.parse(text) for text in texts])
    assert report.run.problems == ()
    return [finding for finding in report.findings if finding.rule == "threshold"]


@either_side("latest", {2: 0, 2.1: 1})
def test_it_warns_while_the_latest_value_is_beyond(latest, expected):
    assert len(crossed(logs(kl=[3, 1, latest]), "kl>2")) == expected


def test_it_gives_the_value_and_the_step_of_the_crossing():
    (found,) = crossed(logs(kl=[3, 1, 2.5, 2.00001]), "kl > 2")
    assert (found.severity, found.metric, found.first_step) == ("warning", "kl", 30)
    assert found.message == "'kl > 2' is true: kl is 2.00001."


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("kl>2 step>=30", True),
        ("kl>2 step>30", False),
        ("!kl<=2", True),
        ("!other<=2", False),
        ("lr=1e-4 unfinished", True),
        ("nan-loss loss=nan", True),
        ("best:eval_loss<1.5", True),
        ("eval_loss<1.5", False),
    ],
)
def test_it_is_written_like_a_filter(text, holds):
    history = logs(kl=[3] * 3, loss=[1, 1, NAN], eval_loss=[3, 1, 2])
    assert bool(crossed(history, text)) == holds


@either_side("age", {600: 0, 601: 1})
def test_it_can_watch_the_clock(age, expected):
    assert len(crossed(logs(kl=[1]), "age>600", wrote_at=THEN - age)) == expected


def test_each_limit_is_a_finding_and_all_can_be_ignored():
    assert len(crossed(logs(kl=[3]), "kl>1", "kl>2", "kl>2")) == 2
    assert crossed(logs(kl=[3]), "kl>1", ignore=["threshold"]) == []


def test_it_lasts_to_the_runs_step_and_is_known_by_its_limit():
    history = logs(kl=[1, 3, 3])
    found = [crossed(history, "kl>2", step=step)[0] for step in (35, 15)]
    assert [(finding.last_step, finding.subject) for finding in found] == [
        (35, "kl>2"),
        (20, "kl>2"),
    ]


def test_the_clocks_value_is_left_out_so_that_the_finding_stays_the_same():
    (found,) = crossed(logs(kl=[3]), "kl>2 age>600", wrote_at=THEN - 777)
    assert numbers_in(found.message) == "2 600 3"


def test_each_field_of_a_limit_is_given_with_its_value():
    (found,) = crossed(logs(kl=[3], entropy=[0.5]), "kl>2 entropy<1")
    assert found.message.endswith("kl is 3, entropy is 0.5.")
