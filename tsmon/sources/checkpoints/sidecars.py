"""The arguments that lie beside a state: `training_args.bin` and the model's configuration."""

from collections.abc import Sequence
from pathlib import Path

from tsmon.formats.arguments import read_model_config
from tsmon.formats.training_args import read_training_args
from tsmon.model.curves import Argument, Arguments
from tsmon.model.run import Problem
from tsmon.storage.files import FormatError, cause

_READERS = {
    "config.json": read_model_config,
    "adapter_config.json": read_model_config,
    "training_args.bin": read_training_args,
}


class Sidecars:
    def __init__(self) -> None:
        self._version: object = None
        self._found: tuple[Arguments, tuple[Problem, ...]] = {}, ()

    def read(
        self, folders: Sequence[Path], version: object
    ) -> tuple[Arguments, tuple[Problem, ...]]:
        """Take each file from the first folder that has it. They are read again only for a new `version`."""
        if version == self._version:
            return self._found
        arguments: dict[str, Argument] = {}
        problems = []
        for name, reader in _READERS.items():
            for folder in dict.fromkeys(folders):
                try:
                    arguments |= reader(folder / name)
                except (FileNotFoundError, NotADirectoryError):
                    continue
                except (OSError, FormatError) as error:
                    problems.append(
                        Problem(
                            folder / name,
                            f"{cause(folder / name, error)}; its arguments are unknown",
                        )
                    )
                break
        # Rotation can take the files away, but the run's arguments are still what they were.
        self._version, self._found = version, (arguments or self._found[0], tuple(problems))
        return self._found
