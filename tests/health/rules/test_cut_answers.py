import pytest

from tests.support.inspections import findings_of


@pytest.mark.parametrize(
    ("rows", "cut", "fires"), [(64, 22, True), (64, 21, False), (12, 8, True), (12, 7, False)]
)
def test_cut_answers(rows, cut, fires):
    assert ("cut-answers" in findings_of(rows=rows, cut_rows=cut, longest_row=512)) is fires
