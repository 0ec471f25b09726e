"""Where one attempt of a console log ends, and what belongs to each."""

import pytest

from tests.support.consoles import OOM, Training, bar, cancelled, traceback
from tests.support.parsing import parse
from tsmon.formats.console.parser import ConsoleParser

WIPE = f"\r{' ' * 55}\r"
SUMMARY = "{'train_runtime': 30.0, 'train_samples_per_second': 8.0, 'epoch': 0.3}\n"
ANNOUNCEMENT = "\n***** Running training *****\n"
BANNER = "Unsloth: Will patch your computer\n"
CAUGHT = traceback("OSError: x", ["reward.py:score"])
MISMATCH = "\ntokenization mismatch: 60 vs. 61\n"
NEW_LAYERS = "\nare newly initialized: ['h.0.attn.c_attn.weight']\n"
DEAD = "{'loss': 0.0, 'epoch': 0.0}\n"


def entry(step, more=""):
    return f"{{'loss': {100 - step}, {more}'epoch': {step / 100}}}\n"


def bars(*steps, total=100):
    return "".join(bar(step, total) for step in steps)


def logged(step, text=None, total=100):
    """The bar makes way for an entry, and is drawn again."""
    return bar(step, total) + WIPE + (entry(step) if text is None else text) + bar(step, total)


def read(*pieces):
    return parse(ConsoleParser, *pieces).recordings()


def read_streams(output, errors):
    return parse(ConsoleParser, output).recordings_with(parse(ConsoleParser, errors))


def outline(recordings):
    """For each attempt, its number of entries, its bar's step and its total."""
    return [
        (attempt.history.size, attempt.reported_step, attempt.max_steps) for attempt in recordings
    ]


STARTED = bars(0, 1) + logged(10) + logged(20)
LOGS = {
    "the bar begins again": (STARTED + bars(0, 3), [(2, 20, 100), (0, 0, 100)]),
    "another bar after a crash": (
        STARTED + traceback(OOM) + bars(0, total=50),
        [(2, 20, 100), (0, 0, 50)],
    ),
    "an evaluation's bar": (STARTED + bars(0, 8, total=8) + bars(21), [(2, 21, 100)]),
    "a shorter training": (
        STARTED + bars(0, 5, total=50) + logged(6, "", total=50),
        [(2, 20, 100), (0, 6, 50)],
    ),
    "an announcement after another bar": (
        STARTED + bars(0, 8, total=8) + ANNOUNCEMENT,
        [(2, 20, 100), (0, 0, None)],
    ),
    "an epoch goes back": (entry(20) + entry(30) + entry(10), [(2, 0, None), (1, 0, None)]),
    "epochs creep back": (entry(20) + entry(19.5) + entry(19), [(2, 0, None), (1, 0, None)]),
    "a sampled bar goes back": (
        f"{bars(20)}\n{entry(20)}{bars(10)}\n{entry(10)}",
        [(1, 10, 100), (1, 10, 100)],
    ),
    "a full bar is not the next one's": (
        f"{logged(10)}{logged(20)}{bars(100)}\n{entry(10)}",
        [(2, 100, 100), (1, 0, None)],
    ),
    "a new bar is the next one's": (
        f"{STARTED}{bars(0, 5, total=500)}\n{entry(10)}",
        [(2, 20, 100), (1, 5, 500)],
    ),
    "the same entry after a summary": (
        entry(30) + SUMMARY + entry(30),
        [(2, 0, None), (1, 0, None)],
    ),
    "a copy of the next one's first entry": (
        entry(30) + SUMMARY + entry(10) + entry(10, "'speed': 7, "),
        [(2, 0, None), (1, 0, None)],
    ),
    "two nodes beside a bar": (bars(0, 1) + logged(10, entry(10) * 2), [(1, 10, 100)]),
    "two nodes of a dead run": (
        bars(0, 1) + logged(10, DEAD) + f"\n{DEAD}",
        [(1, 10, 100)],
    ),
    "equal entries at two steps": (STARTED + logged(30, entry(20)), [(3, 30, 100)]),
    "two nodes in a flush": (
        bars(0, 1) + logged(10, "") + logged(20, entry(10) * 2),
        [(1, 20, 100)],
    ),
    "a crash in the first step": (
        ANNOUNCEMENT + bars(0) + traceback(OOM) + ANNOUNCEMENT + STARTED,
        [(0, 0, 100), (2, 20, 100)],
    ),
    "another program before the training": (
        bars(0, 1, 2) + traceback(OOM, ["main.py:<module>"]) + STARTED,
        [(2, 20, 100)],
    ),
    "a start that left no trace": (ANNOUNCEMENT + bars(0) + ANNOUNCEMENT + STARTED, [(2, 20, 100)]),
    "a dead run's flush": (bars(0, 1) + logged(10, "") + logged(20, DEAD * 2), [(2, 20, 100)]),
    "the log begins in an evaluation": (
        bar(8, 8, 1) + WIPE + "{'eval_loss': 1.0, 'epoch': 0.5}\n" + bar(8, 8, 1) + bars(51, 52),
        [(1, 52, 100)],
    ),
    "a bar that is full before the entries": (
        bars(0, 8, total=8) + f"\n{entry(10)}",
        [(1, 0, None)],
    ),
    "a bar that the entries have confirmed": (STARTED + bars(100), [(2, 100, 100)]),
    "a total that was stated once": (
        entry(10, "'global_step/max_steps': '10/438', ") + entry(20),
        [(2, 0, 438)],
    ),
}


@pytest.mark.parametrize(("text", "expected"), LOGS.values(), ids=LOGS)
def test_the_attempts_of_a_log(text, expected):
    assert outline(read(text)) == expected
    assert outline(read(*text.splitlines(keepends=True))) == expected


def test_a_loggers_copy_adds_its_metrics_and_the_first_values_stay():
    first = "{'loss': 1.23456, 'grad_norm': 2, 'epoch': 0.1}\n"
    (recording,) = read(first + "{'loss': 1.2346, 'speed': 7, 'epoch': 0.1, 'step': 10}\n")
    values = {name: series.values.tolist() for name, series in recording.history.items()}
    assert values == {"loss": [1.23456], "grad_norm": [2], "speed": [7]}


def test_steps_that_entries_state_outlast_a_change_of_bar():
    stated = "{'eval_loss': 1.0, 'epoch': 0.5, 'step': 47}\n"
    (recording,) = read(bar(8, 8, 1) + WIPE + stated + bar(8, 8, 1) + bars(51, 52))
    assert (recording.history.steps.tolist(), recording.history.has_guessed_steps) == ([47], False)


def test_a_stated_step_holds_when_the_bar_is_drawn_again_at_another():
    (recording,) = read(bars(0, 1) + logged(12, entry(10, "'step': 10, ")))
    assert recording.history.steps.tolist() == [10]


def test_of_two_bars_that_are_drawn_again_the_longer_is_the_training_bar():
    text = WIPE + entry(10) + bar(8, 8, 99) + bars(10)
    history = read(text)[0].history
    assert (history.steps.tolist(), history.has_guessed_steps) == ([10], False)


def test_the_next_attempts_bar_counts_from_its_last_start():
    text = STARTED + bars(0, 5, 0, 9, total=500) + logged(10, "", total=500)
    assert [recording.first_bar_step for recording in read(text)] == [1, 9]


@pytest.mark.parametrize(("steps", "first"), [((0, 41), 41), ((41,), 0)])
def test_the_first_step_of_a_bar_is_known_only_if_it_was_seen_at_0(steps, first):
    assert read(bars(*steps) + logged(50))[0].first_bar_step == first


@pytest.mark.parametrize(
    ("text", "holds_back"),
    [
        (STARTED, False),
        (STARTED + logged(30, ""), False),
        (bars(0, 1) + logged(10, "") + logged(20, ""), True),
        (bars(0, 1) + logged(10, "") + logged(20, entry(10) + entry(20)), False),
        (STARTED + logged(30, "") + logged(40, "") + logged(50, entry(30) + entry(40)), True),
    ],
    ids=["prompt", "another line", "buffered", "flushed", "flushed in part"],
)
def test_whether_a_log_holds_entries_back(text, holds_back):
    assert read(text)[0].holds_back is holds_back


@pytest.mark.parametrize("later", [bars(21, 22, 23), entry(30)], ids=["bars", "an entry"])
def test_training_that_goes_on_undoes_a_traceback(later):
    assert read(STARTED + CAUGHT)[0].ending.cause == "OSError: x"
    assert read(STARTED + CAUGHT + later)[0].ending is None


def test_only_the_line_before_a_traceback_is_read_with_it():
    harmless, oom = "\nException ignored in: x\n", "\nsee oom-kill\n"
    assert read(STARTED + harmless + CAUGHT)[0].ending is None
    assert (
        read(f"{oom}more\n{STARTED[:60]}\n{entry(10)}text\n{CAUGHT}")[0].ending.cause
        == "OSError: x"
    )


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        (bars(0, 1) + MISMATCH + logged(10), [[(0, 1)]]),
        (entry(10) + MISMATCH, [[(0, 1)]]),
        (entry(30) + SUMMARY + MISMATCH + entry(10), [[], [(1, 0)]]),
        (STARTED + NEW_LAYERS + STARTED + STARTED, [[], [(1, 0)], []]),
    ],
    ids=["under a bar", "after an entry", "after the summary", "only the next attempt"],
)
def test_a_warning_counts_for_one_attempt_before_or_in_its_training(text, counts):
    found = [
        [(warning.before_training, warning.in_training) for warning in recording.warnings]
        for recording in read(text)
    ]
    assert found == counts


def test_a_log_tells_its_output_folders_and_its_end():
    text = (
        f"output_dir=a,\nmy_output_dir=b\n{entry(10)}Saving model checkpoint to c/checkpoint-10\n"
    )
    parser = parse(ConsoleParser, text)
    assert (parser.recordings()[0].output_dirs, parser.end) == (("a", "c"), text.encode())


def test_a_script_that_prints_many_folders_has_only_the_first_twenty_kept():
    text = "".join(f"output_dir={number}\n" for number in range(30)) + entry(10)
    assert read(text)[0].output_dirs == tuple(map(str, range(20)))


FAILED = traceback("OSError: x", ["main.py:<module>"])


@pytest.mark.parametrize(
    ("text", "is_a_run"),
    [
        (BANNER + FAILED, True),
        (BANNER + bars(0, 8, total=8) + FAILED, True),
        (BANNER + bars(0, total=8) + FAILED, True),
        (BANNER + bars(0, 4, total=8) + FAILED, False),
        (BANNER + CAUGHT, False),
        (BANNER, False),
        (FAILED, False),
    ],
    ids=["banner", "after a loop", "first step", "other work", "caught", "no crash", "no banner"],
)
def test_a_failed_start_is_a_run_in_one_file_or_two(text, is_a_run):
    assert len(read(text)) == len(read_streams("", text)) == is_a_run


def test_the_banner_of_a_failed_start_may_be_on_stdout():
    (recording,) = read_streams(BANNER, FAILED)
    assert recording.ending.cause == "OSError: x"


@pytest.mark.parametrize("is_swapped", [False, True])
def test_two_streams_are_joined_whichever_has_the_entries(is_swapped):
    training = Training().run(35).error(MISMATCH)
    streams = [training.text("out"), training.text("err")]
    (recording,) = read_streams(*streams[:: -1 if is_swapped else 1])
    assert (recording.history.steps.tolist(), recording.reported_step) == ([10, 20, 30], 35)
    assert (recording.history.has_guessed_steps, len(recording.warnings)) == (False, 1)


@pytest.mark.parametrize(
    ("output", "errors", "expected"),
    [
        ([35, 15], [25], [(3, 0, None), (1, 25, 200)]),
        ([35, 25, 15], [15], [(3, 0, None), (2, 0, None), (1, 15, 200)]),
        ([35], [35, 15], [(3, 35, 200), (0, 15, 200)]),
        ([35], [15, 35], [(0, 15, 200), (3, 35, 200)]),
        ([35], [15], [(3, 15, 200)]),
        ([35], [], [(3, 0, None)]),
        ([35, 25], [35, 15, 25], [(3, 35, 200), (0, 15, 200), (2, 25, 200)]),
    ],
    ids=[
        "fewer bars",
        "far fewer bars",
        "held back",
        "lost",
        "one of each",
        "no bars",
        "in the middle",
    ],
)
def test_the_attempts_of_two_streams_are_paired_from_the_last(output, errors, expected):
    def text(stream, ends):
        opening = ANNOUNCEMENT if stream == "err" else ""
        return "".join(
            opening + Training(steps_per_epoch=end).run(end).text(stream) for end in ends
        )

    assert outline(read_streams(text("out", output), text("err", errors))) == expected


@pytest.mark.parametrize(
    ("later_bars", "summary", "expected"),
    [(bars(21), SUMMARY, True), ("", SUMMARY, False), (bars(21), "", False)],
    ids=["wound up", "cancelled afterwards", "no summary"],
)
def test_a_summary_is_no_finish_if_the_bar_went_on_after_a_cancel(later_bars, summary, expected):
    errors = bars(0, 1) + logged(10, "") + logged(20, "") + cancelled("TIME LIMIT") + later_bars
    (recording,) = read_streams(entry(10) + entry(20) + summary, errors)
    assert recording.ending.before_summary is expected
