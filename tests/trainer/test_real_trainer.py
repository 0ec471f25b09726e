import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from tests.support.builders import read_one
from tests.support.screen import watching
from tsmon.model.restarts import AttemptSummaries

pytestmark = pytest.mark.trainer
START_SECONDS = 180


@contextmanager
def training(folder, nan_step, *resume):
    command = [sys.executable, Path(__file__).with_name("train.py"), folder, str(nan_step), *resume]
    folder.mkdir(exist_ok=True)
    with open(folder / "train.log", "a") as log:
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            env=os.environ | {"HF_HUB_OFFLINE": "1"},
            bufsize=0,
        )
    with process:
        try:
            yield process
        finally:
            process.kill()


async def test_a_real_run_breaks_hangs_dies_and_is_resumed(tmp_path):
    folder, skipped = tmp_path / "run", [0]
    async with watching(tmp_path, (120, 30), clock=lambda: time.time() + skipped[0]) as screen:

        async def train_to(process, step):
            process.stdin.write(b"%d\n" % step)
            await screen.shows(f"step {step} of 100", seconds=START_SECONDS)
            await screen.until(lambda: screen.app.session.report.run.curves.loss.steps[-1] == step)

        with training(folder, 31) as process:
            await train_to(process, 10)
            await screen.shows("running", "tfevents", "╭ loss", "No flags")
            assert not list(folder.glob("checkpoint-*"))

            await train_to(process, 34)
            await screen.shows(
                "zero-loss", "Loss is 0 since step 32", "Last checkpoint before it: checkpoint-20"
            )
            assert not (folder / "checkpoint-40").exists()

            await train_to(process, 46)
            process.send_signal(signal.SIGSTOP)
            skipped[0] = 7200
            await screen.until(lambda: " hung " in screen.row("▶"))
            skipped[0] = 0
            await screen.until(lambda: " running " in screen.row("▶"))
            process.kill()
            await screen.until(lambda: " stopped " in screen.row("▶"))

        command = [sys.executable, "-m", "tsmon", "checkpoints", folder, "--healthy"]
        healthy = subprocess.check_output(command, text=True).strip()
        assert healthy == str(folder / "checkpoint-20")
        with training(folder, 0, healthy) as process:
            await train_to(process, 26)
            await screen.shows("running", "Resumed from step 20 after a stop at step 46")
            assert len(screen.app.session.report.run.find(AttemptSummaries).all) == 2
            await screen.until(lambda: not screen.app.session.report.flags)
            assert (folder / "checkpoint-40/trainer_state.json").exists()
            assert screen.app.session.report.run.curves.loss.steps.tolist() == list(range(2, 27, 2))
            await train_to(process, 100)
            assert process.wait(START_SECONDS) == 0
        await screen.shows("finished")
        await screen.until(lambda: not screen.app.session.report.flags)

    merged, console = read_one(folder).run.metrics, read_one(folder / "train.log").run.metrics
    assert merged["loss"].steps.tolist() == list(range(2, 101, 2))
    assert merged["eval_loss"].steps.tolist() == [20, 40, 60, 80, 100]
    assert np.allclose(console["loss"].values[-40:], merged["loss"].values[-40:], rtol=6e-4)
