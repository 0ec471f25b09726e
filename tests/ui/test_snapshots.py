"""The main screens, whole. tests/support/golden.py says how to renew them."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support.builders import SAMPLES, entries, with_evals, write_events
from tests.support.golden import assert_golden
from tests.support.screen import watching

DATA = Path(__file__).parents[1] / "data"
COPIED_AT = 1_798_200_400
SIZES = [(60, 40), (80, 24), (120, 35)]


@pytest.fixture
def outputs(tmp_path):
    """Runs of each kind, at a fixed age."""
    shutil.copytree(SAMPLES / "nan_hidden", tmp_path / "sft")
    for kind in ("dpo", "grpo"):
        shutil.copytree(DATA / kind, tmp_path / kind)
    for rate, best in {1e-5: 1.5, 1e-4: 1.2, 1e-3: 1.4}.items():
        history = with_evals(entries(300), eval_loss=[3.0, best + 0.3, best])
        run = tmp_path / "sweep" / f"lr-{rate:g}"
        write_events(run, history, arguments={"learning_rate": rate}, max_steps=300)
    for path in tmp_path.rglob("*"):
        os.utime(path, (COPIED_AT, COPIED_AT))
    return tmp_path


SCREENS = {
    "sft": ("sft", ()),
    "dpo": ("dpo", ()),
    "grpo": ("grpo", ()),
    "sweep": ("sweep", ()),
    "compare": ("sweep", ("c",)),
    "run": ("sft", ("enter",)),
    "metrics": ("grpo", ("2",)),
    "history": ("sft", ("3",)),
    "help": ("sft", ("?",)),
}


@pytest.mark.parametrize("name", SCREENS)
async def test_a_main_screen(outputs, name):
    """The golden has the screen at each of the sizes."""
    folder, keys = SCREENS[name]
    rows = []
    async with watching(outputs / folder, SIZES[0], clock=lambda: COPIED_AT + 7200.0) as screen:
        await screen.press(*keys)
        for size in SIZES:
            if size != SIZES[0]:
                await screen.resize(size)
            rows += [f"==== {size[0]}x{size[1]}", *screen.rows]
    assert_golden(f"screen-{name}.txt", "".join(f"{row.rstrip()}\n" for row in rows))
