import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.shells import Tmux, user_environment


class Workbench:
    """A project folder with `train.py` in it, and the jobs that a test starts there."""

    def __init__(self, folder, stack):
        self.folder = folder
        self.outputs = folder / "outputs"
        self._stack = stack
        folder.mkdir()
        shutil.copy(Path(__file__).parents[2] / "support" / "stand_in.py", folder / "train.py")

    def order(self, *lines, job="a"):
        with open(self.folder / f".{job}", "a") as orders:
            orders.write("".join(f"{line}\n" for line in lines))

    def variables(self, job="a", **others):
        self.order(job=job)
        return {"JOB_FOLDER": f"outputs/{job}", "JOB_ORDERS": f".{job}"} | others

    def shell(self, kind=Tmux, job="a", **variables):
        return self._stack.enter_context(kind(self.folder, **self.variables(job, **variables)))

    def start(self, *words, job="a", output=None, **variables):
        """With its console in a file outside the project, unless `output` says otherwise."""
        log = self._stack.enter_context(open(self.folder.parent / f"{job}.txt", "a"))  # noqa: SIM115
        return self.spawn(
            [sys.executable, *(words or ("-u", "train.py", "--output_dir", f"outputs/{job}"))],
            env=user_environment(**self.variables(job, **variables)),
            stdout=log if output is None else output,
            stderr=subprocess.STDOUT,
        )

    def spawn(self, command, **options):
        process = subprocess.Popen(command, cwd=self.folder, stdin=subprocess.DEVNULL, **options)
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        return process


@pytest.fixture
def bench(tmp_path):
    with ExitStack() as stack:
        yield Workbench(tmp_path.resolve() / "project", stack)
