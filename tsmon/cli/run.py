"""`tsmon run`. It becomes the command, which so keeps its terminal, signals and exit status."""

import os
import signal
from argparse import Namespace
from pathlib import PurePath

from tsmon.cli import exits
from tsmon.output.console import say
from tsmon.recorder.starting import recorded_environment
from tsmon.settings import UsageError
from tsmon.sources.jobs.launches import command_in


def run(arguments: Namespace) -> int:
    words = arguments.words[1:] if arguments.words[:1] == ["--"] else arguments.words
    if not words or not words[0]:
        raise UsageError("name a command, as in: tsmon run -- python train.py")
    if PurePath(words[0]).name.startswith("python") and command_in(words).skips_sitecustomize:
        say("Python's -I, -E and -S keep the recorder out, so this job will not be recorded")
    # Python ignores these, and the command would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    try:
        os.execvpe(words[0], words, recorded_environment(os.environ, control=arguments.control))
    except OSError as error:
        if isinstance(error, FileNotFoundError):
            say(f"{words[0]}: command not found")
            return exits.COMMAND_NOT_FOUND
        say(f"{words[0]}: {error.strerror}")
        return exits.COMMAND_NOT_STARTED
