"""The lines that a job has printed in a pane, from copies of that pane taken one after another."""

import re
from collections import deque
from collections.abc import Sequence

from tsmon.formats.console.tqdm import Bar, first_bar
from tsmon.formats.endings.cause import TRACEBACK
from tsmon.model.job import START_SLACK_SECONDS

# The training bar and an evaluation's below it are drawn again and again.
_UNSETTLED_LINES = 2
# So many settled lines find their place in the next copy. Fewer are tried after a resize.
_ANCHOR_LENGTHS = (30, 5, 1)
_KEPT_LINES = 500
_SUMMARY = "'train_runtime':"
_DEATH = re.compile(r"\b(?:Killed|Terminated|Aborted|Segmentation fault|KeyboardInterrupt)\b|\^C")
# In a narrow pane tqdm cuts its line short, anywhere after the time so far.
_CUT_BAR = re.compile(r"(\| \d+/\d+ \[[\d:]+:\d\d)(?:<[^\]]*)?$")
# What can follow a command on its line: another command, a pipe or a redirection.
_COMMAND_END = re.compile(r" *(?:;|&&|\| | [12]?>|&$)")


def bar_in(line: str) -> Bar | None:
    text = _CUT_BAR.sub(r"\1<]", line).encode(errors="replace")
    return first_bar(text, 0, len(text))


class Transcript:
    def __init__(self, words: Sequence[str], started_at: float) -> None:
        """`words` are those of the job's command line, from its script on."""
        self.settled: deque[str] = deque(maxlen=_KEPT_LINES)
        """The job's latest lines that will stay as they are."""
        self.unsettled: list[str] = []
        self._words = words
        self._started_at = started_at
        self._anchor: list[str] | None = None
        """The last lines before the unsettled ones, be they the job's or not."""

    @property
    def lines(self) -> list[str]:
        return [*self.settled, *self.unsettled]

    def follows_on(self, lines: Sequence[str]) -> bool:
        """Whether a copy reaches back to what was read before."""
        return bool(self._anchor) and self._after_anchor(_cleaned(lines)) is not None

    def take(self, copy: Sequence[str], now: float) -> list[str]:
        """Gives the lines that are new or may have changed."""
        lines = _cleaned(copy)
        first = self._first_new(lines, now)
        settled_end = max(first, len(lines) - _UNSETTLED_LINES)
        self.settled.extend(lines[first:settled_end])
        self.unsettled = lines[settled_end:]
        self._anchor = lines[:settled_end][-max(_ANCHOR_LENGTHS) :]
        return lines[first:]

    def _first_new(self, lines: list[str], now: float) -> int:
        if self._anchor is None:
            return self._first_own(lines, now)
        # With no anchor in it, the pane was cleared or has scrolled past all that was read.
        return self._after_anchor(lines) or 0

    def _after_anchor(self, lines: list[str]) -> int | None:
        if not self._anchor:
            return None
        for length in _ANCHOR_LENGTHS:
            anchor = self._anchor[-length:]
            for end in range(len(lines), len(anchor) - 1, -1):
                if lines[end - 1] == anchor[-1] and lines[end - len(anchor) : end] == anchor:
                    return end
        return None

    def _first_own(self, lines: list[str], now: float) -> int:
        """A pane has no times, so the job's text begins after its command or an older job's end."""
        last_end = None
        for index in range(len(lines) - 1, -1, -1):
            line = lines[index]
            if self._is_own_command(line):
                return index + 1
            if last_end is None and self._ends_an_older_job(line, now):
                last_end = _after_ending(lines, index)
        return last_end or 0

    def _is_own_command(self, line: str) -> bool:
        own = " ".join(self._words).split()
        first_command, *others = _COMMAND_END.split(line.replace('"', "").replace("'", ""))
        # In `a.py; a.py` the command stands above an older job's text too.
        if not own or any(own[0] in other for other in others):
            return False
        return first_command.split()[-len(own) :] == own

    def _ends_an_older_job(self, line: str, now: float) -> bool:
        if _SUMMARY in line or TRACEBACK in line or _DEATH.search(line):
            return True
        bar = bar_in(line)
        return bar is not None and bar.seconds > now - self._started_at + START_SLACK_SECONDS


def _cleaned(copy: Sequence[str]) -> list[str]:
    return [text for line in copy if (text := line.rstrip())]


def _after_ending(lines: list[str], start: int) -> int:
    if TRACEBACK in lines[start]:
        return _after_traceback(lines, start)
    if _SUMMARY in lines[start]:
        return _after_summary(lines, start)
    return start + 1


def _after_summary(lines: list[str], start: int) -> int:
    """After the bar that follows it, and the bar and the scores of a last evaluation."""
    end = start + 1
    if end < len(lines) and bar_in(lines[end]):  # It is not full after an early stop.
        end += 1
    for index in range(end, len(lines)):
        bar = bar_in(lines[index])
        if "{'loss'" in lines[index] or (bar and bar.step < bar.total):
            break
        if bar or "'epoch':" in lines[index]:
            end = index + 1
    return end


def _after_traceback(lines: list[str], start: int) -> int:
    """After its frames, its exception, and the bar that a dying process draws once more."""
    end = start + 1
    while end < len(lines) and lines[end].startswith("  ") and not bar_in(lines[end]):
        end += 1
    end = min(end + 1, len(lines))
    return end + 1 if end < len(lines) and bar_in(lines[end]) else end
