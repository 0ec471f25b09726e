"""A job's terminal: its text if tmux or screen keeps that, and else only whether it is written."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tsmon.formats.console.pane import PaneParser
from tsmon.machine.panes import Pane, PaneError, pane_of
from tsmon.machine.streams import last_output_at
from tsmon.model.evidence.job import NoConsoleReason
from tsmon.model.recording import Origin, Recording

# After no answer, which cost a second of waiting.
_RETRY_SECONDS = 30.0
# The kernel's time of a terminal is behind by up to this.
_TERMINAL_CLOCK_SECONDS = 8.0


class Terminal:
    def __init__(
        self,
        path: Path,
        variables: Mapping[str, str],
        parser: PaneParser,
        clock: Callable[[], float],
    ) -> None:
        self.no_console_reason: NoConsoleReason | None = None
        self._path = path
        self._variables = variables
        self._parser = parser
        self._clock = clock
        self._pane: Pane | None = None
        self._retry_at = 0.0
        self._written_at: float | None = None
        self._changed = False
        self._last: Recording | None = None
        self._moved_at = 0.0

    def read(self, *, has_written: bool, is_mute: bool) -> None:
        """Read the pane, and note when the job last printed.

        `has_written` tells that the job has written anything anywhere since the last read. While it
        `is_mute`, new text is that of the user's next commands.
        """
        now = self._clock()
        is_first = self._written_at is None
        has_news = self._read_pane(now) if now >= self._retry_at else False
        has_printed = has_news and not is_mute
        if is_first:
            self._written_at = min(
                now, (last_output_at(self._path) or now) + _TERMINAL_CLOCK_SECONDS
            )
        elif has_printed or (self.no_console_reason and has_written):
            self._written_at, self._changed = now, True

    def recordings(self, *, is_shared: bool) -> Sequence[Recording]:
        """Return the attempts in the pane. The last is the one under way, even if it is empty.

        While the terminal `is_shared` with other commands, a traceback in it can be theirs.
        """
        label = self._pane.label if self._pane else "terminal"
        *earlier, last = self._parser.recordings(label)
        if is_shared:
            last = replace(last, ending=None)
        if self._last is None or not last.stands_as(self._last):
            self._last, self._moved_at = last, self._written_at or 0.0
        origin = Origin(
            self._path,
            self._written_at or 0.0,
            moved_at=self._moved_at,
            changed=self._changed,
            last_bytes=(self._parser.end,),
        )
        superseded = replace(origin, superseded=True)
        return [*(replace(old, origin=superseded) for old in earlier), replace(last, origin=origin)]

    def _read_pane(self, now: float) -> bool:
        """Return whether the pane's text has changed. What was read stays if it stops answering."""
        try:
            self._pane = self._pane or pane_of(self._path, self._variables)
            if self._pane is None:
                self.no_console_reason, self._retry_at = NoConsoleReason.BARE_TERMINAL, float("inf")
                return False
            lines = self._pane.lines(whole=False)
            if not self._parser.follows_on(lines):
                lines = self._pane.lines(whole=True)
        except PaneError:
            self.no_console_reason, self._retry_at = NoConsoleReason.NO_ANSWER, now + _RETRY_SECONDS
            return False
        self.no_console_reason = None
        return self._parser.take(lines, now)
