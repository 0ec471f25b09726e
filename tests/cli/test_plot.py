"""`tsmon plot`: its view, and its files."""

import re
import sys

import pytest

from tests.support.builders import SAMPLES, entries, write_state
from tests.support.figures import texts_of

RUN, OTHER = SAMPLES / "overfitting", SAMPLES / "linear_warmup"


def figure_texts(tsmon, *words):
    status, out, _ = tsmon("plot", *words, "-o", "-")
    assert status == 0
    return set(texts_of(out))


@pytest.mark.parametrize(
    ("flags", "in_a_figure", "in_the_terminal"),
    [
        (["--x", "epoch"], "epoch", " epoch "),
        (["--smooth", "strong"], "loss, smoothed", "smooth strong"),
        (["--log"], "loss, log scale", " log"),
        (["--y", "-20:20"], "-20", "y -20:20"),
        (["-m", "learning_rate", "--together"], "learning_rate, right axis", "learning_rate →"),
    ],
)
def test_a_flag_sets_the_view_of_a_figure_and_of_the_terminal(
    tsmon, flags, in_a_figure, in_the_terminal
):
    usual = [OTHER, "-m", "loss", "--smooth", "off"]
    assert in_a_figure in figure_texts(tsmon, *usual, *flags) - figure_texts(tsmon, *usual)
    assert in_the_terminal in tsmon("plot", *usual, *flags).out
    assert in_the_terminal not in tsmon("plot", *usual).out


def test_without_a_choice_four_charts_are_drawn(tsmon, tmp_path):
    more = {"margin": 1.0, "depth": 2e3, "width": 3e6}
    write_state(tmp_path / "trainer_state.json", [entry | more for entry in entries(100)])
    assert "4 charts" in tsmon("plot", tmp_path, "-o", "charts.svg").err


def test_metrics_of_several_runs_go_together_too(tsmon):
    texts = figure_texts(tsmon, RUN, OTHER, "-m", "loss", "-m", "eval_loss", "--together")
    assert {"overfitting: loss", "linear_warmup: eval_loss"} <= texts


def test_a_figure_that_cannot_have_its_axis_says_so(tsmon):
    _, out, err = tsmon("plot", RUN, "-m", "loss", "--x", "tokens", "-o", "-")
    assert "step" in texts_of(out) and "has not logged its tokens" in err


@pytest.mark.parametrize(
    ("name", "start"), [("a.svg", b"<svg "), ("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF")]
)
def test_a_figure_replaces_an_earlier_one_and_no_other_file(tsmon, tmp_path, name, start):
    target = tmp_path / name
    for _ in range(2):
        assert tsmon("plot", RUN, "-m", "eval_loss", "-o", target).status == 0
    written = target.read_bytes()
    assert written.startswith(start)
    by_another = written.replace(b"tsmon", b"other")
    target.write_bytes(by_another)
    status, _, err = tsmon("plot", RUN, "-o", target)
    assert (status, target.read_bytes()) == (2, by_another) and "is not a tsmon figure" in err


@pytest.mark.parametrize(
    ("flags", "why"),
    [
        (["-o", "a.jpg"], "a.jpg: a figure's name must end in .svg, .png or .pdf"),
        (["-o", ""], "a figure's name must end in"),
        (["-o", "nowhere/a.svg"], "nowhere/a.svg: its folder does not exist"),
        (["-o", "a.svg/"], "its folder does not exist"),
        (["-o", "a.png"], "pip install vl-convert-python"),
        (["-o", "a.svg", "--together"], "--together needs the metrics"),
        (["-o", "a.svg", "--y", "1:1"], "two different numbers"),
    ],
)
def test_what_cannot_be_written_is_refused(tsmon, tmp_path, monkeypatch, flags, why):
    monkeypatch.setitem(sys.modules, "vl_convert", None)
    monkeypatch.chdir(tmp_path)
    status, out, err = tsmon("plot", RUN, *flags)
    assert (status, out, list(tmp_path.iterdir())) == (2, "", []) and why in err


def titles_in(out):
    return re.findall(r"^╭ (\w+)", out, re.MULTILINE)


def test_one_run_gets_its_heading_and_its_main_charts_or_those_named(tsmon):
    usual = tsmon("plot", RUN).out
    assert "overfitting" in usual.splitlines()[0]
    assert titles_in(usual) == ["loss", "grad_norm", "learning_rate"]
    named = tsmon("plot", RUN, "-m", "grad_norm", "-m", "loss").out
    assert titles_in(named) == ["grad_norm", "loss"]


def test_several_runs_get_the_loss_and_the_metric_that_they_are_judged_by(tsmon):
    out = tsmon("plot", RUN, OTHER).out
    assert (out[0], titles_in(out)) == ("╭", ["loss", "eval_loss"])


@pytest.mark.parametrize(
    ("loss", "flags", "is_said"),
    [(-1.0, ["--log"], True), (-1.0, [], False), (1.0, ["--log"], False)],
)
def test_a_figure_that_cannot_have_a_log_scale_says_so(tsmon, tmp_path, loss, flags, is_said):
    write_state(tmp_path / "trainer_state.json", entries(50, loss=lambda *_: loss))
    status, _, err = tsmon("plot", tmp_path, "--no-attach", "-m", "loss", "-o", "-", *flags)
    assert (status, "linear scale" in err, bool(err)) == (0, is_said, is_said)


def test_several_runs_with_no_usual_metric_get_no_empty_chart(tsmon, tmp_path):
    for name, metric in (("a", "odd"), ("b", "strange")):
        write_state(tmp_path / name / "trainer_state.json", [{metric: 1.0, "step": 1}])
    assert titles_in(tsmon("plot", tmp_path, "--no-attach").out) == ["odd"]


def test_a_figure_has_each_chart_that_was_asked_for(tsmon):
    texts = figure_texts(tsmon, OTHER, "-m", "grad_norm", "-m", "learning_rate", "--smooth", "off")
    assert {"grad_norm", "learning_rate"} <= texts
