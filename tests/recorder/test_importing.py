"""How the recorder gets into a job, and waits there for the Trainer's import."""

import os
import subprocess
import sys
from importlib import import_module
from importlib.machinery import PathFinder, SourceFileLoader

import pynvml
import pytest

from tsmon.recorder import hooks, starting
from tsmon.recorder.importing import is_disabled, watch_for_the_trainer

TRAINER = "transformers.trainer"
BOOT = starting.BOOT_FOLDER


@pytest.fixture
def hooked(monkeypatch, tmp_path):
    """The `mark` of each module that the recorder is installed in."""
    marks = []
    (package := tmp_path / "transformers").mkdir()
    for name in ("__init__", "trainer", "other"):
        (package / f"{name}.py").write_text(f"mark = {name!r}")
    for name in ("transformers", TRAINER, "transformers.other"):
        monkeypatch.setitem(sys.modules, name, None)  # So that it is restored afterwards.
        del sys.modules[name]
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(hooks, "install", lambda module, _: marks.append(module.mark))
    return marks


@pytest.mark.parametrize(
    ("value", "is_off"), [("", False), ("0", False), ("1", True), ("yes", True)]
)
def test_the_variable_turns_the_recorder_off_unless_it_is_empty_or_0(hooked, value, is_off):
    os.environ["TSMON_DISABLED"] = value
    watch_for_the_trainer()
    import_module(TRAINER)
    assert (is_disabled(), hooked) == (is_off, [] if is_off else ["trainer"])


def test_only_the_trainer_is_hooked_once_it_has_loaded_and_it_keeps_its_loader(hooked):
    sys.meta_path.insert(0, PathFinder)  # A hook that was there first, and would find it too.
    finders = len(sys.meta_path)
    watch_for_the_trainer()
    watch_for_the_trainer()
    import_module("transformers.other")
    module = import_module(TRAINER)
    assert (hooked, len(sys.meta_path)) == (["trainer"], finders + 1)
    assert type(module.__loader__) is type(module.__spec__.loader) is SourceFileLoader


def test_a_trainer_that_is_imported_afresh_is_hooked_again(hooked):
    watch_for_the_trainer()
    for _ in range(2):
        import_module(TRAINER)
        del sys.modules[TRAINER]
    assert hooked == ["trainer", "trainer"]


def test_a_missing_trainer_gives_the_usual_error(hooked, tmp_path):
    (tmp_path / "transformers" / "trainer.py").unlink()
    watch_for_the_trainer()
    with pytest.raises(ModuleNotFoundError, match=TRAINER):
        import_module(TRAINER)


@pytest.mark.parametrize(
    ("before", "options", "after"),
    [("", {}, "record"), ("record", {"control": True}, "control"), ("control", {}, "control")],
)
def test_record_hooks_an_imported_trainer_and_never_takes_control_away(
    hooked, before, options, after
):
    os.environ["TSMON_RECORDER"] = before
    import_module(TRAINER)
    starting.record(**options)
    assert (os.environ["TSMON_RECORDER"], hooked) == (after, ["trainer"])


@pytest.mark.parametrize(("control", "mode"), [(False, "record"), (True, "control")])
def test_a_recorded_job_keeps_its_variables_and_its_path(control, mode):
    given = {"HOME": "/home/me", "PYTHONPATH": "/src", "PYTHONUNBUFFERED": ""}
    assert starting.recorded_environment(given, control=control) == given | {
        "PYTHONPATH": f"{BOOT}:/src",
        "TSMON_RECORDER": mode,
        "TSMON_NVML_FILE": pynvml.__file__,
    }


def test_a_preflight_is_given_its_pipe_and_no_current_folder_on_its_path():
    expected = {"PYTHONUNBUFFERED": "1", "PYTHONPATH": BOOT, "TSMON_PREFLIGHT": "/pipe"}
    assert starting.preflight_environment({"PYTHONPATH": ""}, "/pipe") == expected


def test_a_missing_binding_has_no_path(monkeypatch):
    monkeypatch.setitem(sys.modules, "pynvml", None)
    assert starting.nvml_binding() == ""


@pytest.mark.parametrize("is_broken", [False, True])
def test_python_still_reports_a_broken_sitecustomize_of_the_job_and_no_missing_one(
    tmp_path, is_broken
):
    if is_broken:
        (tmp_path / "sitecustomize.py").write_text("import gone")
    variables = starting.recorded_environment(
        os.environ | {"PYTHONPATH": str(tmp_path)}, control=False
    )
    said = subprocess.run(
        [sys.executable, "-c", ""], env=variables, capture_output=True, text=True
    ).stderr
    assert "No module named 'gone'" in said if is_broken else said == ""
