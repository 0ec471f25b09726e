"""Whatever is done to a log, its ending is the true one, and so is each step that is no guess."""

import re
from itertools import pairwise
from random import Random

import pytest

from tests.support.consoles import (
    ELASTIC,
    IN_TORCHRUN,
    LINE_ENDS,
    OOM,
    PREFIXES,
    Training,
    cancelled,
    prefixed,
    traceback,
)
from tests.support.parsing import parse
from tsmon.formats.console.parser import ConsoleParser
from tsmon.model.evidence import Interruption

LAUNCHER = traceback(f"{ELASTIC}.errors.ChildFailedError: ", IN_TORCHRUN)
# What is printed, whether Python then exits in order, and the words that tsmon must quote.
ENDINGS = {
    "running": ("", False, None),
    "finished": ("", True, None),
    "exception": (traceback("ValueError: bad batch"), True, "ValueError: bad batch"),
    "rank": (traceback(OOM, prefix="[rank1]: ") + LAUNCHER, False, OOM),
    "killed": ("job.sh: line 4: 31 Killed                  python train.py\n", False, "Killed"),
    "time limit": (cancelled("TIME LIMIT"), False, "TIME LIMIT"),
    "Ctrl+C": (traceback("KeyboardInterrupt"), True, None),
}


def random_training(rng):
    every = rng.choice([1, 2, 5, 10, 25, 50, 100, 500])
    total = every * rng.randint(3, 12 if every > 50 else 150) + rng.choice(
        [0, rng.randrange(every)]
    )
    return Training(
        total=total,
        logging_steps=every,
        steps_per_epoch=max(2, round(total / rng.choice([0.05, 1, 1, 3, 10]))),
        eval_steps=rng.choice([0, 0, 4 * every, rng.randint(total // 9 + 2, total + 2)]),
        first_step=rng.random() < 0.2,
        schedule=rng.choice(["linear", "cosine", "constant"]),
        warmup=rng.choice([0, total // 10]),
        version=rng.choice([4, 5]),
        resumed_from=rng.choice([0, 0, 0, rng.randrange(total // 2)]),
        buffered=rng.random() < 0.5,
        draws_every=rng.choice([0, 1, 1, 1, 3, 7]),
    )


def read(rng, text):
    data = text.encode()
    cuts = [0, *sorted(rng.randint(0, len(data)) for _ in range(3)), len(data)]
    return parse(ConsoleParser, *(data[start:end] for start, end in pairwise(cuts)))


def without_head(text, share):
    """The last words stay."""
    sign = re.search("Traceback|job.sh|slurmstepd", text)
    return text[int(share * max(0, sign.start() - 100 if sign else len(text))) :]


def trained_to(rng, ending):
    training = random_training(rng)
    if ending == "finished":
        return training.run().finish()
    crash_buffer, exits, _ = ENDINGS[ending]
    training.run(rng.randint(training.total * 2 // 3, training.total)).error(crash_buffer)
    return training.exit() if exits else training


def mangled(rng, training):
    """The texts of one or two files, and whether they still have all that tells the steps."""
    line_ends, prefix = rng.choice(list(LINE_ENDS)), rng.choice(["none"] * 5 + list(PREFIXES))
    streams = rng.choice([[None], [None], ["out", "err"]])
    lost = rng.choice([0, 0, rng.uniform(0, 0.4)])
    texts = (prefixed(LINE_ENDS[line_ends](training.text(one)), prefix) for one in streams)
    is_whole = training.draws_every and not lost and line_ends != "trimmed"
    return [without_head(text, lost) for text in texts], is_whole


def check_ending(recording, ending):
    *_, quote = ENDINGS[ending]
    if quote:
        assert quote in recording.ending.cause
    else:
        assert recording.ending == (Interruption() if ending == "Ctrl+C" else None)
    assert recording.history.summaries.any() == (ending == "finished")


def mangle_and_check(seed):
    """Gives the number of entries, and of those whose step is known."""
    rng = Random(seed)
    ending = rng.choice([*ENDINGS, "finished"])
    training = trained_to(rng, ending)
    texts, is_whole = mangled(rng, training)
    count = texts[0].count("{'")
    if not count:
        return 0, 0
    output, *errors = (read(rng, text) for text in texts)
    (recording,) = output.recordings_with(*errors) if errors else output.recordings()
    check_ending(recording, ending)
    history = recording.history
    assert history.size == count, seed
    assert ((history.steps == training.logged[-count:]) | history.guessed).all(), seed
    assert not (is_whole and history.guessed[history.training_entries].any()), seed
    return count, count - int(history.guessed.sum())


@pytest.mark.parametrize("first_seed", range(0, 400, 100))
def test_a_log_that_is_cut_buffered_prefixed_and_split(first_seed):
    counts = [mangle_and_check(seed) for seed in range(first_seed, first_seed + 100)]
    entries, known = map(sum, zip(*counts, strict=True))
    assert known > 0.6 * entries
