"""Recognises the few warnings in a console that name a cause. All others are harmless or noise."""

import re
from typing import NamedTuple

from tsmon.formats.console.scan import find_keywords
from tsmon.formats.endings.text import visible_lines
from tsmon.model.printed_warning import PrintedWarning, WarningKind

Warnings = dict[WarningKind, PrintedWarning]

# The list of newly initialised weights is one line, in no order.
_LONGEST_LIST = 64 * 1024
_NEARBY = 300
_LINE_END = re.compile(rb"[\r\n]")

# The query of a layer's self-attention stands for the body: a head, a pooler or an adapter has
# none. Parts that are added to a pretrained body on purpose have one, and are told by their name.
_BODY_WEIGHT = (
    rb"(?<![\w.])(?![\w.]{0,200}(?:head|project|resampl|qformer|adapter|vision|visual))"
    rb"[\w.]{0,100}\b(?:layers?|h|blocks?)\.(?:\d{1,3}|\{[\d., ]{1,200}\})\.(?:layer\.0\.)?"
    rb"(?:self_attn|self_attention|attention|attn|SelfAttention)(?:\.self|\.attention)?"
    rb"\.(?:q|q_proj|q_lin|query|qkv|qkv_proj|c_attn|query_key_value|query_proj)\.weight"
)


class _Pattern(NamedTuple):
    kind: WarningKind
    quote: bytes
    """A regular expression for what to quote. A line without it is harmless."""
    reach: int = _NEARBY
    """How far after the keyword it is sought."""


# By the keyword that a scan of the log finds.
_PATTERNS = {
    b"tokenization mismatch": _Pattern(
        WarningKind.IGNORED_ROW, rb"tokenization mismatch: \d+ vs\. \d+"
    ),
    b"Could not find response key": _Pattern(
        WarningKind.IGNORED_ROW, rb"Could not find response key(?: `[^`]{1,80}`)?"
    ),
    b"are newly initialized": _Pattern(WarningKind.NEW_LAYERS, _BODY_WEIGHT, _LONGEST_LIST),
    b"MISSING": _Pattern(WarningKind.NEW_LAYERS, _BODY_WEIGHT + rb"(?= *\|)"),
    b"allocator cache flush": _Pattern(
        WarningKind.CACHE_FLUSH, rb"pytorch allocator cache flushes since last step"
    ),
    b"Input type into Linear4bit": _Pattern(
        WarningKind.SLOW_4_BIT, rb"Input type into Linear4bit is \S+ but [\w.]+=[\w.]+"
    ),
    b"`padding_side` not equal": _Pattern(
        WarningKind.LEFT_PADDING, rb"`padding_side` not equal to `right`"
    ),
    b"exists and is non-empty": _Pattern(
        WarningKind.USED_FOLDER, rb"checkpoint-\d+ already exists and is non-empty"
    ),
}
KEYWORDS = tuple(_PATTERNS)
_WHILE_LOADING = (WarningKind.NEW_LAYERS, WarningKind.LEFT_PADDING)


class Sighting(NamedTuple):
    """One warning in a console's text."""

    kind: WarningKind
    quote: bytes

    @property
    def comes_while_loading(self) -> bool:
        """Whether it is printed before training, and so is about the next one that begins."""
        return self.kind in _WHILE_LOADING

    def count_in(self, warnings: Warnings, *, is_training: bool) -> None:
        """Add this one to an attempt's warnings."""
        known = warnings.get(self.kind)
        if known is None:
            known = PrintedWarning(self.kind, " ".join(visible_lines(self.quote)))
        warnings[self.kind] = known._replace(
            before_training=known.before_training + (not is_training),
            in_training=known.in_training + is_training,
        )


def warning_at(text: bytes, position: int) -> Sighting | None:
    """Return the warning whose keyword stands at a position, unless its line is harmless."""
    pattern = next(_PATTERNS[word] for word in KEYWORDS if text.startswith(word, position))
    earliest = max(0, position - _NEARBY)
    start = max(earliest, *(text.rfind(end, earliest, position) + 1 for end in (b"\n", b"\r")))
    line = _LINE_END.split(text[start : position + pattern.reach], 1)[0]
    quote = re.search(pattern.quote, line)
    return Sighting(pattern.kind, quote[0]) if quote else None


def warnings_in(text: bytes) -> Warnings:
    """Return the warnings in a text that does not tell when training began, such as a pane's."""
    warnings: Warnings = {}
    for position, _ in find_keywords(text, 0, KEYWORDS):
        if sighting := warning_at(text, position):
            sighting.count_in(warnings, is_training=False)
    return warnings
