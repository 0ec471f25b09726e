"""The simulated jobs of the demo."""

from tests.support.builders import wait_for
from tsmon.demo.machine import SimulatedMonitor
from tsmon.demo.simulation import Simulation
from tsmon.model.evidence import Life
from tsmon.settings import Settings


def is_probed(report):
    return any(isinstance(fact, Life) and not fact.alive for fact in report.run.evidence)


def test_a_simulated_job_stays_alive_although_no_such_process_exists(tmp_path):
    Simulation(tmp_path, head_start=20, seconds_per_log=86_400)
    reports, faults = [], []
    monitor = SimulatedMonitor(tmp_path / "dpo", Settings())
    monitor.start(lambda snapshot: reports.extend(snapshot.reports), faults.append)
    try:
        wait_for(lambda: any(map(is_probed, reports)))
    finally:
        monitor.stop()
    assert next(filter(is_probed, reports)).run.is_alive
    assert faults == []
