"""Reads TensorBoard event files, giving a recording for each call of `train()`."""

import json
import re

import numpy as np

from tsmon.formats.arguments import model_arguments, training_arguments
from tsmon.formats.entries import to_step
from tsmon.formats.log_parser import Parser
from tsmon.formats.tfevents import records
from tsmon.formats.tfevents.entries import NO_KEY, Entries, Scalars
from tsmon.formats.tfevents.proto import Events, decode
from tsmon.model.curves import Argument
from tsmon.model.evidence import Process
from tsmon.model.history import History
from tsmon.model.recording import EVENTS, Clock, Recording

_NAME = re.compile(r"tfevents\.\d{1,11}\.(?P<host>.+)\.(?P<pid>\d{1,9})\.\d+$")
# The Trainer writes `loss` as `train/loss`, and `eval_loss` as `eval/loss`.
_PREFIXES = {"train": "", "eval": "eval_", "test": "test_"}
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
        """Read the whole records in the next bytes, and keep the rest for the next call.

        A damaged record is skipped. Damage that hides where the next record starts ends the
        reading.
        """
        if self._lost:
            return
        data = self._rest + data
        found = records.split(data)
        events = decode(data, found.starts, found.lengths)
        damaged = np.isnan(events.times)
        if damaged.any():
            place = self._offset + found.starts[damaged][0] - records.HEADER.size
            self.report(f"a damaged record at byte {place} was skipped")
        if self._began_at is None and not damaged.all():
            self._began_at = float(events.times[~damaged][0])
        self._rest = data[found.end :]
        self._offset += found.end
        if found.fault:
            self.report(f"{found.fault} at byte {self._offset}; only what came before it is shown")
            self._rest, self._lost = b"", True
        for tag, text in events.texts:
            self._take_text(tag, text)
        self._take_scalars(events)

    def recordings(self) -> list[Recording]:
        """Return a recording for each attempt, or none if the file is not a Trainer's."""
        if not self._recognised or self._began_at is None:
            return []
        first, *later = self._entries.histories()
        found = [self._recording(first, self._began_at)]
        return found + [self._recording(history, float(history.times[0])) for history in later]

    def _recording(self, history: History, began_at: float) -> Recording:
        """Return one attempt's recording, with the host and process in the file's name."""
        named = _NAME.search(self.name)
        output_dir = self._arguments.get("output_dir")
        return Recording(
            EVENTS,
            history,
            clock=Clock(history.steps, history.times),
            began_at=began_at,
            max_steps=to_step(self._arguments.get("max_steps")) or None,
            arguments=dict(self._arguments),
            process=Process(named["host"], int(named["pid"]), began_at) if named else None,
            output_dirs=(str(output_dir),) if output_dir else (),
        )

    def _take_text(self, tag: bytes, text: bytes) -> None:
        """Read the arguments or the model's configuration, which the Trainer writes as text."""
        if tag not in _TEXTS:
            return
        self._recognised = True
        try:
            fields = json.loads(text)
        except (ValueError, RecursionError):
            return
        if isinstance(fields, dict):
            self._arguments |= _TEXTS[tag](fields)

    def _take_scalars(self, events: Events) -> None:
        """Add the events' scalars to the entries, but for tags that are no metric."""
        keys = np.array([self._key(tag) for tag in events.tag_names], dtype=np.int64)[events.tags]
        kept = keys != NO_KEY
        owners = events.owners[kept]
        self._entries.add(
            Scalars(events.steps[owners], events.times[owners], keys[kept], events.values[kept])
        )

    def _key(self, tag: bytes) -> int:
        """Return the number of the metric that a tag stands for, or NO_KEY."""
        name = tag.decode(errors="replace")
        split, slash, rest = name.partition("/")
        from_trainer = bool(slash) and split in _PREFIXES
        if from_trainer:
            name = _PREFIXES[split] + rest
        if name == "step":  # It is no metric.
            return NO_KEY
        self._recognised |= from_trainer
        return self._entries.key(name)
