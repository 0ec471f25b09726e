"""Gets the recorder into a job. This is the one module here that `tsmon run` itself runs."""

from __future__ import annotations

import os
from collections.abc import Mapping
from importlib.util import find_spec

from . import names
from .importing import watch_for_the_trainer

BOOT_FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "boot")


def recorded_environment(variables: Mapping[str, str], *, control: bool) -> dict[str, str]:
    """Return an environment in which every Python that imports the Trainer records it."""
    return _booting(variables) | _recorder_variables(control=control)


def preflight_environment(variables: Mapping[str, str], pipe: str) -> dict[str, str]:
    """Return an environment in which a Trainer makes a few steps, and sends counts to a pipe."""
    return _booting(variables) | {names.PREFLIGHT_VARIABLE: pipe}


def record(*, control: bool = False) -> None:
    """Record each later call of `Trainer.train` in this process, as `tsmon run` would.

    With `control`, the training also obeys `tsmon save` and `tsmon stop`.
    """
    has_control = os.environ.get(names.MODE_VARIABLE) == names.CONTROL
    os.environ.update(_recorder_variables(control=control or has_control))
    watch_for_the_trainer()


def nvml_binding() -> str:
    """Return the path of the NVML binding, which is a single file, or "" if it is not installed."""
    binding = find_spec("pynvml")
    return (binding and binding.origin) or ""


def _booting(variables: Mapping[str, str]) -> dict[str, str]:
    path = os.pathsep.join(filter(None, (BOOT_FOLDER, variables.get("PYTHONPATH"))))
    return {"PYTHONUNBUFFERED": "1", **variables, "PYTHONPATH": path}


def _recorder_variables(*, control: bool) -> dict[str, str]:
    return {
        names.MODE_VARIABLE: names.CONTROL if control else names.RECORD,
        names.NVML_VARIABLE: nvml_binding(),
    }
