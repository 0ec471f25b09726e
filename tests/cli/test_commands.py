import csv
import io
import json

import pytest

from tests.support.builders import NAN, SAMPLES, write_state
from tsmon import __version__

VERDICTS = {
    "zero-loss-classifier": ("finished", [("zero-loss", "error", 80)]),
    "captioner-resumed": ("finished", [("lr-jump", "note", 31000)]),
    "whisper-finetune": ("unfinished", [("lr-jump", "note", 1025)]),
    "reward-model": ("unfinished", []),
    "mlm-pretrain": ("unfinished", []),
    "linear_warmup": ("finished", []),
    "nan_hidden": ("finished", [("zero-loss", "error", 170)]),
    "schedule_ends_early": ("finished", [("stalled-lr", "error", 90)]),
    "overfitting": ("finished", [("overfitting", "warning", 125)]),
    "oom_crash": ("crashed", [("run-crashed", "error", 169)]),
}


def root_causes(run):
    roots = [finding for finding in run["findings"] if not finding["caused_by"]]
    return [(root["rule"], root["severity"], root["first_step"]) for root in roots]


def test_the_samples_get_their_verdicts(tsmon):
    runs = tsmon("check", SAMPLES, "--json").runs
    assert {name: (run["state"], root_causes(run)) for name, run in runs.items()} == VERDICTS
    assert "nothing to learn" in runs["zero-loss-classifier"]["findings"][0]["message"]
    assert runs["whisper-finetune"]["best"] == {
        "metric": "eval_wer",
        "value": pytest.approx(20.513, abs=1e-3),
        "step": 2000,
    }


def test_the_json_has_the_fields_of_the_contract(tsmon):
    result = tsmon("list", SAMPLES / "nan_hidden", "--json")
    run = result.runs["nan_hidden"]
    assert (result.status, json.loads(result.out)["schema"]) == (0, 1)
    assert " ".join(run) == (
        "name path state step max_steps epoch age_seconds eta_seconds latest best findings "
        "problems host steps_per_second arguments process gpus job steps_inferred attempts "
        "size_bytes"
    )
    assert " ".join(run["findings"][0]) == (
        "rule severity active metric first_step last_step message advice caused_by "
        "checkpoint_before"
    )
    assert (run["latest"]["loss"], run["latest"]["grad_norm"]) == (0, "NaN")
    assert run["eta_seconds"] is None


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["linear_warmup"], 0),
        (["overfitting"], 0),
        (["overfitting", "--fail-on", "warning"], 1),
        (["nan_hidden"], 1),
        (["nan_hidden", "--ignore", "zero-loss"], 1),
        (["nan_hidden", "--ignore", "zero-loss", "--ignore", "nan-grad"], 0),
        (["nan_hidden", "missing"], 1),
        (["linear_warmup", "missing"], 2),
        (["linear_warmup", "--ignore", "zero-los"], 2),
        (["linear_warmup", "--until", "done"], 2),
        (["--nonsense"], 2),
    ],
)
def test_the_exit_status_of_check(tsmon, monkeypatch, arguments, status):
    monkeypatch.chdir(SAMPLES)
    assert tsmon("check", *arguments).status == status


def test_an_empty_folder_says_what_tsmon_looks_for(tsmon, tmp_path):
    result = tsmon("check", tmp_path)
    assert (result.status, result.out, "checkpoint-N" in result.err) == (2, "", True)


def test_list_names_the_step(tsmon):
    assert "169/300  56%" in tsmon("list", SAMPLES / "oom_crash").out


def test_list_takes_the_filter_and_sort_of_the_app(tsmon):
    result = tsmon("list", SAMPLES, "--filter", "finished step=300", "--sort", "best:eval_loss")
    header, *rows = result.out.splitlines()
    names = [row.split()[1] for row in rows]
    assert names == ["linear_warmup", "nan_hidden", "overfitting", "schedule_ends_early"]
    assert "best:eval_loss" in header
    assert "did you mean 'eval_loss'" in tsmon("list", SAMPLES, "--sort", "eval_los").err


def test_export_gives_every_number_of_the_file(tsmon):
    folder = SAMPLES / "reward-model"
    state = json.loads(next(folder.rglob("trainer_state.json")).read_text())
    wanted = sorted(
        (entry["step"], metric, value)
        for entry in state["log_history"]
        for metric, value in entry.items()
        if metric not in ("step", "epoch")
    )

    rows = list(csv.DictReader(io.StringIO(tsmon("export", folder).out)))
    assert list(rows[0]) == ["run", "step", "metric", "value", "epoch", "time"]
    assert sorted((int(row["step"]), row["metric"], float(row["value"])) for row in rows) == wanted

    lines = tsmon("export", folder, "--format", "jsonl").out.splitlines()
    points = [json.loads(line) for line in lines]
    assert sorted((point["step"], point["metric"], point["value"]) for point in points) == wanted


def test_text_from_files_stays_text(tsmon, tmp_path):
    history = [{"@SUM(1)": -1.5, "loss": NAN, "\x1b[31m": 1, "step": 1}]
    write_state(tmp_path / "=cmd()\x1b]0;x\x07/trainer_state.json", history)
    assert "'=cmd()\\x1b]0;x\\x07,1,'@SUM(1),-1.5,," in tsmon("export", tmp_path).out
    for command in (["export"], ["list"], ["check"], ["list", "--json"], ["plot"]):
        result = tsmon(*command, tmp_path)
        assert "cmd()" in result.out
        assert "\x1b" not in result.out + result.err


def test_plot_prints_one_runs_charts_and_overlays_several(tsmon):
    one = tsmon("plot", SAMPLES / "nan_hidden").out
    assert all(title in one for title in ("loss 0  ⠶ eval NaN", "grad_norm NaN", "learning_rate"))
    folders = SAMPLES / "overfitting", SAMPLES / "linear_warmup"
    both = tsmon("plot", *folders, "-m", "eval_loss", "--ascii").out
    assert both.isascii()
    assert both.splitlines()[-2:] == [" 1 linear_warmup  1.759", " 2 overfitting  3.194"]
    assert "did you mean 'eval_loss'" in tsmon("plot", SAMPLES, "-m", "evalloss").err


def test_explain_version_and_watch_without_a_terminal(tsmon):
    assert "disk-filling" in tsmon("explain").out
    assert "Stays quiet on" in tsmon("explain", "zero-loss").out
    assert "did you mean 'zero-loss'" in tsmon("explain", "zeroloss").err
    assert tsmon("--version").out == f"tsmon {__version__}\n"
    result = tsmon("watch", SAMPLES)
    assert (result.status, "tsmon list" in result.err) == (2, True)
