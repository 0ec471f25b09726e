"""tsmon and losslint on labelled runs: `python -m benchmarks.accuracy FOLDER...`.

A folder has a subfolder for each run, and a LABELS.tsv with the columns `id`, `verdict` (healthy, sick, mild or
anything else, which is not scored) and `expect` (rules; a space means "and", `|` means "or").
"""

import csv
import json
import subprocess
import sys
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

import tsmon
from benchmarks.data import rival
from tsmon.health.judge import judge

# These depend on the clock and the disk, which a copy does not keep.
UNSCORED = ("run-stopped", "slowdown", "disk-filling")
FAIR_NOTES = {"lr-jump", "loss-spike"}
ROWS = (
    *(
        "Faults flagged at all",
        "Faults named by the right rule",
        "Healthy runs flagged",
        "Healthy runs with an error",
    ),
    *(
        "Healthy runs with a stray note",
        "Healthy runs flagged on the way",
        "Healthy runs with an error on the way",
    ),
    "Sick runs whose flag flickers",
)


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
    """On the run's longest state, since it takes each checkpoint for a run. Its `info` counts as a note."""
    path = max(
        folder.rglob("trainer_state.json"), key=lambda path: path.stat().st_size, default=folder
    )
    printed = subprocess.run(
        [rival("losslint"), "check", path, "--format", "json"], capture_output=True
    ).stdout
    findings = json.loads(printed)["findings"] if printed else []
    return [(finding["check"], finding["severity"].replace("info", "note")) for finding in findings]


def marks(label, found):
    flagged = {rule for rule, level in found if level != "note"}
    if label["verdict"] == "healthy":
        yield ROWS[2], bool(flagged)
        yield ROWS[3], any(level == "error" for _, level in found)
    else:
        yield ROWS[0], bool(flagged if label["verdict"] == "sick" else found)


def own_marks(label, run):
    found = levels(run)
    yield from marks(label, found)
    way = [{level for _, level in levels(then)} - {"note"} for then in earlier(run)]
    if label["verdict"] == "healthy":
        yield ROWS[4], any(level == "note" and rule not in FAIR_NOTES for rule, level in found)
        yield ROWS[5], any(way)
        yield ROWS[6], any("error" in then for then in way)
        return
    raised = {rule for rule, level in found if level != "note" or label["verdict"] == "mild"}
    yield ROWS[1], all(raised & set(choice.split("|")) for choice in label["expect"].split())
    if label["verdict"] == "sick":
        yield ROWS[7], "." in "".join("x" if then else "." for then in way).strip(".")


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
            for row, hit in found:
                hits[tool, row] += hit
                totals[tool, row] += 1
    print(f"\n| {folder.name} | tsmon | losslint |\n|---|---|---|")
    for row in ROWS:
        cells = (
            f"{hits[tool, row]} of {totals[tool, row]}" if totals[tool, row] else ""
            for tool in ("tsmon", "losslint")
        )
        print(f"| {row} | {' | '.join(cells)} |")


if __name__ == "__main__":
    for argument in sys.argv[1:] or sys.exit(__doc__):
        score(Path(argument))
