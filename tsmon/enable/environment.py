"""A Python environment of the user's, as its own interpreter describes it."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from tsmon.recorder.names import ENABLED_PACKAGE
from tsmon.settings import UsageError

# A cold network mount can take long over an interpreter's start.
_PATIENCE_SECONDS = 60
_MARK = "tsmon:"
# It must run in any Python. Transformers is only looked for, since importing it takes seconds.
_QUESTION = f"""
import json, sys, sysconfig
try:
    from importlib.util import find_spec
    has_transformers = bool(find_spec("transformers").origin)
except Exception:
    has_transformers = False
is_hooked = "{ENABLED_PACKAGE}.importing" in sys.modules
answer = [sys.version_info[:2], sysconfig.get_path("purelib"), has_transformers, is_hooked]
print("\\n{_MARK}" + json.dumps(answer))
"""


class Environment(NamedTuple):
    python: Path
    """With its links left alone, since a virtual environment's leads out of it."""
    version: tuple[int, int]
    site_packages: Path
    has_transformers: bool
    is_hooked: bool
    """Whether the copy of the recorder is loaded when the interpreter starts."""


def environment_of(python: str) -> Environment:
    """Ask an interpreter, given by its name or path, about itself. Raises UsageError."""
    found = shutil.which(os.path.expanduser(python))
    if found is None:
        raise UsageError(f"{python}: no such program; name one, as in --python .venv/bin/python")
    path = Path(os.path.abspath(found))
    # A `sitecustomize` may print too.
    _, mark, answer = run_python(path, "-c", _QUESTION).rpartition(_MARK)
    try:
        version, site_packages, *facts = json.loads(answer.partition("\n")[0] if mark else "")
    except ValueError:
        raise UsageError(f"{path} does not seem to be a Python interpreter") from None
    return Environment(path, tuple(version), Path(site_packages), *facts)


def run_python(python: Path, *words: str) -> str:
    """Run an interpreter, and return what it prints. Raises UsageError if it cannot be run."""
    try:
        return subprocess.run(
            [python, *words],
            cwd="/",  # No file of the current folder may pass for a module.
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_PATIENCE_SECONDS,
            check=False,
        ).stdout
    except subprocess.TimeoutExpired:
        raise UsageError(f"{python} gave no answer in {_PATIENCE_SECONDS} s") from None
    except OSError as error:
        raise UsageError(f"{python}: {error.strerror}") from None
