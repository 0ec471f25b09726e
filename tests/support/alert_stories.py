"""A tracker that is handed reports one by one, and reports for it."""

from dataclasses import replace
from pathlib import Path

from tests.support.builders import THEN
from tests.support.stated_reports import (
    DEAD,
    FAULT,
    HALT,
    healthy_curves,
    report_at,
)
from tsmon.alerts.tracker import Tracker
from tsmon.model.evidence import Crash
from tsmon.model.recording import EVENTS, Origin, Recording
from tsmon.model.report import Snapshot, State

CRASHED = State.CRASHED, Crash("ValueError"), HALT
STOPPED = State.STOPPED, DEAD, HALT
OVER = replace(FAULT, active=False)


class Story:
    """A tracker whose first snapshot, at THEN, has these reports."""

    def __init__(self, *reports, **options):
        self.tracker = Tracker(**options)
        self.first_events = self.sees(*reports)

    def sees(self, *reports, after=0, **fields):
        """Returns a line for each event. That of an alert ends in `!`."""
        events = self.tracker.update(Snapshot(reports, **fields), THEN + after)
        # The tracker passes over a run in which it meets an internal error.
        assert all(memory.sent.step == memory.report.run.step for memory in self.tracker.memories)
        return [f"{event.kind} {event.headline}{'!' * event.alerts}" for event in events]

    def alerts_in(self, *reports):
        return [line for report in reports for line in self.sees(report) if line.endswith("!")]

    @property
    def sent(self):
        return self.tracker.sent_so_far(THEN).runs["/runs/run"]


def grown(step, *facts, **fields):
    return report_at(step, *facts, changed_while_watched=True, **fields)


def finished(step, **fields):
    return grown(step, State.FINISHED, has_saved_final=True, **fields)


def begun(step, *facts, name="run"):
    """A run whose event file says that it began after the story."""
    origin = Origin(Path(name, "events"))
    log = Recording(EVENTS, healthy_curves(step).history, origin, began_at=THEN + 1)
    return report_at(step, *facts, name=name, recordings=(log,))


def training(**options):
    """A story in which a run has grown to step 100."""
    story = Story(report_at(50), **options)
    assert story.sees(grown(100)) == []
    return story


FINISH, FLAG, STOP = "state run: finished!", "finding run: zero-loss!", "finding run: halt!"
