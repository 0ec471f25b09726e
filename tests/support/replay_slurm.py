"""Slurm's commands as scripts that give a real Slurm's recorded answers."""

import json
import os
import re
import time
from functools import cache
from pathlib import Path

from tests.support.builders import entries, save, write_console
from tests.support.real_sshd import write_script
from tsmon.formats.launch.slurm_tables import SEPARATOR

RECORDED = Path(__file__).parents[1] / "data" / "slurm_answers.json"
FOLDER = "/home/usr/project"
BATCH_SCRIPT = '#!/bin/sh\npython -u train.py --output_dir "outputs/$1$SLURM_ARRAY_TASK_ID"\n'
AGE_SECONDS = 600
"""So long before a test, its jobs were submitted and began."""
_COMMANDS = ("squeue", "sacct", "scontrol")
_TIME = re.compile(r"\d{10}")


@cache
def recorded():
    return json.loads(RECORDED.read_text())


def _field_names(command):
    return re.findall(r"\w+", recorded()[command][-1].partition("=")[2])


class Replay:
    """The answers have this test's folder and times, and are otherwise as they were recorded."""

    def __init__(self, folder, project):
        self.folder, self._project = folder, project
        self.began = int(time.time()) - AGE_SECONDS
        for command in _COMMANDS:
            self.answer(command, "")
            self.mend(command)
        self.answer("scontrol", BATCH_SCRIPT)

    def play(self, stage, *names, commands=("squeue", "sacct"), **changes):
        """The jobs of these names. A command that is left out has forgotten them."""
        for command in ("sacct", "squeue"):
            rows = self._rows(stage, command) if command in commands else ()
            wanted = (row for row in rows if row.get("Name", row.get("JobName")) in names)
            lines = (SEPARATOR.join([*self._dated(row, changes).values(), "\n"]) for row in wanted)
            self.answer(command, "".join(lines).replace(FOLDER, str(self._project)))

    def answer(self, command, text):
        self.folder.mkdir(exist_ok=True)
        (draft := self.folder / "draft").write_text(text)
        draft.rename(self.folder / f"{command}.answer")

    def mend(self, command):
        self.replace(command, f"exec cat '{self.folder}/{command}.answer'")

    def replace(self, command, script):
        write_script(self.folder / "draft", f"echo {command} >> '{self.folder}/calls'\n{script}")
        (self.folder / "draft").rename(self.folder / command)

    def calls(self, command):
        file = self.folder / "calls"
        return file.read_text().split().count(command) if file.exists() else 0

    def _rows(self, stage, command):
        for line in recorded()["stages"][stage][command].splitlines():
            yield dict(zip(_field_names(command), line.split(SEPARATOR)[:-1], strict=True))

    def _dated(self, row, changes):
        ends_at = self.began + 6 * AGE_SECONDS if row["State"] == "RUNNING" else int(time.time())
        for name, cell in row.items():
            if _TIME.fullmatch(cell):
                row[name] = str(ends_at if name.startswith("End") else self.began)
        return row | {name: str(cell) for name, cell in changes.items() if name in row}


class Cluster(Replay):
    """A project with a batch script, and the answers of its Slurm."""

    def __init__(self, folder):
        self.project, self.outputs = folder / "project", folder / "project/outputs"
        super().__init__(folder / "bin", self.project)
        self.outputs.mkdir(parents=True)
        self.script("job.sbatch", BATCH_SCRIPT)
        self.script("train.py", "from transformers import Trainer\n")

    def script(self, name, text):
        (self.project / name).write_text(text)
        os.utime(self.project / name, (self.began - 9,) * 2)

    def log(self, name, history, ending="", at=None):
        """Replaces the job's output file."""
        draft = write_console(self.folder / "console", history).folder / "train.log"
        with open(draft, "a") as file:
            file.write(ending)
        os.utime(draft, (at or time.time(),) * 2)
        (self.project / name).parent.mkdir(exist_ok=True)
        return draft.rename(self.project / name)

    def train(self, name, log, last=300, seed=0, at=None):
        save(self.outputs / name, entries(200, seed=seed), at=self.began + 220, save_steps=200)
        return self.log(log, entries(last, seed=seed), at=at)
