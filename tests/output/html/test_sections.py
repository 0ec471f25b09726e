"""What each part of the report holds, for runs whose facts are all given."""

import base64
import hashlib
import re
from pathlib import Path

import pytest

from tests.support.staged import finding, logged, staged
from tsmon.model.checkpoint import Checkpoint
from tsmon.model.outlook import Forecast, Outlook, Verdict
from tsmon.model.report import Guidance, State
from tsmon.model.run import Problem
from tsmon.output.html.page import is_report, page
from tsmon.sweeps.ranking import ranked_as_judged

NOW = 10_000.0


def html_of(*reports, metric=None, others=(), problems=()):
    ranking = metric and ranked_as_judged(reports, metric, others)
    return page(reports, problems, ranking, NOW, "1.2").decode()


def words_of(html):
    return " ".join(re.sub(r"<svg.*</svg>|<[^>]*>", " ", html.replace("<wbr>", "")).split())


def part(html, start, end):
    return html.partition(start)[2].partition(end)[0]


@pytest.fixture(scope="module")
def sweep():
    saved = Checkpoint(Path("/runs/a/checkpoint-2"), 2, NOW, 5000, missing=("optimizer",))
    advice = Guidance(("Set `a<b`.\x1b",), resume_command="resume()")
    history = {"loss": [1], "grad_norm": [1], "eval_f1": [0.5]}
    behind = staged(
        logged(2, eval_loss=[3], **history),
        name="<b>\x1b",
        arguments={"rank": 16},
        findings=[finding("spike", "warning", guidance=advice)],
        outlook=Outlook("eval_loss", Forecast(2, 2.5), Verdict.STOP, "Behind."),
    )
    ahead = staged(
        logged(2, eval_loss=[1], **history),
        name="a",
        state=State.FINISHED,
        arguments={"rank": 8},
        checkpoints=(saved,),
    )
    problems = [Problem(Path("/gone"), "is missing")]
    return html_of(behind, ahead, metric="eval_loss", others=["eval_f1"], problems=problems)


def test_a_report_names_its_folder_and_maker_and_runs_only_its_own_script(sweep):
    assert "<title>runs: 2 runs</title>" in sweep and 'content="tsmon 1.2"' in sweep
    digest = hashlib.sha256(part(sweep, "<script>", "</script>").encode()).digest()
    assert f"script-src 'sha256-{base64.b64encode(digest).decode()}'" in sweep
    assert "{" in part(sweep, "<style>", "</style>")
    assert "/gone : is missing" in words_of(sweep)


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        (b'\n<!doctype html><meta name="generator" content="tsmon 0.1">', True),
        (b'<!doctype html><meta name="generator" content="other">', False),
        (b'Notes on <meta name="generator" content="tsmon 0.1">', False),
    ],
)
def test_a_report_is_known_by_its_start(start, expected):
    assert is_report(start) is expected


def test_names_and_advice_stay_text(sweep):
    assert "\x1b" not in sweep and "<b>" not in sweep
    assert '<span class="name">&lt;b&gt;\\x1b</span>' in sweep
    assert "Set <code>a&lt;b</code>.\\x1b To resume: <code>resume()</code>" in sweep


def test_the_leaderboard_has_flags_below_the_names_and_the_arguments_apart(sweep):
    results, arguments, _ = map(words_of, re.findall("<table>.*?</table>", sweep, re.S))
    assert results == (
        "Run eval_loss Verdict Forecast eval_f1 At step Done State a 1 0.5 2 0% finished "
        "&lt;b&gt;\\x1b ▲&nbsp;spike 3 stop 2 to 2.5 0.5 2 0% running"
    )
    assert arguments == "Run rank a 8 &lt;b&gt;\\x1b 16"
    assert "Behind. Stopping saves 998 steps." in part(sweep, "<dl", "</dl>")


def test_sections_are_in_the_order_of_the_leaderboard_with_its_metrics_near_the_top(sweep):
    ahead, behind = (part(sweep, f'<section id="run-{n}"', "</section>") for n in (1, 2))
    assert re.findall(r"<figcaption>(\w+)", ahead) == ["loss", "eval_f1", "grad_norm"]
    assert "Forecast 2 to 2.5" in behind and "Behind. Stopping saves 998 steps." in behind
    table = part(ahead, "<table>", "</table>")
    assert words_of(table) == (
        "Checkpoint Step Age Size eval_loss Files Notes "
        "checkpoint-2 2 &lt;1m 5 KB 1 model only ★ best"
    )
    assert re.findall(r'<td class="(\w*)"', table) == ["right"] * 4 + [""] * 2
    assert re.findall("“(.*?)”", ahead) == ["Model only"]


def test_a_page_tells_which_runs_could_hide_a_fault():
    cut = Problem(Path("/runs/a"), "is cut short", partial=True)
    harmless = Problem(Path("/runs/a"), "is odd")
    html = html_of(
        staged(name="sound", problems=[harmless]),
        staged(name="partial", problems=[harmless, cut]),
        staged(name="unreadable", state=State.UNREADABLE),
        staged(name="broken", problems=[cut], findings=[finding("nan")]),
    )
    listed = re.findall(r'href="#run-\d">(\w+)', part(html, '<ul class="faults">', "</ul>"))
    assert listed == ["broken", "partial", "unreadable"]
    assert 'id="leaderboard"' not in html and "<details>" not in html


@pytest.mark.parametrize(("count", "folded"), [(12, 0), (13, 13)])
def test_the_charts_of_over_twelve_runs_are_folded_away(count, folded):
    assert html_of(*(staged(name=f"run{n}") for n in range(count))).count("<details>") == folded


def test_a_curve_of_over_10_000_entries_is_downsampled_and_says_so():
    assert "Downsampled from 10,001" in html_of(staged(logged(loss=[1] * 10_001)))


@pytest.mark.parametrize(
    ("missing", "term", "meaning"),
    [("optimizer", "model only", "holds the weights"), ("weights", "state only", "no weights")],
)
def test_each_checkpoint_has_a_row_and_its_brief_words_are_explained(missing, term, meaning):
    saves = (
        Checkpoint(Path("/runs/run/checkpoint-1"), 1, NOW, saving=True, missing=(missing,)),
        Checkpoint(Path("/runs/run/checkpoint-2"), 2, NOW, missing=(missing,)),
    )
    html = html_of(staged(checkpoints=saves))
    table = words_of(part(html, "<table>", "</table>"))
    assert re.search(f"checkpoint-1 .* being saved checkpoint-2 .* {term}", table)
    assert re.search(f"“{term.capitalize()}”.*{meaning}", words_of(html))
