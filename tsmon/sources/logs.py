"""A growing log as a node: tfevents, JSONL, or a console log together with its `.err`."""

import time

from tsmon.formats.console import ConsoleParser
from tsmon.formats.log_parser import Attempt
from tsmon.formats.registry import LogFormat, format_by_content, format_by_name
from tsmon.model.history import Source
from tsmon.model.run import Problem
from tsmon.probes.process import process_exists
from tsmon.runs.found import Context, Feed, Found, Stamp, Target
from tsmon.sources.source import Node
from tsmon.storage.files import FormatError, open_regular, reject_stand_ins
from tsmon.storage.tail import Tail

# A big log is read in turns of this length, so that it holds up no other run.
_TURN_SECONDS = 0.1


class LogNode(Node):
    grows = True

    def __init__(self, target: Target, context: Context, late: bool = False) -> None:
        super().__init__(target, context, late)
        self._tails: list[Tail] = []
        self._foreign: Stamp | None = None
        self._loaded = self._changed = self._process_seen = False
        self._found = Found()

    def _look(self, thorough: bool) -> Found:
        try:
            if not self._tails and not self._open():
                return Found()
            if self._read():
                self._changed |= self._loaded
                self._found = self._describe()
                self._loaded |= not self._found.loading
        except FileNotFoundError:
            self._tails, self._found = [], Found()
        except (OSError, FormatError):
            # Any `.log` in a folder gets here. Only one that is known to be wanted is worth a message.
            if (
                self._found.feed
                or self._is_given
                or self.target.path.suffix not in (".log", ".out", ".err")
            ):
                raise
        return self._with_process(self._found)

    @property
    def _is_given(self) -> bool:
        return self.target.path == self.target.root

    def _open(self) -> bool:
        path = self.target.path
        stamp = Stamp.of(path)
        if stamp == self._foreign:
            return False
        tail = Tail(path, kind := self._format())
        if not self._is_given and tail.looks_foreign():
            self._foreign = stamp
            return False
        self._changed |= self._foreign is not None
        paired = path.suffix == ".out" and kind.parser is ConsoleParser
        self._tails = [tail, *([Tail(path.with_suffix(".err"), kind)] if paired else [])]
        return True

    def _format(self) -> LogFormat:
        if not self._is_given and (known := format_by_name(self.target.parts[-1])):
            return known
        with open_regular(self.target.path) as file:
            return format_by_content(self.target.path.name, file.read(4096))

    def _read(self) -> bool:
        deadline = time.monotonic() + _TURN_SECONDS
        moved = self._tails[0].read(1)
        for tail in self._tails[1:]:
            try:
                moved |= tail.read(1)
            except (OSError, FormatError):  # Most `.out` files have no `.err`.
                continue
        for tail in self._tails:
            while tail.behind and time.monotonic() < deadline:
                tail.read(4)
        return moved

    def _attempts(self) -> list[Attempt]:
        parser, *others = (tail.parser for tail in self._tails if tail.stamp)
        if others and isinstance(parser, ConsoleParser) and isinstance(others[0], ConsoleParser):
            return parser.attempts_with(others[0])
        return parser.attempts()

    def _describe(self) -> Found:
        own = self._tails[0]
        loading = any(tail.behind for tail in self._tails)
        problems = tuple(
            Problem(t.path, text) for t in self._tails if (text := t.refusal or t.parser.problem)
        )
        # A Trainer's log that is emptied, as a requeued job does, is the start of its next attempt.
        emptied = self._found.feed and self._found.feed.attempts[-1].source >= Source.CONSOLE
        attempts = self._attempts() or ([Attempt(Source.CONSOLE)] if emptied else [])
        written_at = max(tail.stamp.mtime for tail in self._tails if tail.stamp)
        if not attempts:
            if self._is_given and not loading:
                reject_stand_ins(own.start)
                raise FormatError(own.refusal or f"not a {own.parser.description}")
            return Found(
                loading=loading,
                problems=problems if own.refusal else (),
                promising=self._is_recent(written_at),
            )
        self._changed |= self._is_new(min(written_at, attempts[-1].logged_at or written_at))
        ends = () if loading else tuple(tail.parser.end for tail in self._tails)
        feed = Feed(
            own.path, tuple(attempts), written_at, self._changed, loading and not self._loaded, ends
        )
        return Found(feed=feed, problems=problems, loading=loading)

    def _with_process(self, found: Found) -> Found:
        attempt = found.feed.attempts[-1] if found.feed else None
        if not (found.feed and attempt and attempt.process and attempt.began_at):
            return found
        # A process that has logged its summary, or was found gone, need not be looked for again.
        if found.feed.process_alive is False or attempt.history.summaries.any():
            return found
        alive = process_exists(*attempt.process, attempt.began_at, self._tails[0].owner)
        self._process_seen |= alive is True
        if alive is False and self._loaded and self._changed and not self._process_seen:
            alive = None  # It writes although it cannot be seen: it is in a container.
        self._found = found._replace(
            feed=found.feed._replace(process_alive=alive, process_seen=self._process_seen)
        )
        return self._found
