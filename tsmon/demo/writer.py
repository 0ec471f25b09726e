"""Writes the files that the Trainer writes, in its formats and its order."""

import json
import os
import shutil
import struct
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tsmon.formats.crc32c import masked_crc32c

_PARTS = ("model.safetensors", "optimizer.pt", "scheduler.pt")


def state_text(history: Sequence[Mapping[str, Any]], max_steps: int, **fields: Any) -> str:
    last = history[-1] if history else {}
    state = {"epoch": last.get("epoch"), "global_step": last.get("step", 0), "max_steps": max_steps}
    return json.dumps(state | {"log_history": history} | fields, indent=2, sort_keys=True) + "\n"


def event_record(
    when: float, step: int = 0, tag: str | None = None, value: float | str = 0.0
) -> bytes:
    """One record of a tfevents file: a scalar, a text, or without a tag the file's version."""
    if tag is None:
        body = _field(3, b"brain.Event:2")
    else:
        text = isinstance(value, str) and _field(8, b"\x08\x07" + _field(8, value.encode()))
        body = _field(
            5, _field(1, _field(1, tag.encode()) + (text or b"\x15" + struct.pack("<f", value)))
        )
    return framed(b"\x09" + struct.pack("<d", when) + b"\x10" + _varint(step) + body)


def framed(payload: bytes) -> bytes:
    length = struct.pack("<Q", len(payload))
    return length + masked_crc32c(length) + payload + masked_crc32c(payload)


def _field(number: int, data: bytes) -> bytes:
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)


class RunWriter:
    """One start of a training script. `history` is what it resumes from."""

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
        host = host or os.uname().nodename
        folder = (
            self.folder / "runs" / f"{time.strftime('%b%d_%H-%M-%S', time.gmtime(when))}_{host}"
        )
        folder.mkdir(parents=True, exist_ok=True)
        self.events = folder / f"events.out.tfevents.{int(when)}.{host}.{pid or os.getpid()}.0"
        text = json.dumps({"max_steps": self.max_steps, **arguments})
        self.events.write_bytes(
            event_record(when) + event_record(when, 0, "args/text_summary", text)
        )

    def log(self, entry: Mapping[str, Any], when: float | None = None) -> None:
        self.history.append(entry)
        if self.events:
            tags = {
                key: f"eval/{key[5:]}" if key.startswith("eval_") else f"train/{key}"
                for key in entry
                if key != "step"
            }
            records = (
                event_record(when or time.time(), entry["step"], tag, entry[key])
                for key, tag in tags.items()
            )
            with self.events.open("ab") as file:
                file.write(b"".join(records))

    def print(self, text: str) -> None:
        with (self.folder / "train.log").open("a") as file:
            file.write(text)

    def print_entry(self, entry: Mapping[str, Any], seconds: float) -> None:
        """As Transformers 5 shows it: the bar makes way for a dict of four-digit strings, and is drawn again."""
        step, (minutes, rest) = entry["step"], divmod(int(seconds), 60)
        clock = (
            f"{minutes // 60}:{minutes % 60:02}:{rest:02}"
            if minutes >= 60
            else f"{minutes:02}:{rest:02}"
        )
        bar = f"\r{100 * step // self.max_steps:3}%|##        | {step}/{self.max_steps} [{clock}<00:00,  1.00it/s]"
        shown = {key: f"{value:.4g}" for key, value in entry.items() if key != "step"}
        self.print(f"{bar}\r{' ' * 60}\r{shown}\n\r{bar}")

    def save(self, keep: int | None = None, **fields: Any) -> Path:
        """Write a checkpoint at the latest step, then delete all but the newest `keep`."""
        checkpoint = self.folder / f"checkpoint-{self.history[-1]['step']}"
        checkpoint.mkdir(exist_ok=True)
        for name in _PARTS:
            (checkpoint / name).write_bytes(b"simulated")
        (checkpoint / "trainer_state.json").write_text(
            state_text(self.history, self.max_steps, **fields)
        )
        saved = sorted(
            self.folder.glob("checkpoint-*"), key=lambda path: int(path.name.partition("-")[2])
        )
        for old in saved[:-keep] if keep else ():
            shutil.rmtree(old)
        return checkpoint
