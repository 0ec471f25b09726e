"""Each kind of evidence for the step of a console's entry, by itself."""

import json

import pytest

from tests.support.consoles import LINE_ENDS, PREFIXES, Training, bar, prefixed, traceback
from tests.support.parsing import parse
from tsmon.formats.console.parser import ConsoleParser
from tsmon.formats.steps.infer import place_others


def read(text):
    return parse(ConsoleParser, text).recordings()


def placed(text, metric="loss"):
    """The steps of a metric, and whether any is a guess."""
    (recording,) = read(text)
    series = recording.history[metric]
    return series.steps.tolist(), bool(recording.history.guessed[series.rows].any())


def every(spacing, last, first=None):
    return list(range(first or spacing, last + 1, spacing))


def stdout_of(training):
    return training.run().text("out")


@pytest.mark.parametrize("buffered", [False, True])
@pytest.mark.parametrize("prefix", PREFIXES)
def test_carriage_returns_that_became_line_ends_under_any_prefix(prefix, buffered):
    training = Training(logging_steps=5, buffered=buffered, draws_every=3).run().finish()
    text = prefixed(LINE_ENDS["no carriage returns"](training.text()), prefix)
    assert placed(text) == (every(5, 200), False)


def test_the_first_entry_alone_has_its_step():
    text = Training(logging_steps=5, draws_every=3).run(6).text().replace("\r", "\n")
    assert placed(text) == ([5], False)


def test_bursts_of_a_full_buffer_end_before_their_bar():
    training = Training(365, 1, 1000, version=4, schedule="constant", buffered=True).run(300)
    (recording,) = read(training.text())
    assert 150 < len(training.logged) < 300
    assert recording.history.steps.tolist() == training.logged
    assert (recording.reported_step, recording.holds_back) == (300, True)


@pytest.mark.parametrize("eval_steps", [20, 33])
@pytest.mark.parametrize("logging_steps", [10, 100])
def test_entries_that_each_evaluation_flushes(logging_steps, eval_steps):
    text = Training(205, logging_steps, eval_steps=eval_steps, buffered=True).run().finish().text()
    assert placed(text) == (every(logging_steps, 205), False)
    assert placed(text, "eval_loss") == (every(eval_steps, 205), False)
    assert placed(text, "train_runtime") == ([205], False)


def test_a_run_that_is_too_short_for_a_loss_has_its_evaluations():
    text = Training(130, 500, eval_steps=40, buffered=True).run().finish().text()
    assert placed(text, "eval_loss") == ([40, 80, 120], False)


def test_a_buffered_log_that_has_lost_its_head():
    text = Training(900, 2, 300, buffered=True).run().finish().text()
    steps, guessed = placed(text[len(text) // 2 :])
    assert (steps, guessed) == (every(2, 900, steps[0]), False)


@pytest.mark.parametrize(
    "arguments",
    [
        "logging_steps=500,\n",
        "+ python train.py --logging_steps 500 --seed 1\n",
        '  "logging_steps": 500,\n',
        "{'eval_logging_steps': 3, 'logging_steps': 500}\n",
    ],
)
def test_stdout_alone_with_printed_arguments(arguments):
    text = stdout_of(Training(3000, 500, 1400, version=4, schedule="constant"))
    assert placed(arguments + text) == (every(500, 3000), False)


def test_logging_steps_says_nothing_if_the_log_is_by_epoch():
    text = stdout_of(Training(210, 70, 70, schedule="constant"))
    assert placed(f"logging_steps=500,\n{text}") == ([1, 2, 3], True)


@pytest.mark.parametrize(
    ("before", "training"),
    [
        ("Num update steps per epoch = 1,400\n", {"schedule": "constant"}),
        ("Num Epochs = 2\nTotal optimization steps = 2,800\n", {"schedule": "constant"}),
        ("max_steps=2800,\n", {"version": 4}),
        ("", {"schedule": "constant", "warmup": 1000}),
        ("", {"schedule": "constant", "warmup": 1000, "version": 4, "first_step": True}),
        ("", {"schedule": "constant", "first_step": True}),
    ],
    ids=["epoch", "epochs", "decay", "lagging warm-up", "warm-up from step 1", "epoch of step 1"],
)
def test_stdout_alone_with_a_hint(before, training):
    made = Training(2800, 40, 1400, **training)
    assert placed(before + stdout_of(made)) == (made.logged, True)


@pytest.mark.parametrize(("schedule", "until"), [("cosine", 2800), ("linear", 1600)])
def test_stdout_alone_with_its_summary_also_after_an_early_stop(schedule, until):
    made = Training(2800, 40, 1400, version=4, schedule=schedule).run(until).finish()
    assert placed(made.text("out")) == (every(40, until), True)


def test_the_saves_in_a_loggers_file_tell_the_steps():
    lines = stdout_of(Training(300, 5, 17, schedule="constant")).splitlines(keepends=True)
    lines.insert(40, "Saving model checkpoint to out/checkpoint-200\n")
    assert placed("".join(lines)) == (every(5, 300), True)


def test_with_nothing_to_go_by_the_entries_are_numbered_from_the_start_of_training():
    text = stdout_of(Training(schedule="constant", resumed_from=150))
    assert placed(text) == ([16, 17, 18, 19, 20], True)


@pytest.mark.parametrize("rounded", [{"steps_per_epoch": 50}, {"steps_per_epoch": 10**6}])
def test_lost_lines_show_in_the_epochs_or_the_schedule(rounded):
    lines = stdout_of(Training(version=4, **rounded)).splitlines(keepends=True)
    kept = [line for at, line in enumerate(lines) if at not in (4, 9, 10)]
    steps = [step for step in every(10, 200) if step not in (50, 100, 110)]
    assert placed("logging_steps=10\nmax_steps=200\n" + "".join(kept))[0] == steps


def test_the_slow_start_of_a_cosine_is_no_loss_of_lines():
    text = Training(10**5, 10, 10**7, version=4, schedule="cosine").run(60).text("out")
    assert placed(f"logging_steps=10\n{text}")[0] == every(10, 60)


def test_the_epoch_of_a_stream_jumps_when_it_runs_out():
    made = Training(1000, 10, 1000, schedule="constant", buffered=True).run(300).exit()
    text = made.text()
    for step in every(10, 300, 210):
        text = text.replace(f"'epoch': '{step / 1000:.4g}'", f"'epoch': '{0.8 + step / 1000:.4g}'")
    assert placed(text) == (every(10, 300), False)


def test_bars_that_are_only_sampled_lag_behind_their_entries():
    lines = stdout_of(Training(1000, 25, 300)).splitlines(keepends=True)
    text = "".join(f"{bar(25 * at - at % 3, 1000)[1:]}\n{line}" for at, line in enumerate(lines, 1))
    assert placed(text)[0] == every(25, 1000)


def test_entries_on_no_grid_take_the_bars_beside_them_as_a_guess():
    lines = stdout_of(Training(250, 1, 250, version=4)).splitlines(keepends=True)
    kept = [1, 6, 14, 17, 22, 27, 35, 40, 48]
    text = "".join(f"{bar(step, 250)[1:]}\n{lines[step - 1]}" for step in kept)
    assert placed(text) == (kept, True)


@pytest.mark.parametrize("late", [False, True])
def test_a_loggers_rounded_copy_counts_once_and_nothing_of_the_fuller_one_is_lost(late):
    lines = stdout_of(Training(50, version=4)).splitlines(keepends=True)
    entries = [json.loads(line.replace("'", '"')) for line in lines]
    copies = [f"INFO - {{'loss': {e['loss']:.4f}, 'epoch': {e['epoch']:.2f}}}\n" for e in entries]
    mixed = [line for pair in zip(copies, lines, strict=True) for line in pair]
    (recording,) = parse(ConsoleParser, *(copies + lines if late else mixed)).recordings()
    assert recording.history["loss"].values.tolist() == [entry["loss"] for entry in entries]
    assert late or len(recording.history["grad_norm"]) == 5


def test_the_bursts_of_two_nodes_count_once():
    text = stdout_of(Training(50))
    assert placed(f"logging_steps=10\n{text}{text}") == (every(10, 50), False)


def test_a_dead_run_does_repeat_its_entries():
    line = "{'loss': 0.0, 'grad_norm': nan, 'learning_rate': 1e-05, 'epoch': 0.01}\n"
    assert read(line * 4)[0].history.size == 4


def test_the_bar_of_a_loop_before_training_is_not_the_runs():
    text = f"{bar(0, 8)}{bar(8, 8)}\n" + Training(draws_every=0).run(120).text()
    (recording,) = read(text)
    assert (recording.reported_step, recording.max_steps) == (0, None)


def test_a_loop_flushes_one_trainings_entries_after_the_next_has_announced_itself():
    first = Training(60, buffered=True).run().finish()
    held = first.text("out")
    text = f"{first.text('err')}***** Running training *****\n{held}{Training().run(25).text()}"
    assert [one.history.steps.tolist() for one in read(text)] == [[*every(10, 60), 60], [10, 20]]


def test_an_attempt_of_another_length_follows_one_that_was_killed():
    text = Training(900).run(95).text() + Training(300, buffered=True).run(25).text()
    assert [(one.reported_step, one.max_steps) for one in read(text)] == [(95, 900), (25, 300)]


def test_a_later_commands_bar_does_not_hide_the_crash():
    text = Training().run(95).error(traceback("OSError: no")).text() + bar(0, 7) + bar(7, 7)
    assert [(one.reported_step, one.ending.cause) for one in read(text)] == [(95, "OSError: no")]


def test_two_files_of_a_resume_whose_entries_are_still_held_back():
    first = Training(buffered=True).run(125).error(traceback("OSError: no")).exit()
    second = Training(buffered=True, resumed_from=100).run(135)
    output, errors = (parse(ConsoleParser, first.text(s) + second.text(s)) for s in ("out", "err"))
    old, new = output.recordings_with(errors)
    assert (old.history.steps.tolist(), old.ending.cause) == (every(10, 120), "OSError: no")
    assert (new.history.size, new.reported_step, new.ending) == (0, 135, None)


def test_a_new_bar_alone_makes_no_new_history():
    training = Training(buffered=True, eval_steps=50).run(52)
    parser = parse(ConsoleParser, training.text())
    before = parser.recordings()[0].history
    parser.feed(
        Training(buffered=True, eval_steps=50).run(75).text()[len(training.text()) :].encode()
    )
    assert parser.recordings()[0].history is before


def test_a_guess_is_marked_on_screen_in_the_json_and_in_the_export(tsmon, tmp_path):
    (log := tmp_path / "train.log").write_text(stdout_of(Training(30, schedule="constant")))
    assert " ~3 " in tsmon("list", log).out
    assert tsmon("list", log, "--json").runs["train.log"]["steps_inferred"] is True
    header, first, *_ = tsmon("export", log).out.splitlines()
    assert (header.split(",")[-1], first.split(",")[-1]) == ("step_inferred", "True")
    assert json.loads(tsmon("export", log, "--format", "jsonl").out.splitlines()[0])[
        "step_inferred"
    ]

    log.write_text(Training(30).run().text())
    assert tsmon("list", log, "--json").runs["train.log"]["steps_inferred"] is False
    assert tsmon("export", log).out.startswith("run,step,metric,value,epoch,time\n")


def printed(rate, epoch, loss=1.5):
    return f"\n{ {'loss': loss, 'learning_rate': rate, 'epoch': epoch} }\n"


def test_a_guess_is_not_ahead_of_the_only_bar():
    assert placed(bar(114, 1131) + printed(1.8e-4, 0.3)) == ([114], True)


def test_a_bar_at_step_0_gives_no_scale():
    text = bar(0, 300) + "".join(printed(step * 1e-6, 0.0, 2 / step) for step in range(1, 8))
    assert placed(text) == (every(1, 7), True)


def test_the_few_entries_that_a_capture_has_kept_stay_at_their_bars():
    steps = [3003, 3007, 3011, 3013, 3016]
    entries = {step: printed((9000 - step) / 7e7, 1.0, 900 / step) for step in steps}
    drawn = (bar(step, 9000) + entries.get(step, "\n") for step in range(3001, 3022))
    text = "Num Epochs = 3 | Total steps = 9,000\n" + "".join(drawn)
    assert placed(text) == (steps, True)


@pytest.mark.filterwarnings("error")
def test_epochs_that_are_all_0_raise_no_warning():
    (recording,) = read(printed(1e-5, 0.0) + printed(2e-5, 0.0, 1.4))
    history = recording.history
    assert place_others(history, history.training_entries, history.steps).tolist() == [1, 2]
