"""How Slurm's commands are run. A shell stands in for them."""

import pytest

from tsmon.machine.slurm import Commands, SlurmError


def test_a_complaint_is_quoted_without_its_secrets():
    with pytest.raises(SlurmError, match=r"sh failed \(token=\*\*\*\)"):
        Commands().output("sh", "-c", "echo token=s3cretValue9 >&2; exit 1")


def test_a_complaint_in_another_encoding_is_still_quoted():
    with pytest.raises(SlurmError, match=r"sh failed \(refus"):
        Commands().output("sh", "-c", r"printf 'refus\351' >&2; exit 1")
