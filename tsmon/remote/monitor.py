"""Follows the PATHs here and on other hosts as one."""

import threading
from collections.abc import Callable

from tsmon.model.report import Snapshot
from tsmon.monitor.monitor import Monitor
from tsmon.query.limits import UnknownFields
from tsmon.remote.hosts import Hosts


class HostsMonitor(Monitor):
    """It follows the PATHs here, and publishes them together with those of other hosts."""

    def __init__(self, hosts: Hosts) -> None:
        super().__init__(hosts.paths_here, hosts.settings_here)
        self._hosts = hosts
        self._here = Snapshot(pending=1)
        self._unknown_fields = UnknownFields(hosts.settings_here.flag_if)
        self._changed = threading.Event()

    def start(
        self,
        publish: Callable[[Snapshot], None],
        fail: Callable[[Exception], None],
        *,
        hold: bool = False,
    ) -> None:
        for link in self._hosts.links:
            link.on_change = self._changed.set
        super().start(self._take, fail, hold=hold)
        arguments = publish, fail
        threading.Thread(
            target=self._merge, args=arguments, name="tsmon-hosts", daemon=True
        ).start()

    def stop(self) -> None:
        super().stop()
        self._changed.set()

    def _take(self, snapshot: Snapshot) -> None:
        self._here = snapshot
        self._changed.set()

    def _merge(
        self, publish: Callable[[Snapshot], None], fail: Callable[[Exception], None]
    ) -> None:
        try:
            while self._changed.wait() and not self._stopped:
                self._changed.clear()
                merged = self._hosts.merged(self._here)
                are_all_read = not merged.pending
                unknown = self._unknown_fields.problems(merged.reports, are_all_read=are_all_read)
                publish(merged._replace(problems=(*merged.problems, *unknown)))
        except Exception as error:
            fail(error)
