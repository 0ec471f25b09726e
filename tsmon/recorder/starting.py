"""How the recorder gets into a job. This module alone runs in tsmon's own Python."""

from __future__ import annotations

import os
from collections.abc import Mapping
from importlib.util import find_spec

from . import names
from .importing import watch_for_the_trainer

BOOT_FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "boot")


def recorded_environment(variables: Mapping[str, str], *, control: bool) -> dict[str, str]:
    path = os.pathsep.join(filter(None, (BOOT_FOLDER, variables.get("PYTHONPATH"))))
    return {"PYTHONUNBUFFERED": "1", **variables, "PYTHONPATH": path, **_settings(control=control)}


def record(*, control: bool = False) -> None:
    """Record each later call of `Trainer.train` in this process, as `tsmon run` would.

    With `control`, the training also obeys `tsmon save` and `tsmon stop`.
    """
    has_control = os.environ.get(names.MODE_VARIABLE) == names.CONTROL
    os.environ.update(_settings(control=control or has_control))
    watch_for_the_trainer()


def _settings(*, control: bool) -> dict[str, str]:
    binding = find_spec("pynvml")
    return {
        names.MODE_VARIABLE: names.CONTROL if control else names.RECORD,
        names.NVML_VARIABLE: (binding and binding.origin) or "",
    }
