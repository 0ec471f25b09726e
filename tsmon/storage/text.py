"""Decodes files in any Unicode encoding, since PowerShell's `>` writes UTF-16."""

import codecs
import json


def decoder_for(start: bytes, errors: str = "replace") -> codecs.IncrementalDecoder:
    """Return the decoder for a file that begins with these bytes. It drops a byte-order mark."""
    # A log that was emptied under its writer begins with NULs, which would pass for UTF-32.
    opening = start if any(start[:4]) else b""
    return codecs.getincrementaldecoder(json.detect_encoding(opening))(errors)


def decode(data: bytes, errors: str = "replace") -> str:
    return decoder_for(data, errors).decode(data, final=True)
