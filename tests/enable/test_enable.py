"""`tsmon enable` and `disable`, in throwaway environments with a stand-in for the Trainer."""

import errno
import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.builders import crash_of, read_all, read_one, steps
from tests.support.environments import Venv
from tsmon.enable import installer
from tsmon.recorder import recent

IMPORT = "from transformers.trainer import Trainer\n"
TRAIN = f"{IMPORT}trainer = Trainer('out'); trainer.train()\n"
TSMON_RUN = (sys.executable, "-m", "tsmon", "run", "--")


@pytest.fixture
def plain(tmp_path):
    return Venv(tmp_path / "venv").with_stand_in()


@pytest.fixture
def enabled(plain, tsmon):
    assert tsmon("enable", "--python", plain.python).status == 0
    return plain


def shelved():
    return sorted(Path(recent.shelf_path(recent.RECORDINGS)).glob("*"))


def test_a_trainer_records_itself_in_private_and_outside_its_output_folder(enabled):
    result = enabled.run(TRAIN.replace("'out'", "'out/api_key=abcdefgh12345678'"))
    assert (result.stdout, result.stderr) == ("trained\n", "")
    report = read_one("out")
    assert (report.run.name, report.status.state) == ("api_key=abcdefgh12345678", "finished")
    assert (steps(report), os.listdir(report.run.path)) == ([1, 2, 3], [])
    (recording,) = shelved()
    assert [path.stat().st_mode & 0o77 for path in (recording, *recording.parents[:3])] == [0] * 4


def test_disable_removes_all_that_enable_names_and_the_status_tells(plain, tsmon):
    def status():
        return tsmon("enable", "--status", "--python", plain.python)

    before = set(plain.site_packages.iterdir())
    assert status().status == 1
    said = tsmon("enable", "--python", plain.python).out
    added = set(plain.site_packages.iterdir()) - before
    assert [f"Wrote {path}\n" in said for path in added] == [True, True]

    (plain.site_packages / "_tsmon_enabled" / "names.py").write_text("")
    assert "another tsmon" in status().out
    tsmon("enable", "--python", plain.python)
    assert (status().status, status().out.partition("\n")[0]) == (0, f"{plain.python} is enabled")

    assert tsmon("disable", "--python", plain.python).status == 0
    assert set(plain.site_packages.iterdir()) == before


def test_the_start_of_python_gains_two_modules_and_one_hook(plain, tsmon):
    program = "import sys; print(len(sys.meta_path), *sys.modules)"
    (plain.site_packages / "other.pth").write_text("#")  # Newer Pythons load a codec to read any.
    hooks, *modules = plain.run(program).stdout.split()
    tsmon("enable", "--python", plain.python)
    later_hooks, *later_modules = plain.run(program).stdout.split()
    assert set(later_modules) - set(modules) == {"_tsmon_enabled", "_tsmon_enabled.importing"}
    assert int(later_hooks) == int(hooks) + 1


def test_another_import_hook_still_finds_and_loads_the_trainer(enabled):
    hook = """
import importlib.machinery as machinery, sys
class Loader(machinery.SourceFileLoader): pass
class Hook:
    def find_spec(self, name, path, target=None):
        if name == "transformers.trainer":
            spec = machinery.PathFinder.find_spec(name, path)
            spec.loader = Loader(name, spec.origin)
            return spec
sys.meta_path.insert(1, Hook())
"""
    check = "print(type(sys.modules['transformers.trainer'].__loader__).__name__)"
    assert enabled.run(hook + TRAIN + check).stdout == "trained\nLoader\n"
    assert len(shelved()) == 1


@pytest.mark.parametrize(
    ("launcher", "program"),
    [(TSMON_RUN, TRAIN), ((), f"{IMPORT}import tsmon; tsmon.record()\n{TRAIN}")],
    ids=["run", "record"],
)
def test_a_recorder_that_was_asked_for_takes_over_and_leaves_a_pointer(enabled, launcher, program):
    copy = enabled.site_packages / "_tsmon_enabled" / "rank_files.py"
    copy.write_text(copy.read_text().replace("names.VERSION", "0"))
    enabled.run(program, launcher=launcher, PYTHONPATH=str(Path(installer.__file__).parents[2]))
    (recording,) = Path("out/_tsmon").iterdir()
    assert '"version": 1' in recording.read_text()
    assert [path.suffix for path in shelved()] == [".pointer"]
    os.mkdir("elsewhere")
    assert steps(read_all("elsewhere", mine=True, attach=False)["out"]) == [1, 2, 3]


@pytest.mark.parametrize(
    ("launcher", "program", "variables"),
    [
        ((), TRAIN, {"TSMON_DISABLED": "1"}),
        (TSMON_RUN, TRAIN, {"TSMON_DISABLED": "1"}),
        ((), f"{IMPORT}import os; os.environ['TSMON_DISABLED'] = '1'\n{TRAIN}", {}),
    ],
    ids=["enabled", "run", "late"],
)
def test_a_variable_turns_the_recorder_off(enabled, launcher, program, variables):
    assert enabled.run(program, launcher=launcher, **variables).stdout == "trained\n"
    assert (shelved(), os.listdir("out")) == ([], [])


def test_a_copy_that_is_removed_breaks_neither_a_live_python_nor_a_new_one(enabled, tsmon):
    package = enabled.site_packages / "_tsmon_enabled"
    for first in (f"import shutil; shutil.rmtree({str(package)!r})\n", ""):
        result = enabled.run(first + TRAIN)
        assert (result.stdout, result.stderr) == ("trained\n", "")
    assert tsmon("enable", "--status", "--python", enabled.python).status == 1


def test_a_state_folder_that_cannot_be_made_gives_one_line_and_training_goes_on(enabled):
    Path("file").touch()
    result = enabled.run(TRAIN + TRAIN, XDG_STATE_HOME=os.path.abspath("file"))
    assert (result.returncode, result.stdout) == (0, "trained\n" * 2)
    (said,) = result.stderr.split("\n")[1:-1]
    assert said.endswith("Not a directory. Training goes on.")


@pytest.mark.parametrize(
    ("after", "cause"), [("{}['key']", None), ("trainer.save_model()", "OSError: the disk is full")]
)
def test_a_later_exception_is_the_runs_only_if_it_comes_through_its_trainer(enabled, after, cause):
    enabled.run(TRAIN + after)
    assert crash_of(read_one("out")) == cause


def test_a_python_that_cannot_be_enabled_gets_one_line(tmp_path, tsmon):
    bare = Venv(tmp_path / "venv")
    os.mkdir("transformers")
    causes = {
        bare.python: "has no Transformers",
        tmp_path / "missing": "no such program",
        shutil.which("true"): "does not seem to be a Python",
    }
    for python, cause in causes.items():
        result = tsmon("enable", "--python", python)
        assert (result.status, result.err.count("\n"), cause in result.err) == (2, 1, True)
    assert list(bare.site_packages.iterdir()) == []


def test_an_environment_that_cannot_be_written_is_left_as_it_was(plain, tsmon, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(installer, "write_atomically", refuse)
    result = tsmon("enable", "--python", plain.python)
    assert (result.status, result.err.count("\n"), "No space left" in result.err) == (2, 1, True)
    assert os.listdir(plain.site_packages) == ["transformers"]
