"""`tsmon export`."""

import sys
from argparse import Namespace

from tsmon.cli.common import read
from tsmon.output.points import write_csv, write_jsonl


def run(arguments: Namespace) -> int:
    reading = read(arguments)
    if reading.reports:
        (write_csv if arguments.format == "csv" else write_jsonl)(
            (report.run for report in reading.reports), sys.stdout
        )
    reading.mention_problems()
    return reading.status
