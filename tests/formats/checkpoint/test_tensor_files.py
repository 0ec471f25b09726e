"""Whether a file of tensors can be loaded."""

import io
import json
import zipfile

import pytest

from tsmon.demo.writer import safetensors_bytes
from tsmon.formats.checkpoint import tensor_files
from tsmon.formats.checkpoint.tensor_files import HollowError
from tsmon.storage.errors import FormatError

LATE_VALUE = [0.0] * 1023 + [1.0]


def with_header(header, data=b""):
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data


def tensor(start, end):
    return {"shape": [1], "data_offsets": [start, end]}


def archive(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as file:
        for name, content in members.items():
            file.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        with_header(
            {"__metadata__": {"format": "pt"}, "b": tensor(4, 8), "a": tensor(0, 4)}, bytes(8)
        ),
        safetensors_bytes({"lora_B.weight": LATE_VALUE}),
        safetensors_bytes({"a.weight": [0.0]}),
        safetensors_bytes({"a.bias": [], "a.weight": [1.0]}),
        safetensors_bytes({"a.lora_B.weight": [0.0], "b.lora_B.weight": [1.0]}),
    ],
    ids=[
        *("metadata and any order", "lora_B that begins with zeros", "zeros in no adapter"),
        *("an empty buffer", "one lora_B of two is trained"),
    ],
)
def test_a_sound_safetensors_file_passes(content):
    assert tensor_files.check_safetensors(io.BytesIO(content)) is None


FAULTS = {
    "text": (b"some words, and no header", FormatError, "not a safetensors file"),
    "a byte less": (with_header({"a": tensor(0, 4)}, bytes(3)), FormatError, "cut short"),
    "a byte more": (with_header({"a": tensor(0, 4)}, bytes(5)), FormatError, "longer than"),
    "a negative offset": (with_header({"a": tensor(-4, 0)}), FormatError, "damaged"),
    "offsets in disorder": (with_header({"a": tensor(4, 0)}), FormatError, "damaged"),
    "only metadata": (with_header({"__metadata__": {}}), HollowError, "no tensors"),
    "only empty buffers": (safetensors_bytes({"a.bias": []}), HollowError, "size 0"),
    "lora_B after other values": (
        safetensors_bytes({"lora_A.weight": [1.0], "lora_B.weight": [0.0]}),
        HollowError,
        "every lora_B is zero",
    ),
    "lora_B before other values": (
        safetensors_bytes({"lora_B.weight": [0.0], "lora_A.weight": [1.0]}),
        HollowError,
        "every lora_B is zero",
    ),
}


@pytest.mark.parametrize(("content", "kind", "cause"), FAULTS.values(), ids=FAULTS)
def test_a_faulty_safetensors_file_is_damaged_or_hollow(content, kind, cause):
    with pytest.raises(FormatError, match=cause) as raised:
        tensor_files.check_safetensors(io.BytesIO(content))
    assert raised.type is kind


def test_a_header_past_the_limit_is_checked_only_for_its_length(monkeypatch):
    monkeypatch.setattr("tsmon.limits.RECORD_BYTES", 9)
    content = with_header({"a": "no tensor"})
    tensor_files.check_safetensors(io.BytesIO(content))
    with pytest.raises(FormatError, match="cut short"):
        tensor_files.check_safetensors(io.BytesIO(content[:-1]))


def test_an_adapter_of_torch_needs_one_tensor_that_is_not_empty():
    members = {"a/data.pkl": "x", "a/data/0": ""}
    with pytest.raises(HollowError, match="no tensors"):
        tensor_files.check_torch_adapter(io.BytesIO(archive(members)))
    for sound in (archive(members | {"a/data/1": "x"}), b"\x80\x02 a pickle of torch 1.5"):
        tensor_files.check_torch_adapter(io.BytesIO(sound))
