"""A log that holds several trainings gives a run for each, and a retry stays an attempt."""

import os

import pytest

import tsmon
from tests.support.builders import THEN, entries, read_all, save
from tests.support.consoles import OOM, Training, bar, traceback
from tests.support.following import following
from tsmon.model.restarts import AttemptSummaries


def finished(total=200, **options):
    return Training(total, **options).run().finish().text()


def crashed(total=200, at=50, **options):
    return Training(total, **options).run(at).exit().error(traceback(OOM)).text()


def killed(total=200, at=50):
    return Training(total).run(at).text() + "\n"


def without_a_bar(*losses, first_epoch=1):
    numbered = enumerate(losses, first_epoch)
    return "".join(f"{ {'loss': loss, 'epoch': epoch / 10} }\n" for epoch, loss in numbered)


def write(path, *texts):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(texts))
    os.utime(path, (THEN, THEN))
    return path


def rows(*paths):
    reports = read_all(*paths, now=THEN + 1).items()
    return {name: (report.status.state, report.run.step) for name, report in reports}


def test_each_training_has_its_own_ending_while_the_last_goes_on(tmp_path):
    texts = finished(), crashed(300), killed(400, 70), Training(500).run(90).text()
    write(tmp_path / "a" / "nohup.out", *texts)
    assert rows(tmp_path) == {
        "a": ("finished", 200),
        "a/nohup.out#2": ("crashed", 50),
        "a/nohup.out#3": ("stopped", 70),
        "a/nohup.out#4": ("running", 90),
    }


def test_folds_of_one_length_are_a_run_each(tmp_path):
    log = write(tmp_path / "cv.log", *[finished()] * 3)
    assert list(rows(log)) == ["cv.log", "cv.log#2", "cv.log#3"]


@pytest.mark.parametrize(
    "texts",
    [
        (crashed(), finished()),
        (crashed(at=120), finished(resumed_from=100)),
        (finished(100), finished(200, resumed_from=100)),
        (bar(0, 200), traceback(OOM), finished()),
        (without_a_bar(2.5, 2.0), traceback(OOM), without_a_bar(2.5, 2.0, 1.5)),
        (without_a_bar(5.0, 4.0, 3.0, 2.0, 1.0), without_a_bar(3.1, 2.1, first_epoch=3)),
    ],
    ids=["retry", "resume", "extended", "first step", "retry, no bar", "resume, no bar"],
)
def test_a_retry_or_a_resume_is_an_attempt(tmp_path, texts):
    (report,) = read_all(write(tmp_path / "train.log", *texts)).values()
    assert len(report.run.find(AttemptSummaries).all) == 2


@pytest.mark.parametrize(
    "texts",
    [
        (without_a_bar(2.5, 2.0), traceback(OOM), without_a_bar(0.9, 0.8, 0.7)),
        (bar(0, 300), traceback(OOM), finished()),
    ],
    ids=["no bar", "first step"],
)
def test_a_crash_is_not_hidden_by_another_model(tmp_path, texts):
    found = rows(write(tmp_path / "loop.log", *texts))
    assert list(found) == ["loop.log", "loop.log#2"]
    assert found["loop.log"][0] == "crashed"


def test_the_bar_of_a_later_program_is_no_training(tmp_path):
    log = write(tmp_path / "job.out", crashed(), bar(0, 77), bar(30, 77))
    assert rows(log) == {"job.out": ("crashed", 50)}


def test_a_training_keeps_its_number_when_an_earlier_one_has_a_folder(tmp_path):
    saved = entries(30)
    save(tmp_path / "fold0", saved, at=THEN - 500)
    printed = [{"loss": round(entry["loss"], 4), "epoch": entry["epoch"]} for entry in saved]
    summary = {"train_runtime": 3.0, "train_samples_per_second": 1.0, "epoch": 1.0}
    write(tmp_path / "cv.log", *(f"{entry}\n" for entry in [*printed, summary]), crashed())
    assert list(rows(tmp_path)) == ["cv.log#2", "fold0"]


def test_a_copy_of_one_training_joins_that_training(tmp_path):
    write(tmp_path / "a.log", finished(), crashed(300, schedule="cosine"))
    write(tmp_path / "b.log", crashed(300, schedule="cosine"))
    assert rows(tmp_path) == {tmp_path.name: ("finished", 200), "a.log#2": ("crashed", 50)}


def test_a_watched_run_keeps_its_id_and_alerts_when_the_next_training_begins(tmp_path):
    first = Training(300).run(20)
    log = tmp_path / "loop.log"
    log.write_text(first.text())
    with following(log) as follower:
        run_id = follower.reports["loop.log"].run.id
        with log.open("a") as file:
            file.write(traceback(OOM) + Training().run(20).text())
        follower.until(lambda: "loop.log#2" in follower.reports and follower.alerts)
        assert follower.reports["loop.log"].run.id == run_id
        (alert,) = follower.alerts
        assert "loop.log" in alert and "#2" not in alert


def test_one_training_is_loaded_by_its_number(tmp_path):
    log = write(tmp_path / "a" / "nohup.out", finished(), crashed(300))
    paths = tsmon.find_runs(tmp_path)
    assert [path.name for path in paths] == ["nohup.out#1", "nohup.out#2"]
    assert [tsmon.load_run(path).step for path in paths] == [200, 50]
    for both in (log, log.parent):
        with pytest.raises(ValueError, match=r"holds 2 runs; name one, such as .*nohup\.out#1"):
            tsmon.load_run(both)
    with pytest.raises(ValueError, match="last training is #2"):
        tsmon.load_run(f"{log}#3")
    with pytest.raises(FileNotFoundError):
        tsmon.load_run(tmp_path / "other.log#1")


def test_a_file_whose_name_ends_in_a_number_is_itself(tmp_path):
    write(tmp_path / "job", finished(), finished())
    assert tsmon.load_run(write(tmp_path / "job#2", crashed())).step == 50
