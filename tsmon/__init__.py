"""A terminal monitor for Hugging Face Trainer runs.

The public Python API is `find_runs`, `load_run`, `diagnose` and `record`. Every other name in the
package is private.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tsmon._api import diagnose, find_runs, load_run
    from tsmon.recorder.starting import record

__version__ = "0.2.0"
__all__ = ["diagnose", "find_runs", "load_run", "record"]


def __getattr__(name: str) -> object:
    # Loaded on first use, so that `import tsmon` and `tsmon --help` do not pay for numpy.
    if name == "record":
        from tsmon.recorder.starting import record

        return record
    if name in __all__:
        from tsmon import _api

        return getattr(_api, name)
    raise AttributeError(f"module 'tsmon' has no attribute {name!r}")
