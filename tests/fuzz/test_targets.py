"""The fuzz targets, which hold their own assertions, on their finds and on seeded changes."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fuzz import targets

SEEDS = targets.seeds()
EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 40), st.binary(max_size=6)), max_size=4)


@pytest.mark.parametrize("target", SEEDS, ids=lambda target: target.__name__)
def test_the_seeds_and_every_find_pass(target):
    finds = Path(__file__).parent.glob(f"finds/{target.__name__}-*")
    for content in (*SEEDS[target], *(find.read_bytes() for find in finds)):
        target(content)


@pytest.mark.parametrize("target", SEEDS, ids=lambda target: target.__name__)
@given(data=st.data(), edits=EDITS)
def test_a_damaged_file_is_read_or_refused(target, data, edits):
    content = data.draw(st.sampled_from(SEEDS[target]))
    for share, removed, added in edits:
        at = int(share * len(content))
        content = content[:at] + added + content[at + removed :]
    target(content)
