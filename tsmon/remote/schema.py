"""The classes that may cross the link: those of `tsmon.model`, as their annotations describe them.

A new field or class there needs no change here.
"""

import dataclasses
import pkgutil
import zlib
from collections.abc import Mapping
from enum import Enum
from functools import cache
from importlib import import_module
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from tsmon import limits, model
from tsmon.model.evidence.machine import Samples
from tsmon.model.history import History
from tsmon.model.recording import Clock
from tsmon.model.run import Timeline


@cache
def classes() -> dict[str, type]:
    """Return the model's enumerations, dataclasses and named tuples, by `name_of`."""
    found = {}
    for entry in pkgutil.walk_packages(model.__path__, f"{model.__name__}."):
        module = import_module(entry.name)
        for kind in vars(module).values():
            if isinstance(kind, type) and kind.__module__ == module.__name__ and _is_data(kind):
                found[name_of(kind)] = kind
    return found


def name_of(kind: type) -> str:
    """Return the name by which a class crosses the link, as in `run.Run`."""
    return f"{kind.__module__.rpartition('.')[2]}.{kind.__name__}"


def _is_data(kind: type) -> bool:
    return issubclass(kind, Enum) or is_record(kind)


def is_record(kind: type) -> bool:
    """Return whether a class is a dataclass or a named tuple. It may have no fields."""
    return hasattr(kind, "__dataclass_fields__") or hasattr(kind, "_fields")


def field_names(kind: type) -> tuple[str, ...]:
    """Return the names of a record's fields, and none for any other class."""
    return _field_names(kind)


@cache
def _field_names(kind: Any) -> tuple[str, ...]:
    if dataclasses.is_dataclass(kind):
        return tuple(field.name for field in dataclasses.fields(kind) if field.init)
    return tuple(getattr(kind, "_fields", ()))


@cache
def annotations(kind: type) -> dict[str, Any]:
    return get_type_hints(kind)


def fingerprint() -> int:
    """Return a checksum of the classes and their fields. Both ends must have the same."""
    described = [
        (name, list(kind.__members__) if issubclass(kind, Enum) else field_names(kind))
        for name, kind in sorted(classes().items())
    ]
    return zlib.crc32(repr(described).encode())


def fits(value: object, hint: Any) -> bool:
    """Return whether a value is what an annotation says.

    A record's own fields are not looked into.
    """
    origin, parts = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return any(fits(value, part) for part in parts)
    if origin is Literal:
        return isinstance(value, str | int) and value in parts
    if isinstance(value, np.ndarray):
        return _array_fits(value, hint)
    if isinstance(origin, type):
        return isinstance(value, origin) and _items_fit(value, parts)
    if hint is float:
        return isinstance(value, int | float)
    return hint is Any or isinstance(value, NoneType if hint is None else _class_of(hint))


def _class_of(hint: Any) -> type:
    return hint if isinstance(hint, type) else np.ndarray  # numpy's aliases are no classes.


def _array_fits(array: np.ndarray[Any, Any], hint: Any) -> bool:
    """Return whether an array has the kind of number that a type annotation names."""
    parts = get_args(hint)
    if not parts:
        return hint in (np.ndarray, Any)
    # It is `NDArray[T]`, which older numpy spells as `ndarray[shape, dtype[T]]`.
    wanted = (get_args(parts[-1]) or parts[-1:])[0]
    if not (isinstance(wanted, type) and issubclass(wanted, np.generic)):
        return False
    if wanted is np.float64:  # A narrower one would overflow in what is worked out from it.
        return array.dtype in (np.float64, np.int64)
    return bool(array.dtype.kind == np.dtype(wanted).kind)


def _items_fit(container: Any, parts: tuple[Any, ...]) -> bool:
    """Return whether a container's items fit the arguments of its type annotation."""
    if isinstance(container, Mapping):
        return all(fits(key, parts[0]) and fits(item, parts[1]) for key, item in container.items())
    if len(parts) == 1 or parts[1] is Ellipsis:
        return all(fits(item, parts[0]) for item in container)
    return len(container) == len(parts) and all(map(fits, container, parts))


def is_sound(record: object) -> bool:
    """Return whether the arrays of a record fit together, which its annotations cannot say."""
    match record:
        case History():
            return _is_sound_history(record)
        case Clock() | Timeline():
            return record.steps.shape == record.seconds.shape == (record.steps.size,)
        case Samples():
            return all(values.shape == record.times.shape for values in record.figures.values())
    return True


def _is_sound_history(history: History) -> bool:
    """Return whether a received history's arrays agree in size, and its rows exist."""
    per_entry = history.steps, history.epochs, history.times, history.precisions, history.guessed
    if any(array.shape != (history.steps.size,) for array in per_entry):
        return False
    return len(history.columns) <= limits.METRICS and all(
        rows.shape == values.shape == (rows.size,)
        and 0 <= rows.min(initial=history.size) <= rows.max(initial=-1) < history.size
        for rows, values in history.columns.values()
    )
