"""`tsmon run`. It becomes the command, which so keeps its terminal, signals and exit status."""

import os
import signal
from argparse import Namespace
from pathlib import PurePath

from tsmon.cli.launching import not_started
from tsmon.output.console import say
from tsmon.recorder.starting import recorded_environment
from tsmon.settings import UsageError
from tsmon.sources.jobs.launches import command_in

_KEPT_OUT = "Python does not load tsmon's recorder under -I, -E or -S"


def run(arguments: Namespace) -> int:
    """Run `tsmon run`: replace this process with the command, set up to record itself.

    With `--preflight`, the command is run for a few steps instead. Otherwise this returns only if
    it cannot be started.
    """
    words = arguments.words[1:] if arguments.words[:1] == ["--"] else arguments.words
    if not words or not words[0]:
        raise UsageError("name a command, as in: tsmon run -- python train.py")
    if arguments.preflight and arguments.control:
        raise UsageError("--preflight saves nothing, so it cannot be combined with --control")
    if PurePath(words[0]).name.startswith("python") and command_in(words).skips_sitecustomize:
        if arguments.preflight:
            raise UsageError(f"{_KEPT_OUT}, so nothing would end this job after a few steps")
        say(f"{_KEPT_OUT}, so this job will not be recorded")
    if arguments.preflight:
        from tsmon.cli import preflight  # Deferred: an ordinary start needs no rules.

        return preflight.run(words)
    # Python ignores these, and the command would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    try:
        os.execvpe(words[0], words, recorded_environment(os.environ, control=arguments.control))
    except OSError as error:
        return not_started(words[0], error)
