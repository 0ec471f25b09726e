"""The real monitor and tracker on a folder, with no screen."""

from contextlib import contextmanager

from tests.support.builders import wait_for
from tsmon.alerts.tracker import Tracker
from tsmon.model.report import Snapshot
from tsmon.monitor.monitor import Monitor
from tsmon.settings import Settings


class Follower:
    def __init__(self, clock):
        self.snapshot = Snapshot(pending=1)
        self.alerts = []
        self.failures = []
        self._clock = clock
        self._tracker = Tracker()

    def take(self, snapshot):
        events = self._tracker.update(snapshot, self._clock())
        self.alerts += [event.headline for event in events if event.alerts]
        self.snapshot = snapshot

    @property
    def reports(self):
        return {report.run.name: report for report in self.snapshot.reports}

    def until(self, condition, seconds=30):
        try:
            found = wait_for(lambda: self.failures or condition(), seconds)
        except AssertionError as error:
            runs = [(r.run.name, r.status.state, r.run.step) for r in self.snapshot.reports]
            raise AssertionError(f"{error}: {runs}, {self.alerts}") from error
        assert not self.failures
        return found

    def until_run(self, name, condition, seconds=30):
        """A run that is still loading is not judged yet, on the screen or for alerts."""

        def holds():
            report = self.reports.get(name)
            return report and not report.run.loading and condition(report)

        self.until(holds, seconds)


def following(*paths, settings=None, **options):
    return followed(Monitor(paths, settings or Settings(interval=0.05), **options))


@contextmanager
def followed(monitor):
    follower = Follower(monitor.clock)
    monitor.start(follower.take, follower.failures.append)
    try:
        follower.until(lambda: not follower.snapshot.pending)
        yield follower
    finally:
        monitor.stop()
