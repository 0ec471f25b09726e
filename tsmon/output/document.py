"""The JSON of `list` and `check`. Its fields are a contract: add to them, never change them."""

import json
import math
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from tsmon.model.evidence.job import Job
from tsmon.model.evidence.machine import Usage
from tsmon.model.evidence.ranks import Ranks
from tsmon.model.report import Finding, Report
from tsmon.model.run import Problem, Run
from tsmon.output.cluster import job_fields
from tsmon.output.life import attempts_fields
from tsmon.query.fields import size_bytes

SCHEMA = 1


def strict(value: float) -> float | str:
    """Return a number as JSON can hold it: NaN and the infinities become strings."""
    if math.isfinite(value):
        return value
    if math.isnan(value):
        return "NaN"
    return "Infinity" if value > 0 else "-Infinity"


def finding_fields(finding: Finding) -> dict[str, Any]:
    """Return the fields that a finding has in the JSON."""
    checkpoint = finding.checkpoint_before
    return {
        "rule": finding.rule,
        "severity": finding.severity,
        "active": finding.active,
        "metric": finding.metric,
        "first_step": finding.first_step,
        "last_step": finding.last_step,
        "message": finding.message,
        "advice": finding.advice,
        "caused_by": finding.caused_by,
        "checkpoint_before": str(checkpoint) if checkpoint else None,
    }


def document(reports: Iterable[Report], problems: Iterable[Problem], now: float) -> str:
    """Return the JSON text for these runs and problems."""
    fields = {
        "schema": SCHEMA,
        "runs": [_run(report, now) for report in reports],
        "problems": _problems(problems),
    }
    return json.dumps(fields, indent=2, allow_nan=False)


def _run(report: Report, now: float) -> dict[str, Any]:
    """Return a run's fields in the JSON of `check` and `list`."""
    run, curves, usage = report.run, report.run.curves, report.run.find(Usage)
    return {
        "name": run.name,
        "path": str(run.path),
        "state": report.status.state.value,
        "step": run.step,
        "max_steps": run.max_steps,
        "epoch": run.epoch,
        "age_seconds": _in_tenths(report.age(now)),
        "eta_seconds": _in_tenths(report.eta(now)),
        "latest": {name: strict(curves.latest(name)) for name in curves.names},
        "best": curves.best._asdict() if curves.best else None,
        "findings": [finding_fields(finding) for finding in report.findings],
        "problems": _problems(run.problems),
        "host": run.host,
        "steps_per_second": report.status.steps_per_second,
        "arguments": dict(run.arguments),
        "process": _process(run),
        "gpus": [asdict(gpu) for gpu in usage.gpus] if usage else [],
        "job": job_fields(run, now),
        "steps_inferred": bool(curves.history.guessed.any()),
        "attempts": attempts_fields(report),
        "size_bytes": size_bytes(run),
    }


def _process(run: Run) -> dict[str, Any] | None:
    """Return the JSON of a live job's process, if it is on this host or is recorded."""
    job, ranks, usage = run.find(Job), run.find(Ranks), run.find(Usage)
    if job and job.process and job.ended_at is None:
        pid, count = job.process.pid, len(job.ranks)
    elif ranks and run.process and run.is_alive:
        pid, count = run.process.pid, ranks.first.ranks
    else:
        return None
    return {
        "pid": pid,
        "ranks": count,
        "cpu_percent": usage.cpu_percent if usage else None,
        "memory_bytes": usage.memory_bytes if usage else None,
        "certain": job is None or job.is_proven,
    }


def _in_tenths(seconds: float | None) -> float | None:
    return None if seconds is None else round(seconds, 1)


def _problems(problems: Iterable[Problem]) -> list[dict[str, str]]:
    return [{"path": str(problem.path), "message": problem.message} for problem in problems]
