import pytest

from tests.support.inspections import findings_of


@pytest.mark.parametrize(("doubled", "fires"), [(33, True), (32, False)])
def test_double_bos(doubled, fires):
    assert ("double-bos" in findings_of(rows=64, rows_with_two_bos=doubled)) is fires
