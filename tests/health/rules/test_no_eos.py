import pytest

from tests.support.findings import facts_of
from tests.support.inspections import findings_of


@pytest.mark.parametrize(
    ("whole", "teaching", "fires"), [(16, 0, True), (15, 0, False), (64, 1, False), (0, 0, False)]
)
def test_no_eos(whole, teaching, fires):
    assert ("no-eos" in findings_of(rows=64, whole_rows=whole, rows_teaching_eos=teaching)) is fires


@pytest.mark.parametrize(("masked", "fix"), [(0, "+ tokenizer.eos_token"), (64, '"pad_token"')])
def test_the_advice_fits_the_cause(masked, fix):
    finding = findings_of(rows=64, whole_rows=64, rows_with_masked_eos=masked)["no-eos"]
    assert finding.message.startswith("0 of 64 rows end in an EOS that counts in the loss")
    assert fix in finding.guidance.words


def test_it_is_dated_by_the_inspection():
    found = findings_of(step=3, rows=64, whole_rows=20)["no-eos"]
    assert facts_of(found) == ("warning", None, 3, 3, "0 64")
