"""`tsmon explain`."""

from argparse import Namespace

from tsmon.health import manual
from tsmon.health.rules import RULES
from tsmon.output.console import terminal_width, write
from tsmon.settings import UsageError, unknown


def run(arguments: Namespace) -> int:
    width = min(terminal_width() or 100, 100)
    if arguments.rule is not None and arguments.rule not in RULES:
        raise UsageError(unknown("rule", arguments.rule, RULES))
    write(manual.page(arguments.rule, width) if arguments.rule else manual.index(width))
    return 0
