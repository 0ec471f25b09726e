"""What `check`, `list`, `checkpoints` and `keep` make of runs whose state is given."""

from pathlib import Path

import pytest

from tests.support.builders import entries, save, with_evals
from tests.support.posed import ALIVE, fault, posed, saved
from tsmon.model.checkpoint import Flaw
from tsmon.model.outlook import Placing
from tsmon.model.report import Snapshot
from tsmon.model.run import Problem


@pytest.fixture
def given(monkeypatch):
    """Has every command find these runs."""

    def find(*reports, problems=()):
        monkeypatch.setattr("tsmon.cli.common.survey", lambda *_: Snapshot(reports, problems))

    return find


def test_check_counts_the_runs_whose_fate_it_cannot_tell(tsmon, given):
    alive, done = posed("alive", evidence=(ALIVE,)), posed("done", state="finished")
    given(alive, done)
    assert tsmon("check").out == "2 runs · no flags\n"
    given(alive, done, posed("a"), posed("b", state="unfinished"))
    assert "for 2 unfinished runs" in tsmon("check").out.splitlines()[1]


@pytest.mark.parametrize(
    "flag",
    [
        *("--until=done", "--every=1h", "--notify=json://", "--exec=true", "--interval=1"),
        *("--alert-verdicts", "--guard", "--stop-broken"),
    ],
)
def test_a_flag_that_would_do_nothing_in_a_single_check_is_refused(tsmon, flag):
    assert tsmon("check", flag) == (2, "", f"tsmon: {flag.partition('=')[0]} needs --follow\n")


@pytest.mark.parametrize("is_of_a_run", [True, False])
@pytest.mark.parametrize(("kind", "status"), [("unread", 2), ("partial", 2), (None, 0)])
def test_a_check_does_not_pass_if_a_fault_could_lie_in_what_was_not_read(
    tsmon, given, is_of_a_run, kind, status
):
    problems = (
        Problem(Path("/runs/a"), "odd"),
        Problem(Path("/runs/b"), "denied", partial=kind == "partial", unread=kind == "unread"),
    )
    given(posed(problems=problems * is_of_a_run), problems=problems * (not is_of_a_run))
    assert tsmon("check").status == status


def test_nor_if_a_run_is_unreadable_and_an_error_still_comes_first(tsmon, given):
    given(posed("a"), posed("b", state="unreadable"))
    assert tsmon("check").status == 2
    given(posed("a", findings=[fault()]), posed("b", state="unreadable"))
    assert tsmon("check").status == 1


def test_the_list_has_a_sweep_in_the_order_of_its_places_and_no_unasked_metric(tsmon, given):
    places = {"a": 2, "b": 1}
    given(
        *(
            posed(name, state="finished")._replace(placing=Placing("loss", place))
            for name, place in places.items()
        )
    )
    header, *rows = tsmon("list").out.splitlines()
    assert [row.split()[1] for row in rows] == ["b", "a"]
    assert "grad_norm" not in header


def test_the_list_keeps_no_room_for_what_a_live_run_may_come_to_show(tsmon, given):
    given(posed())
    out = tsmon("list").out
    assert ("ETA" in out, "100/1000  10%" in out) == (False, True)


def evaluated(name, best, last=1000, metric="eval_loss"):
    history = with_evals(entries(last), **{metric: [3.0, best]})
    checkpoint = saved(200)._replace(path=Path(f"/runs/{name}/checkpoint-200"))
    state = "finished" if last == 1000 else "running"
    return posed(name, history, state=state, finished=last == 1000, checkpoints=(checkpoint,))


@pytest.mark.parametrize(("last", "words"), [(1000, "the best of"), (200, "the best so far of")])
def test_the_best_checkpoint_of_a_sweep_is_that_of_its_winner(tsmon, given, last, words):
    given(evaluated("a", 2.0, last), evaluated("b", 1.5, last), posed("c"))
    status, out, err = tsmon("checkpoints", "/runs", "--best")
    assert (status, out) == (0, "/runs/b/checkpoint-200\n")
    assert f"b is {words} 3 runs, with eval_loss 1.5 at step 200" in err


@pytest.mark.parametrize(
    "reports",
    [
        [posed("a"), posed("b")],
        [evaluated("a", 2.0), evaluated("b", 1.5), evaluated("c", 0.5, metric="eval_wer")],
    ],
    ids=["no evaluation", "different metrics"],
)
def test_runs_that_cannot_all_be_ranked_have_no_best_checkpoint(tsmon, given, reports):
    given(*reports)
    assert tsmon("checkpoints", "/runs", "--best")[:2] == (2, "")


@pytest.mark.parametrize(("steps", "listed"), [((300, 20, 100), "20, 100, 300"), ((), "none")])
def test_keeping_a_step_with_no_checkpoint_lists_those_that_have_one(tsmon, given, steps, listed):
    given(posed(checkpoints=tuple(map(saved, steps))))
    status, out, err = tsmon("keep", "/runs/run", "--step", "50")
    assert (status, out, err.endswith(f" {listed}\n")) == (1, "", True)


FLAWS = Flaw("weights", "model.safetensors", "cut off"), Flaw("optimizer", "optimizer.pt", "empty")


@pytest.mark.parametrize(
    ("fields", "said"),
    [({"flaws": FLAWS}, "model.safetensors: cut off\n"), ({"missing": ("state",)}, "its state\n")],
)
def test_keeping_a_damaged_checkpoint_says_what_is_wrong_with_it(tsmon, given, fields, said):
    given(posed(checkpoints=(saved(20), saved(50, is_kept=True, **fields))))
    status, out, err = tsmon("keep", "/runs/run", "--step", "50")
    assert (status, out, err.endswith(said)) == (0, "/runs/run/checkpoint-50\n", True)
    assert err.startswith("tsmon: checkpoint-50 ")


def test_keep_names_each_part_that_is_only_a_link_to_something_outside(tsmon, tmp_path):
    checkpoint, outside = save(tmp_path / "run", entries(100)), tmp_path / "outside"
    outside.mkdir()
    (checkpoint / "base").symlink_to(outside)
    (checkpoint / "part").mkdir()
    (checkpoint / "part" / "lost").symlink_to(tmp_path / "nothing")
    (checkpoint / "state").symlink_to("trainer_state.json")
    said = tsmon("keep", checkpoint.parent, "--no-attach").err.splitlines()[1:]
    assert [(line.split()[1], line.split()[-1]) for line in said] == [
        ("base", str(outside)),
        ("part/lost", str(tmp_path / "nothing")),
    ]


def test_a_command_acts_on_the_run_at_its_path_and_not_on_one_below_it(tsmon, given):
    below = posed("run/below", checkpoints=(saved(20, is_kept=True),))
    given(below, posed(checkpoints=(saved(50, is_kept=True),)))
    assert tsmon("keep", "/runs/run").out == "/runs/run/checkpoint-50\n"
