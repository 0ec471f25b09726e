"""The recipes of the manual, as they are printed there, with a stand-in for the Trainer."""

import os
import re
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.support.builders import THEN, entries, hidden_nan, save, wait_for, write_console
from tests.support.guarded import webhook
from tests.support.screen import watching
from tests.support.shells import user_environment

MANUAL = Path(__file__).parents[2] / "docs" / "automation.md"
FINAL_MODEL = "import shutil; shutil.copy(folder / 'checkpoint-1000/model.safetensors', folder)"
# A script's background job ignores SIGINT, and would take ten seconds to end.
HEED_SIGINT = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"


@pytest.fixture(autouse=True)
def project():
    shutil.copy(Path(__file__).parents[1] / "support" / "stand_in.py", "train.py")
    Path("tsmon.toml").write_text("interval = 0.05\n")
    Path("outputs").mkdir()
    Path("orders").touch()


def order(*lines):
    with open("orders", "a") as orders:
        orders.writelines(f"{line}\n" for line in lines)


def logging(**entry):
    """The order to train ten steps, and to log these values."""
    values = ", ".join(f"{name}=float('{value}')" for name, value in entry.items())
    wipe = "sys.stderr.write(f'\\r{70 * chr(32)}\\r')"
    return f"step += 10; draw(); {wipe}; print(dict({values}, epoch=step / 400)); draw()"


def recipe(heading):
    section = MANUAL.read_text().partition(f"# {heading}\n")[2]
    return re.search(r"```sh\n(.*?)```", section, re.DOTALL)[1]


def said():
    return Path("said").read_text()


@contextmanager
def shell(script):
    """Runs a script in a session of its own, all of which is killed on leaving."""
    environment = user_environment(JOB_FOLDER="outputs", JOB_ORDERS="orders")
    with open("said", "w") as output:
        process = subprocess.Popen(
            ["bash", "-c", script],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def status_of(script):
    with shell(script) as process:
        return process.wait(60)


def test_a_ci_gate():
    save(Path("outputs"), entries(300, **hidden_nan(150)), at=THEN)
    assert status_of(recipe("A CI gate")) == 1
    assert "zero-loss" in said()


def test_end_a_job_that_is_broken():
    order(HEED_SIGINT)
    order("to 100", "save()")
    with shell(recipe("End a job that is broken")) as process:
        wait_for(lambda: "following" in said() and Path("outputs/checkpoint-100").exists())
        order("to 120", logging(loss="nan"))
        wait_for(lambda: "Kept checkpoint-100" in said())
        order(*[logging(loss="nan")] * 3)
        assert process.wait(60) == 1
    assert re.search(r"Ended process \d+ with no save. Resume from .*kept-100", said())


def test_stop_a_job_on_zero_loss():
    order(HEED_SIGINT, "to 100")
    with shell(recipe("Stop a job on zero loss")) as process:
        wait_for(lambda: "following" in said())
        order("to 120", logging(loss=0, grad_norm="nan"))
        assert process.wait(60) == 128 + signal.SIGINT


def test_your_own_limits():
    writer = write_console(Path("outputs"), entries(100))
    with shell(recipe("Your own limits")):
        wait_for(lambda: "following" in said())
        writer.print_entry(entries(110)[-1] | {"kl": 3}, 110)
        wait_for(lambda: "outputs: threshold" in said())


def test_evaluate_only_after_a_clean_finish():
    Path("evaluate.py").write_text("open('outputs/model.safetensors')")
    order("to 900")
    job = "python -u train.py --output_dir outputs > train.log 2>&1 &\n"
    with shell(job + recipe("Evaluate only after a clean finish")) as process:
        wait_for(lambda: "following" in said())
        order("to 1000", "save()", "sum_up()")
        wait_for(lambda: "Finished at step 1000" in said())
        order(FINAL_MODEL)
        assert process.wait(60) == 0


def test_resume_from_the_last_healthy_checkpoint():
    for step in (100, 200):
        save(Path("outputs"), entries(step, **hidden_nan(150)), at=THEN + step)
    order("sys.exit(not sys.argv[-1].endswith('outputs/checkpoint-100'))")
    assert status_of(recipe("Resume from the last healthy checkpoint")) == 0


def test_an_alert_on_your_phone():
    writer = write_console(Path("outputs"), entries(100))
    _install, _, script = recipe("An alert on your phone").partition("\n")
    with webhook() as server:
        script = re.sub(r"\w+://\S+", server.url, script)
        with shell(script):
            wait_for(lambda: "following" in said())
            writer.print_entry(entries(110, **hidden_nan(110))[-1], 110)
            wait_for(lambda: len(server.delivered) == 2)
    assert "This is a test" in server.delivered[0]["message"]
    assert "Could not keep a healthy checkpoint" in server.delivered[1]["message"]


async def test_x_offers_to_end_a_job_that_takes_no_requests():
    order("to 100", "save()")
    with shell("exec python -u train.py --output_dir outputs") as job:
        async with watching(Path("outputs").resolve()) as screen:
            await screen.until(
                lambda: any(
                    r.run.proven_process and r.run.checkpoints
                    for r in screen.app.session.snapshot.reports
                )
            )
            await screen.press("X")
            await screen.shows("End outputs now, with no save?")
            await screen.press("y", "enter")
            await screen.shows("Ended. Resume from")
        assert job.wait(30) < 0
