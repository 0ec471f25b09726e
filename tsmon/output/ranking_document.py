"""The JSON of `compare`. Its fields are a contract: add to them, never change them."""

import json
from typing import Any

from tsmon.model.outlook import Verdict
from tsmon.output.document import SCHEMA, strict
from tsmon.output.outlook import steps_left
from tsmon.output.ranking_table import other_value
from tsmon.sweeps.ranking import Entry, Ranking
from tsmon.sweeps.remarks import remarks


def ranking_document(ranking: Ranking, now: float) -> str:
    fields = {
        "schema": SCHEMA,
        "metric": ranking.metric,
        "lower_is_better": ranking.direction < 0,
        "runs": [_run(entry, ranking, now) for entry in ranking.entries],
        "remarks": remarks(ranking),
    }
    return json.dumps(fields, indent=2, allow_nan=False)


def _run(entry: Entry, ranking: Ranking, now: float) -> dict[str, Any]:
    report, best, outlook = entry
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
        "verdict": outlook.verdict.value if outlook else None,
        "reason": outlook.reason if outlook else None,
        "saves": _saves(entry, now),
    }


def _saves(entry: Entry, now: float) -> dict[str, float | None] | None:
    if entry.outlook is None or entry.outlook.verdict is not Verdict.STOP:
        return None
    seconds = entry.report.eta(now)
    return {"steps": steps_left(entry.report), "seconds": seconds and round(seconds, 1)}
