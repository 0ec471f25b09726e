"""`compare`, `report`, and what sweeps add to the other commands."""

import json
import os
import re
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from tests.support.builders import NAN, THEN, entries, save, with_evals, write_console, write_state
from tests.support.sweeps import history, losses, write_run, write_sweep

MARKUP = "<img src=x onerror=f()> *a* | [b](c) `d`"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def sweep(tmp_path):
    return write_sweep(tmp_path / "sweep")


@pytest.fixture
def target(tmp_path):
    return tmp_path / "report.html"


def test_compare_ranks_and_says_what_to_stop(tsmon, sweep):
    status, out, _ = tsmon("compare", sweep)
    assert status == 0 and out.startswith("3 runs by best eval_loss (lower is better)")
    assert re.search(r"good +1\.408 +leading +1\.\d+ to 1\.\d+", out)
    assert re.search(r"stop +poor: .* saves ", out) and "is the lowest tried" in out


def test_the_json_of_compare(tsmon, sweep):
    write_run(sweep / "done", history(3.0, 1000))
    result = tsmon("compare", sweep, "--json", "-m", "eval_loss", "-m", "loss")
    document, runs = json.loads(result.out), result.runs
    assert (document["metric"], document["lower_is_better"]) == ("eval_loss", True)
    assert [run["verdict"] for run in runs.values()] == ["leading", "continue", "stop", None]
    good = runs["good"]
    assert good["best"] == {"value": losses(1.0, 600)[-1], "step": 600}
    assert good["forecast"]["low"] < good["forecast"]["high"] <= good["best"]["value"]
    assert good["arguments"]["learning_rate"] == 1e-5 and list(good["others"]) == ["loss"]
    assert runs["poor"]["saves"]["steps"] == 400 and runs["done"]["forecast"] is None


def test_list_has_verdicts_and_arguments(tsmon, sweep):
    assert re.search(r"poor .* stop\b", tsmon("list", sweep).out)
    assert tsmon("list", sweep, "--json").runs["good"]["arguments"]["learning_rate"] == 1e-5


@pytest.mark.parametrize(
    ("text", "names"),
    [("verdict=stop", {"poor"}), ("leading", {"good"}), ("verdict!=stop", {"good", "close"})],
)
def test_a_filter_matches_verdicts(tsmon, sweep, text, names):
    assert set(tsmon("list", sweep, "--json", "--filter", text).runs) == names


def test_scores_that_differ_never_read_alike(tsmon, tmp_path):
    for name, score in (("a", 0.99994), ("b", 0.99991)):
        save(tmp_path / name, with_evals(entries(100), eval_accuracy=[score]))
    assert re.search(r"a +0\.99994 .*\nb +0\.99991 ", tsmon("compare", tmp_path).out)


def test_a_run_s_size_is_that_of_its_checkpoints(tsmon, tmp_path):
    save(tmp_path / "small", entries(100))
    for last in (100, 200):
        save(tmp_path / "large", entries(last))
    runs = tsmon("list", tmp_path, "--json", "--sort", "size").runs
    on_disk = sum(file.stat().st_size for file in (tmp_path / "large").glob("checkpoint-*/*"))
    assert list(runs) == ["large", "small"] and runs["large"]["size_bytes"] == on_disk
    assert list(tsmon("list", tmp_path, "--json", "--filter", f"size<{on_disk}").runs) == ["small"]
    assert " KB" in tsmon("list", tmp_path, "--column", "size").out


def test_a_verdict_changes_no_exit_status(tsmon, sweep):
    assert tsmon("check", sweep, "--ignore", "run-stopped", "--fail-on", "warning").status == 0


def test_the_best_checkpoint_of_a_sweep_is_its_winner_s(tsmon, sweep):
    status, out, err = tsmon("checkpoints", sweep, "--best")
    assert (status, out) == (0, f"{sweep / 'good' / 'checkpoint-600'}\n")
    assert "good is the best so far of 3 runs" in err
    assert tsmon("checkpoints", sweep, "--healthy").status == 2


def test_one_run_has_a_forecast_and_no_verdict(tsmon, sweep):
    (run,) = tsmon("compare", sweep / "poor", "--json").runs.values()
    assert run["forecast"] and (run["verdict"], run["reason"]) == (None, None)


def test_nan_scores_come_last_with_a_reason(tsmon, sweep, target):
    write_run(sweep / "a-nan", with_evals(entries(600), 50, eval_loss=[NAN] * 12))
    name, run = list(tsmon("compare", sweep, "--json").runs.items())[-1]
    assert (name, run["best"]) == ("a-nan", None)
    assert tsmon("report", sweep, "-o", target).status == 0
    assert "there is no finite eval_loss: a-nan" in Page(target.read_text()).text


def test_runs_with_no_common_metric(tsmon, tmp_path, target):
    for name in ("eval_wer", "eval_f1"):
        write_state(tmp_path / name / "trainer_state.json", [{name: 0.5, "step": 10}])
    status, out, err = tsmon("compare", tmp_path)
    assert (status, out) == (2, "") and "no common metric" in err
    assert tsmon("checkpoints", tmp_path, "--best").status == 2
    status, _, err = tsmon("report", tmp_path, "-o", target)
    assert status == 0 and "no leaderboard" in err and "eval_wer" in target.read_text()


@pytest.mark.parametrize(("metric", "why"), [("eval_los", "eval_loss"), ("grad_norm", "better")])
def test_a_metric_that_cannot_rank_is_refused(tsmon, sweep, metric, why):
    status, out, err = tsmon("compare", sweep, "-m", metric)
    assert (status, out) == (2, "") and why in err


def test_markup_in_a_name_stays_text_in_markdown(tsmon, sweep):
    write_run(sweep / MARKUP, history(0.5), optim=MARKUP)
    markdown = tsmon("compare", sweep, "--markdown").out
    page = Page(MarkdownIt().enable("table").render(markdown))
    assert page.tags.count("tr") == 5 and f"\n{MARKUP}\n" in page.text
    assert not {"img", "em", "a", "code"} & set(page.tags)


def test_a_report_is_whole_in_itself_and_keeps_markup_as_text(tsmon, sweep, target):
    write_run(sweep / MARKUP, history(0.5), optim=MARKUP)
    save(sweep / "crashed", entries(100), at=THEN)
    console = write_console(sweep / "crashed", entries(200))
    console.print('\nTraceback (most recent call last):\n  File "a.py", line 1, in f\n')
    console.print("ValueError: <script>f()</script>\n")
    os.utime(sweep / "crashed" / "train.log", (THEN + 60, THEN + 60))
    assert tsmon("report", sweep, "-o", target).status == 0
    page = Page(target.read_text())
    assert "img" not in page.tags and page.tags.count("script") == 1 and "svg" in page.tags
    assert all(link.startswith(("#", "data:")) for link in page.links)
    for text in (MARKUP, "<script>f()</script>", "checkpoint-600", "learning_rate", "saves"):
        assert text in page.text


def test_no_secret_is_written(tsmon, sweep, target):
    for name in ("x", "y"):
        write_run(sweep / name, history(1.5), hub_token=f"hf_hush{name}", api_key=f"hush{name}")
    tsmon("report", sweep, "-o", target)
    forms = [("compare",), ("compare", "--json"), ("compare", "--markdown"), ("list", "--json")]
    for text in (target.read_text(), *(tsmon(*form, sweep).out for form in forms)):
        assert "good" in text and "hush" not in text


def test_a_report_replaces_its_file_whole_or_not_at_all(tsmon, sweep, target, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    old = '<!doctype html><meta name="generator" content="tsmon 0">'
    target.write_text(old)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        status, _, err = tsmon("report", sweep, "-o", target)
    assert status == 2 and "report.html: No space left" in err and target.read_text() == old
    with target.open() as reader:
        assert tsmon("report", sweep, "-o", target).status == 0
        assert reader.read() == old and "</html>" in target.read_text()
    assert set(target.parent.iterdir()) == {sweep, target}


@pytest.mark.parametrize(("name", "why"), [("sweep", "not a plain file"), ("a/b", "its folder")])
def test_a_report_that_cannot_be_written_says_why(tsmon, sweep, name, why):
    status, _, err = tsmon("report", sweep, "-o", sweep.parent / name)
    assert status == 2 and why in err
