import pytest

from tests.support.findings import facts_of
from tests.support.inspections import findings_of


@pytest.mark.parametrize(
    ("count", "first", "name", "fix"),
    [
        ("unused_tensors", "first_unused_tensor", "value.weight", "requires_grad_(False)"),
        ("unused_tensors", "first_unused_tensor", "q.lora_A.weight", "enable_input_require_grads"),
        ("tensors_outside_optimizer", "first_tensor_outside_optimizer", "head", "parameters()"),
        ("frozen_head_tensors", "first_frozen_head_tensor", "score.weight", "task_type"),
    ],
)
def test_each_fault_names_a_tensor_and_its_fix(count, first, name, fix):
    finding = findings_of(**{count: 2, first: name})["idle-weights"]
    assert f"2 tensors, such as {name}" in finding.message
    assert fix in finding.guidance.words


def test_all_faults_make_one_finding_with_their_counts_and_their_advice():
    frozen = {"frozen_head_tensors": 1, "first_frozen_head_tensor": "score"}
    left_out = {"tensors_outside_optimizer": 2, "first_tensor_outside_optimizer": "head"}
    unused = {"unused_tensors": 3, "first_unused_tensor": "value"}
    found = findings_of(step=4, **frozen, **left_out, **unused)["idle-weights"]
    assert facts_of(found) == ("warning", None, 4, 4, "1 2 3")
    assert ("1 tensor, namely score" in found.message, len(found.guidance.sentences)) == (True, 3)
