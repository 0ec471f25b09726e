"""`tsmon explain`."""

from argparse import Namespace

from tsmon.cli import exits
from tsmon.health import manual
from tsmon.health.rules import RULES
from tsmon.output.console import terminal_width, write
from tsmon.settings import UsageError
from tsmon.text.choices import unknown

_WIDEST_TO_READ = 100


def run(arguments: Namespace) -> int:
    """Run `tsmon explain`: print one rule's page, or the list of all rules."""
    width = min(terminal_width() or _WIDEST_TO_READ, _WIDEST_TO_READ)
    if arguments.rule is None:
        write(manual.index(width))
    elif arguments.rule in RULES:
        write(manual.page(arguments.rule, width))
    else:
        raise UsageError(unknown("rule", arguments.rule, RULES))
    return exits.OK
