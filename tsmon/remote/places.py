"""Which PATHs are on other hosts, and what keeps a path there apart from the same one here."""

import os
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path, PosixPath
from typing import ClassVar, NamedTuple

# No host begins with `-` or holds a character of the shell's, and `s3://` names none.
_ON_A_HOST = re.compile(
    r"(?P<user>\w[\w.@+-]*@)?(?:(?P<name>\w[\w.-]*)|\[(?P<address>[\w:.]+)\]):(?!//)(?P<path>.*)",
    re.ASCII | re.DOTALL,
)


class Places(NamedTuple):
    here: list[str]
    on_hosts: dict[str, list[str]]
    """By the host as ssh takes it."""


def places(paths: Iterable[str]) -> Places:
    """As for `scp`, but a local path that exists wins."""
    found = Places([], {})
    for path in paths:
        parts = _ON_A_HOST.fullmatch(path)
        if parts is None or os.path.lexists(path):
            found.here.append(path)
        else:
            host = (parts["user"] or "") + (parts["name"] or parts["address"])
            found.on_hosts.setdefault(host, []).append(parts["path"] or ".")
    return found


class _FarPath(PosixPath):
    """It is spelt as on its host, and equals no path of another.

    Paths identify runs, and rented machines all have a `/workspace/outputs`.
    """

    host: ClassVar[str]

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and str(other) == str(self)

    def __hash__(self) -> int:
        return hash((self.host, str(self)))


@cache
def path_type(host: str) -> type[Path]:
    """A class for each host, so that a path's parents and children are on that host too."""
    return type("FarPath", (_FarPath,), {"host": host})
