"""Several hosts and this one, as one snapshot."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace

from tsmon.model.report import Snapshot
from tsmon.monitor.load import survey
from tsmon.remote.adopt import Adopter
from tsmon.remote.link import QUIET_LOGIN, Link
from tsmon.remote.places import Places, places
from tsmon.remote.ssh import CONNECT_SECONDS
from tsmon.remote.wire import Request
from tsmon.settings import Settings

_QUOTED_CHARACTERS = 40


class Hosts:
    """The links to all hosts that the PATHs name."""

    def __init__(self, given: Places, settings: Settings, *, follows: bool) -> None:
        """Connect to each host. `--logs` patterns can name a host, as PATHs do."""
        logs = places(settings.logs)
        self.paths_here = given.here
        is_read_here = bool(given.here or logs.here or settings.mine)
        self.settings_here = replace(settings, logs=tuple(logs.here), finds_jobs=is_read_here)
        self.links: list[Link] = []
        self._adopters: list[Adopter] = []
        hosts = {**given.on_hosts, **logs.on_hosts}
        for host in hosts:
            there = replace(settings, logs=tuple(logs.on_hosts.get(host, ())))
            request = Request(given.on_hosts.get(host, []), there, follows)
            self.links.append(Link(host, _far_command(host, settings), request))
            self._adopters.append(
                Adopter(host, settings, is_one_of_several=is_read_here or len(hosts) > 1)
            )
        for link in self.links:
            link.open()

    def log_in(self, say: Callable[[str], None], *, may_ask: bool) -> None:
        """Wait until each host has been tried with keys. Those that refuse then ask in turn."""
        deadline = time.monotonic() + CONNECT_SECONDS
        for link in self.links:
            link.has_tried.wait(max(0.0, deadline - time.monotonic()))
            if may_ask and link.view.failure and link.view.failure.wants_a_person:
                link.try_with_a_person(say)
            if banner := link.banner.decode(errors="replace").strip():
                quote = banner.splitlines()[0][:_QUOTED_CHARACTERS]
                say(f"{link.host}: skipped what the login printed ({quote}); {QUIET_LOGIN}")

    def merged(self, here: Snapshot) -> Snapshot:
        """Return this host's snapshot together with the latest one of each other host."""
        pairs = zip(self._adopters, self.links, strict=True)
        parts = [here, *(adopter.adopt(link.view) for adopter, link in pairs)]
        reports = tuple(report for part in parts for report in part.reports)
        pending = sum(part.pending for part in parts)
        # Each host knows only which fields its own runs lack.
        problems = [p for part in parts for p in part.problems if p.kind != "unknown-field"]
        moved = {old: new for part in parts for old, new in part.moved.items()}
        return here._replace(
            reports=reports, problems=tuple(problems), pending=pending, moved=moved
        )

    def read_once(self) -> Snapshot:
        """Read the runs here, wait for an answer from each host, and return all as one."""
        changed = threading.Event()
        for link in self.links:
            link.on_change = changed.set
        here = survey(self.paths_here, self.settings_here)
        while any(link.view.is_pending for link in self.links):
            changed.wait()
            changed.clear()
        return self.merged(here)

    def close(self) -> None:
        for link in self.links:
            link.close()


def _far_command(host: str, settings: Settings) -> str:
    """Return the command that runs tsmon on a host, as the settings give it."""
    names = host, host.rpartition("@")[2], "*"
    return next((settings.hosts[name] for name in names if name in settings.hosts), "tsmon")
