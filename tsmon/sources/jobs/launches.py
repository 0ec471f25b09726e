"""Which Python processes are one launch, and what their command lines say that they run."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import PurePath
from typing import NamedTuple

from tsmon.machine.processes import Python

_LAUNCHERS = {
    *("torchrun", "torch.distributed.run", "torch.distributed.launch"),
    *("accelerate", "accelerate-launch", "accelerate.commands.launch"),
    *("accelerate.commands.accelerate_cli", "deepspeed", "ds", "deepspeed.launcher.launch"),
}
# Each framework's command with the words that make it train. It is a launcher too.
_FRAMEWORKS = {
    "llamafactory-cli": {"train"},
    "lmf": {"train"},
    "swift": {"sft", "pt", "rlhf"},
    "megatron": {"sft", "pt", "rlhf"},
    "axolotl": {"train"},
    "trl": {"sft", "dpo", "grpo", "kto", "reward", "rloo", "distillation"},
    "unsloth": {"train"},
}
_TRAINING_MODULES = (
    *("axolotl.cli.train", "llamafactory.cli", "llamafactory.launcher"),
    *("swift.cli.sft", "swift.cli.pt", "swift.cli.rlhf", "trl.scripts."),
)
# Python's own options that are followed by a value.
_OPTIONS_WITH_A_VALUE = ("-W", "-X")


class PythonCommand(NamedTuple):
    """A Python command line, without the interpreter."""

    target: str = ""
    """The script's path or the module's name. Empty for `-c` and an interactive Python."""
    words: tuple[str, ...] = ()
    """The arguments after the target."""
    options: str = ""
    """The letters of Python's own options."""
    is_module: bool = False

    @property
    def is_unbuffered(self) -> bool:
        return "u" in self.options

    @property
    def skips_sitecustomize(self) -> bool:
        return any(letter in self.options for letter in "IES")

    @property
    def name(self) -> str:
        return PurePath(self.target).name or "python"

    @property
    def is_launcher(self) -> bool:
        return self.name in _LAUNCHERS or self.name in _FRAMEWORKS

    @property
    def is_known_to_train(self) -> bool:
        if self.is_module:
            return self.target.startswith(_TRAINING_MODULES)
        return bool(self.words) and self.words[0] in _FRAMEWORKS.get(self.name, ())


class Launch(NamedTuple):
    top: Python
    """The outermost launcher, or the script."""
    ranks: tuple[Python, ...]
    """The processes that train, the oldest first."""


def command_of(python: Python) -> PythonCommand:
    return command_in(python.words)


def command_in(command_line: Sequence[str]) -> PythonCommand:
    """Return what a Python command line runs. Its first word is the interpreter."""
    words, options = list(command_line[1:]), ""
    while words and words[0].startswith("-") and words[0] != "-":
        option = words.pop(0)
        if not option.startswith(("--", *_OPTIONS_WITH_A_VALUE)):
            options += option[1:]
        if option in _OPTIONS_WITH_A_VALUE:
            del words[:1]
        elif option.endswith("c"):
            return PythonCommand("", tuple(words[1:]), options)
        elif option.endswith("m") and words:
            return PythonCommand(words[0], tuple(words[1:]), options, is_module=True)
    if not words or words[0] == "-":
        return PythonCommand(options=options)
    return PythonCommand(words[0], tuple(words[1:]), options)


def launches(pythons: Iterable[Python], parent_of: Callable[[int], int | None]) -> list[Launch]:
    """Return the launches that some Python processes make, each with its ranks.

    `parent_of` gives the parent of a process that is not Python.
    """
    by_pid = {python.pid: python for python in pythons}
    launchers: dict[int, Python] = {}
    members = [
        python for python in by_pid.values() if not _is_helper(python, by_pid.get(python.parent))
    ]
    any_launcher = any(command_of(python).is_launcher for python in members)
    for python in members if any_launcher else ():
        # A launcher can start its ranks through a shell.
        parent = by_pid.get(python.parent) or by_pid.get(parent_of(python.parent) or 0)
        if parent and command_of(parent).is_launcher:
            launchers[python.pid] = parent

    ranks: dict[Python, list[Python]] = {}
    busy_launchers = set(launchers.values())
    for python in sorted(members, key=lambda python: (python.started_at, python.pid)):
        if python not in busy_launchers:
            ranks.setdefault(_outermost(python, launchers), []).append(python)
    return [Launch(top, tuple(found)) for top, found in ranks.items()]


def _outermost(python: Python, launchers: dict[int, Python]) -> Python:
    """Return the launcher at the top of a process's launchers, or the process itself."""
    while python.pid in launchers:
        python = launchers[python.pid]
    return python


def _is_helper(python: Python, parent: Python | None) -> bool:
    """Return whether a process is a loader worker: a fork, or started by `multiprocessing`."""
    if parent is None:
        return False
    return python.words == parent.words or _starts_multiprocessing(python.words)


def _starts_multiprocessing(words: Sequence[str]) -> bool:
    """Return whether a command is that of `multiprocessing`, or of its fork `multiprocess`."""
    return any("from multiprocess" in word for word in words)
