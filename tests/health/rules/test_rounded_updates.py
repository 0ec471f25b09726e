import pytest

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
