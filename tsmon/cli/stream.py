"""`tsmon stream`, which another tsmon runs through ssh for a `HOST:PATH`."""

import os
import sys
from argparse import Namespace

from tsmon.cli import exits
from tsmon.remote.far import serve
from tsmon.settings import UsageError
from tsmon.storage.errors import FormatError

_NOT_FOR_PEOPLE = (
    "this command is only for tsmon's own use over ssh; to watch a host, use `tsmon watch "
    "HOST:PATH`"
)


def run(arguments: Namespace) -> int:
    """Serve another host's tsmon over stdin and stdout, as the far end of its ssh."""
    if sys.stdin.isatty():
        raise UsageError(_NOT_FOR_PEOPLE)
    requests = os.fdopen(os.dup(0), "rb", buffering=0)
    answers = os.fdopen(os.dup(1), "wb")
    # From here on, nothing else that reads or prints can touch the stream.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    try:
        serve(requests, answers)
    except FormatError:
        raise UsageError(_NOT_FOR_PEOPLE) from None
    return exits.OK
