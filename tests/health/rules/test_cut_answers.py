import pytest

from tests.support.findings import facts_of, numbers_in
from tests.support.inspections import findings_of


@pytest.mark.parametrize(
    ("rows", "cut", "fires"), [(64, 22, True), (64, 21, False), (12, 8, True), (12, 7, False)]
)
def test_cut_answers(rows, cut, fires):
    assert ("cut-answers" in findings_of(rows=rows, cut_rows=cut, longest_row=512)) is fires


def test_it_gives_the_rows_and_the_length_to_exceed():
    found = findings_of(step=3, rows=64, cut_rows=30, longest_row=512)["cut-answers"]
    assert facts_of(found) == ("warning", None, 3, 3, "30 64 512")
    assert numbers_in(found.advice) == "512"
