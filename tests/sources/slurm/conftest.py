import os

import pytest

from tests.support.replay_slurm import Cluster


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    cluster = Cluster(tmp_path.resolve())
    # Only these scripts answer, whatever Slurm is installed.
    monkeypatch.setenv("PATH", f"{cluster.folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("SLURM_CONF", str(cluster.project / "train.py"))
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)
    # A login node sees no job's process.
    monkeypatch.setattr("tsmon.sources.tree.HostSource", lambda _: None)
    return cluster


@pytest.fixture
def quick_rounds(monkeypatch):
    monkeypatch.setattr("tsmon.sources.slurm.source.ROUND_SECONDS", 0.02)
