import pytest

from tests.support.findings import facts_of
from tests.support.inspections import findings_of


@pytest.mark.parametrize(
    ("field", "least", "words"),
    [
        ("rows_counting_padding", 16, "Padding counts in the loss in 16 of 64 rows"),
        ("unlabelled_rows", 16, "All labels are -100 in 16 of 64 rows"),
        ("shifted_rows", 32, "32 of 64 rows are shifted"),
        ("stored_rows_with_masked_prompt", 8, "8 of 16 rows of the dataset mask their prompt"),
        ("rows_of_the_only_class", 1, "have the same class"),
    ],
)
def test_each_fault_has_its_threshold_and_its_words(field, least, words):
    assert words in findings_of(rows=64, stored_rows=16, **{field: least})["bad-labels"].message
    assert findings_of(rows=64, stored_rows=16, **{field: least - 1}) == {}


def test_a_mask_that_reaches_a_batch_was_not_overwritten():
    stored = {"stored_rows": 16, "stored_rows_with_masked_prompt": 16}
    assert findings_of(rows=64, rows_with_masked_prompt=1, **stored) == {}


def test_all_faults_make_one_finding_with_their_counts_and_their_advice():
    counts = {"shifted_rows": 40, "rows_counting_padding": 30, "unlabelled_rows": 20}
    stored = {"stored_rows": 16, "stored_rows_with_masked_prompt": 9}
    found = findings_of(step=3, rows=64, rows_of_the_only_class=1200, **counts, **stored)
    numbers = "40 64 30 64 -100 20 64 9 16 0 64 1,200"
    assert facts_of(found["bad-labels"]) == ("warning", None, 3, 3, numbers)
    cures = "input_ids.copy()", "-100", "template", "DataCollatorForSeq2Seq(tokenizer)", "shuffle"
    advice = zip(cures, found["bad-labels"].guidance.sentences, strict=True)
    assert all(cure in sentence for cure, sentence in advice)
