"""What a batch job says that it will do: whether it trains, and where it writes."""

import getpass
import os
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from tsmon.formats.launch import batch_script, job_settings
from tsmon.formats.launch.batch_script import UNKNOWN, ShellCommand
from tsmon.formats.launch.slurm_files import Streams, file_names, stated_streams, submit_line
from tsmon.formats.launch.slurm_tables import SlurmRow
from tsmon.machine.slurm import Commands, NoAnswerError, SlurmError
from tsmon.model.curves import Argument, Arguments
from tsmon.model.evidence.slurm import SlurmJob
from tsmon.sources.jobs import launches
from tsmon.sources.jobs.launch_config import JobFiles, LaunchConfig, launch_config_of
from tsmon.storage.errors import FormatError
from tsmon.storage.store import Store
from tsmon.storage.text import decode

_LARGEST_BYTES = 256 * 1024
# Of a script's Python commands, so many are looked into.
_MOST_COMMANDS = 20
# In one round, Slurm is asked for so many scripts. The other jobs have their turn in the next.
_MOST_QUESTIONS = 20
# A job inherits these from the login shell, as tsmon does.
_INHERITED = ("HOME", "USER", "SCRATCH", "WORK", "PROJECT", "DATA", "STORE")
_FOLDER_FLAG = re.compile(r"output[-_]dir")
_SAVE_STRATEGY = re.compile(r"""save[-_]strategy[= ]+["']?(no|epoch|steps|best)\b""")
# Any of these can set when the Trainer saves.
_MAY_SET_SAVES = re.compile(
    r"save[-_](?:steps|strategy)|\*\*\w|yaml|yml|parse_json|config\S*json|hydra"
)
_DEFAULT_SAVE_STEPS = 500
# `$1` to `$9`.
_MOST_ARGUMENTS = 9


class BatchPlan(NamedTuple):
    """What a Slurm job's script says of its training."""

    folder: Path
    logs: tuple[Path, ...] = ()
    stated_log: Path | None = None
    """The output file, if Slurm has named it or the script is as it was submitted."""
    uses_trainer: bool = False
    is_named_for_training: bool = False
    output_dir: Path | None = None
    output_parent: Path | None = None
    """The known part of an `output_dir` such as `outputs/$name`."""
    arguments: Arguments = MappingProxyType({})
    lacks_its_script: bool = False
    """Slurm has yet to be asked for it."""


class _Script(NamedTuple):
    text: str = ""
    arguments: Sequence[str] | None = None
    """None if they are unknown."""
    streams: Streams = Streams()
    is_put_off: bool = False


class _Training(NamedTuple):
    command: ShellCommand
    folder: Path
    words: tuple[str, ...]
    """Its command from the Python script on, without the launchers before it."""
    launch_config: LaunchConfig


class Planner:
    """Reads the scripts of Slurm jobs, from their files or else from Slurm."""

    def __init__(self, store: Store, commands: Commands) -> None:
        self._store = store
        self._commands = commands
        self._asked: dict[str, str] = {}
        """The scripts that Slurm was asked for. The tasks of an array share one."""
        self._questions = 0

    def begin_round(self) -> None:
        self._questions = 0

    def plan(self, row: SlurmRow, now: float) -> BatchPlan:
        """Return what a job will run, and where that will write."""
        job, folder = row.job, self._store.resolve(row.folder)
        script = self._script(row)
        variables = _variables(job, folder, script.arguments)
        commands = batch_script.commands(script.text, folder, variables)
        trainings = self._trainings(commands, folder, job.started_at or now)
        logs = [folder / name for name in file_names(script.streams, job, variables["USER"])]
        plan = BatchPlan(
            folder,
            stated_log=logs[0] if row.output or script.text else None,
            uses_trainer=any(training.launch_config.uses_trainer for training in trainings),
            is_named_for_training=bool(trainings),
            lacks_its_script=script.is_put_off,
        )
        if len(trainings) == 1:  # Of several, there is no telling which one runs now.
            (training,) = trainings
            logs += [training.folder / name for name in training.command.logs]
            plan = self._with_settings(plan, training)
        resolved = (self._store.resolve(log) for log in logs if not log.is_relative_to("/dev"))
        return plan._replace(logs=tuple(dict.fromkeys(resolved)))

    def _script(self, row: SlurmRow) -> _Script:
        """Return a job's script, or no text if its file was edited after the job was submitted."""
        if not row.is_from_accounts:
            return self._script_in_the_queue(row)
        line = submit_line(row.submit_line)
        if line is None:
            return _Script()
        for index, word in enumerate(line.words):
            text = self._text(row.folder / word) if self._store.is_file(row.folder / word) else ""
            if text.startswith("#!"):
                streams = stated_streams(text, line.words[:index])
                is_as_submitted = self._is_older(row.folder / word, row.job.submitted_at)
                return _Script(text if is_as_submitted else "", line.words[index + 1 :], streams)
        return _Script(line.wrapped, (), stated_streams("", line.words))

    def _script_in_the_queue(self, row: SlurmRow) -> _Script:
        """Return the script of a listed job.

        Slurm is asked for its copy only if the file may differ.
        """
        path, *listed_arguments = row.command.split() or [""]
        arguments = listed_arguments or _submitted_arguments(row.submit_line, path)
        streams = Streams(row.output, row.errors)
        # A requeue hides when the script was submitted.
        if path and not row.job.restarts and self._is_older(Path(path), row.job.submitted_at):
            return _Script(self._text(Path(path)), arguments, streams)
        array = row.job.array
        if array not in self._asked and not row.job.is_past:
            if self._questions >= _MOST_QUESTIONS:
                return _Script("", arguments, streams, is_put_off=True)
            self._questions += 1
            words = "scontrol", "write", "batch_script", row.job.number, "-"
            try:
                self._asked[array] = self._commands.output(*words)[:_LARGEST_BYTES]
            except NoAnswerError:
                self._questions = _MOST_QUESTIONS  # The next would wait as long.
                return _Script("", arguments, streams, is_put_off=True)
            except SlurmError:  # An interactive job has none.
                self._asked[array] = ""
        return _Script(self._asked.get(array, ""), arguments, streams)

    def _trainings(
        self, commands: Sequence[ShellCommand], job_folder: Path, at: float
    ) -> list[_Training]:
        """Return the commands that use the Trainer, or else those that are named for training."""
        found = []
        pythons = [
            (command, words) for command in commands if (words := _python_words(command.words))
        ]
        for command, words in pythons[:_MOST_COMMANDS]:
            folder = command.folder or job_folder
            python = launches.command_in(("python", *words))
            launch_config = launch_config_of(python, JobFiles(self._store, folder, at))
            found.append(_Training(command, folder, words, launch_config))
        sure = [training for training in found if training.launch_config.uses_trainer]
        return sure or [
            training for training in found if training.launch_config.is_named_for_training
        ]

    def _with_settings(self, plan: BatchPlan, training: _Training) -> BatchPlan:
        """Return a plan with its training's arguments, and its `output_dir` if that is known."""
        words, launch_config = training.words, training.launch_config
        arguments = {**self._saving(training), **launch_config.arguments}
        plan = plan._replace(folder=self._store.resolve(training.folder), arguments=arguments)
        if training.command.folder is None and not _names_an_absolute_folder(words):
            return plan
        if any(map(_FOLDER_FLAG.search, words)):
            # The flag overrules the script, also where its value is unknown.
            known = [word.replace(UNKNOWN, "$") for word in words]
            stated = str(job_settings.from_words(known).get(job_settings.OUTPUT_DIR, "$"))
            if "$" in stated:
                parent = stated.partition("$")[0].rpartition("/")[0]
                found = self._store.resolve(training.folder / parent) if parent else None
                return plan._replace(output_parent=found)
        elif _may_hide_flags(words):
            return plan
        return plan._replace(output_dir=launch_config.output_dir)

    def _saving(self, training: _Training) -> dict[str, Argument]:
        """Return when a training saves, if its command and script tell that."""
        line, script = " ".join(training.words), self._text(training.folder / training.words[0])
        if strategy := _SAVE_STRATEGY.search(line) or _SAVE_STRATEGY.search(script):
            return {"save_strategy": strategy[1]}
        is_all_in_sight = "TrainingArguments" in script and not _may_hide_flags(training.words)
        if is_all_in_sight and not _MAY_SET_SAVES.search(f"{line}\n{script}"):
            return {"save_steps": _DEFAULT_SAVE_STEPS}
        return {}

    def _text(self, path: Path) -> str:
        try:
            return decode(self._store.read_start(path, _LARGEST_BYTES))
        except (OSError, FormatError):
            return ""

    def _is_older(self, path: Path, time: float) -> bool:
        try:
            return self._store.stat(path).mtime < time + 1  # Slurm's times are whole seconds.
        except OSError:
            return False


def _submitted_arguments(text: str, script: str) -> Sequence[str] | None:
    """Return the words after the script in a submit line, or None if that does not tell them."""
    line = submit_line(text)
    names = [Path(word).name for word in line.words] if line else []
    if line is None or names.count(Path(script).name) != 1:
        return None
    return line.words[names.index(Path(script).name) + 1 :]


def _python_words(words: Sequence[str]) -> tuple[str, ...]:
    """Return what Python is given, past `srun`, `torchrun` and the like. Empty for no Python."""
    if words and words[0] in ("echo", "cp", "cat"):
        return ()
    for index, word in enumerate(words):
        command = launches.command_in(("python", *words[index : index + 2]))
        is_its_start = word in (command.target, "-m")
        if word.endswith(".py") or (is_its_start and command.is_known_to_train):
            return () if UNKNOWN in word else tuple(map(_as_file_name, words[index:]))
    return ()


def _as_file_name(word: str) -> str:
    """Return a word as it is, but as wholly unknown if it is a partly unknown config file."""
    return UNKNOWN if UNKNOWN in word and word.endswith((".yaml", ".yml", ".json")) else word


def _may_hide_flags(words: Sequence[str]) -> bool:
    """Return whether an unknown word may hold flags, as `"$@"` or `$CONFIG` does."""
    return any(word == UNKNOWN and not before.startswith("--") for before, word in pairwise(words))


def _names_an_absolute_folder(words: Sequence[str]) -> bool:
    return bool(re.search(r"output[-_]dir[= ]/", " ".join(words)))


def _variables(job: SlurmJob, folder: Path, arguments: Sequence[str] | None) -> dict[str, str]:
    """Return the shell variables that a job's script is known to start with."""
    variables = {name: os.environ.get(name, UNKNOWN) for name in _INHERITED}
    variables["USER"] = getpass.getuser()
    words = [UNKNOWN] * _MOST_ARGUMENTS if arguments is None else arguments
    variables |= {str(place): word for place, word in enumerate(words, 1)}
    variables |= {"SLURM_JOB_NAME": job.name, "SLURM_SUBMIT_DIR": str(folder), "PWD": str(folder)}
    array, _, task = job.id.partition("_")
    if not task.startswith("["):
        variables |= {"SLURM_JOB_ID": job.number, "SLURM_JOBID": job.number}
        variables |= {"SLURM_ARRAY_JOB_ID": array, "SLURM_ARRAY_TASK_ID": task}
    return variables
