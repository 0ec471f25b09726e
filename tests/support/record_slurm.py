"""Records what a real Slurm answers, for the replays: `python -m tests.support.record_slurm`."""

import json
import os
from pathlib import Path

from tests.support.builders import wait_for
from tests.support.real_slurm import CPUS, NODE, Slurm
from tests.support.replay_slurm import BATCH_SCRIPT, FOLDER, RECORDED
from tsmon.formats.launch.slurm_tables import SACCT, SQUEUE
from tsmon.machine.slurm import Commands

SLEEPER = "import sys, time; sys.exit(3) if 'outputs/fails' in sys.argv else time.sleep(600)"


class Recorder:
    def __init__(self, slurm):
        self.slurm, self.folder, self.stages = slurm, slurm.folder / "project", {}
        (self.folder / "logs").mkdir(parents=True)
        (self.folder / "job.sbatch").write_text(BATCH_SCRIPT)
        (self.folder / "train.py").write_text(SLEEPER)

    def submit(self, name, *options):
        return self.slurm.submit(
            f"--job-name={name}", *options, "job.sbatch", name, cwd=self.folder
        )

    def until(self, job, state):
        wait_for(lambda: self.slurm.state(job) == state, 150)

    def record(self, stage, ended=""):
        """Once the accounts too know of the state `ended`."""
        wait_for(lambda: ended in self._answer(*SACCT))
        self.stages[stage] = {"squeue": self._answer(*SQUEUE), "sacct": self._answer(*SACCT)}

    def _answer(self, *words):
        return Commands().output(*words).replace(str(self.folder), FOLDER)


def play(recorder):
    slurm = recorder.slurm
    sft = recorder.submit("sft", "--time=1", "--hold")
    fails = recorder.submit("fails", "-o", "logs/%x-%j.out", "-e", "logs/%x-%j.err", "--hold")
    recorder.record("held")

    slurm.run("scontrol", "release", f"{sft},{fails}")
    recorder.until(fails, "FAILED")
    cancelled, requeued = recorder.submit("cancelled"), recorder.submit("requeued", "--requeue")
    sweep = recorder.submit("sweep", "--array=0-3%1", "-o", "logs/%x-%A_%a.out")
    recorder.submit("waits|odd name", f"--dependency=afterok:{sft}")
    recorder.until(f"{sweep}_0", "RUNNING")
    recorder.record("running", "FAILED")

    slurm.run("scancel", cancelled)
    slurm.run("scontrol", "requeue", requeued)
    recorder.until(sft, "TIMEOUT")
    recorder.record("ended", "TIMEOUT")

    slurm.run("scontrol", "update", f"JobId={requeued}", "StartTime=now")
    recorder.until(requeued, "RUNNING")
    recorder.record("restarted")

    slurm.cancel_all()
    preempted = recorder.submit("preempted", f"--cpus-per-task={CPUS}")
    recorder.until(preempted, "RUNNING")
    slurm.run("scontrol", "create", "PartitionName=urgent", f"Nodes={NODE}", "PriorityTier=9")
    lost = recorder.submit("lost", "--partition=urgent", "--no-requeue")
    recorder.until(lost, "RUNNING")
    slurm.run("scontrol", "update", f"NodeName={NODE}", "State=DOWN", "Reason=test")
    recorder.until(lost, "NODE_FAIL")
    recorder.record("struck", "NODE_FAIL")
    slurm.run("scontrol", "update", f"NodeName={NODE}", "State=RESUME")
    wait_for(lambda: not slurm.run("scontrol", "listpids", check=False).count("batch"), 120)


if __name__ == "__main__":
    with Slurm() as cluster:
        os.environ.update(cluster.variables)
        recorder = Recorder(cluster)
        play(recorder)
        version = cluster.run("squeue", "--version")
    document = {"version": version, "squeue": SQUEUE, "sacct": SACCT, "stages": recorder.stages}
    Path(RECORDED).write_text(json.dumps(document, indent=1) + "\n")
