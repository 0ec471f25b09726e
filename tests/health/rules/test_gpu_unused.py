from tests.support.live_runs import of_a_machine
from tsmon.model.evidence.machine import Gpu


def test_training_beside_a_free_gpu():
    assert of_a_machine(1, spare=(Gpu(3),))["gpu-unused"].message.endswith("while GPU 3 is free.")
    assert of_a_machine(1) == {}
