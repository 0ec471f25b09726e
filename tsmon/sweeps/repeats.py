"""Finds the rivals that repeat one setting, with another seed or on another fold."""

import re
from collections.abc import Mapping, Sequence
from functools import partial

from tsmon.model.curves import Argument, Arguments
from tsmon.model.report import Report
from tsmon.model.run_id import RunId
from tsmon.query.hyperparameters import SEEDS, comparable, differing, is_part_of_a_setting
from tsmon.sweeps.splitting import split_by, split_by_size

# The parts of a path that count runs, and name no setting.
_COUNTER = re.compile(
    r"""(?: seed | fold | split | (?<![a-z]) (?:run|rep|repeat|cv|part|shard|s) ) [-_=]? \d+
    | (?<![^/]) \d [\d_:-]* (?![^/])  # A folder that is a number, a date or a time.
    | \d{4}-\d\d-\d\d [\dT_:-]*       # A date within a name.
    | \d{6,}                          # A job's id, or a date or time without dashes.
    """,
    re.VERBOSE | re.IGNORECASE,
)
# Folds are not all of one size, so their runs' lengths may differ by this factor.
_SAME_LENGTH = 1.2


def repeat_groups(rivals: Sequence[Report]) -> list[Sequence[Report]]:
    """Return the runs of one experiment in groups that each try one setting.

    Their arguments must agree. A script can vary what the arguments do not show, such as dropout,
    so their paths must also differ only in a counter, unless each has a seed of its own.
    """
    if len(rivals) == 1:
        return [rivals]
    values = dict(zip((report.run.id for report in rivals), comparable(rivals), strict=True))
    by_path = _by_setting(split_by([rivals], _path_without_counters), values)
    found = [group for group in by_path if len(group) > 1]
    for group in _by_setting([[group[0] for group in by_path if len(group) == 1]], values):
        found += [group] if differ_in_seed(group) else [[report] for report in group]
    return [group for group in found if group]


def differ_in_seed(reports: Sequence[Report]) -> bool:
    """Return whether each of these runs is known to have a seed of its own."""
    seeds = {tuple(map(report.run.arguments.get, SEEDS)) for report in reports}
    return len(seeds - {(None,) * len(SEEDS)}) == len(reports)


def _path_without_counters(report: Report) -> str:
    return _COUNTER.sub("#", str(report.run.path))


def _by_setting(
    groups: list[Sequence[Report]], values: Mapping[RunId, Arguments]
) -> list[Sequence[Report]]:
    """Return the groups, split where their hyperparameters or their lengths differ."""

    def value_of(name: str, report: Report) -> Argument | None:
        return values[report.run.id].get(name)

    for name in filter(is_part_of_a_setting, differing(list(values.values()))):
        groups = split_by(groups, partial(value_of, name))
    groups = split_by_size(groups, lambda report: report.run.max_steps, _SAME_LENGTH)
    return split_by_size(groups, lambda report: report.run.curves.steps_per_epoch, _SAME_LENGTH)
