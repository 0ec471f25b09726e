"""A host's snapshot as it is shown here: with its host, on this clock, and stale if need be."""

from dataclasses import replace
from pathlib import Path

from tsmon.health.judge import finding_of
from tsmon.health.rules import host_lost
from tsmon.model.evidence import Evidence
from tsmon.model.evidence.ranks import Ranks
from tsmon.model.evidence.remote import LOST_SECONDS, Remote
from tsmon.model.evidence.slurm import SlurmJob
from tsmon.model.report import Report, Snapshot
from tsmon.model.run import Problem
from tsmon.model.run_id import RunId
from tsmon.remote.link import HostState
from tsmon.settings import Settings


class Adopter:
    """Turns the snapshots of one host into those that are shown here."""

    def __init__(self, host: str, settings: Settings, *, is_one_of_several: bool) -> None:
        self._host = host
        self._prefix = f"{host}:" if is_one_of_several else ""
        self._flags_a_loss = host_lost.NAME not in settings.ignore
        self._link_state: tuple[Remote, float] | None = None
        self._adopted: dict[RunId, tuple[Report, Report]] = {}
        """Each report as received and as shown, so that an unchanged one stays the same object."""

    def adopt(self, view: HostState) -> Snapshot:
        """Return a host's latest snapshot as it is shown here, with the link's failure if any."""
        snapshot = view.snapshot or Snapshot()
        remote = Remote(self._host, is_stale=view.failure is not None, is_lost=view.is_lost)
        known = self._adopted if self._link_state == (remote, view.skew) else {}
        self._link_state, self._adopted = (remote, view.skew), {}
        for report in snapshot.reports:
            pair = known.get(report.run.id)
            if pair is None or pair[0] is not report:
                pair = report, self._report(report, remote, view.skew)
            self._adopted[report.run.id] = pair
        problems = [
            problem._replace(path=Path(f"{self._host}:{problem.path}"))
            for problem in snapshot.problems
        ]
        moved = {self._here(old): self._here(new) for old, new in snapshot.moved.items()}
        return snapshot._replace(
            moved=moved,
            reports=tuple(shown for _, shown in self._adopted.values()),
            problems=(*self._failure(view), *problems),
            pending=max(1, snapshot.pending) if view.is_pending else 0,
        )

    def _here(self, run_id: RunId) -> RunId:
        """Return the id that one of the host's runs has here."""
        return run_id._replace(host=self._host)

    def _failure(self, view: HostState) -> list[Problem]:
        """Return the problem that tells why the link is down, or none if it is up."""
        if view.failure is None:
            return []
        message = view.failure.message
        if view.is_lost:
            message = f"no connection for over {LOST_SECONDS // 60} minutes: {message}"
        elif view.snapshot:
            message = f"connection lost, reconnecting: {message}"
        return [Problem(Path(self._host), message, unread=True)]

    def _report(self, report: Report, remote: Remote, skew: float) -> Report:
        """Return a report with its host, its times on this clock, and a flag if it is lost."""
        run, status = report.run, report.status
        run = replace(
            run,
            name=self._prefix + run.name,
            evidence=(remote, *(_on_this_clock(fact, skew) for fact in run.evidence)),
            wrote_at=_shifted(run.wrote_at, skew),
        )
        status = status._replace(
            ends_at=None if remote.is_stale else _shifted(status.ends_at, skew)
        )
        signs = host_lost.host_lost(run, status) if self._flags_a_loss else ()
        lost = [finding_of(host_lost.NAME, sign) for sign in signs]
        return report._replace(run=run, status=status, findings=(*report.findings, *lost))


def _on_this_clock(fact: Evidence, skew: float) -> Evidence:
    """Return evidence with its times moved from the host's clock to this one."""
    if isinstance(fact, SlurmJob):
        return replace(fact, ends_at=_shifted(fact.ends_at, skew))
    if isinstance(fact, Ranks):
        return replace(fact, beat_at=fact.beat_at + skew)
    return fact


def _shifted(time: float | None, skew: float) -> float | None:
    return None if time is None else time + skew
