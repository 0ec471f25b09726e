"""`training_args.bin`: a pickle in a zip, read as data.

No unpickler runs. The opcodes are listed by `pickletools` and replayed on plain values, and a class or a call
becomes an inert record of its name and arguments, so nothing that the file names is imported or called.
"""

import io
import pickletools
import warnings
import zipfile
from pathlib import Path
from typing import Any

from tsmon import limits
from tsmon.formats.arguments import training_arguments
from tsmon.model.curves import Argument
from tsmon.storage.files import FormatError, check_size, read_small

_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_LITERALS = ("INT", "LONG", "FLOAT", "UNICODE", "STRING", "BYTES")
# Real files have about a thousand.
_MOST_OPCODES = 200_000


class _Object:
    """What the pickle would have built."""

    def __init__(self, name: str, arguments: object = None) -> None:
        self.name = name
        self.arguments = arguments
        self.fields: dict[str, Any] = {}


def read_training_args(path: Path) -> dict[str, Argument]:
    data = read_small(path)
    try:
        with warnings.catch_warnings(action="ignore"):  # Old text opcodes warn about their escapes.
            root = _replay(_member(data))
    except FormatError:
        raise
    except (
        Exception
    ):  # zipfile, zlib and pickletools each have their own ways to fail on damaged bytes.
        raise FormatError("damaged, or not saved by torch") from None
    if not isinstance(root, _Object) or not root.fields:
        raise FormatError("holds no training arguments")
    fields = {name: _unwrap(value) for name, value in root.fields.items()}
    if isinstance(cluster := fields.get("distributed_state"), _Object):
        fields["world_size"] = cluster.fields.get("num_processes")
    kind = root.name if root.name.isidentifier() else "unknown"
    return {"trainer": kind[:80], **training_arguments(fields)}


def _member(data: bytes) -> bytes:
    if not data.startswith(b"PK"):
        return data
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        member = next(info for info in archive.infolist() if info.filename.endswith("data.pkl"))
        with archive.open(member) as file:
            pickled = file.read(limits.ARGUMENTS_BYTES + 1)
    check_size(len(pickled), limits.ARGUMENTS_BYTES, "its content")
    return pickled


def _unwrap(value: object) -> object:
    """An enum is pickled as a call with its value."""
    match value:
        case _Object(arguments=(str(text),)):
            return text
        case _:
            return value


def _replay(pickled: bytes) -> object:
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[int, Any] = {}
    for count, (opcode, argument, _) in enumerate(pickletools.genops(pickled)):
        name = opcode.name
        if count > _MOST_OPCODES:
            raise FormatError(f"more than the limit of {_MOST_OPCODES} pickle instructions")
        if name.endswith("PUT") or name == "MEMOIZE":
            memo[len(memo) if argument is None else argument] = stack[-1]
        elif name.endswith("GET"):
            stack.append(memo[argument])  # type: ignore[index]
        elif name in _CONSTANTS:
            stack.append(_CONSTANTS[name])
        elif any(kind in name for kind in _LITERALS):
            stack.append(argument)
        elif name == "MARK":
            marks.append(len(stack))
        else:
            wanted = opcode.stack_before
            marked = pickletools.markobject in wanted
            start = (
                marks.pop() - wanted.index(pickletools.markobject)
                if marked
                else len(stack) - len(wanted)
            )
            operands, stack[start:] = stack[start:], []
            if name == "STOP":
                return operands[0]
            stack += [_apply(name, argument, operands)] * len(opcode.stack_after)
    return None


def _apply(name: str, argument: object, operands: list[Any]) -> object:
    target = operands[0] if operands else None
    if "TUPLE" in name or "LIST" in name:
        return operands
    if name in ("EMPTY_DICT", "DICT"):
        return _pairs(operands)
    if name in ("SETITEM", "SETITEMS") and isinstance(target, dict):
        target.update(_pairs(operands[1:]))
    elif name in ("APPEND", "APPENDS") and isinstance(target, list):
        target += operands[1:]
    elif name == "BUILD" and isinstance(target, _Object) and isinstance(operands[1], dict):
        target.fields = operands[1]
    elif name in ("GLOBAL", "STACK_GLOBAL"):
        class_name = argument or operands[-1]
        return _Object(class_name.rpartition(" ")[2] if isinstance(class_name, str) else "")
    elif name in ("REDUCE", "NEWOBJ", "NEWOBJ_EX") and isinstance(target, _Object):
        return _Object(target.name, operands[1])
    return target


def _pairs(items: list[Any]) -> dict[str, Any]:
    return {
        key: value
        for key, value in zip(items[::2], items[1::2], strict=False)
        if isinstance(key, str)
    }
