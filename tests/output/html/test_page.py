"""What the report says, and in which order."""

import json
import re

import pytest

from tests.support.builders import NAN, SAMPLES, THEN, entries, hidden_nan, in_memory, read_all
from tests.support.sweeps import history, member, write_sweep
from tsmon.output.html import page as pages
from tsmon.sweeps.ranking import ranked_as_asked


def html_of(*reports):
    return pages.page(reports, [], ranked_as_asked(reports, []), THEN, "0").decode()


def words_of(html):
    body = html[html.index("<main>") : html.index("</main>")]
    return " ".join(re.sub(r"<[^>]*>", "", body).split())


def captions_of(html):
    return [" ".join(found) for found in re.findall(r"<figcaption>(.*?) <[^>]*>(.*?)<", html)]


def stored_of(html):
    return json.loads(re.search(r"data-entries='(.*?)'", html)[1])


def test_one_broken_run_opens_with_its_fault_and_has_no_leaderboard():
    words = words_of(html_of(*read_all(SAMPLES / "nan_hidden").values()))
    assert words.startswith("This run is broken. ✖&nbsp;zero-loss error Loss is 0")
    assert "Leaderboard" not in words and "best run" not in words


def test_faults_come_before_the_winner_and_link_to_their_runs():
    broken = in_memory(history(0.1, **hidden_nan(300)), name="broken")
    html = html_of(member("good", 1), member("poor", 2), broken)
    words = words_of(html)
    assert words.startswith("1 of 3 runs is broken. Leaderboard Runs broken ✖&nbsp;zero-loss Loss")
    assert "good is the best run" in words
    assert re.search(r'<li class="error">\s*<a class="name" href="#run-3">broken', html)
    assert re.search(r'id="run-3".*?broken</span> <a class="back" href="#top"', html, re.S)


def test_a_run_that_cannot_be_read_is_not_called_sound(tsmon, tmp_path):
    (tmp_path / "trainer_state.json").write_text("version https://git-lfs.github.com/spec/v1")
    words = words_of(tsmon("report", tmp_path, "-o", "-").out)
    assert words.startswith("This run could not be read in full.")


def test_a_reward_shows_its_level_and_a_flagged_metric_its_chart():
    logged = entries(
        400,
        every=1,
        reward=lambda step, _: float(step % 4 == 0),
        reward_std=lambda *_: 0.4,
        **{"completions/clipped_ratio": lambda step, _: float(step > 200)},
    )
    html = html_of(in_memory(logged, max_steps=400, max_completion_length=64))
    assert captions_of(html)[:2] == ["completions/clipped_ratio last 1", "reward recent mean 0.25"]
    assert "cut-completions from step 201" in html
    assert "<code>max_completion_length</code>" in html and "`" not in words_of(html)


def test_the_title_is_the_folder_that_holds_all_the_runs(tmp_path):
    reports = read_all(write_sweep(tmp_path / "rates", last=100)).values()
    assert "<title>rates: 3 runs</title>" in html_of(*reports)


def test_a_sound_run_gets_two_rows_of_three_charts():
    probes = {f"probe{number}_loss": lambda step, _: 1 / step for number in range(8)}
    assert len(captions_of(html_of(in_memory(entries(100, **probes))))) == 6


def test_only_settings_that_can_matter_are_charted():
    runs = [
        member(f"run{n}", n, optim=f"o{n}", seed=n, save_steps=n, per_device_eval_batch_size=n)
        for n in (1, 2)
    ]
    assert [title for title in captions_of(html_of(*runs)) if "By" in title] == ["By optim "]


def test_many_arguments_are_split_over_tables_that_each_have_headers():
    names = [f"setting{index}" for index in range(30)]
    html = html_of(*(member(f"run{n}", n, **dict.fromkeys(names, 110_641 + n)) for n in (1, 2)))
    headers = re.findall(r"<thead>.*?</thead>", html, re.S)
    counts = [header.count("setting") for header in headers]
    assert sum(counts) == 30 and max(counts) <= 8


@pytest.fixture(scope="module")
def long_run():
    values = [1 + step * 37 % 101 / 1000 for step in range(10_000)]
    values[4321], values[8765] = 7.5, NAN
    return in_memory([{"loss": value, "step": step} for step, value in enumerate(values, 1)])


def test_every_one_of_10_000_entries_can_be_read(long_run):
    html = html_of(long_run)
    (stored,) = stored_of(html)
    assert stored["gaps"] == [[1, 10_000]] and "Downsampled" not in html
    logged = long_run.run.metrics["loss"].values.tolist()
    assert list(map(float, stored["values"].split())) == pytest.approx(logged, nan_ok=True)


def test_a_report_that_would_be_too_large_is_thinned_and_says_so(long_run, monkeypatch):
    limit = len(html_of(long_run).encode()) - 1
    monkeypatch.setattr(pages, "_MOST_BYTES", limit)
    html = html_of(long_run)
    assert len(html.encode()) <= limit and "Downsampled from 10,000" in html
    assert {"7.5", "NaN"} <= set(stored_of(html)[0]["values"].split())
