"""Which PATHs are on other hosts, and how a run there is written."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from tsmon.model.run_id import RunId

# No host begins with `-` or holds a character of the shell's, and `s3://` names none.
_ON_A_HOST = re.compile(
    r"(?P<user>\w[\w.@+-]*@)?(?:(?P<name>\w[\w.-]*)|\[(?P<address>[\w:.]+)\]):(?!//)(?P<path>.*)",
    re.ASCII | re.DOTALL,
)


class Places(NamedTuple):
    """The PATHs, sorted by the host that they are on."""

    here: list[str]
    on_hosts: dict[str, list[str]]
    """The paths on each other host, by its name as ssh takes it."""


def places(paths: Iterable[str]) -> Places:
    """Sort PATHs by their host.

    `HOST:PATH` is read as by `scp`, but a local path that exists wins.
    """
    found = Places([], {})
    for path in paths:
        parts = _ON_A_HOST.fullmatch(path)
        if parts is None or os.path.lexists(path):
            found.here.append(path)
        else:
            found.on_hosts.setdefault(_host_in(parts), []).append(parts["path"] or ".")
    return found


def format_place(run_id: RunId) -> str:
    """Return a run's place as the user would type it: `PATH`, or `HOST:PATH`."""
    if run_id.host is None:
        return str(run_id.path)
    user, at, name = run_id.host.rpartition("@")
    host = f"{user}{at}[{name}]" if ":" in name else run_id.host
    return f"{host}:{run_id.path}"


def parse_place(text: str) -> RunId:
    """Return the run that `format_place` wrote as this text."""
    parts = _ON_A_HOST.fullmatch(text)
    if parts is None:
        return RunId.from_path(Path(text))
    return RunId.from_path(Path(parts["path"]), _host_in(parts))


def _host_in(parts: re.Match[str]) -> str:
    user: str = parts["user"] or ""
    return user + (parts["name"] or parts["address"])
