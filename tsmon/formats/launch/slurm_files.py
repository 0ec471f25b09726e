"""The names of a Slurm job's output files, and what a line of `sbatch` says of them."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from tsmon.model.evidence.slurm import SlurmJob

_SYMBOL = re.compile(r"%(\d{0,2})(.)", re.ASCII)
_DIRECTIVE = re.compile(r"^#SBATCH[ \t]+(.*)$", re.MULTILINE)
_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|\S)+""")
# The first of `node[01-04,07],other3`.
_FIRST_NODE = re.compile(r"([^,\[]*)(?:\[(\d+))?")
_WRAP = re.compile(r"\s--wrap[= ]")
# What `%a` gives outside an array.
_NO_TASK = "4294967294"
_WIDEST_NUMBER = 10


class Streams(NamedTuple):
    """The patterns of a job's files. One that is empty was not given."""

    output: str = ""
    errors: str = ""


class SubmitLine(NamedTuple):
    """The `sbatch` command with which a job was submitted."""

    words: list[str]
    """The options, the script and its arguments. Slurm has lost their quotes."""
    wrapped: str
    """The command of `--wrap`."""


def submit_line(text: str) -> SubmitLine | None:
    """Split a job's submit line, or return None if it is no call of `sbatch`."""
    options, *wrapped = _WRAP.split(text, maxsplit=1)
    program, *words = options.split() or [""]
    is_sbatch = program.rpartition("/")[2] == "sbatch"  # And not a script such as `job.sbatch`.
    return SubmitLine(words, "".join(wrapped)) if is_sbatch else None


def stated_streams(script: str, options: Sequence[str]) -> Streams:
    """Return the patterns that a script's `#SBATCH` lines give, or the options over them."""
    lines = (line.partition(" #")[0] for line in _DIRECTIVE.findall(script))
    words = [re.sub("[\"']", "", word) for line in lines for word in _WORD.findall(line)]
    words += options
    return Streams(_last_value(words, "-o", "--output"), _last_value(words, "-e", "--error"))


def _last_value(words: Sequence[str], short: str, long: str) -> str:
    """Return the last value that the words give to an option, in any spelling."""
    value = ""
    for word, following in pairwise([*words, ""]):
        if word in (short, long):
            value = following
        elif word.startswith(f"{long}="):
            value = word.removeprefix(f"{long}=")
        elif word.startswith(short):
            value = word.removeprefix(short)
    return value


def file_names(streams: Streams, job: SlurmJob, user: str) -> list[str]:
    """Return the files of a job that has started: its output, then its errors if separate."""
    array, _, task = job.id.partition("_")
    usual = "slurm-%A_%a.out" if task else "slurm-%j.out"
    numbers = {"j": job.number, "J": job.number, "A": array, "a": task or _NO_TASK}
    numbers |= {"n": "0", "t": "0", "r": str(job.restarts), "b": numbers["a"][-1]}
    texts = {"x": job.name, "u": user, "N": first_node(job.nodes), "s": "batch", "%": "%"}

    def filled(found: re.Match[str]) -> str:
        width, letter = found.groups()
        if letter in numbers:
            return numbers[letter].zfill(min(int(width or 0), _WIDEST_NUMBER))
        return texts.get(letter, found[0])

    patterns = [streams.output or usual, *filter(None, [streams.errors])]
    if task:  # Up to 23.11, `squeue` makes this name up for a task that was given none.
        made_up = re.compile(rf"(?<=/)slurm-{re.escape(job.number)}\.out$")
        patterns = [made_up.sub(usual, pattern) for pattern in patterns]
    return list(dict.fromkeys(_SYMBOL.sub(filled, pattern) for pattern in patterns))


def first_node(nodes: str) -> str:
    """Return the first node of a list such as `node[01-04]`, which runs the batch script."""
    found = _FIRST_NODE.match(nodes)
    return "".join(found.groups("")) if found else nodes
