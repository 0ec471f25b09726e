"""What a launch says that it will do: whether it trains, and where it writes."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from tsmon.formats.launch import job_settings
from tsmon.model.curves import Arguments
from tsmon.sources.jobs.launches import PythonCommand
from tsmon.storage.errors import FormatError
from tsmon.storage.store import Store
from tsmon.storage.text import decode

_CONFIG_SUFFIXES = (".yaml", ".yml", ".json")
_MOST_CONFIGS = 3
# Larger files are data, and no config or script.
_LARGEST_BYTES = 256 * 1024
# The start of a process is worked out from the time of boot, which is known only roughly.
_SLACK_SECONDS = 1.0
_TRAINING_NAME = re.compile(r"train|tun(?:e|ing)|sft|dpo|grpo", re.IGNORECASE)


class LaunchConfig(NamedTuple):
    script: str
    uses_trainer: bool
    is_named_for_training: bool
    output_dir: Path | None
    arguments: Arguments


class JobFiles(NamedTuple):
    """Reads the files that a command line names, from the job's working folder."""

    store: Store
    folder: Path
    started_at: float

    def text(self, name: str) -> str:
        """Return the text of a file, or nothing if it is too large or cannot be read."""
        try:
            data = self.store.read_start(self.folder / name, _LARGEST_BYTES + 1)
        except (OSError, FormatError):
            return ""
        return decode(data) if len(data) <= _LARGEST_BYTES else ""

    def is_as_at_the_start(self, name: str) -> bool:
        """Return whether a file is unchanged since the job began.

        People edit `output_dir` and start the next job while this one runs.
        """
        try:
            return self.store.stat(self.folder / name).mtime <= self.started_at + _SLACK_SECONDS
        except OSError:
            return False


def launch_config_of(
    command: PythonCommand, files: JobFiles, launcher: PythonCommand | None = None
) -> LaunchConfig:
    """Return what a rank's command, its script and the configs that it names say."""
    top = launcher or command
    script = job_settings.from_script(files.text(command.target), command.words)
    is_script_trusted = files.is_as_at_the_start(command.target)
    stated = dict(script.settings) if is_script_trusted else {}
    for config in _configs(command):
        if files.is_as_at_the_start(config):
            stated |= job_settings.from_config(files.text(config))
    stated |= job_settings.from_words(command.words)
    if is_script_trusted:
        stated |= script.flags
    output_dir = stated.pop(job_settings.OUTPUT_DIR, None)
    if output_dir:
        output_dir = os.path.expanduser(str(output_dir))  # As `TrainingArguments` does.
    return LaunchConfig(
        script=top.name if top.is_known_to_train else command.name,
        uses_trainer=script.uses_trainer or top.is_known_to_train or command.is_known_to_train,
        is_named_for_training=bool(_TRAINING_NAME.search(command.name)),
        output_dir=files.store.resolve(files.folder / str(output_dir)) if output_dir else None,
        arguments=stated,
    )


def _configs(command: PythonCommand) -> list[str]:
    """Return the first few config files that a command names."""
    values = (word.rpartition("=")[2] for word in command.words)
    return [value for value in values if value.endswith(_CONFIG_SUFFIXES)][:_MOST_CONFIGS]
