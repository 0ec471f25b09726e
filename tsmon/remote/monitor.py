"""Follows the PATHs here and on other hosts as one."""

from collections.abc import Callable

from tsmon.model.report import Snapshot
from tsmon.monitor.monitor import Monitor
from tsmon.query.limits import UnknownFields
from tsmon.remote.hosts import Hosts
from tsmon.worker import Worker


class HostsMonitor(Monitor):
    """Follows the PATHs here, and publishes them together with those of other hosts."""

    def __init__(self, hosts: Hosts) -> None:
        super().__init__(hosts.paths_here, hosts.settings_here)
        self._hosts = hosts
        self._here = Snapshot(pending=1)
        self._unknown_fields = UnknownFields(hosts.settings_here.flag_if)
        self._merger: Worker | None = None

    def start(
        self,
        publish: Callable[[Snapshot], None],
        fail: Callable[[Exception], None],
        *,
        hold: bool = False,
    ) -> None:
        """Start to publish snapshots that merge this machine's runs with the hosts'."""
        merger = self._merger = Worker("tsmon-hosts", lambda: self._merge(publish, fail))

        def take(snapshot: Snapshot) -> None:
            self._here = snapshot
            merger.wake()

        for link in self._hosts.links:
            link.on_change = merger.wake
        super().start(take, fail, hold=hold)

    def stop(self) -> None:
        super().stop()
        if self._merger:
            self._merger.stop()

    def _merge(
        self, publish: Callable[[Snapshot], None], fail: Callable[[Exception], None]
    ) -> None:
        """Publish the latest snapshots of this host and the others as one."""
        try:
            merged = self._hosts.merged(self._here)
            unknown = self._unknown_fields.problems(merged.reports, are_all_read=not merged.pending)
            publish(merged._replace(problems=(*merged.problems, *unknown)))
        except Exception as error:
            fail(error)
