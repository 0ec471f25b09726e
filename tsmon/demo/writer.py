"""Writes the files that the Trainer writes, in its formats and its order."""

import io
import json
import os
import shutil
import struct
import time
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tsmon.formats.tfevents.records import masked_crc32c

_PARTS = ("model.safetensors", "optimizer.pt", "scheduler.pt")
_FLOAT_BYTES = 4

# Protobuf's wire types, and the numbers of the fields in TensorBoard's messages.
_VARINT, _FIXED64, _BYTES, _FIXED32 = 0, 1, 2, 5
_EVENT_TIME, _EVENT_STEP, _EVENT_VERSION, _EVENT_SUMMARY = 1, 2, 3, 5
_SUMMARY_VALUE = 1
_VALUE_TAG, _VALUE_SCALAR, _VALUE_TENSOR = 1, 2, 8
_TENSOR_TYPE, _TENSOR_STRING = 1, 8
_STRING_TYPE = 7


def safetensors_bytes(tensors: Mapping[str, Sequence[float]]) -> bytes:
    """Return a safetensors file with these one-dimensional tensors."""
    header, data = {}, b""
    for name, values in tensors.items():
        offsets = [len(data), len(data) + _FLOAT_BYTES * len(values)]
        header[name] = {"dtype": "F32", "shape": [len(values)], "data_offsets": offsets}
        data += struct.pack(f"<{len(values)}f", *values)
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def model_file_bytes(name: str) -> bytes:
    """Return a tiny, well-formed file of weights: safetensors or torch's zip, as its name says."""
    if name.endswith(".safetensors"):
        return safetensors_bytes({"weight": [1.0]})
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo("archive/data/0"), b"simulated")
    return buffer.getvalue()


def state_text(history: Sequence[Mapping[str, Any]], max_steps: int, **fields: Any) -> str:
    """Return a `trainer_state.json` with these entries, laid out as the Trainer does."""
    last = history[-1] if history else {}
    state = {"epoch": last.get("epoch"), "global_step": last.get("step", 0), "max_steps": max_steps}
    return json.dumps(state | {"log_history": history} | fields, indent=2, sort_keys=True) + "\n"


def event_record(
    when: float, step: int = 0, tag: str | None = None, value: float | str = 0.0
) -> bytes:
    """Return one record of a tfevents file: a scalar, a text, or with no tag the file's version."""
    event = _key(_EVENT_TIME, _FIXED64) + struct.pack("<d", when)
    event += _key(_EVENT_STEP, _VARINT) + _varint(step)
    if tag is None:
        event += _field(_EVENT_VERSION, b"brain.Event:2")
    else:
        tagged = _field(_VALUE_TAG, tag.encode()) + _scalar_or_text(value)
        event += _field(_EVENT_SUMMARY, _field(_SUMMARY_VALUE, tagged))
    return framed(event)


def _scalar_or_text(value: float | str) -> bytes:
    """Return a number or a text encoded as the value of a TensorBoard event."""
    if not isinstance(value, str):
        return _key(_VALUE_SCALAR, _FIXED32) + struct.pack("<f", value)
    tensor = _key(_TENSOR_TYPE, _VARINT) + _varint(_STRING_TYPE)
    tensor += _field(_TENSOR_STRING, value.encode())
    return _field(_VALUE_TENSOR, tensor)


def framed(payload: bytes) -> bytes:
    """Return a payload with the length and checksums that make it a record of a tfevents file."""
    length = struct.pack("<Q", len(payload))
    return length + masked_crc32c(length) + payload + masked_crc32c(payload)


def _field(number: int, data: bytes) -> bytes:
    return _key(number, _BYTES) + _varint(len(data)) + data


def _key(number: int, wire_type: int) -> bytes:
    return _varint(number << 3 | wire_type)


def _varint(value: int) -> bytes:
    """Return a number as protobuf writes it: seven bits a byte, the top bit set if more follow."""
    if value < 0x80:
        return bytes([value])
    return bytes([value & 0x7F | 0x80]) + _varint(value >> 7)


def _tag(metric: str) -> str:
    """Return a metric's name in a tfevents file."""
    if metric.startswith("eval_"):
        return f"eval/{metric.removeprefix('eval_')}"
    return f"train/{metric}"


def _bar_clock(seconds: float) -> str:
    """Return seconds as a tqdm bar shows them, such as 01:05 or 1:01:05."""
    minutes, rest = divmod(int(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours}:{minutes:02}:{rest:02}"
    return f"{minutes:02}:{rest:02}"


class RunWriter:
    """Writes the files of one attempt of a training script. `history` is what it resumes from."""

    def __init__(
        self, folder: Path, max_steps: int, history: Sequence[Mapping[str, Any]] = ()
    ) -> None:
        self.folder = folder
        self.max_steps = max_steps
        self.history = list(history)
        self.events: Path | None = None
        folder.mkdir(parents=True, exist_ok=True)

    def open_events(
        self,
        arguments: Mapping[str, Any],
        when: float,
        host: str | None = None,
        pid: int | None = None,
    ) -> None:
        """Begin a tfevents file. From here on, `log` writes to it."""
        host, pid = host or os.uname().nodename, pid or os.getpid()
        date = time.strftime("%b%d_%H-%M-%S", time.gmtime(when))
        folder = self.folder / "runs" / f"{date}_{host}"
        folder.mkdir(parents=True, exist_ok=True)
        self.events = folder / f"events.out.tfevents.{int(when)}.{host}.{pid}.0"
        text = json.dumps({"max_steps": self.max_steps, **arguments})
        self.events.write_bytes(
            event_record(when) + event_record(when, 0, "args/text_summary", text)
        )

    def log(self, entry: Mapping[str, Any], when: float | None = None) -> None:
        """Add an entry to the history, and to the event file if the run has one."""
        self.history.append(entry)
        if self.events is None:
            return
        when = when or time.time()
        records = [
            event_record(when, entry["step"], _tag(key), value)
            for key, value in entry.items()
            if key != "step"
        ]
        with self.events.open("ab") as file:
            file.write(b"".join(records))

    def print(self, text: str) -> None:
        with (self.folder / "train.log").open("a") as file:
            file.write(text)

    def print_entry(self, entry: Mapping[str, Any], seconds: float) -> None:
        """Print an entry as Transformers 5 does: wipe the bar, print four digits, draw the bar."""
        step, total = entry["step"], self.max_steps
        percent, clock = 100 * step // total, _bar_clock(seconds)
        bar = f"\r{percent:3}%|##        | {step}/{total} [{clock}<00:00,  1.00it/s]"
        shown = {key: f"{value:.4g}" for key, value in entry.items() if key != "step"}
        self.print(f"{bar}\r{' ' * 60}\r{shown}\n\r{bar}")

    def save(self, keep: int | None = None, **fields: Any) -> Path:
        """Write a checkpoint at the latest step, then delete all but the newest `keep`."""
        checkpoint = self.folder / f"checkpoint-{self.history[-1]['step']}"
        checkpoint.mkdir(exist_ok=True)
        for name in _PARTS:
            (checkpoint / name).write_bytes(model_file_bytes(name))
        state = state_text(self.history, self.max_steps, **fields)
        (checkpoint / "trainer_state.json").write_text(state)
        if keep:
            self._rotate(keep)
        return checkpoint

    def _rotate(self, keep: int) -> None:
        saved = list(self.folder.glob("checkpoint-*"))
        saved.sort(key=lambda path: int(path.name.removeprefix("checkpoint-")))
        for old in saved[:-keep]:
            shutil.rmtree(old)
