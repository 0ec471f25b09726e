"""`tsmon export`."""

import sys
from argparse import Namespace

from tsmon.cli.common import read
from tsmon.output.points import write_csv, write_jsonl

_WRITERS = {"csv": write_csv, "jsonl": write_jsonl}


def run(arguments: Namespace) -> int:
    """Run `tsmon export`: write every logged value of the runs to stdout."""
    survey = read(arguments)
    if survey.reports:
        write_points = _WRITERS[arguments.format]
        write_points([report.run for report in survey.reports], sys.stdout)
    survey.mention_problems()
    return survey.status
