"""Decodes one row for the terminal of `tsmon run --preflight`. Nothing else is ever decoded."""

from __future__ import annotations

from itertools import groupby
from typing import Any

from .rows import IGNORED, TokenRow

# Of a longer stretch of text, only so many tokens at each end are shown.
_EDGE_TOKENS = 60
_MOST_PIECES = 80
_MOST_REPEATS = 2

RowPiece = tuple[str, bool, bool]
"""A text, whether it counts in the loss, and whether it is a special token or a remark."""


def pieces_of(row: TokenRow, tokenizer: Any) -> list[RowPiece]:
    """Return a row as text, with its padding."""
    added = tokenizer.added_tokens_decoder
    special = {*tokenizer.all_special_ids, *(token for token in added if added[token].special)}
    tokens = [
        (label != IGNORED, token if token in special else None, token)
        for token, label in zip(row.ids, row.labels or [IGNORED] * len(row.ids))
        if token != IGNORED
    ]
    pieces: list[RowPiece] = []
    for (is_counted, special_token), stretch in groupby(tokens, key=lambda token: token[:2]):
        ids = [token for _, _, token in stretch]
        if special_token is not None:
            name = tokenizer.convert_ids_to_tokens(special_token)
            text = name * len(ids) if len(ids) <= _MOST_REPEATS else f"{name}×{len(ids)}"
            pieces.append((text, is_counted, True))
        else:
            pieces += _text_pieces(ids, tokenizer, is_counted=is_counted)
    if len(pieces) > _MOST_PIECES:
        pieces[_MOST_PIECES // 2 : -_MOST_PIECES // 2] = [(" … ", False, True)]
    return pieces


def _text_pieces(ids: list[int], tokenizer: Any, *, is_counted: bool) -> list[RowPiece]:
    """Return some tokens as text, with the middle of a long stretch left out."""

    def decoded(part: list[int]) -> RowPiece:
        return tokenizer.decode(part, clean_up_tokenization_spaces=False), is_counted, False

    if len(ids) <= 3 * _EDGE_TOKENS:
        return [decoded(ids)]
    gap = f" … {len(ids) - 2 * _EDGE_TOKENS} tokens … ", is_counted, True
    return [decoded(ids[:_EDGE_TOKENS]), gap, decoded(ids[-_EDGE_TOKENS:])]
