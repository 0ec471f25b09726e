"""What a finding states, apart from its wording."""

import re

_NUMBER = re.compile(r"(?<![\w.])-?\d+(?:[.,]\d+)*(?:e-?\d+|%)?")


def numbers_in(text):
    """The numbers of a text as they are written, with a blank between them."""
    return " ".join(_NUMBER.findall(text))


def facts_of(finding):
    """A finding's severity, metric, first and last step, and the numbers of its message."""
    steps = finding.first_step, finding.last_step
    return finding.severity, finding.metric, *steps, numbers_in(finding.message)
