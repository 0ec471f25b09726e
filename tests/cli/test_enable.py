"""What `tsmon enable` and `disable` say, of a folder that stands for an environment."""

import errno
from pathlib import Path

import pytest

from tsmon.enable import installer
from tsmon.enable.environment import Environment
from tsmon.recorder import recent

PYTHON = Path("/my env/python")


@pytest.fixture
def use(tmp_path, monkeypatch):
    def use_environment(*, is_hooked):
        environment = Environment(
            PYTHON, (3, 11), tmp_path, has_transformers=True, is_hooked=is_hooked
        )
        for command in ("enable", "disable"):
            monkeypatch.setattr(f"tsmon.cli.{command}.environment_of", lambda _: environment)

    monkeypatch.setattr(installer, "run_python", lambda *_: "")
    use_environment(is_hooked=True)
    return use_environment


def files_in(folder):
    return [folder / "_tsmon_enabled.pth", folder / "_tsmon_enabled"]


def test_enable_names_its_files_the_folder_of_the_recordings_and_the_way_back(tsmon, tmp_path, use):
    status, out, _ = tsmon("enable")
    lines, shelf = out.splitlines(), recent.shelf_path(recent.RECORDINGS)
    assert (status, lines[:2]) == (0, [f"Wrote {path}" for path in files_in(tmp_path)])
    assert shelf in lines[2] and Path(shelf).is_dir()
    assert lines[-1].endswith("tsmon disable --python '/my env/python'")


def test_disable_names_what_it_removes(tsmon, tmp_path, use):
    tsmon("enable")
    assert tsmon("disable") == (0, "".join(f"Removed {path}\n" for path in files_in(tmp_path)), "")
    assert tsmon("disable") == (0, f"{PYTHON} is not enabled\n", "")


def test_the_status_of_a_plain_environment_changes_nothing(tsmon, tmp_path, use):
    assert tsmon("enable", "--status") == (1, f"{PYTHON} is not enabled\n", "")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("is_hooked", "is_current", "status", "said"),
    [
        (True, True, 0, "is enabled"),
        (True, False, 0, "another tsmon"),
        (False, True, 1, "does not load them"),
    ],
)
def test_the_status_is_0_only_if_the_recorder_is_loaded(
    tsmon, tmp_path, use, is_hooked, is_current, status, said
):
    tsmon("enable")
    use(is_hooked=is_hooked)
    if not is_current:
        (tmp_path / "_tsmon_enabled" / "names.py").write_text("")
    result = tsmon("enable", "--status")
    state, *files = result.out.splitlines()
    assert (result.status, said in state) == (status, True)
    assert state.endswith("tsmon enable --python '/my env/python'") != (is_hooked and is_current)
    assert files == [f"  {path}" for path in files_in(tmp_path)]


@pytest.mark.parametrize("command", ["enable", "disable"])
def test_a_folder_that_cannot_be_written_is_named(tsmon, tmp_path, use, monkeypatch, command):
    def refuse(_):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(installer, "remove", refuse)
    status, out, err = tsmon(command)
    assert (status, out, f"{tmp_path}: Read-only file system" in err) == (2, "", True)


def test_nothing_is_installed_if_the_recordings_would_have_no_folder(
    tsmon, tmp_path, use, monkeypatch
):
    Path("a-file").touch()
    monkeypatch.setenv("XDG_STATE_HOME", str(Path("a-file").absolute()))
    status, _, err = tsmon("enable")
    assert (status, "XDG_STATE_HOME" in err, list(tmp_path.iterdir())) == (2, True, [])
