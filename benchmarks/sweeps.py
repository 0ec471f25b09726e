"""Verdicts and forecasts, replayed on finished runs.

    python -m benchmarks.sweeps SWEEP... [--runs FOLDER]

A SWEEP is a folder of finished runs, judged by the metric that they share. `--runs` names a
folder of unrelated runs, on which only the forecasts are scored.
"""

import argparse
import time
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

import numpy as np
import optuna

from tsmon.health.judge import judge
from tsmon.model.outlook import Verdict
from tsmon.model.recording import STATE, Recording
from tsmon.model.report import State, Status
from tsmon.model.run import Run
from tsmon.monitor.load import load
from tsmon.settings import Settings
from tsmon.sweeps.metric import shared_metric
from tsmon.sweeps.outlooks import Outlooks
from tsmon.sweeps.rivals import rival_groups
from tsmon.sweeps.sweep import sweeps_of
from tsmon.sweeps.verdicts import HOPEFUL_PACE, outlooks

TIE = 0.005
CUTS = (0.25, 0.5, 0.75)
PACES = (0, 0.2, 0.4, 0.6, 0.8, 1, 1.5, 2, 3)
# Leaving one out, the pace is this many times the least that loses no winner of the other sweeps.
SAFETY = 1.5
TIMED_RUNS = 100


@dataclass(frozen=True, eq=False)
class FinishedSweep:
    name: str
    runs: tuple[Run, ...]
    metric: str

    @property
    def direction(self):
        return self.runs[0].curves.direction(self.metric)

    @property
    def moments(self):
        """The shares of the steps at which any run is evaluated, short of the end."""
        shares = {
            step / run.max_steps
            for run in self.runs
            for step in run.curves.get(self.metric).steps.tolist()
        }
        return sorted(share for share in shares if 0 < share < 1)

    def signed_value(self, run, share=1.0):
        """Return a run's best value after a share of its steps, signed so that higher wins."""
        series = run.curves.get(self.metric).finite
        values = series.values[series.steps <= round(share * run.max_steps)]
        return float((self.direction * values).max(initial=-np.inf))


class Outcome(NamedTuple):
    saved: float
    """The share of all steps."""
    given_up: float
    """How far the best run that finished falls short of the true winner, as a share."""

    @property
    def lost_the_winner(self):
        return self.given_up > TIE

    def __str__(self):
        lost = f", lost it by {self.given_up:.1%}" if self.lost_the_winner else ""
        return f"{self.saved:.0%}{lost}"


def finished_runs(folder):
    runs, _ = load([folder], Settings(attach=False))
    return tuple(run for run in runs if run.max_steps and run.step >= run.max_steps)


def sweep_of(name, runs):
    return FinishedSweep(name, runs, shared_metric([judge(run, time.time()) for run in runs]))


@cache
def as_it_was(path, curves, share):
    """Return the report on a run after a share of its steps, with nothing of what came later."""
    history = curves.history.before(round(share * curves.max_steps) + 1)
    then = replace(curves, history=history)
    recordings = (Recording(STATE, history),)
    return judge(Run(path, path.name, then, recordings=recordings, step=history.last_step), 0)


def in_the_folder(run, share, dropped_at):
    if dropped_at is None:
        return as_it_was(run.path, run.curves, share)
    return as_it_was(run.path, run.curves, dropped_at)._replace(status=Status(State.STOPPED))


def outcome(sweep, dropped):
    """Return what dropping runs saved and cost. `dropped` has the share each had done, by path."""
    saved = sum(run.max_steps * (1 - dropped.get(run.path, 1)) for run in sweep.runs)
    winning = max(map(sweep.signed_value, sweep.runs))
    kept = max(sweep.signed_value(run) for run in sweep.runs if run.path not in dropped)
    return Outcome(
        saved / sum(run.max_steps for run in sweep.runs), (winning - kept) / abs(winning)
    )


def outlooks_by_path(reports, metric, pace=HOPEFUL_PACE):
    """Return the runs' outlooks. Which of them are rivals is decided as it is for a user."""
    sweeps = [sweep for rivals in rival_groups(reports) for sweep in sweeps_of(rivals, metric)]
    found = (pair for sweep in sweeps for pair in outlooks(sweep, pace).items())
    return {run_id.path: outlook for run_id, outlook in found}


@cache
def by_verdicts(sweep, pace=HOPEFUL_PACE):
    """Return the outcome if all runs go in step, and each is dropped at its first `stop`."""
    dropped = {}
    for share in sweep.moments:
        reports = [in_the_folder(run, share, dropped.get(run.path)) for run in sweep.runs]
        for path, outlook in outlooks_by_path(reports, sweep.metric, pace).items():
            if outlook.verdict is Verdict.STOP:
                dropped.setdefault(path, share)
    return outcome(sweep, dropped)


def by_verdicts_left_out(sweep, sweeps):
    """Return the outcome of verdicts with a pace that was chosen without this sweep."""
    rest = [known for known in sweeps if known is not sweep]
    unsafe = [p for p in PACES if any(by_verdicts(known, p).lost_the_winner for known in rest)]
    least_safe = min((pace for pace in PACES if pace > max(unsafe, default=0)), default=PACES[-1])
    return by_verdicts(sweep, SAFETY * least_safe)


def by_pruner(sweep, pruner, *, in_step):
    """Return a pruner's outcome. The median pruner needs complete trials, so runs go one by one."""
    study = optuna.create_study(direction="maximize", pruner=pruner)
    trials = {run.path: study.ask() for run in sweep.runs}
    dropped = {}
    turns = [
        (run, index) for run in sweep.runs for index in range(len(run.curves.get(sweep.metric)))
    ]
    for run, index in sorted(turns, key=lambda turn: turn[1]) if in_step else turns:
        if run.path in dropped:
            continue
        series, trial = run.curves.get(sweep.metric), trials[run.path]
        trial.report(sweep.direction * series.values[index], index + 1)
        if index == len(series) - 1:
            study.tell(trial, sweep.signed_value(run))
        elif trial.should_prune():
            dropped[run.path] = series.steps[index] / run.max_steps
            study.tell(trial, state=optuna.trial.TrialState.PRUNED)
    return outcome(sweep, dropped)


def over_orders(sweep, pruner, *, in_step, orders=20):
    """Return a pruner's outcome for each of many orders of the runs, since the order matters."""
    shuffle = np.random.default_rng(0).permutation
    shuffled = (tuple(sweep.runs[i] for i in shuffle(len(sweep.runs))) for _ in range(orders))
    return [by_pruner(replace(sweep, runs=runs), pruner(), in_step=in_step) for runs in shuffled]


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |")


def heading(*titles):
    print()
    row(*titles)
    print("|---" * len(titles) + "|")


def totals(by_sweep):
    """Return the steps saved, winners lost and score given up, from each sweep's outcomes."""
    saved = fmean(result.saved for outcomes in by_sweep for result in outcomes)
    lost = sum(fmean(result.lost_the_winner for result in outcomes) for outcomes in by_sweep)
    given_up = fmean(result.given_up for outcomes in by_sweep for result in outcomes)
    return f"{saved:.0%}", f"{lost:.2g} of {len(by_sweep)}", f"{given_up:.2%}"


def score_verdicts(sweeps):
    heading("Sweep", "Runs", "Metric", "Saved", "Saved when left out")
    for sweep in sweeps:
        left_out = by_verdicts_left_out(sweep, sweeps)
        row(sweep.name, len(sweep.runs), sweep.metric, by_verdicts(sweep), left_out)
    pruners = optuna.pruners
    methods = {
        "tsmon": lambda sweep: [by_verdicts(sweep)],
        "tsmon, with a pace from the others": lambda sweep: [by_verdicts_left_out(sweep, sweeps)],
        "Optuna's median, with its defaults": partial(
            over_orders, pruner=pruners.MedianPruner, in_step=False
        ),
        "Optuna's median, from the 2nd run and 3rd evaluation": partial(
            over_orders, pruner=partial(pruners.MedianPruner, 1, 3), in_step=False
        ),
        "Optuna's successive halving, from the 1st evaluation": partial(
            over_orders, pruner=partial(pruners.SuccessiveHalvingPruner, 1), in_step=True
        ),
        "Optuna's successive halving, from the 5th, by halves": partial(
            over_orders, pruner=partial(pruners.SuccessiveHalvingPruner, 5, 2), in_step=True
        ),
    }
    heading("Method", "Steps saved", "Winners lost", "Score given up")
    for name, method in methods.items():
        row(name, *totals(list(map(method, sweeps))))
    heading("Hopeful pace", "Steps saved", "Winners lost", "Score given up")
    for pace in PACES:
        row(pace, *totals([[by_verdicts(sweep, pace)] for sweep in sweeps]))


class Trial(NamedTuple):
    held: bool
    width: float
    """As a share of the truth."""


def forecast_trials(sweep, cut):
    reports = [as_it_was(run.path, run.curves, cut) for run in sweep.runs]
    found = outlooks_by_path(reports, sweep.metric)
    for run in sweep.runs:
        if run.path in found and (forecast := found[run.path].forecast):
            truth = run.curves.best_of(sweep.metric).value
            width = (forecast.high - forecast.low) / abs(truth) if truth else np.inf
            yield Trial(forecast.low <= truth <= forecast.high, width)


def format_trials(trials):
    if not trials:
        return ""
    held, width = fmean(trial.held for trial in trials), median(trial.width for trial in trials)
    return f"{held:.0%} of {len(trials)}, {width:.1%} wide"


def score_forecasts(sweeps, singles):
    evaluated = [single for single in singles if single.runs[0].curves.best]
    sets = {
        "Sweeps": sweeps,
        "Other runs, by an evaluation": evaluated,
        "Other runs, by a level": [run for run in singles if run not in evaluated],
        "All": sweeps + singles,
    }
    heading("The range held the truth", *(f"Cut at {cut:.0%}" for cut in CUTS), "All cuts")
    for name, members in sets.items():
        by_cut = [[t for sweep in members for t in forecast_trials(sweep, cut)] for cut in CUTS]
        row(name, *map(format_trials, by_cut), format_trials([t for cut in by_cut for t in cut]))


def time_verdicts(sweep):
    """Print the time that verdicts take when nothing is known from an earlier snapshot."""
    seconds = []
    for _ in range(5):
        runs = (sweep.runs * TIMED_RUNS)[:TIMED_RUNS]
        as_it_was.cache_clear()
        reports = [as_it_was(Path(f"/sweep/{n}"), run.curves, 0.5) for n, run in enumerate(runs)]
        began = time.process_time()
        judged = Outlooks().added_to(reports)
        seconds.append(time.process_time() - began)
        assert all(report.outlook for report in judged)
    print(f"\nVerdicts for {TIMED_RUNS} runs: {median(seconds) * 1000:.0f} ms of CPU time")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweeps", nargs="+", type=Path, metavar="SWEEP")
    parser.add_argument("--runs", type=Path, metavar="FOLDER")
    arguments = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sweeps = [sweep_of(folder.name, finished_runs(folder)) for folder in arguments.sweeps]
    others = finished_runs(arguments.runs) if arguments.runs else ()
    singles = [sweep_of(run.name, (run,)) for run in others]
    score_verdicts(sweeps)
    score_forecasts(sweeps, [single for single in singles if single.metric])
    time_verdicts(sweeps[0])


if __name__ == "__main__":
    main()
