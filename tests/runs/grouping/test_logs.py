"""Whether a log has the losses of a run."""

import pytest

from tests.support.builders import THEN, entries
from tests.support.readings import ROOT, recording
from tsmon.runs.grouping.fingerprint import Fingerprint
from tsmon.runs.grouping.logs import Matcher, fits, has_losses_of

SAVED = recording(entries(100), "a")
SAME, OTHER = recording(entries(30)), recording(entries(30, seed=1))
LATER = recording(entries(130, first=110))


@pytest.mark.parametrize(
    ("logs", "expected"), [([OTHER, SAME], True), ([OTHER, LATER], False), ([LATER], None)]
)
def test_one_agreeing_log_fits_and_one_with_no_shared_step_tells_nothing(logs, expected):
    assert fits(logs, SAVED.history) is expected


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        ([*entries(50), *entries(90, first=60, seed=1)], True),
        ([*entries(40), *entries(90, first=50, seed=1)], False),
        (entries(50, learning_rate=lambda *_: 1), False),
    ],
    ids=["rolled back later", "parting early", "another rate"],
)
def test_a_log_has_a_runs_losses_if_it_begins_with_them(history, expected):
    assert has_losses_of(recording(history), SAVED.history) is expected


@pytest.mark.parametrize(
    ("output_dirs", "name"), [((), None), (("out/x", "./a"), "a"), (("b",), "b")]
)
def test_an_output_path_in_a_log_outweighs_the_doubt_about_a_twin(output_dirs, name):
    runs = [Fingerprint(ROOT / "a", SAVED), Fingerprint(ROOT / "b", OTHER)]
    late = recording(entries(20), at=THEN + 500, output_dirs=output_dirs)
    assert Matcher(runs, logs=1).share_out([late]) == [name and ROOT / name]


@pytest.mark.parametrize(("rate", "name"), [({}, "a"), ({"learning_rate": lambda *_: 1}, None)])
def test_a_log_with_a_runs_losses_at_another_rate_is_not_its_own(rate, name):
    matcher = Matcher([Fingerprint(ROOT / "a", SAVED)], logs=1)
    assert matcher.by_losses(recording(entries(100, **rate))) == (name and ROOT / name)


@pytest.mark.parametrize("history", [entries(10), entries(100, first=50)], ids=["one", "later"])
def test_a_log_is_matched_by_a_single_first_loss_or_by_losses_from_the_middle(history):
    runs = [Fingerprint(ROOT / "b", OTHER), Fingerprint(ROOT / "a", SAVED)]
    assert Matcher(runs, logs=1).by_losses(recording(history, at=THEN)) == ROOT / "a"
