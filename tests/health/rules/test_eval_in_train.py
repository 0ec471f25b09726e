import pytest

from tests.support.findings import facts_of
from tests.support.inspections import findings_of


@pytest.mark.parametrize(
    ("rows", "shared", "fires"), [(200, 40, True), (200, 39, False), (4, 4, True), (3, 3, False)]
)
def test_eval_in_train(rows, shared, fires):
    assert ("eval-in-train" in findings_of(eval_rows=rows, eval_rows_in_train=shared)) is fires


def test_it_gives_the_shared_rows_and_the_sample():
    found = findings_of(step=3, eval_rows=200, eval_rows_in_train=50)["eval-in-train"]
    assert facts_of(found) == ("warning", None, 3, 3, "50 200")
