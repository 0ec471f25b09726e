"""The files that `enable` writes, for Pythons that need not be installed."""

import os
from pathlib import Path

import pytest

from tsmon.enable import installer
from tsmon.enable.environment import Environment
from tsmon.settings import UsageError


@pytest.fixture
def commands(monkeypatch):
    commands = []
    monkeypatch.setattr(installer, "run_python", lambda *words: commands.append(words))
    return commands


def environment(version=(3, 9)):
    return Environment(Path("/bin/py"), version, Path.cwd(), has_transformers=True, is_hooked=False)


@pytest.mark.parametrize(
    ("version", "suffix"), [((3, 9), ".pth"), ((3, 17), ".pth"), ((3, 18), ".start")]
)
def test_a_python_gets_its_kind_of_hook_and_a_compiled_copy(commands, version, suffix):
    package = Path("_tsmon_enabled").absolute()
    paths = [package.with_suffix(suffix), package]
    assert installer.install(environment(version)) == paths
    assert ("\nimport sys; exec(" in paths[0].read_text()) == (suffix == ".pth")
    assert commands == [(Path("/bin/py"), "-m", "compileall", "-q", str(package))]
    assert (installer.remove(environment(version)), os.listdir()) == (paths, [])


def test_the_copy_has_the_binding_and_nothing_that_looks_at_data_or_starts_a_job(commands):
    installer.install(environment())
    copied = set(os.listdir("_tsmon_enabled"))
    assert copied & {"hooks.py", "pynvml.py", "inside", "starting.py"} == {"hooks.py", "pynvml.py"}


def test_enabling_again_leaves_nothing_of_the_earlier_copy(commands):
    installer.install(environment())
    Path("_tsmon_enabled/old.py").touch()
    installer.install(environment((3, 18)))
    assert sorted(os.listdir()) == ["_tsmon_enabled", "_tsmon_enabled.start"]
    assert not Path("_tsmon_enabled/old.py").exists()


@pytest.mark.parametrize(
    "damage", [Path.unlink, lambda path: path.write_text("")], ids=["lost", "changed"]
)
def test_a_copy_is_current_only_if_each_file_is(commands, damage):
    installer.install(environment())
    assert installer.is_current(environment())
    damage(Path("_tsmon_enabled/names.py"))
    assert not installer.is_current(environment())


@pytest.mark.parametrize(
    ("lack", "cause"),
    [
        ({"version": (3, 8)}, "/bin/py is older than Python 3.9"),
        ({"has_transformers": False}, "/bin/py has no Transformers"),
    ],
)
def test_a_python_that_cannot_train_is_refused(commands, lack, cause):
    with pytest.raises(UsageError, match=cause):
        installer.install(environment()._replace(**lack))
    assert os.listdir() == []


def test_ctrl_c_leaves_no_part_of_the_copy(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(installer, "run_python", interrupt)
    with pytest.raises(KeyboardInterrupt):
        installer.install(environment())
    assert os.listdir() == []
