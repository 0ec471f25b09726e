import pytest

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
