"""Hooks into the Trainer once the job imports it. Transformers has no entry point for that."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

_TRAINER = "transformers.trainer"


def watch_for_the_trainer() -> None:
    """Hook into the Trainer now if it is imported, and otherwise as soon as it is."""
    if _TRAINER in sys.modules:
        _hook(sys.modules[_TRAINER])
    else:
        sys.meta_path.insert(0, _Finder())


class _Finder:
    """An import hook that installs the recorder right after `transformers.trainer` has run."""

    def find_spec(
        self, name: str, path: object = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != _TRAINER:
            return None
        spec = PathFinder.find_spec(name, list(sys.modules["transformers"].__path__))
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_hook(module: ModuleType) -> None:
            execute(module)
            _hook(module)

        # Each module has a loader of its own.
        vars(spec.loader)["exec_module"] = execute_and_hook
        return spec


def _hook(module: ModuleType) -> None:
    from .faults import guarded

    with guarded("cannot record this Trainer"):
        from .hooks import install

        install(module)
