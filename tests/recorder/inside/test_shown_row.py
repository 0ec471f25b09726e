"""The row that a preflight shows."""

from types import SimpleNamespace

import pytest

from tsmon.recorder.inside.rows import TokenRow
from tsmon.recorder.inside.shown_row import pieces_of

PAD, EOS, TURN, WORD, NO = 0, 2, 3, 4, -100


class Tokenizer:
    all_special_ids = (PAD, EOS)
    convert_ids_to_tokens = {PAD: "<pad>", EOS: "</s>", TURN: "<turn>"}.get

    def __init__(self):
        added = {TURN: True, WORD: False}
        self.added_tokens_decoder = {
            token: SimpleNamespace(special=added[token]) for token in added
        }

    def decode(self, ids, *, clean_up_tokenization_spaces=True):
        return ("" if clean_up_tokenization_spaces else " ").join(map(str, ids))


def shown(ids, labels):
    return pieces_of(TokenRow(ids, labels, 0, len(ids)), Tokenizer())


def words(first, last):
    return " ".join(map(str, range(first, last + 1)))


def test_each_piece_says_whether_it_counts_and_is_special():
    ids = [5, 6, TURN, 7, WORD, EOS, EOS, PAD, PAD, PAD]
    assert shown(ids, [NO] * 3 + ids[3:7] + [NO] * 3) == [
        ("5 6", False, False),
        ("<turn>", False, True),
        ("7 4", True, False),
        ("</s></s>", True, True),
        ("<pad>×3", False, True),
    ]


def test_nothing_counts_in_a_row_without_labels():
    assert shown([5, 6], None) == [("5 6", False, False)]


def test_the_ignored_places_of_a_target_are_not_decoded():
    assert shown([5, NO, NO], [5, NO, NO]) == [("5", True, False)]


@pytest.mark.parametrize("is_counted", [False, True])
def test_a_long_text_is_shown_without_its_middle(is_counted):
    ids = list(range(101, 282))
    labels = ids if is_counted else None
    assert shown(ids[:-1], labels) == [(words(101, 280), is_counted, False)]
    assert shown(ids, labels) == [
        (words(101, 160), is_counted, False),
        (" … 61 tokens … ", is_counted, True),
        (words(222, 281), is_counted, False),
    ]


def test_a_row_of_many_turns_keeps_forty_pieces_at_each_end():
    ids = [token for word in range(101, 151) for token in (word, TURN)]
    first, last = shown(ids[:40], ids), shown(ids[-40:], ids)
    assert shown(ids[:80], ids) == first + shown(ids[40:80], ids)
    assert shown(ids, ids) == [*first, (" … ", False, True), *last]
