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
            found.on_hosts.setdefault(_host_in(parts), []).append(parts["path"] or ".")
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


def host_of(path: Path) -> str | None:
    """None for a path here."""
    return path.host if isinstance(path, _FarPath) else None


def format_place(path: Path) -> str:
    """As a PATH, so that nothing takes a path there for the same one here."""
    host = host_of(path)
    if host is None:
        return str(path)
    user, at, name = host.rpartition("@")
    return f"{user}{at}[{name}]:{path}" if ":" in name else f"{host}:{path}"


def parse_place(text: str) -> Path:
    parts = _ON_A_HOST.fullmatch(text)
    return path_type(_host_in(parts))(parts["path"]) if parts else Path(text)


def _host_in(parts: re.Match[str]) -> str:
    user: str = parts["user"] or ""
    return user + (parts["name"] or parts["address"])
