"""The error that says why a file cannot be read."""

from tsmon import limits


class FormatError(Exception):
    """A file is not what it should be. The message gives the cause; the caller adds the path."""


def check_size(size: int, limit: int, what: str = "the file") -> None:
    """Raise FormatError if a size is over its limit."""
    if size > limit:
        raise FormatError(f"{what} is larger than the limit of {limit // limits.MIB} MiB")
