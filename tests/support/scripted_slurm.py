"""Slurm's commands in memory, with the jobs that a test describes."""

import re

from tests.support.builders import THEN
from tsmon.formats.launch.slurm_tables import SEPARATOR
from tsmon.machine.slurm import SlurmError

SUBMITTED, STARTED, ENDS = int(THEN) - 900, int(THEN) - 600, int(THEN) - 100
_NAMES_IN_SACCT = {
    "JobArrayID": "JobID",
    "JobID": "JobIDRaw",
    "Name": "JobName",
    "SubmitTime": "Submit",
    "StartTime": "Start",
    "EndTime": "End",
    "TimeLimit": "Timelimit",
    "exit_code": "ExitCode",
}


def listed(job_id="7", state="RUNNING", **cells):
    """A batch job, under the names that `squeue` has for its fields."""
    usual = {"JobArrayID": job_id, "JobID": job_id.partition("_")[0], "Name": "sft"}
    usual |= {"State": state, "Reason": "None", "NodeList": "n1", "RestartCnt": 0}
    usual |= {"SubmitTime": SUBMITTED, "StartTime": STARTED, "EndTime": ENDS}
    usual |= {"TimeLimit": "1:00:00", "exit_code": "0:0", "WorkDir": "/no/project"}
    usual |= {"STDOUT": "job.out", "STDERR": "job.out", "Command": "/no/project/job.sbatch"}
    return usual | {"SubmitLine": "sbatch job.sbatch"} | cells


def answer(question, jobs):
    """What `squeue` or `sacct` prints of these jobs."""
    layout = next(word for word in question if word.lower().startswith("--format="))
    if question[0] == "sacct":
        jobs = [{_NAMES_IN_SACCT.get(name, name): job[name] for name in job} for job in jobs]
    names = re.findall(r"\w+", layout.partition("=")[2])
    rows = ([*(str(job[name]) for name in names), "\n"] for job in jobs)
    return "".join(map(SEPARATOR.join, rows))


class ScriptedSlurm:
    def __init__(self, queue=(), accounts=()):
        self.queue, self.accounts = queue, accounts
        self.script = ""
        self.sacct_failure = None
        self.questions = []

    def output(self, *words):
        self.questions.append(words)
        if words[0] == "scontrol":
            return self.script
        if words[0] == "sacct" and self.sacct_failure:
            raise SlurmError(self.sacct_failure)
        return answer(words, self.queue if words[0] == "squeue" else self.accounts)

    def close(self):
        pass

    @property
    def jobs_asked_about(self):
        """The selection of each question to `sacct` that names jobs."""
        selections = (words[-1] for words in self.questions if words[-1].startswith("--jobs="))
        return [selection.removeprefix("--jobs=") for selection in selections]
