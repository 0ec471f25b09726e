"""Finds the rivals that repeat one setting, with another seed or on another fold."""

import re
from collections.abc import Sequence
from operator import methodcaller

from tsmon.model.report import Report
from tsmon.query.hyperparameters import SEEDS, comparable, differing, is_part_of_a_setting
from tsmon.sweeps.splitting import split_by, split_by_size

# The parts of a path that count runs, and name no setting.
_COUNTER = re.compile(
    r"""(?: seed | fold | split | (?<![a-z]) (?:run|rep|repeat|cv|s) ) [-_=]? \d+
    | (?<![^/]) \d [\d_:-]* (?![^/])  # A folder that is a number, a date or a time.
    | \d{4}-\d\d-\d\d [\dT_:-]*       # A date within a name.
    | \d{6,}                          # A job's id, or a date or time without dashes.
    """,
    re.VERBOSE | re.IGNORECASE,
)
# Folds are not all of one size, so neither are their runs.
_SAME_LENGTH_FACTOR = 1.2


def repeat_groups(rivals: Sequence[Report]) -> list[list[Report]]:
    """Return the runs of one experiment in groups that each try one setting.

    Their arguments must agree. A script can vary what the arguments do not show, such as dropout,
    so their paths must also differ only in a counter, unless each has a seed of its own.
    """
    values = comparable(rivals)
    names = [name for name in differing(values) if is_part_of_a_setting(name)]
    stems = [_COUNTER.sub("#", str(report.run.path)) for report in rivals]

    def by_setting(groups: list[Sequence[int]]) -> list[Sequence[int]]:
        for name in names:
            groups = split_by(groups, list(map(methodcaller("get", name), values)).__getitem__)
        return split_by_size(groups, lambda index: rivals[index].run.max_steps, _SAME_LENGTH_FACTOR)

    by_path = by_setting(split_by([range(len(rivals))], stems.__getitem__))
    found = [[rivals[index] for index in group] for group in by_path if len(group) > 1]
    for group in by_setting([[group[0] for group in by_path if len(group) == 1]]):
        reports = [rivals[index] for index in group]
        found += [reports] if differ_in_seed(reports) else [[report] for report in reports]
    return [group for group in found if group]


def differ_in_seed(reports: Sequence[Report]) -> bool:
    """Return whether each of these runs is known to have a seed of its own."""
    seeds = {tuple(map(report.run.arguments.get, SEEDS)) for report in reports}
    return len(seeds - {(None,) * len(SEEDS)}) == len(reports)
