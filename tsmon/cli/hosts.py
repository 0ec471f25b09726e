"""The other hosts that a command's PATHs name."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from tsmon.output.console import say
from tsmon.remote.places import places
from tsmon.settings import Settings

if TYPE_CHECKING:
    from tsmon.monitor.monitor import Monitor
    from tsmon.remote.hosts import Hosts


@contextlib.contextmanager
def connected(paths: Sequence[str], settings: Settings, *, follows: bool) -> Iterator[Hosts | None]:
    """Connect to the hosts that the PATHs name, or yield None if all PATHs are here.

    The connections are made while the caller goes on.
    """
    given = places(paths)
    if not given.on_hosts and not places(settings.logs).on_hosts:
        yield None
        return
    from tsmon.remote.hosts import Hosts  # Deferred: most commands name no host.

    with contextlib.closing(Hosts(given, settings, follows=follows)) as hosts:
        yield hosts


def log_in(hosts: Hosts) -> None:
    """Wait for the first try at each host, and let ssh ask for a password if it can."""
    hosts.log_in(say, may_ask=_is_in_the_foreground())


def monitor_of(paths: Sequence[str], settings: Settings, hosts: Hosts | None) -> Monitor:
    """Return a monitor for the PATHs, once no host has anything left to ask the user."""
    from tsmon.monitor.monitor import Monitor  # Deferred: a single look needs none.

    if hosts is None:
        return Monitor(paths, settings)
    from tsmon.remote.monitor import HostsMonitor

    log_in(hosts)
    return HostsMonitor(hosts)


def _is_in_the_foreground() -> bool:
    """Return whether this process has its terminal, so that ssh may ask there.

    ssh asks on the terminal even if all streams are redirected, and that stops a background job.
    """
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
