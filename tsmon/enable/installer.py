"""The files that make every Trainer of an environment record itself.

They are loose files, since `uv sync` uninstalls a package that the project does not name.
"""

import shutil
from pathlib import Path

from tsmon.enable.environment import Environment, run_python
from tsmon.recorder import starting
from tsmon.recorder.names import ENABLED_PACKAGE, NVML_COPY
from tsmon.settings import UsageError
from tsmon.storage.atomic import write_atomically

_OLDEST_PYTHON = (3, 9)
# PEP 829: from this version on, a `.start` file does what the import line of a `.pth` did.
_START_FILES_SINCE = (3, 18)
_ABOUT = "# Written by `tsmon enable`: each Trainer records itself. `tsmon disable` removes it.\n"
_MODULE = f"{ENABLED_PACKAGE}.importing"
# Python would print a traceback at every start if the copy were damaged.
_GUARDED_CALL = f"try: import {_MODULE} as m; m.watch_for_the_trainer()\nexcept Exception: pass"
_HOOKS = {
    ".pth": f"{_ABOUT}import sys; exec({_GUARDED_CALL!r}, {{}})\n",
    ".start": f"{_ABOUT}{_MODULE}:watch_for_the_trainer\n",
}


def install(environment: Environment) -> list[Path]:
    """Write the copy and its hook in place of any earlier ones, and return their paths.

    Raises UsageError for a Python that cannot train. Raises OSError, and then leaves no part.
    """
    if environment.version < _OLDEST_PYTHON:
        raise UsageError(f"{environment.python} is older than Python 3.9, which the recorder needs")
    if not environment.has_transformers:
        raise UsageError(
            f"{environment.python} has no Transformers; activate the environment that you train "
            "in, or name its Python with --python"
        )
    remove(environment)
    package, hook = environment.site_packages / ENABLED_PACKAGE, _hook_of(environment)
    package.mkdir()
    try:
        for name, source in _sources().items():
            shutil.copyfile(source, package / name)
        # A job may be unable to store bytecode, and would then compile at every start.
        run_python(environment.python, "-m", "compileall", "-q", str(package))
        write_atomically(hook, _HOOKS[hook.suffix].encode())
    except BaseException:
        shutil.rmtree(package, ignore_errors=True)
        raise
    return [hook, package]


def remove(environment: Environment) -> list[Path]:
    """Delete all that `install` wrote, and return its paths. Raises OSError."""
    paths = installed_paths(environment)
    for path in paths:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
    return paths


def installed_paths(environment: Environment) -> list[Path]:
    """Return the files of `install` that are there: the hook first, so that it is removed first."""
    names = [*(ENABLED_PACKAGE + suffix for suffix in _HOOKS), ENABLED_PACKAGE]
    paths = (environment.site_packages / name for name in names)
    return [path for path in paths if path.exists()]


def is_current(environment: Environment) -> bool:
    """Return whether the environment's copy is the recorder of this tsmon, to the byte."""
    package = environment.site_packages / ENABLED_PACKAGE
    return all(
        (package / name).is_file() and (package / name).read_bytes() == source.read_bytes()
        for name, source in _sources().items()
    )


def _hook_of(environment: Environment) -> Path:
    suffix = ".start" if environment.version >= _START_FILES_SINCE else ".pth"
    return environment.site_packages / (ENABLED_PACKAGE + suffix)


def _sources() -> dict[str, Path]:
    """Return the files to copy, by their names in the copy."""
    own = Path(starting.__file__)
    modules = {path.name: path for path in own.parent.glob("*.py") if path != own}
    return modules | {NVML_COPY: Path(starting.nvml_binding())}
