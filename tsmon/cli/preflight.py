"""`tsmon run --preflight`. The job's side of it is `recorder/inside/preflight.py`."""

import json
import os
import select
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tsmon import settings as settings_file
from tsmon.cli import exits
from tsmon.cli.common import reaches
from tsmon.cli.launching import not_started
from tsmon.formats.recorder_file import inspection_in
from tsmon.health.judge import judge
from tsmon.health.rules import RULES
from tsmon.machine.family import kill_family
from tsmon.model.run import Run
from tsmon.output.console import say, write
from tsmon.output.preflight import preflight_lines
from tsmon.recorder.importing import is_disabled
from tsmon.recorder.inside.notes import ALL_RULES
from tsmon.recorder.starting import preflight_environment
from tsmon.settings import UsageError

_POLL_SECONDS = 0.1
_PIPE_BYTES = 65536


def run(words: Sequence[str]) -> int:
    """Run a command for a few steps, print what they train on, and return the exit status."""
    if is_disabled():
        raise UsageError("TSMON_DISABLED is set, so nothing would end this job after a few steps")
    settings = settings_file.load(None, RULES, say)
    for number in (signal.SIGTERM, signal.SIGHUP):  # The job must not outlive this process.
        signal.signal(number, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="tsmon-") as folder:
        # A row of training text goes through it, which so never reaches a disk.
        os.mkfifo(pipe := os.path.join(folder, "preflight"))
        # Open for writing too, it never reads as ended.
        with open(pipe, "r+b", buffering=0) as reader:
            try:
                job = subprocess.Popen(words, env=preflight_environment(os.environ, pipe))
            except OSError as error:
                return not_started(words[0], error)
            try:
                result = _await_result(reader.fileno(), job)
            finally:
                kill_family(job)
    print(file=sys.stderr)  # The job's progress bar has not ended its line.
    if "refusal" in result:
        say(f"nothing was checked: {result['refusal']}")
        return exits.UNUSABLE
    return _report(result, settings.ignore)


def _await_result(pipe: int, job: subprocess.Popen[bytes]) -> dict[str, Any]:
    """Return what the job sends through the pipe, or a refusal if it ends first."""
    received = b""
    while b"\n" not in received:
        if select.select([pipe], [], [], _POLL_SECONDS)[0]:
            received += os.read(pipe, _PIPE_BYTES)
        elif job.poll() is not None:
            return {"refusal": _why_ended(job.returncode)}
    result: dict[str, Any] = json.loads(received.partition(b"\n")[0])
    return result


def _why_ended(status: int) -> str:
    if status < 0:
        return f"the command was ended by signal {-status} before its first steps were done"
    if status:
        return f"the command failed with status {status} before its first steps were done"
    return (
        "the command ended, and tsmon saw no call of `Trainer.train`. If there was one, the "
        "command replaced PYTHONPATH or used another host or a container, and the training ran to "
        "its end"
    )


def _report(result: dict[str, Any], ignore: Sequence[str]) -> int:
    """Judge and print a job's counts, and return the exit status."""
    inspection = inspection_in(result["inside"])
    report = judge(Run(Path(), evidence=(inspection,)), time.time(), ignore)
    findings = [finding for finding in report.findings if finding.rule in ALL_RULES]
    unchecked = dict.fromkeys(ignore, "the settings file ignores it") | dict(inspection.skipped)
    flagged = {finding.rule for finding in findings}
    reasons = {rule: unchecked.get(rule) for rule in ALL_RULES if rule not in flagged}
    write(preflight_lines(result["steps"], inspection, result["row"], findings, reasons))
    if any(reaches(finding.severity, "warning") for finding in findings):
        return exits.FAILED
    return exits.UNUSABLE if not findings and all(reasons.values()) else exits.OK
