import pytest

from tests.support.findings import facts_of
from tests.support.inspections import findings_of


@pytest.mark.parametrize(
    ("changed", "severity"), [(99, "warning"), (100, "note"), (299, "note"), (300, None)]
)
def test_rounded_updates(changed, severity):
    finding = findings_of(sampled_weights=1000, changed_weights=changed).get("rounded-updates")
    assert (finding and finding.severity) == severity


def test_a_share_that_was_not_measured_says_so():
    found = findings_of(sampled_weights=1000, changed_weights=25, is_change_estimated=True)
    assert found["rounded-updates"].message.startswith("At the peak learning rate, a step can")


@pytest.mark.parametrize("is_estimated", [False, True])
def test_it_gives_the_share_and_the_sample(is_estimated):
    counts = {"sampled_weights": 2000, "changed_weights": 100, "is_change_estimated": is_estimated}
    found = findings_of(step=3, **counts)["rounded-updates"]
    assert facts_of(found) == ("warning", None, 3, 3, "5% 2,000 16")
    assert ("about" in found.message, "float32" in found.advice) == (is_estimated, True)
