"""What is made of a host's version, and of the last words of a stand-in for ssh."""

import pytest

from tests.support.local_ssh import LocalSsh
from tsmon.remote import ssh


@pytest.mark.parametrize(
    ("version", "cure"),
    [
        (None, "an older tsmon there; update the one there"),
        ("0.9.0", "update the one there to 0.10.1"),
        ("0.10.0", "update the one there to 0.10.1"),
        ("0.10.1.dev3", "update both from the same source"),
        ("0.10.2", "update the one here to 0.10.2"),
    ],
)
def test_the_older_side_is_the_one_to_update(monkeypatch, version, cure):
    monkeypatch.setattr(ssh, "__version__", "0.10.1")
    failure = ssh.other_version(version)
    assert failure.message.startswith("tsmon 0.10.1 here, ") and failure.message.endswith(cure)
    assert f"{version or 'an older tsmon'} there" in failure.message
    assert (failure.is_lasting, failure.wants_a_person) == (True, False)


@pytest.mark.parametrize(
    ("said", "start", "is_lasting"),
    [
        ("Bad configuration option: remotecommand", "the ssh here is too old", True),
        ("no route to https://me:hunter2@proxy", "no route to https://", False),
        (r"caf\351 is closed", "caf\ufffd is closed", False),
    ],
)
def test_a_failure_has_its_cause_and_no_secret(tmp_path, monkeypatch, said, start, is_lasting):
    stand_in = LocalSsh(tmp_path / ".ssh")
    stand_in.at_login("box", f"printf '{said}' >&2; exit 255")
    monkeypatch.setenv("PATH", stand_in.path)
    connection = ssh.Connection("box", "tsmon")
    with connection.answers:
        connection.answers.read()
    failure = connection.failure()
    connection.close()
    assert (failure.message.startswith(start), failure.is_lasting) == (True, is_lasting)
    assert "hunter2" not in failure.message
