"""Routine that is read in one go gives just what the general way gives."""

import random
import re

import pytest

from tests.support.consoles import OOM, Training, traceback
from tests.support.parsing import parse
from tsmon.formats.console import attempt
from tsmon.formats.console.parser import ConsoleParser

OTHER_SPEEDS = ("  1.00it/s", " 12.50it/s", "  2.50s/it", "  0.00s/it")
CHANGES = {
    "none": lambda line: line,
    "a line of other text": lambda line: f"UserWarning: something\n{line}",
    "printed twice": lambda line: line + line,
    "lost": lambda line: "",
    "NaN": lambda line: re.sub(r"('loss': '?)[\d.]+", r"\1nan", line),
    "no number": lambda line: re.sub(r"('loss': '?)[\d.]+", r"\1e-", line),
    "an epoch that goes back": lambda line: re.sub(r"('epoch': '?)[\d.]+", r"\g<1>0.001", line),
    "a step that goes back": lambda line: re.sub(r"\| \d+/", "| 1/", line),
    "hours": lambda line: re.sub(r"\[(\d\d:\d\d)<", r"[123:\1<", line),
    "a crash": lambda line: traceback(OOM) + line,
}


def all_of(parser):
    def arrays(*found):
        return [repr(array.tolist()) for array in found]

    redraws = [list(start.progress.redraws) for start in parser._attempts.all]
    return redraws + [
        (
            (one.reported_step, one.max_steps, one.holds_back, one.ending),
            arrays(one.clock.steps, one.clock.seconds, one.clock.speeds),
            arrays(one.history.steps, one.history.epochs, one.history.guessed),
            {name: arrays(*column) for name, column in one.history.columns.items()},
        )
        for one in parser.recordings()
    ]


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("seed", range(8))
def test_a_log_reads_the_same_with_and_without_the_quick_way(monkeypatch, seed, change):
    rng = random.Random(f"{seed} {change}")
    every = rng.choice([1, 2, 5])
    training = Training(
        total=200 * every,
        logging_steps=every,
        eval_steps=rng.choice([0, 70 * every]),
        version=rng.choice([4, 5]),
        resumed_from=rng.choice([0, 20 * every]),
        draws_every=rng.choice([1, 3, 50]),
    )
    text = training.run().finish().text() if seed % 2 else training.run(180 * every).text()
    text = re.sub("  1.00it/s", lambda _: rng.choice(OTHER_SPEEDS), text)
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    changed = rng.randrange(100, 130)
    lines[changed] = CHANGES[change](lines[changed])
    data = "".join(lines).encode()
    cut = rng.randrange(len(data) // 4, len(data) // 3)

    quick, add_rounds = [], attempt.AttemptReader.add_rounds
    monkeypatch.setattr(
        attempt.AttemptReader, "add_rounds", lambda *given: quick.append(add_rounds(*given))
    )
    with_it = all_of(parse(ConsoleParser, data[:cut], data[cut:]))
    assert quick
    monkeypatch.setattr(ConsoleParser, "_takes_routine", lambda *_: False)
    assert with_it == all_of(parse(ConsoleParser, data[:cut], data[cut:]))


def test_a_dead_run_that_prints_one_entry_for_each_drawing_loses_none():
    text = Training(total=100, logging_steps=1).run().text()
    text = re.sub(r"\{.*\}", "{'loss': '0', 'learning_rate': '0', 'epoch': '1'}", text)
    (recording,) = parse(ConsoleParser, text).recordings()
    assert recording.history.steps.tolist() == list(range(1, 101))
