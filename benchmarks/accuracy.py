"""tsmon and losslint on labelled runs: `python -m benchmarks.accuracy FOLDER...`.

A folder has a subfolder for each run, and a LABELS.tsv with the columns `id`, `verdict` (healthy,
sick, mild or anything else, which is not scored) and `expect` (rules; a space means "and", `|`
means "or").
"""

import csv
import json
import subprocess
import sys
import time
from collections import Counter
from dataclasses import replace
from enum import StrEnum
from itertools import groupby
from pathlib import Path

import numpy as np

import tsmon
from benchmarks.data import rival
from tsmon.health.judge import judge

# These depend on the clock and the disk, which a copy does not keep.
UNSCORED = ("run-stopped", "slowdown", "disk-filling")
FAIR_NOTES = {"lr-jump", "loss-spike"}


class Row(StrEnum):
    WARNED = "Faults with a warning or error"
    FLAGGED = "The same, or a note on a mild fault"
    NAMED = "Faults named by the right rule"
    FALSE_FLAG = "Healthy runs flagged"
    FALSE_ERROR = "Healthy runs with an error"
    STRAY_NOTE = "Healthy runs with a stray note"
    FLAG_ON_THE_WAY = "Healthy runs flagged on the way"
    ERROR_ON_THE_WAY = "Healthy runs with an error on the way"
    FLICKER = "Sick runs whose flag flickers"


def levels(run):
    return [
        (finding.rule, finding.severity) for finding in judge(run, time.time(), UNSCORED).findings
    ]


def earlier(run):
    """The run as it was after each tenth of its entries."""
    history = run.curves.history
    for tenth in range(1, 10):
        curves = replace(
            run.curves,
            history=history.take(np.arange(history.size * tenth // 10)),
            recorded_best=None,
        )
        yield replace(
            run, curves=curves, step=curves.history.last_step, checkpoints=(), finished=False
        )


def losslint(folder):
    """On the run's longest state, as it takes each checkpoint for a run. Its `info` is a note."""
    path = max(
        folder.rglob("trainer_state.json"), key=lambda path: path.stat().st_size, default=folder
    )
    printed = subprocess.run(
        [rival("losslint"), "check", path, "--format", "json"], capture_output=True
    ).stdout
    findings = json.loads(printed)["findings"] if printed else []
    return [(finding["check"], finding["severity"].replace("info", "note")) for finding in findings]


def rules_at(found, *wanted_levels):
    return {rule for rule, level in found if level in wanted_levels}


def marks(label, found):
    """The rows that apply to any tool, each with whether this run counts in it."""
    flagged = bool(rules_at(found, "warning", "error"))
    if label["verdict"] == "healthy":
        return {Row.FALSE_FLAG: flagged, Row.FALSE_ERROR: bool(rules_at(found, "error"))}
    if label["verdict"] == "mild":
        return {Row.WARNED: flagged, Row.FLAGGED: bool(found)}
    return {Row.WARNED: flagged, Row.FLAGGED: flagged}


def own_marks(label, run):
    found = levels(run)
    on_the_way = [levels(then) for then in earlier(run)]
    flagged_then = [bool(rules_at(then, "warning", "error")) for then in on_the_way]
    rows = marks(label, found)
    if label["verdict"] == "healthy":
        rows[Row.STRAY_NOTE] = bool(rules_at(found, "note") - FAIR_NOTES)
        rows[Row.FLAG_ON_THE_WAY] = any(flagged_then)
        rows[Row.ERROR_ON_THE_WAY] = any(rules_at(then, "error") for then in on_the_way)
        return rows
    raised = rules_at(found, "warning", "error")
    if label["verdict"] == "mild":
        raised |= rules_at(found, "note")
    else:
        flagged_stretches = [flagged for flagged, _ in groupby(flagged_then) if flagged]
        rows[Row.FLICKER] = len(flagged_stretches) > 1
    rows[Row.NAMED] = all(raised & set(choice.split("|")) for choice in label["expect"].split())
    return rows


def score(folder):
    hits, totals = Counter(), Counter()
    with open(folder / "LABELS.tsv") as table:
        labels = [
            row
            for row in csv.DictReader(table, delimiter="\t")
            if row["verdict"] in ("healthy", "sick", "mild")
        ]
    for label in labels:
        path = folder / label["id"]
        for tool, found in (
            ("tsmon", own_marks(label, tsmon.load_run(path))),
            ("losslint", marks(label, losslint(path))),
        ):
            totals.update((tool, row) for row in found)
            hits.update((tool, row) for row, counts in found.items() if counts)
    print(f"\n| {folder.name} | tsmon | losslint |\n|---|---|---|")
    for row in Row:
        cells = (
            f"{hits[tool, row]} of {totals[tool, row]}" if totals[tool, row] else ""
            for tool in ("tsmon", "losslint")
        )
        print(f"| {row} | {' | '.join(cells)} |")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    for argument in sys.argv[1:]:
        score(Path(argument))
