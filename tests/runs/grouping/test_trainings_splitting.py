"""Which attempts of one console are one training."""

from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.builders import entries
from tests.support.readings import ROOT, complete, log, place_at, recording
from tsmon.model.evidence import Crash, Pruning
from tsmon.model.reading import Place
from tsmon.runs.grouping.trainings import (
    numbered_place,
    split_trainings,
    trainings_in,
    without_number,
)

CRASH = Crash("ValueError")
CUT = recording(entries(50), max_steps=1000)
DONE = recording(complete(0), max_steps=1000)
NO_BAR = recording(entries(50))
SUMMARY_ONLY = recording(complete(0)[-1:])


def guessed(*epochs, seed=1):
    """A console with no bar, whose steps are only counted."""
    logged = [{"loss": seed + at, "epoch": epoch, "step": at} for at, epoch in enumerate(epochs, 1)]
    return recording(logged, guessed=True)


@pytest.mark.parametrize(
    ("attempts", "sizes"),
    [
        ([CUT, recording(entries(20, seed=1), max_steps=1000)], [2]),
        ([CUT, recording(entries(20), max_steps=500)], [1, 1]),
        ([CUT, recording(entries(80, first=50), max_steps=500)], [2]),
        ([CUT, recording(entries(80, every=20), max_steps=500)], [1, 1]),
        ([CUT, recording(entries(20, seed=1))], [1, 1]),
        ([NO_BAR, CUT], [2]),
        ([NO_BAR, recording(max_steps=500)], [2]),
        ([NO_BAR, recording([*entries(10), *entries(30, first=20, seed=1)])], [2]),
        ([DONE, CUT], [1, 1]),
        ([DONE, recording(max_steps=1000)], [1, 1]),
        ([DONE, recording(ending=CRASH)], [2]),
        ([DONE, recording(entries(130, first=110))], [2]),
        ([SUMMARY_ONLY, CUT], [1, 1]),
        ([DONE, SUMMARY_ONLY], [1, 1]),
        ([replace(CUT, reported_step=1000), CUT], [1, 1]),
        ([replace(CUT, ending=Pruning()), CUT], [1, 1]),
        ([recording(max_steps=40), CUT], [2]),
        ([recording(max_steps=40, ending=CRASH), CUT], [1, 1]),
        ([recording(max_steps=40, ending=CRASH), NO_BAR], [2]),
        ([recording(ending=Pruning()), CUT], [2]),
        ([recording(reported_step=5, max_steps=5), CUT], [2]),
        ([CUT, recording(max_steps=1000, ending=CRASH), recording(entries(20, seed=1))], [2, 1]),
        ([DONE, recording(max_steps=1000), CUT], [1, 2]),
        (
            [
                recording(entries(60, first=50), max_steps=9),
                recording(entries(60, first=50), max_steps=8),
            ],
            [1, 1],
        ),
        ([guessed(0.1, 0.2, seed=0), guessed(0.1, 0.2)], [1, 1]),
        ([guessed(0.1, 0.2, seed=0), guessed(0.2, 0.3)], [2]),
        ([guessed(0.1, 0.2, seed=0), guessed(0.14, 0.24)], [1, 1]),
        ([guessed(0.1, 0.2, seed=0), guessed(0.5)], [1, 1]),
        ([guessed(0.0, 0.01, seed=0), guessed(0.01, 0.01)], [1, 1]),
        ([guessed(0.5, 0.6, seed=0), guessed(0.5, 0.6)], [2]),
        ([guessed(0.5, 0.6, seed=0), guessed(0.1, 0.2)], [1, 1]),
        ([DONE, guessed(0.2, 0.3)], [2]),
        ([DONE, guessed(0.1, 0.2)], [1, 1]),
        ([replace(guessed(0.1, 0.2), ending=Pruning()), guessed(0.2, 0.3)], [2]),
        ([replace(guessed(0.2, 0.3), ending=Pruning()), guessed(0.2, 0.3)], [1, 1]),
        ([replace(guessed(0.2, 0.3), ending=Pruning()), recording(entries(60, first=50))], [1, 1]),
    ],
    ids=[
        *("a retry", "another total", "a resume with another total", "logging less often"),
        *("no bar, another loss", "no bar, the same loss", "no loss yet", "the same first loss"),
        *("after the summary", "a bar after it", "a crash after it", "a resume after it"),
        *("after a summary alone", "a summary alone", "after a full bar", "after pruning"),
        "after another bar",
        *(
            "after a failure at once",
            "a failure, then no bar",
            "an ending with no bar",
            "after a first evaluation",
        ),
        *("a failed retry", "a new bar and its retry", "from the same step", "fresh epochs"),
        *("later epochs", "barely later", "one epoch", "rounded epochs", "a repeated resume"),
        "a fresh start after a resume",
        *(
            "later epochs after the end",
            "fresh ones",
            "from its second entry",
            "the same ones",
            "earlier ones",
        ),
    ],
)
def test_a_retry_and_a_resume_stay_with_their_training(attempts, sizes):
    assert list(map(len, split_trainings(attempts))) == sizes


@pytest.mark.parametrize(
    ("later", "numbers"),
    [
        (CUT, [1, 2]),
        (recording(max_steps=9, reported_step=1), [1, 2]),
        (recording(max_steps=9, ending=CRASH), [1, 2]),
        (recording(max_steps=9), [1]),
    ],
    ids=["entries", "a step", "an ending", "a bar at 0"],
)
def test_a_later_training_must_show_more_than_a_bar(later, numbers):
    whole = log(DONE, later)
    assert [training.number for training in trainings_in(whole, whole)] == numbers


def test_a_first_training_needs_only_a_bar():
    whole = log(recording(max_steps=9))
    assert trainings_in(whole, whole) == [(whole, 1)]


def test_a_part_of_a_log_keeps_the_numbers_of_the_whole():
    whole = log(DONE, CUT, recording(max_steps=1000))
    part = replace(whole, recordings=whole.recordings[1:])
    assert trainings_in(part, whole) == [(part, 2)]


def test_a_later_training_has_its_number_after_the_name_of_its_log():
    given, numbered = ROOT / "a/nohup.out", ROOT / "a/nohup.out#2"
    assert numbered_place(place_at("a/nohup.out"), 2) == place_at("a/nohup.out#2")
    assert numbered_place(Place(given, given), 2) == Place(numbered, numbered)
    assert without_number(numbered) == (given, 2)
    assert without_number(Path("nohup.out#0")) is without_number(given) is None
