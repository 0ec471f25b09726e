"""Loads the recorder when Python starts, since `tsmon run` puts this folder first on PYTHONPATH.

Every Python that the job starts imports this, however old. None may fail or be slowed by it.
"""

import os
import sys

_OLDEST_PYTHON = (3, 9)
_HERE = os.path.dirname(os.path.abspath(__file__))
_PACKAGE = "_tsmon_recorder"


def _watch_for_the_trainer():  # type: () -> None
    """Load the recorder as a package of its own, and have it await the Trainer's import."""
    from importlib import import_module
    from types import ModuleType

    package = sys.modules[_PACKAGE] = ModuleType(_PACKAGE)
    package.__path__ = [os.path.dirname(_HERE)]
    import_module(_PACKAGE + ".importing").watch_for_the_trainer()


def _run_hidden_sitecustomize():  # type: () -> None
    """Import the `sitecustomize` that this one hides. Debian and many clusters have one."""
    this_module = sys.modules.pop(__name__)
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != _HERE]
    try:
        __import__(__name__)
    except ImportError as error:
        if __name__ not in str(error):
            raise
    finally:
        sys.modules.setdefault(__name__, this_module)


if sys.version_info >= _OLDEST_PYTHON:
    _watch_for_the_trainer()
_run_hidden_sitecustomize()
