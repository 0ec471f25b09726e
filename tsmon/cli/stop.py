"""`tsmon stop`."""

from argparse import Namespace
from functools import partial

from tsmon.cli.acting import act
from tsmon.cli.save import ask
from tsmon.recorder.names import STOP


def run(arguments: Namespace) -> int:
    return act(arguments, partial(ask, action=STOP, arguments=arguments))
