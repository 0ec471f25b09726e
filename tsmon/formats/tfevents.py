"""TensorBoard event files, as the attempts at training that they record."""

import json
import re

import numpy as np

from tsmon.formats import records
from tsmon.formats.arguments import model_arguments, training_arguments
from tsmon.formats.entries import to_step
from tsmon.formats.event_entries import Entries, Scalars
from tsmon.formats.event_fields import Events, decode
from tsmon.formats.log_parser import Attempt, Parser
from tsmon.model.curves import Argument
from tsmon.model.history import Source

_NAME = re.compile(r"tfevents\.(\d{1,11})\.(.+)\.(\d{1,9})\.\d+$")
_TEXTS = {b"args/text_summary": training_arguments, b"model_config/text_summary": model_arguments}


class EventsParser(Parser):
    description = "TensorBoard event file with a Trainer's scalars"

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._rest = b""
        self._offset = 0
        self._lost = False
        self._began_at: float | None = None
        self._arguments: dict[str, Argument] = {}
        self._entries = Entries()
        self._recognised = False

    def feed(self, data: bytes) -> None:
        if self._lost:
            return
        data = self._rest + data
        starts, lengths, end, fault = records.split(data)
        events = decode(data, starts, lengths)
        damaged = np.isnan(events.times)
        for start in starts[damaged][:1]:
            self.report(
                f"a damaged record at byte {self._offset + start - records.HEADER.size} was skipped"
            )
        if self._began_at is None and not damaged.all():
            self._began_at = float(events.times[~damaged][0])
        self._rest, self._offset, self._lost = (
            b"" if fault else data[end:],
            self._offset + end,
            bool(fault),
        )
        if fault:
            self.report(f"{fault} at byte {self._offset}; only what came before it is shown")
        for tag, text in events.texts:
            self._take_text(tag, text)
        self._take_scalars(events)

    def attempts(self) -> list[Attempt]:
        if not self._recognised:
            return []
        named = _NAME.search(self.name)
        output_dir = self._arguments.get("output_dir")
        return [
            Attempt(
                Source.EVENTS,
                history,
                clock=(history.steps, history.times),
                began_at=float(history.times[0]) if index and history.size else self._began_at,
                max_steps=to_step(self._arguments.get("max_steps")) or None,
                arguments=dict(self._arguments),
                process=(named[2], int(named[3])) if named else None,
                output_dirs=(str(output_dir),) if output_dir else (),
            )
            for index, history in enumerate(self._entries.histories())
        ]

    def _take_text(self, tag: bytes, text: bytes) -> None:
        if convert := _TEXTS.get(tag):
            self._recognised = True
            try:
                fields = json.loads(text)
            except (ValueError, RecursionError):
                return
            self._arguments |= convert(fields) if isinstance(fields, dict) else {}

    def _take_scalars(self, events: Events) -> None:
        keys = np.array([self._key(tag) for tag in events.spellings], dtype=np.int64)[events.tags]
        kept = keys >= 0
        owners = events.owners[kept]
        self._entries.add(
            Scalars(events.steps[owners], events.times[owners], keys[kept], events.values[kept])
        )

    def _key(self, tag: bytes) -> int:
        """Undoes the Trainer's renaming of a key. Gives -1 for the step, which is no metric."""
        text = tag.decode(errors="replace")
        split, slash, name = text.partition("/")
        from_trainer = bool(slash) and split in ("train", "eval", "test")
        name = text if not from_trainer else name if split == "train" else f"{split}_{name}"
        if name == "step":
            return -1
        self._recognised |= from_trainer
        return self._entries.key(name)
