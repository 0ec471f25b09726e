import pytest

from tests.builders import entries, read_one, rules, write_console

CANCELLED = "*** JOB 7 ON n1 CANCELLED AT 2026-01-01T00:00:00 DUE TO TIME LIMIT ***"
TRACEBACK = (
    '\nTraceback (most recent call last):\n  File "transformers/trainer.py", line 9, in train\n'
)


@pytest.mark.parametrize(
    ("ending", "advice"),
    [
        (f"{TRACEBACK}torch.OutOfMemoryError: CUDA out of memory\n", "Lower the batch size"),
        (f"\nslurmstepd: error: {CANCELLED}\n", "The job ran out of time"),
        (f"{TRACEBACK}KeyError: 'labels'\n", "Read the end of the log"),
    ],
)
def test_the_advice_follows_the_cause(tmp_path, ending, advice):
    write_console(tmp_path, entries(100)).print(ending)
    assert rules(read_one(tmp_path))["run-crashed"].advice.startswith(advice)
