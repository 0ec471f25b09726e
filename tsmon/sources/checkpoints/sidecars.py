"""The arguments that lie beside a state: `training_args.bin` and the model's configuration."""

from collections.abc import Sequence
from pathlib import Path

from tsmon.formats.arguments import read_model_config
from tsmon.formats.checkpoint.training_args import read_training_args
from tsmon.formats.placeholders import reject_placeholders
from tsmon.model.curves import Argument, Arguments
from tsmon.model.run import Problem
from tsmon.storage.errors import FormatError
from tsmon.storage.store import Store

_READERS = {
    "config.json": read_model_config,
    "adapter_config.json": read_model_config,
    "training_args.bin": read_training_args,
}


class Sidecars:
    """Reads a run's arguments from those files, and notes the ones that cannot be read."""

    def __init__(self, store: Store) -> None:
        self.arguments: Arguments = {}
        self.problems: list[Problem] = []
        self._store = store
        self._version: object = None

    def update(self, folders: Sequence[Path], version: object) -> None:
        """Take each file from the first folder that has it, once for each `version`."""
        if version == self._version:
            return
        self._version, self.problems = version, []
        arguments: dict[str, Argument] = {}
        for name in _READERS:
            arguments |= self._read_first([folder / name for folder in dict.fromkeys(folders)])
        # Rotation can take the files away, but the run's arguments are still what they were.
        self.arguments = arguments or self.arguments

    def _read_first(self, paths: Sequence[Path]) -> Arguments:
        """Return the arguments in the first file that exists, or none if it is damaged."""
        for path in paths:
            try:
                data = self._store.read_small(path)
                reject_placeholders(data)
                return _READERS[path.name](data)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except (OSError, FormatError) as error:
                cause = self._store.cause(path, error)
                self.problems.append(Problem(path, f"{cause}; its arguments are unknown"))
                break
        return {}
