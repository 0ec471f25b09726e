import json
import os
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from tsmon.cli.main import run

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_settings(tmp_path_factory, monkeypatch):
    """No test sees the settings of the person who runs it, or swallows an internal error."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
    monkeypatch.setenv("TSMON_DEBUG", "1")
    monkeypatch.setenv("SLURM_CONF", str(home / "no-slurm.conf"))  # Nor their cluster.
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.chdir(home)
    for name in ("NO_COLOR", "COLUMNS", "LINES"):
        monkeypatch.delenv(name, raising=False)


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def runs(self):
        document = json.loads(
            self.out, parse_constant=lambda word: pytest.fail(f"{word} is not strict JSON")
        )
        return {run["name"]: run for run in document["runs"]}


@pytest.fixture
def tsmon(capfd):
    def call(*arguments):
        try:
            status = run([os.fspath(argument) for argument in arguments])
        except SystemExit as end:
            status = end.code
        return Result(status, *capfd.readouterr())

    return call
