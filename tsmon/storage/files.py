"""Opening files that may be anything, and saying what they are instead."""

import errno
import os
import stat
from pathlib import Path
from typing import BinaryIO

from tsmon import limits


class FormatError(Exception):
    """A file cannot be read. The message gives the cause; the caller adds the path."""


def open_regular(path: Path) -> BinaryIO:
    """Open a file for reading. Unlike `open`, this does not wait for ever on a FIFO."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    mode = os.fstat(descriptor).st_mode
    if not stat.S_ISREG(mode):
        os.close(descriptor)
        kind = (
            "a FIFO (named pipe)"
            if stat.S_ISFIFO(mode)
            else "a folder"
            if stat.S_ISDIR(mode)
            else "a device"
        )
        raise FormatError(f"{kind}, not a regular file")
    return os.fdopen(descriptor, "rb")


def check_size(size: int, limit: int, what: str = "the file") -> None:
    if size > limit:
        raise FormatError(f"{what} is larger than the limit of {limit // limits.MIB} MiB")


def read_small(path: Path) -> bytes:
    with open_regular(path) as file:
        data = file.read(limits.ARGUMENTS_BYTES + 1)
    check_size(len(data), limits.ARGUMENTS_BYTES)
    reject_stand_ins(data)
    return data


def reject_stand_ins(start: bytes) -> None:
    """Name what commonly lies where a real file should be."""
    if not start.strip():
        raise FormatError("the file is empty")
    if not start.strip(b"\0"):
        raise FormatError("the file holds only NUL bytes, as a crash or a full disk leaves it")
    if start.startswith(b"version https://git-lfs"):
        raise FormatError("a Git LFS pointer, not the file itself; run `git lfs pull`")
    if (
        start.lstrip(b"\xef\xbb\xbf \t\r\n")[:14]
        .lower()
        .startswith((b"<!doctype", b"<html", b"<head", b"<?xml"))
    ):
        raise FormatError("an HTML page; download the raw file instead")


def cause(path: Path, error: OSError | FormatError) -> str:
    """Why a file could not be read, in a few words."""
    if isinstance(error, FormatError):
        return str(error)
    if error.errno == errno.ENOENT and os.path.islink(path):
        return "a dangling link: its target does not exist"
    reason = error.strerror or str(error) or type(error).__name__
    return reason[0].lower() + reason[1:]
