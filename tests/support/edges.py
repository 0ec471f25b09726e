"""Tools for a case on either side of a threshold.

The cases hold literal values. One computed from the rule's constant would follow it anywhere.
"""

import itertools
import os
from dataclasses import replace

import pytest

from tests.support.builders import THEN, entries, in_memory, rules, write_events
from tsmon.health.judge import judge


def either_side(name, outcomes):
    """Run a test once for each value of `name`, with its outcome as `expected`."""
    return pytest.mark.parametrize((name, "expected"), outcomes.items())


def logs(every=10, first=None, **series):
    """A history with exactly these values, one of each series to a log."""
    steps = itertools.count(every if first is None else first, every)
    rows = zip(*series.values(), strict=True)
    return [dict(zip(series, row, strict=True), step=next(steps)) for row in rows]


def noisy(values, noise):
    """The values with a ripple that the rules measure as `noise`. It moves no median or mean."""
    ripple = itertools.cycle([0, 1, 0, 0, -1, 0])
    return [value + next(ripple) * noise / 1.05 for value in values]


def finding(rule, history, max_steps=1000, **arguments):
    report = in_memory(history, max_steps, **arguments)
    assert report.run.problems == ()
    return rules(report).get(rule)


def level(rule, history, max_steps=1000, **arguments):
    """The severity of a rule's finding, or None if the rule is quiet."""
    found = finding(rule, history, max_steps, **arguments)
    return found.severity if found else None


def findings_with(*evidence, history=None, now=THEN, **fields):
    """The findings, by rule, of a healthy run with some evidence and other fields."""
    run = in_memory(history or entries(100)).run
    report = judge(replace(run, evidence=evidence, **fields), now)
    assert report.run.problems == ()
    return rules(report)


def write_timed(folder, gaps, **arguments):
    """An event file with a log every 10 steps, and these seconds between them. Gives its end."""
    writer = write_events(folder, [], arguments=arguments, max_steps=100_000)
    times = list(itertools.accumulate(gaps, initial=THEN))
    for entry, when in zip(entries(10 * len(times), total=100_000), times, strict=True):
        writer.log(entry, when)
    os.utime(writer.events, (times[-1], times[-1]))
    return times[-1]


def policy_logs(every=10, **series):
    """Those of GRPO, with a steady reward unless one is given. `__` in a name stands for `/`."""
    count = len(next(iter(series.values())))
    usual = {"reward": [0.5] * count, "reward_std": [0.3] * count}
    return logs(every, **usual | {name.replace("__", "/"): one for name, one in series.items()})


def line_from(start, end, count):
    return [start + (end - start) * index / (count - 1) for index in range(count)]
