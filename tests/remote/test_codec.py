"""Any value of any class in `tsmon.model` crosses the link unchanged.

The values are made from the annotations, so a new class or field is tested with no change here.
"""

import dataclasses
import io
from collections.abc import Mapping
from enum import Enum
from pathlib import Path
from random import Random
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import numpy as np
import pytest

from tsmon.remote import schema, wire
from tsmon.remote.decoder import Decoder
from tsmon.remote.encoder import Encoder

PLAIN_VALUES = {
    NoneType: [None],
    bool: [False, True],
    int: [0, 1, -7, 2**62],
    float: [0.0, 1e-300, float("inf"), float("nan")],
    str: ["", "a", "record", "ü\n\udc80"],
    bytes: [b"", b"\0\xff", b"log" * 100],
    Path: [Path("/a"), Path("b c/\udc80")],
}
# Deeper than this, collections are empty, so that values stay small.
DEEPEST = 4


def any_value(hint, rng, depth=0):
    origin, parts = get_origin(hint), get_args(hint)
    if hint is Any or hint is object:
        return any_value(rng.choice([NoneType, int, str]), rng)
    if hint in PLAIN_VALUES:
        return rng.choice(PLAIN_VALUES[hint])
    if origin in (Union, UnionType):
        return any_value(rng.choice(parts), rng, depth)
    if origin is Literal:
        return rng.choice(parts)
    if origin is None and isinstance(hint, type) and hint is not np.ndarray:
        subclasses = [kind for kind in schema.classes().values() if issubclass(kind, hint)]
        return any_instance(rng.choice(subclasses), rng, depth + 1)
    if origin in (None, np.ndarray) or not isinstance(origin, type):
        return any_array(hint, rng)
    return any_collection(origin, parts, rng, depth + 1)


def any_array(hint, rng):
    """All have two items of 0 or 1, so that they fit together as the rows of a table."""
    arrays = (np.array(rng.choices([0, 1], k=2), dtype) for dtype in ("f8", "i8", "u1", "?"))
    return next(array for array in arrays if schema.fits(array, hint))


def any_collection(origin, parts, rng, depth):
    if origin is tuple and parts[-1] is not Ellipsis:
        return tuple(any_value(part, rng, depth) for part in parts)
    items = [any_value(parts[0], rng, depth) for _ in range(rng.randrange(3) * (depth < DEEPEST))]
    if issubclass(origin, Mapping):
        return {key: any_value(parts[1], rng, depth) for key in items}
    return origin(items) if origin in (list, set, frozenset) else tuple(items)


def any_instance(kind, rng, depth=0):
    if issubclass(kind, Enum):
        return rng.choice(list(kind))
    hints = schema.annotations(kind)
    return kind(**{name: any_value(hints[name], rng, depth) for name in schema.field_names(kind)})


def content(value):
    """A form that compares by type and content, also for arrays and NaN."""
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, value.tobytes()
    if dataclasses.is_dataclass(value):
        names = schema.field_names(type(value))
        return type(value), [content(getattr(value, name)) for name in names]
    if isinstance(value, Mapping):
        return [(content(key), content(item)) for key, item in value.items()]
    if isinstance(value, tuple | list):
        return type(value), [content(item) for item in value]
    if isinstance(value, frozenset):
        return sorted(map(repr, value))
    return type(value), repr(value)


def assert_each_arrives(values):
    """Each is sent as its difference from the one before."""
    encoder, decoder, received = Encoder(), Decoder(object), None
    for value in values:
        if message := encoder.encode(value):
            received = decoder.decode(wire.Frames(io.BytesIO(wire.frame(message))).next_message())
        assert content(received) == content(value)


@pytest.mark.parametrize("name", sorted(schema.classes()))
def test_every_class_of_the_model_crosses(name):
    rng = Random(name)
    assert_each_arrives([any_instance(schema.classes()[name], rng) for _ in range(8)])


def next_end_of_a_log(old, rng):
    """The log grows, slides, is emptied, or is rewritten with the same last lines."""
    alphabet = rng.choice([b"a", b"ab", bytes(range(256))])
    added = bytes(rng.choices(alphabet, k=rng.choice([0, 1, 5, 255, 256, 700])))
    cut = rng.randrange(len(old) + 1)
    return rng.choice([old + added, old[cut:] + added, old[:cut], added, added + old[cut:], b""])


def test_any_bytes_cross_after_any_others():
    rng, versions = Random(0), [b""]
    for _ in range(1500):
        versions.append(next_end_of_a_log(versions[-1], rng))
    assert_each_arrives(versions)


def test_an_emptied_log_crosses():
    assert_each_arrives([b"a long line\n" * 100, b"", b"a new start\n"])


def test_only_the_new_end_of_a_log_is_sent():
    encoder, log = Encoder(), Random(0).randbytes(5000)
    encoder.encode(log[:4000])
    assert encoder.encode(log[1000:]).blob == log[4000:]
