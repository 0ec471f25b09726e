"""`tsmon plot`: its view, and its files."""

import sys

import pytest

from tests.support.builders import SAMPLES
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
