"""Tells whether a file of tensors can be loaded, from its header or its end alone.

Nothing is unpickled, and no more than a few KB of the tensors themselves are read.
"""

import os
import zipfile
from typing import BinaryIO, NamedTuple

import jiter

from tsmon import limits
from tsmon.formats.placeholders import reject_placeholders
from tsmon.storage.errors import FormatError

_LENGTH_BYTES = 8
_SNIFFED_BYTES = 512
# LoRA starts each `lora_B` at zero, and the first update changes nearly all of its values.
_SAMPLED_BYTES = 4096
_CUT = "the file is cut short"
_NO_TENSORS = "the file holds no tensors"


class HollowError(FormatError):
    """A file of weights is whole, but holds nothing that training has made."""


class _Tensor(NamedTuple):
    name: str
    shape: list[int]
    start: int
    """Its offset in the file."""
    end: int


def check_safetensors(file: BinaryIO) -> None:
    """Raise FormatError if a safetensors file is cut or damaged, and HollowError if it is empty."""
    start = file.read(_SNIFFED_BYTES)
    if start[_LENGTH_BYTES : _LENGTH_BYTES + 1] != b"{":
        reject_placeholders(start)
        raise FormatError("not a safetensors file")
    header_bytes = int.from_bytes(start[:_LENGTH_BYTES], "little")
    data_start, size = _LENGTH_BYTES + header_bytes, file.seek(0, os.SEEK_END)
    if size < data_start:
        raise FormatError(_CUT)
    if header_bytes > limits.RECORD_BYTES:  # Over 100,000 tensors in one file are not checked.
        return
    file.seek(_LENGTH_BYTES)
    tensors = _tensors_in(file.read(header_bytes), data_start)
    data_end = max((tensor.end for tensor in tensors), default=data_start)
    if size != data_end:
        raise FormatError(_CUT if size < data_end else "the file is longer than its header says")
    _reject_hollow(file, tensors)


def _tensors_in(header: bytes, data_start: int) -> list[_Tensor]:
    """Return the tensors that a safetensors header lists."""
    try:
        tensors = []
        for name, fields in jiter.from_json(header).items():
            if name != "__metadata__":
                start, end = map(int, fields["data_offsets"])
                if not 0 <= start <= end:
                    raise ValueError(name)
                tensors.append(_Tensor(name, fields["shape"], data_start + start, data_start + end))
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError):
        raise FormatError("the file's header is damaged") from None
    return tensors


def _reject_hollow(file: BinaryIO, tensors: list[_Tensor]) -> None:
    """Raise HollowError if a file has no tensors, empty weights or an untrained adapter."""
    if not tensors:
        raise HollowError(_NO_TENSORS)
    # A buffer may well be empty. A weight has the shape [0] if ZeRO-3 or FSDP did not gather it.
    lacks_a_weight = any(t.shape == [0] and t.name.endswith("weight") for t in tensors)
    if lacks_a_weight or all(tensor.start == tensor.end for tensor in tensors):
        raise HollowError("the file holds weights of size 0")
    lora_b = [tensor for tensor in tensors if "lora_B" in tensor.name]
    if lora_b and all(_begins_with_zeros(file, tensor) for tensor in lora_b):
        raise HollowError("every lora_B is zero, so the adapter changes nothing")


def _begins_with_zeros(file: BinaryIO, tensor: _Tensor) -> bool:
    file.seek(tensor.start)
    return not file.read(min(_SAMPLED_BYTES, tensor.end - tensor.start)).strip(b"\0")


def check_torch_file(file: BinaryIO) -> None:
    """Raise FormatError if a file of `torch.save` is cut short, or is only a placeholder."""
    start = file.read(_SNIFFED_BYTES)
    reject_placeholders(start)
    # Before torch 1.6 it was a bare pickle, which has no index to check.
    if start.startswith(b"P") and not zipfile.is_zipfile(file):
        raise FormatError(_CUT)


def check_torch_adapter(file: BinaryIO) -> None:
    """Check `adapter_model.bin` as any torch file, and raise HollowError if it has no tensors."""
    check_torch_file(file)
    try:
        with zipfile.ZipFile(file) as archive:
            has_tensors = any("/data/" in m.filename and m.file_size for m in archive.infolist())
    except (zipfile.BadZipFile, NotImplementedError, ValueError):  # A bare pickle, as above.
        return
    if not has_tensors:
        raise HollowError(_NO_TENSORS)
