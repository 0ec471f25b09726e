"""Python imports this at its start, since `tsmon run` puts its folder first on PYTHONPATH.

Every Python that the job starts does so, however old. None may fail or be slowed for it.
"""

import os
import sys

_OLDEST_PYTHON = (3, 9)
_HERE = os.path.dirname(os.path.abspath(__file__))
_PACKAGE = "_tsmon_recorder"


def _watch_for_the_trainer():  # type: () -> None
    from importlib import import_module
    from types import ModuleType

    package = sys.modules[_PACKAGE] = ModuleType(_PACKAGE)
    package.__path__ = [os.path.dirname(_HERE)]
    import_module(_PACKAGE + ".importing").watch_for_the_trainer()


def _run_the_one_that_this_hides():  # type: () -> None
    """Debian has a `sitecustomize`, and so have many clusters."""
    own = sys.modules.pop(__name__)
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != _HERE]
    try:
        __import__(__name__)
    except ImportError as error:
        if __name__ not in str(error):
            raise
    finally:
        sys.modules.setdefault(__name__, own)


if sys.version_info >= _OLDEST_PYTHON:
    _watch_for_the_trainer()
_run_the_one_that_this_hides()
