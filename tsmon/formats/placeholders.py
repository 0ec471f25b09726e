"""Recognises what commonly lies where a real file should be, such as a Git LFS pointer."""

from tsmon.storage.errors import FormatError
from tsmon.storage.text import decode

_SNIFFED_BYTES = 4096
_PACKERS = {b"\x1f\x8b": "gzip", b"\xfd7zXZ": "xz", b"\x28\xb5\x2f\xfd": "zstd", b"BZh9": "bzip2"}
_PAGE_OPENINGS = ("<!doctype", "<html", "<head", "<?xml")


def reject_placeholders(start: bytes) -> None:
    """Raise FormatError with the cause if a file's first bytes show a placeholder."""
    if not start.strip():
        raise FormatError("the file is empty")
    if not start.strip(b"\0"):
        raise FormatError("the file holds only NUL bytes, as a crash or a full disk leaves it")
    for magic, program in _PACKERS.items():
        if start.startswith(magic):
            raise FormatError(f"compressed with {program}; unpack it first")
    text = decode(start[:_SNIFFED_BYTES]).lstrip().lower()
    if text.startswith("version https://git-lfs"):
        raise FormatError("a Git LFS pointer, not the file itself; run `git lfs pull`")
    if text.startswith(_PAGE_OPENINGS):
        raise FormatError("an HTML page; download the raw file instead")
