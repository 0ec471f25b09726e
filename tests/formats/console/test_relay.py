"""The console of a task under `srun`, whose bars come late and in pieces."""

from itertools import pairwise
from random import Random

import pytest

from tests.support.consoles import Training
from tests.support.parsing import parse
from tsmon.formats.console.parser import ConsoleParser

PIECE_BYTES = 1024


def through_srun(training):
    """As measured on Slurm 22.05: each stream goes on at a line's end, or when it has 1 KiB."""
    held, sent = {"out": b"", "err": b""}, []
    for stream, text in training.writes:
        held[stream] += text.encode()
        while b"\n" in held[stream] or len(held[stream]) >= PIECE_BYTES:
            end = held[stream].rfind(b"\n", 0, PIECE_BYTES) + 1 or PIECE_BYTES
            sent.append(held[stream][:end])
            held[stream] = held[stream][end:]
    return b"".join(sent)


@pytest.mark.parametrize("seed", range(20))
def test_each_entry_has_its_true_step(seed):
    rng = Random(seed)
    every = rng.choice([1, 2, 5, 10, 50])
    training = Training(
        total=rng.choice([400, 1000, 5000]),
        logging_steps=every,
        schedule=rng.choice(["linear", "cosine", "constant"]),
        buffered=rng.random() < 0.3,
    )
    data = through_srun(training.run(until=rng.randint(2 * every + 25, 300)))
    cuts = [0, *sorted(rng.randint(0, len(data)) for _ in range(20)), len(data)]
    (recording,) = parse(ConsoleParser, *(data[a:b] for a, b in pairwise(cuts))).recordings()
    assert recording.history.steps.tolist() == training.logged
