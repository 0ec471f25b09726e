"""An enabled environment looks at no data."""

from tests.support.environments import Venv

TRAIN = """
import sys
from transformers.trainer import Trainer
Trainer("out").train()
print([name for name in sys.modules if ".inside" in name])
"""


def test_the_enabled_copy_never_looks_inside_whatever_variables_it_inherits(tmp_path, tsmon):
    environment = Venv(tmp_path / "venv").with_stand_in()
    assert tsmon("enable", "--python", environment.python).status == 0
    for variables in ({}, {"TSMON_RECORDER": "record", "TSMON_PREFLIGHT": "pipe"}):
        result = environment.run(TRAIN, **variables)
        assert (result.stdout, result.stderr) == ("trained\n[]\n", "")
