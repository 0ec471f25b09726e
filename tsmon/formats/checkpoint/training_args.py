"""Reads `training_args.bin`, a pickle in a zip, as plain data.

No unpickler runs. The opcodes are listed by `pickletools` and replayed on plain values. A class or
a call becomes an inert record of its name and arguments, so nothing that the file names is
imported or called.
"""

import io
import pickletools
import warnings
import zipfile
from typing import Any

from tsmon import limits
from tsmon.formats.arguments import training_arguments
from tsmon.model.curves import Argument
from tsmon.storage.errors import FormatError, check_size

_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_LITERALS = ("INT", "LONG", "FLOAT", "UNICODE", "STRING", "BYTES")
# Real files have about a thousand.
_MOST_OPCODES = 200_000
_LONGEST_CLASS_NAME = 80
# The values of the enum members whose value is not their name in lower case.
_ENUM_VALUES = {
    "REDUCE_ON_PLATEAU": "reduce_lr_on_plateau",
    "ADAMW_BNB": "adamw_bnb_8bit",
    "RMSPROP_8BIT": "rmsprop_bnb_8bit",
    "RMSPROP_32BIT": "rmsprop_bnb_32bit",
    **{
        name: f"{name.lower()}_32bit"
        for name in ("LION", "PAGED_LION", "PAGED_ADAMW", "PAGED_ADEMAMIX")
    },
}


class _Object:
    """Stands for an object that the pickle would have built."""

    def __init__(self, name: str, arguments: object = None) -> None:
        self.name = name
        self.arguments = arguments
        self.fields: dict[str, Any] = {}


def read_training_args(data: bytes) -> dict[str, Argument]:
    """Return the harmless training arguments in the bytes of a `training_args.bin`."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Old text opcodes warn about their escapes.
            root = _Replay().run(_pickle_in(data))
    except FormatError:
        raise
    except Exception:  # zipfile, zlib and pickletools each fail in their own ways on damaged bytes.
        raise FormatError("damaged, or not saved by torch") from None
    if not isinstance(root, _Object) or not root.fields:
        raise FormatError("holds no training arguments")
    fields = {name: _enum_value(value) for name, value in root.fields.items()}
    if isinstance(cluster := fields.get("distributed_state"), _Object):
        fields["world_size"] = cluster.fields.get("num_processes")
    kind = root.name if root.name.isidentifier() else "unknown"
    return {"trainer": kind[:_LONGEST_CLASS_NAME], **training_arguments(fields)}


def _pickle_in(data: bytes) -> bytes:
    """Return the pickle's bytes from a file that `torch.save` wrote, without running it."""
    if not data.startswith(b"PK"):  # Before torch 1.6 there was no zip around it.
        return data
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        member = next(info for info in archive.infolist() if info.filename.endswith("data.pkl"))
        with archive.open(member) as file:
            pickled = file.read(limits.ARGUMENTS_BYTES + 1)
    check_size(len(pickled), limits.ARGUMENTS_BYTES, "its content")
    return pickled


def _enum_value(value: object) -> object:
    """Return the value of a pickled enum member. Anything else is returned as it is.

    A member is pickled as a call with its value, or by Python 3.11.0 to 3.11.4 with its name.
    """
    match value:
        case _Object(arguments=(str(text),)):
            return text
        case _Object(name="getattr", arguments=(_Object(), str(name))):
            return _ENUM_VALUES.get(name, name.lower())
        case _:
            return value


class _Replay:
    """Runs a pickle's opcodes on a stack of plain values."""

    def __init__(self) -> None:
        self._stack: list[Any] = []
        self._marks: list[int] = []
        self._memo: dict[object, Any] = {}

    def run(self, pickled: bytes) -> object:
        """Return the data that a pickle describes, without importing or calling anything."""
        for count, (opcode, argument, _) in enumerate(pickletools.genops(pickled)):
            if count > _MOST_OPCODES:
                raise FormatError(f"more than the limit of {_MOST_OPCODES} pickle instructions")
            if opcode.name != "STOP":
                self._step(opcode, argument)
        return self._stack[-1]

    def _step(self, opcode: pickletools.OpcodeInfo, argument: object) -> None:
        """Apply one pickle instruction to the stack and the memo."""
        name = opcode.name
        if name == "MEMOIZE":
            self._memo[len(self._memo)] = self._stack[-1]
        elif name.endswith("PUT"):
            self._memo[argument] = self._stack[-1]
        elif name.endswith("GET"):
            self._stack.append(self._memo[argument])
        elif name in _CONSTANTS:
            self._stack.append(_CONSTANTS[name])
        elif any(kind in name for kind in _LITERALS):
            self._stack.append(argument)
        elif name == "MARK":
            self._marks.append(len(self._stack))
        else:
            result = _result(name, argument, self._pop_operands(opcode))
            self._stack += [result] * len(opcode.stack_after)

    def _pop_operands(self, opcode: pickletools.OpcodeInfo) -> list[Any]:
        """Take from the stack the values that an instruction works on, and return them."""
        wanted = opcode.stack_before
        start = len(self._stack) - len(wanted)
        if pickletools.markobject in wanted:  # It takes all since the mark, and some before it.
            start = self._marks.pop() - wanted.index(pickletools.markobject)
        operands = self._stack[start:]
        del self._stack[start:]
        return operands


def _result(name: str, argument: object, operands: list[Any]) -> object:
    """Return what an opcode leaves on the stack."""
    if "TUPLE" in name or "LIST" in name:
        return operands
    if name in ("EMPTY_DICT", "DICT"):
        return _pairs(operands)
    if name in ("GLOBAL", "STACK_GLOBAL"):
        class_name = argument or operands[-1]
        return _Object(class_name.rpartition(" ")[2] if isinstance(class_name, str) else "")
    return _applied(name, *operands) if operands else None


def _applied(name: str, target: object, *operands: Any) -> object:
    """Return the result of an opcode that calls or fills in its first operand."""
    match name, target:
        case "REDUCE" | "NEWOBJ" | "NEWOBJ_EX", _Object() as called:
            return _Object(called.name, operands[0])
        case "BUILD", _Object() as built if isinstance(operands[0], dict):
            built.fields = operands[0]
        case "SETITEM" | "SETITEMS", dict() as filled:
            filled.update(_pairs(list(operands)))
        case "APPEND" | "APPENDS", list() as extended:
            extended.extend(operands)
    return target


def _pairs(items: list[Any]) -> dict[str, Any]:
    pairs = zip(items[::2], items[1::2], strict=False)
    return {key: value for key, value in pairs if isinstance(key, str)}
