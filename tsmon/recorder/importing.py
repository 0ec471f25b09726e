"""Hooks into the Trainer once the job imports it. Transformers has no entry point for that.

Every Python of an enabled environment loads this at its start. So it imports only what the
interpreter has loaded already, which leaves out `typing` and `__future__`.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.abc import Loader
    from importlib.machinery import ModuleSpec
    from types import ModuleType

_TRAINER = "transformers.trainer"


def is_disabled() -> bool:
    """Return whether the user has turned the recorder off for this process."""
    return os.environ.get("TSMON_DISABLED", "") not in ("", "0")


def watch_for_the_trainer() -> None:
    """Hook into the Trainer now if it is imported, and otherwise as soon as it is."""
    if is_disabled():
        return
    if _TRAINER in sys.modules:
        _hook(sys.modules[_TRAINER])
    elif _FINDER not in sys.meta_path:  # A virtual environment runs each `.pth` file twice.
        sys.meta_path.insert(0, _FINDER)


class _Finder:
    """An import hook that lets the other hooks find the Trainer's module, and wraps its loader."""

    _is_asking = False

    def find_spec(
        self, name: str, path: object = None, target: object = None
    ) -> "ModuleSpec | None":
        """Return the Trainer module's spec with a loader that hooks it. None for others."""
        if name != _TRAINER or self._is_asking:
            return None
        from importlib.util import find_spec

        self._is_asking = True
        try:
            spec = find_spec(name)
        finally:
            self._is_asking = False
        if spec and spec.loader:
            vars(spec)["loader"] = _HookingLoader(spec.loader)
        return spec


class _HookingLoader:
    """Stands in for a loader, which may serve other modules too and so must not be altered."""

    def __init__(self, loader: "Loader") -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def exec_module(self, module: "ModuleType") -> None:
        """Load the module with its own loader, and then install the recorder's hooks."""
        if module.__spec__:
            module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _hook(module)


_FINDER = _Finder()


def _hook(module: "ModuleType") -> None:
    """Install the recorder's hooks in the Trainer's module, without failing its import."""
    try:
        from .faults import guarded
    except Exception:  # The recorder's files were removed after this process began.
        return
    with guarded("cannot record this Trainer"):
        from .hooks import install

        install(module, is_disabled)
