"""A search that has left something out never passes for a clean one."""

import errno

import pytest

from tests.support.builders import entries, hidden_nan, read_one, save, write_console
from tests.support.following import following
from tsmon import limits
from tsmon.storage.store import Store


@pytest.fixture
def dataset(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FOLDERS", 120)

    def make(*widths):
        folders = [tmp_path / "data"]
        for width in widths:
            folders = [folder / f"n{number}" for folder in folders for number in range(width)]
        for folder in folders:
            folder.mkdir(parents=True)

    return make


@pytest.mark.parametrize("widths", [(200,), (7, 7, 7)], ids=["flat", "nested"])
def test_a_dataset_does_not_use_up_the_search(tsmon, tmp_path, dataset, widths):
    dataset(*widths)
    for name in "abc":
        save(tmp_path / "outputs/sweep/deep/er" / name, entries(300, **hidden_nan(200)))
    result = tsmon("check", tmp_path, "--json")
    assert (len(result.runs), result.status) == (3, 1)
    assert "the limit of 120 folders and logs, in data" in result.err


def test_a_run_that_appears_beside_a_dataset_is_still_found(tmp_path, dataset):
    dataset(200)
    save(tmp_path / "outputs/old", entries(50))
    with following(tmp_path) as follower:
        assert follower.snapshot.problems
        save(tmp_path / "outputs/new", entries(50))
        follower.until_run("outputs/new", lambda report: report.run.step == 50)


@pytest.fixture
def forbid(monkeypatch):
    """As permissions would, which do not bind root."""

    def guard(name, forbidden):
        method = getattr(Store, name)

        def guarded(store, path, *more):
            if path == forbidden:
                raise PermissionError(errno.EACCES, "Permission denied")
            return method(store, path, *more)

        monkeypatch.setattr(Store, name, guarded)

    return lambda forbidden: [guard(name, forbidden) for name in ("entries", "open")]


@pytest.mark.parametrize(
    "name", ["private", "private/checkpoint-100/trainer_state.json", "x/train.log"]
)
def test_what_cannot_be_read_gives_status_2(tsmon, tmp_path, forbid, name):
    for folder, last in (("good", 50), ("private", 50), ("private", 100)):
        save(tmp_path / folder, entries(last, seed=folder))
    write_console(tmp_path / "x", entries(30))
    assert tsmon("check", tmp_path).status == 0
    forbid(tmp_path / name)
    result = tsmon("check", tmp_path)
    assert (result.status, "permission denied" in result.out + result.err) == (2, True)


def test_a_state_that_may_not_be_read_is_no_failed_save(tmp_path, forbid):
    save(tmp_path, entries(50))
    forbid(save(tmp_path, entries(100)) / "trainer_state.json")
    assert not read_one(tmp_path).findings
