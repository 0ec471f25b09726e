"""The fuzz targets on their finds, and on a few seeded changes of real files. Each target holds its own assertions."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fuzz import targets

SEEDS = targets.seeds()
EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 40), st.binary(max_size=6)), max_size=4)


@pytest.mark.parametrize("find", sorted(Path(__file__).with_name("finds").iterdir()), ids=lambda path: path.name)
def test_a_find_stays_mended(find):
    getattr(targets, find.name.partition("-")[0])(find.read_bytes())


@pytest.mark.parametrize("target", SEEDS, ids=lambda target: target.__name__)
@given(data=st.data(), edits=EDITS)
def test_a_damaged_file_is_read_or_refused(target, data, edits):
    content = data.draw(st.sampled_from(SEEDS[target]))
    for share, removed, added in edits:
        at = int(share * len(content))
        content = content[:at] + added + content[at + removed :]
    target(content)
