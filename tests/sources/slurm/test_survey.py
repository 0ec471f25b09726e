"""What a Slurm job's script says of it, and for which reasons it is shown."""

import pytest

from tests.support.builders import THEN, wait_for
from tests.support.scripted_slurm import ENDS, STARTED, SUBMITTED, ScriptedSlurm, listed
from tests.support.watches import made, watch_of, written
from tsmon.model.evidence.job import Job
from tsmon.model.evidence.slurm import SlurmJob
from tsmon.model.reading import Place, Reading
from tsmon.sources.slurm import source
from tsmon.sources.slurm.survey import SlurmSurvey

DAY = 86_400
TRAINER = "from transformers import Trainer\nTrainer()\n"


class Project:
    def __init__(self, folder):
        self.folder, self.outputs = folder, folder / "outputs"
        self.slurm = ScriptedSlurm()
        self.file("main.py", TRAINER)

    def file(self, name, text):
        return written(self.folder / name, text, at=SUBMITTED - 9)

    def submit(self, command="python main.py", state="RUNNING", job_id="7", **cells):
        script = self.file("job.sbatch", f"#!/bin/sh\n{command}\n")
        cells = {"WorkDir": self.folder, "Command": script} | cells
        self.slurm.queue = self.slurm.accounts = [listed(job_id, state, **cells)]
        return self

    def job(self, path=None, **options):
        """The job as a watch of one PATH has it, or None if it is left out."""
        jobs = SlurmSurvey(watch_of(path or self.outputs, **options), self.slurm).jobs()
        return jobs[0] if jobs else None


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path.resolve() / "project")


def test_a_job_has_all_that_slurm_and_its_script_say(project):
    folder = made(project.outputs / "a", at=STARTED + 5)
    command = "python main.py --output_dir outputs/a --logging_steps 5"
    job = project.submit(command, "COMPLETED", "7_2", JobID="9").job()
    facts = "7_2", "9", "sft", "COMPLETED", SUBMITTED, STARTED, ENDS, 3600
    assert job == Job(
        "sft",
        STARTED,
        slurm=SlurmJob(*facts, nodes="n1", is_past=True),
        arguments={"logging_steps": 5},
        output_dir=folder,
        working_folder=project.folder,
        new_folders=(folder,),
        logs=(project.folder / "job.out",),
        ended_at=ENDS,
        slurm_id="9",
    )


def test_a_waiting_job_dates_from_its_submission_and_has_no_log_yet(project):
    job = project.submit(state="PENDING").job()
    assert (job.started_at, job.logs, job.ended_at) == (SUBMITTED, (), None)


def test_the_known_part_of_an_output_folder_is_where_the_job_works(project):
    job = project.submit("python main.py --output_dir outputs/$NAME").job()
    assert (job.output_dir, job.working_folder, job.is_wanted) == (None, project.outputs, True)


@pytest.mark.parametrize(
    ("state", "days_ago", "path", "mine", "reasons"),
    [
        ("RUNNING", 0, "project", False, {"is_wanted", "is_near"}),
        ("RUNNING", 0, "project/outputs", False, {"is_near"}),
        ("RUNNING", 0, "elsewhere", False, set()),
        ("RUNNING", 2, "elsewhere", True, {"is_wanted"}),
        ("FAILED", 0.9, "elsewhere", False, {"is_troubled"}),
        ("FAILED", 0.9, "elsewhere", True, {"is_wanted", "is_troubled"}),
        ("FAILED", 1.1, "elsewhere", True, set()),
    ],
)
def test_the_reasons_to_show_a_job(project, state, days_ago, path, mine, reasons):
    project.submit(state=state)
    job = project.job(project.folder.parent / path, now=ENDS + days_ago * DAY, mine=mine)
    fields = ("is_wanted", "is_near", "is_troubled")
    assert {name for name in fields if getattr(job, name)} == reasons


@pytest.mark.parametrize(("state", "is_shown"), [("FAILED", True), ("COMPLETED", False)])
def test_a_job_that_writes_elsewhere_is_shown_if_it_failed_and_came_from_a_path(
    project, state, is_shown
):
    command = "python main.py --output_dir /no/scratch"
    project.submit(command, state, STDOUT="/no/job.out", STDERR="/no/job.out")
    assert bool(project.job(project.folder)) is is_shown


def test_a_job_that_names_its_folder_is_near_no_other(project):
    job = project.submit("python main.py --output_dir /no/scratch").job(mine=True)
    assert (job.is_wanted, job.is_near) == (True, False)


@pytest.mark.parametrize(
    ("state", "seconds", "log", "is_named"),
    [
        ("FAILED", 60, "logs/job.out", True),
        ("FAILED", 61, "logs/job.out", False),
        ("CANCELLED", 1, "logs/job.out", False),
        ("FAILED", 1, "job.out", False),
    ],
)
def test_a_missing_folder_explains_only_a_failure_at_the_launch(
    project, state, seconds, log, is_named
):
    job = project.submit(state=state, EndTime=STARTED + seconds, STDOUT=log).job()
    assert job.slurm.missing_log_folder == (str(project.folder / "logs") if is_named else "")


@pytest.mark.parametrize(("edited_at", "is_named"), [(SUBMITTED - 9, True), (ENDS, False)])
def test_an_edited_script_does_not_tell_the_log_folder_of_a_forgotten_job(
    project, edited_at, is_named
):
    project.submit(state="FAILED", EndTime=STARTED + 1).slurm.queue = []
    written(project.folder / "job.sbatch", "#!/bin/sh\n#SBATCH -o logs/job.out\n", edited_at)
    assert bool(project.job().slurm.missing_log_folder) is is_named


@pytest.mark.parametrize(
    ("commands", "folder", "is_a_trainers"),
    [
        ("python train_data.py --output_dir a\npython main.py --output_dir b", "b", True),
        ("python plot.py --output_dir a\npython finetune.py --output_dir b", "b", False),
        ("python main.py --output_dir a\npython main.py --output_dir b", None, True),
        ("python plot.py --output_dir a", None, False),
        ("cd sub\npython ../main.py --output_dir b", "sub/b", True),
        ("echo python main.py\npython -m trl.scripts.sft --output_dir b", "b", True),
        ("srun trl sft --output_dir b", "b", True),
    ],
)
def test_the_folder_is_that_of_the_one_command_that_trains(
    project, commands, folder, is_a_trainers
):
    made(project.folder / "sub", at=SUBMITTED)
    job = project.submit(commands).job(project.folder)
    assert job.output_dir == (folder and project.folder / folder)
    assert job.is_a_trainers is is_a_trainers


@pytest.mark.parametrize(
    ("listed_arguments", "line", "folder"),
    [
        (" a", "sbatch job.sbatch b", "a"),
        ("", "sbatch -J x ./job.sbatch b", "b"),
        ("", "sbatch job.sbatch", "usual"),
        ("", "sbatch -J job.sbatch job.sbatch b", None),
        ("", "sbatch other.sbatch b", None),
        ("", "", None),
    ],
)
def test_a_scripts_arguments_come_from_the_queue_or_the_submit_line(
    project, listed_arguments, line, folder
):
    command = f"{project.folder}/job.sbatch{listed_arguments}"
    project.submit("python main.py --output_dir outputs/${1:-usual}", SubmitLine=line)
    project.slurm.queue[0]["Command"] = command
    assert project.job().output_dir == (folder and project.outputs / folder)


def test_a_script_is_read_again_once_the_submit_line_has_come(project):
    survey = SlurmSurvey(watch_of(project.outputs), project.slurm)
    survey.jobs()
    for line, folder in (("", None), ("sbatch job.sbatch b", project.outputs / "b")):
        project.submit("python main.py --output_dir outputs/$1", SubmitLine=line)
        assert [job.output_dir for job in survey.jobs()] == [folder]


def test_a_requeued_job_gets_the_folder_of_its_new_start(project):
    survey = SlurmSurvey(watch_of(project.outputs), project.slurm)
    for restarts in (0, 1):
        project.submit(
            StartTime=STARTED + restarts, NodeList=f"n{restarts}", STDOUT="%N.out", STDERR="%N.out"
        )
        assert [job.logs for job in survey.jobs()] == [(project.folder / f"n{restarts}.out",)]


def test_the_new_folders_are_those_made_while_the_job_ran(project):
    deep = project.outputs / "a/b/c/d/e"
    made(project.outputs / "before", at=STARTED - 1)
    made(project.outputs / "after", at=ENDS + 61)
    found = made(deep / "during", at=ENDS + 60), made(project.folder / "beside", at=STARTED)
    assert project.submit(state="COMPLETED").job(deep).new_folders == found


@pytest.mark.parametrize(
    ("command", "state", "is_a_jobs_log"),
    [("python main.py", "RUNNING", True), ("ls", "FAILED", True), ("ls", "RUNNING", False)],
)
def test_the_log_of_a_training_or_a_failure_counts_whatever_it_holds(
    project, monkeypatch, command, state, is_a_jobs_log
):
    monkeypatch.setattr(source, "is_installed", lambda: True)
    monkeypatch.setattr(source, "Commands", lambda: project.slurm)
    project.submit(command, state, STDERR="errors.txt")
    watch = watch_of(project.outputs, now=THEN)
    logs = [project.folder / "job.out", project.folder / "errors.txt"]
    slurm = source.SlurmSource(watch)
    other = Reading(Place(project.folder, project.folder))
    (job,) = wait_for(lambda: source.slurm_jobs([other, slurm.poll()]))
    assert [child.place for child in slurm.poll().children] == list(map(Place.of_job_log, logs))
    assert (job.slurm_id, watch.job_logs) == ("7", set(logs) if is_a_jobs_log else set())
    assert source.slurm_jobs([other]) == ()
