"""How Slurm's commands are run. A shell stands in for them."""

import pytest

from tsmon.machine.slurm import Commands, SlurmError


def test_a_complaint_is_quoted_without_its_secrets():
    with pytest.raises(SlurmError, match=r"sh failed \(token=\*\*\*\)"):
        Commands().output("sh", "-c", "echo token=s3cretValue9 >&2; exit 1")
