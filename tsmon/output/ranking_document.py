"""The JSON of `compare`. Its fields are a contract: add to them, never change them."""

import json
from typing import Any

from tsmon.model.outlook import Verdict
from tsmon.output.document import SCHEMA, strict
from tsmon.output.outlook import steps_left
from tsmon.output.ranking_table import other_value
from tsmon.sweeps.ranking import RankedRun, Ranking, Repeats
from tsmon.sweeps.remarks import remarks


def ranking_document(ranking: Ranking, now: float) -> str:
    """Return a leaderboard as JSON."""
    fields = {
        "schema": SCHEMA,
        "metric": ranking.metric,
        "lower_is_better": ranking.direction < 0,
        "runs": [_run(entry, ranking, now) for entry in ranking.entries],
        "remarks": remarks(ranking),
    }
    return json.dumps(fields, indent=2, allow_nan=False)


def _run(entry: RankedRun, ranking: Ranking, now: float) -> dict[str, Any]:
    """Return a run's fields in the JSON of `compare`."""
    report, best, outlook = entry.report, entry.best, entry.outlook
    verdict = outlook.verdict if outlook else None
    run = report.run
    others = {name: other_value(report, name) for name in ranking.others}
    return {
        "name": run.name,
        "path": str(run.path),
        "state": report.status.state.value,
        "step": run.step,
        "max_steps": run.max_steps,
        "best": {"value": best.value, "step": best.step} if best else None,
        "others": {name: value and strict(value) for name, value in others.items()},
        "arguments": dict(run.arguments),
        "forecast": outlook.forecast._asdict() if outlook and outlook.forecast else None,
        "verdict": verdict.value if verdict else None,
        "reason": outlook.reason if outlook and verdict else None,
        "saves": _saves(entry, now),
        "repeats": _repeats(entry.repeats) if entry.repeats else None,
    }


def _repeats(repeats: Repeats) -> dict[str, float | str]:
    return {"runs": repeats.runs, "mean": strict(repeats.mean), "spread": strict(repeats.spread)}


def _saves(entry: RankedRun, now: float) -> dict[str, float | None] | None:
    """Return what stopping a run would save, or None unless its verdict is `stop`."""
    if entry.outlook is None or entry.outlook.verdict is not Verdict.STOP:
        return None
    seconds = entry.report.eta(now)
    return {"steps": steps_left(entry.report), "seconds": seconds and round(seconds, 1)}
