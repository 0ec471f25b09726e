"""What a rival that learns says of another's learning rate."""

from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.builders import NAN, in_memory, write_state
from tests.support.edges import either_side, line_from, logs
from tests.support.following import following
from tests.support.made_reports import flag, report_of
from tsmon.model.report import Guidance, RateGuess
from tsmon.sweeps.rate_advice import with_rate_advice

FLAT = [2.0] * 60
LEARNING = line_from(2, 1, 60)
DIVERGING = [1.0] * 40 + [5.0] * 20


def at_rate(rate, loss, **arguments):
    history = logs(loss=loss, learning_rate=[rate] * len(loss))
    return in_memory(history, name=f"lr{rate}", learning_rate=rate, **arguments)


def advice_among(report, *rivals):
    advised, *others = with_rate_advice([report, *rivals])
    assert list(map(id, others)) == list(map(id, rivals))
    return advised.flags[0].advice


@pytest.mark.parametrize(
    ("loss", "rates", "words"),
    [
        (FLAT, [2e-4], "1e-4, is probably too low: lr0.0002 learns well at 2e-4."),
        (FLAT, [1.9e-4], "may be too low or too high"),
        (FLAT, [5e-5], "1e-4, is probably too high: lr5e-05 learns well at 5e-5."),
        (FLAT, [1e-5, 1e-3], "is an unlikely cause"),
        (DIVERGING, [1e-5], "is probably too high: lr1e-05"),
        (DIVERGING, [1e-3], "is an unlikely cause: lr0.001"),
    ],
)
def test_a_rival_that_learns_settles_it(loss, rates, words):
    assert words in advice_among(at_rate(1e-4, loss), *(at_rate(rate, LEARNING) for rate in rates))


def test_only_a_true_rival_does():
    others = [at_rate(1e-3, LEARNING, lora_r=8), at_rate(2e-3, FLAT[:9])]
    others.append(at_rate(3e-3, LEARNING, trainer="DPOConfig"))
    assert "learns well" not in advice_among(at_rate(1e-4, FLAT), *others)


def test_a_rival_must_have_got_as_far_as_the_fault():
    assert "learns well" not in advice_among(at_rate(1e-4, DIVERGING), at_rate(1e-5, LEARNING[:40]))


@either_side("first", {2.4: True, 2.6: False})
def test_without_arguments_rivals_start_alike(tsmon, tmp_path, first, expected):
    for name, rate, loss in (("low", 1e-5, FLAT), ("high", 1e-3, line_from(first, 1, 60))):
        write_state(
            tmp_path / name / "trainer_state.json", logs(loss=loss, learning_rate=[rate] * 60)
        )
    (found,) = tsmon("check", tmp_path, "--json").runs["low"]["findings"]
    assert ("~1e-5, is probably too low: high learns well" in found["advice"]) == expected


def test_the_monitor_gives_the_same_advice(tmp_path):
    for name, rate, loss in (("low", 1e-5, FLAT), ("high", 1e-3, LEARNING)):
        history = logs(loss=loss, learning_rate=[rate] * 60)
        write_state(tmp_path / name / "trainer_state.json", history)
    with following(tmp_path) as follower:
        follower.until_run("low", lambda low: any("high learns" in f.advice for f in low.flags))


def tried(rate, *findings, loss=LEARNING, max_steps=1000, **arguments):
    history = logs(loss=loss, learning_rate=[rate] * len(loss)) if rate else logs(loss=loss)
    arguments = {"model": "bert"} | ({"learning_rate": rate} if rate else {}) | arguments
    fields = {"max_steps": max_steps, "arguments": arguments}
    fields["path"] = Path("/runs", arguments["model"], f"at-{rate}")
    return report_of(f"at-{rate}", history, *findings, **fields)


def guessing(rate, guess=RateGuess.EITHER_WAY, **arguments):
    finding = replace(flag("warning"), guidance=Guidance(("Look at the data.", guess)))
    return tried(rate, finding, flag("note"), **arguments)


@pytest.mark.parametrize(
    ("guess", "rates", "verdict", "witness"),
    [
        (RateGuess.EITHER_WAY, [4, 2], "too high", 4),
        (RateGuess.EITHER_WAY, [32, 16], "too low", 16),
        (RateGuess.EITHER_WAY, [16, 8], "unlikely cause", 16),
        (RateGuess.EITHER_WAY, [8, 2], "unlikely cause", 8),
        (RateGuess.UNSTABLE, [32, 16], "unlikely cause", 32),
    ],
)
def test_only_the_guess_gives_way_to_the_rival_that_tells_most(guess, rates, verdict, witness):
    advised, *_ = with_rate_advice([guessing(8, guess), *map(tried, rates)])
    kept, settled = advised.findings[0].guidance.sentences
    assert (kept, advised.findings[1]) == ("Look at the data.", flag("note"))
    assert f"rate, 8, is {'an' if 'cause' in verdict else 'probably'} {verdict}" in settled
    assert f"at-{witness} learns well at {witness}." in settled


@pytest.mark.parametrize(
    ("report", "rival"),
    [
        (guessing(8), tried(5)),
        (guessing(8, RateGuess.UNSTABLE), tried(5)),
        (guessing(None), tried(2)),
        (guessing(8), tried(None)),
        (guessing(8), tried(2, flag("warning"))),
        (guessing(8), tried(2, loss=FLAT)),
        (guessing(8), tried(2, max_steps=2000)),
        (guessing(8, lora_r=8), tried(2, lora_r=16)),
        (guessing(8, trainer="GRPOConfig"), tried(2, trainer="GRPOConfig")),
    ],
    ids=[
        *("a near rate", "a near rate, and unstable", "its rate is unknown", "the rival's is"),
        *("a flag", "no fall", "another length", "another rank", "a policy's loss"),
    ],
)
def test_a_rival_that_proves_nothing_leaves_the_report_as_it_is(report, rival):
    assert with_rate_advice([report, rival])[0] is report


def test_a_stated_rate_is_quoted_before_the_logged_one():
    advised, _ = with_rate_advice([guessing(8, learning_rate=9), tried(2)])
    assert "rate, 9, is" in advised.findings[0].advice


def test_another_seed_does_not_rule_a_rival_out():
    advised, _ = with_rate_advice([guessing(8, seed=1), tried(2, seed=2)])
    assert "too high" in advised.findings[0].advice and "at-2" in advised.findings[0].advice


def test_every_guess_in_every_experiment_is_settled():
    guessers = [guessing(rate, model=model) for model in ("bert", "t5") for rate in (8, 16)]
    runs = [*guessers, tried(2), tried(3, model="t5")]
    runs = [report._replace(findings=report.findings[::-1]) for report in runs]
    witnesses = ["at-2", "at-2", "at-3", "at-3"]
    for advised, witness in zip(with_rate_advice(runs)[:4], witnesses, strict=True):
        assert f"too high: {witness} learns" in advised.findings[1].advice


def test_a_rival_learns_although_some_of_its_losses_were_nan():
    advised, _ = with_rate_advice([guessing(8), tried(2, loss=[NAN, *LEARNING, NAN])])
    assert "at-2 learns well" in advised.findings[0].advice


def test_a_rate_is_quoted_with_two_digits():
    advised, _ = with_rate_advice([guessing(8.76), tried(2)])
    assert "rate, 8.8, is" in advised.findings[0].advice
