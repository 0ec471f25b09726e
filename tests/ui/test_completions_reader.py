"""The thread that reads completions, of files that TRL wrote."""

from pathlib import Path

import pytest

from tests.support.builders import wait_for
from tsmon.sources.completions import CompletionsFolder
from tsmon.ui.completions_reader import CompletionsReader

GRPO = Path(__file__).parents[1] / "data" / "grpo"


@pytest.fixture
def reader():
    reader = CompletionsReader(lambda: None)
    yield reader
    reader.stop()


def all_rows(reader):
    def rows():
        listing = reader.listing(GRPO, 1)
        return listing and len(listing.rows) == 48 and listing.rows

    return wait_for(rows, 10)


def test_a_run_is_listed_to_its_end_and_a_row_is_opened_without_listing_again(reader, monkeypatch):
    row = all_rows(reader)[0]
    monkeypatch.setattr(CompletionsFolder, "listings", lambda _: 1 / 0)
    for opened in (row, all_rows(reader)[1]):
        assert wait_for(lambda opened=opened: reader.whole(opened), 10).prompt
    assert all_rows(reader)[0] == row


def test_another_run_does_not_get_the_rows_of_the_last(reader, tmp_path):
    all_rows(reader)
    assert not wait_for(lambda: reader.listing(tmp_path, 1), 10).rows
