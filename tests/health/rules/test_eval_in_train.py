import pytest

from tests.support.inspections import findings_of


@pytest.mark.parametrize(
    ("rows", "shared", "fires"), [(200, 40, True), (200, 39, False), (4, 4, True), (3, 3, False)]
)
def test_eval_in_train(rows, shared, fires):
    assert ("eval-in-train" in findings_of(eval_rows=rows, eval_rows_in_train=shared)) is fires
