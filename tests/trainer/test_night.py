"""One night of `check --follow --stop-broken --notify`, with the real Trainer."""

import json
import shutil
from contextlib import ExitStack

import pytest

from tests.support.builders import THEN, entries, hidden_nan, read_one, save, wait_for
from tests.support.guarded import Clock, checking, webhook
from tests.trainer.test_recorded import PATIENCE, TORCHRUN, Project
from tsmon.actions.guard import HUNG_SECONDS
from tsmon.health.status import UNTIMED_SECONDS
from tsmon.model.evidence.ranks import Ranks

pytestmark = [pytest.mark.trainer, pytest.mark.slow]
FLAGS = (
    "--max_steps 400 --logging_steps 5 --save_steps 20 --save_total_limit 1 --learning_rate 3e-3"
)


class Job(Project):
    def __init__(self, outputs, name, launcher, stack, flags=""):
        (folder := outputs.with_name(f"{name}-project")).mkdir()
        super().__init__(folder, stack)
        self.run, self._launcher, self._flags = outputs / name, launcher, f"{FLAGS} {flags}"
        self.order("25")
        self.process = self.start(launcher, self._flags, into=self.run)

    def resume(self, checkpoint):
        self.order("99999")
        flags = f"{self._flags} --resume_from_checkpoint {checkpoint} --max_steps 35"
        return self.start(self._launcher, flags, into=self.run)


def has_stacks(report):
    return all(rank.stack for rank in report.run.find(Ranks).ranks)


def check_resumes(check, *jobs):
    """Each job trains on from the checkpoint that the alert on its end has named."""
    ends = (event for event in check.events if event.result and event.result.action == "end")
    checkpoints = {end.report.run.name: json.loads(end.to_json())["checkpoint"] for end in ends}
    resumed = {job: job.resume(checkpoints[job.run.name]) for job in jobs}
    for job, process in resumed.items():
        job.completes(process)
        losses = read_one(job.run).run.metrics["loss"]
        assert (losses.steps[-1], (losses.values > 0).all()) == (35, True)


def test_in_the_morning_the_broken_jobs_have_ended_and_can_be_resumed(tmp_path):
    outputs, clock = tmp_path.resolve() / "outputs", Clock()
    for step in (100, 200):
        save(outputs / "yesterday", entries(step, **hidden_nan(150)), at=THEN + step)
    with ExitStack() as stack:
        server = stack.enter_context(webhook())
        flags = "--stop-broken", "--notify", server.url
        with checking(outputs, *flags, clock=clock) as check:
            nan = Job(outputs, "nan", "python -u", stack, "--enable_jit_checkpoint --seed 1")
            hung = Job(outputs, "hung", f"tsmon run -- {TORCHRUN}", stack, "--seed 2")
            healthy = Job(outputs, "healthy", "python -u", stack, "--seed 3 --max_steps 60")
            for name in ("nan", "hung", "healthy"):
                check.until_run(name, lambda report: report.run.step >= 20, PATIENCE)
            hung.order("99999 sleep")
            nan.order("99999 nan slowly")
            assert nan.process.wait(PATIENCE) != 0

            for name in ("yesterday", "hung"):
                copy = outputs / f"{name}-copy"
                shutil.copytree(outputs / name, copy, copy_function=shutil.copyfile)
                check.until_run(copy.name)
            healthy.order("99999")
            healthy.completes(healthy.process)
            wait_for(lambda: "healthy: finished" in check.alerts)

            check.until_run("hung", has_stacks, PATIENCE)
            clock.ahead += UNTIMED_SECONDS
            wait_for(lambda: "hung: stack" in check.alerts)
            assert hung.process.poll() is None
            clock.ahead += HUNG_SECONDS
            assert hung.process.wait(PATIENCE) != 0
            wait_for(lambda: "hung: end" in check.alerts)
            check.until_run("hung", lambda report: report.run.is_alive is False)

        assert sorted(check.alerts) == [
            *("healthy: finished", "hung: end", "hung: run-hung", "hung: stack"),
            *("nan: end", "nan: keep", "nan: zero-loss"),
        ]
        sent = "\n".join(body["message"] for body in server.delivered)
        for event in check.events:
            assert sent.count(event.message) == 1 or not event.alerts
        assert "Rank 1 is stuck at train.py" in sent
        assert [path.parents[1].name for path in outputs.glob("*/_tsmon/kept-*")] == ["nan"]

        check_resumes(check, nan, hung)
