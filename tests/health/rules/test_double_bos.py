import pytest

from tests.support.findings import facts_of
from tests.support.inspections import findings_of


@pytest.mark.parametrize(("doubled", "fires"), [(33, True), (32, False)])
def test_double_bos(doubled, fires):
    assert ("double-bos" in findings_of(rows=64, rows_with_two_bos=doubled)) is fires


def test_it_gives_the_doubled_rows_and_the_sample():
    found = findings_of(step=3, rows=64, rows_with_two_bos=40)["double-bos"]
    assert facts_of(found) == ("warning", None, 3, 3, "40 64")
