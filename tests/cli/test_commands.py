import csv
import io
import json
import subprocess
import sys

import pytest

from tests.builders import NAN, SAMPLES, entries, write_state
from tsmon import __version__

VERDICTS = {
    "zero-loss-classifier": ("finished", [("zero-loss", "error", 80)]),
    "captioner-resumed": ("finished", [("lr-jump", "note", 31000)]),
    "whisper-finetune": ("unfinished", [("lr-jump", "note", 1025)]),
    "reward-model": ("unfinished", []),
    "mlm-pretrain": ("unfinished", []),
    "linear_warmup": ("finished", []),
    "nan_hidden": ("finished", [("zero-loss", "error", 175)]),
    "schedule_ends_early": ("finished", [("stalled-lr", "error", 90)]),
    "overfitting": ("finished", [("overfitting", "warning", 125)]),
    "oom_crash": ("crashed", [("run-crashed", "error", 169)]),
}


def test_the_samples_get_their_verdicts(tsmon):
    runs = tsmon("check", SAMPLES, "--json").runs
    roots = {name: [f for f in run["findings"] if not f["caused_by"]] for name, run in runs.items()}
    found = {
        name: (
            runs[name]["state"],
            [(f["rule"], f["severity"], f["first_step"]) for f in roots[name]],
        )
        for name in runs
    }
    assert found == VERDICTS
    assert "nothing to learn" in roots["zero-loss-classifier"][0]["message"]
    assert runs["whisper-finetune"]["best"] == {
        "metric": "eval_wer",
        "value": pytest.approx(20.513, abs=1e-3),
        "step": 2000,
    }


def test_the_json_has_the_fields_of_the_contract(tsmon):
    result = tsmon("list", SAMPLES / "nan_hidden", "--json")
    run = result.runs["nan_hidden"]
    assert (result.status, json.loads(result.out)["schema"]) == (0, 1)
    assert (
        " ".join(run)
        == "name path state step max_steps epoch age_seconds eta_seconds latest best findings problems"
    )
    finding = "rule severity active metric first_step last_step message advice caused_by checkpoint_before"
    assert " ".join(run["findings"][0]) == finding
    assert (run["latest"]["loss"], run["latest"]["grad_norm"], run["eta_seconds"]) == (
        0,
        "NaN",
        None,
    )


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


def test_list_takes_the_filter_and_sort_of_the_app(tsmon):
    rows = tsmon(
        "list", SAMPLES, "--filter", "finished step=300", "--sort", "best:eval_loss"
    ).out.splitlines()
    assert [row.split()[1] for row in rows[1:]] == [
        "linear_warmup",
        "nan_hidden",
        "overfitting",
        "schedule_ends_early",
    ]
    assert "best:eval_loss" in rows[0]
    assert "did you mean 'eval_loss'" in tsmon("list", SAMPLES, "--sort", "eval_los").err


def test_export_gives_every_number_of_the_file(tsmon):
    state = json.loads(next((SAMPLES / "reward-model").rglob("trainer_state.json")).read_text())
    wanted = [
        (e["step"], k, v)
        for e in state["log_history"]
        for k, v in e.items()
        if k not in ("step", "epoch")
    ]
    rows = list(csv.DictReader(io.StringIO(tsmon("export", SAMPLES / "reward-model").out)))
    assert list(rows[0]) == ["run", "step", "metric", "value", "epoch", "time"]
    assert sorted((int(row["step"]), row["metric"], float(row["value"])) for row in rows) == sorted(
        wanted
    )
    lines = map(
        json.loads, tsmon("export", SAMPLES / "reward-model", "--format", "jsonl").out.splitlines()
    )
    assert sorted((line["step"], line["metric"], line["value"]) for line in lines) == sorted(wanted)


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
    assert all(title in one for title in ("loss 0  ● eval NaN", "grad_norm NaN", "learning_rate"))
    both = tsmon(
        "plot", SAMPLES / "overfitting", SAMPLES / "linear_warmup", "-m", "eval_loss", "--ascii"
    ).out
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


def test_a_closed_pipe_is_quiet(tmp_path):
    write_state(tmp_path / "trainer_state.json", entries(50_000))
    command = [sys.executable, "-m", "tsmon", "export", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"run,step")
        process.stdout.close()
        assert process.stderr.read() == b""
