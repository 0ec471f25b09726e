"""Finds the lines that a job has printed in a pane, from successive copies of that pane."""

import re
from collections import deque
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from tsmon.formats.console.tqdm import Bar, first_bar
from tsmon.formats.endings.cause import TRACEBACK
from tsmon.model.evidence.job import START_SLACK_SECONDS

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
# As in `[1]+  Stopped   python train.py`.
_JOB_NOTICE = re.compile(r"(?:.*\^Z)?\[\d+\][-+ ]")
_FOREGROUND = re.compile(r"(?:^|[\s$#])(?:fg(?: +%?\w+)?|%\d+)$")


def bar_in(line: str) -> Bar | None:
    """Return the training bar in a line, even if a narrow pane has cut its end off."""
    text = _CUT_BAR.sub(r"\1<]", line).encode(errors="replace")
    return first_bar(text, 0, len(text))


class NewLines(NamedTuple):
    lines: list[str]
    replaced: list[str] | None
    """The unsettled lines of the copy before, in whose place these begin. None if that is not
    known, so that any of these may have been read before."""


class _Stretch(NamedTuple):
    """Equal lines in a row, as a dead run prints them."""

    text: str
    repeats: int


class Transcript:
    """Joins successive copies of a pane into the text that one job has printed."""

    def __init__(self, words: Sequence[str], started_at: float) -> None:
        """`words` are those of the job's command line, from its script on."""
        self.settled: deque[str] = deque(maxlen=_KEPT_LINES)
        """The job's latest lines that will stay as they are."""
        self.unsettled: list[str] = []
        self._words = words
        self._started_at = started_at
        self._anchor: list[_Stretch] | None = None
        """The last lines before the unsettled ones, be they the job's or not."""

    @property
    def lines(self) -> list[str]:
        return [*self.settled, *self.unsettled]

    def follows_on(self, copy: Sequence[str]) -> bool:
        """Return whether a copy reaches back far enough to tell which of its lines are new."""
        stretches = _stretches(_cleaned(copy))
        index = self._find_anchor(stretches)
        # If the copy begins among equal lines, more of them may lie above it.
        return index is not None and (index > 0 or stretches[0].repeats == 1)

    def take(self, copy: Sequence[str], now: float) -> NewLines:
        """Take a copy of the pane, and return its lines that are new or may have changed."""
        lines = _cleaned(copy)
        after_anchor = self._after_anchor(lines)
        # With no anchor in it, the pane was cleared, wrapped anew or has scrolled past it.
        first = self._first_own(lines, now) if self._anchor is None else after_anchor or 0
        replaced = self.unsettled if after_anchor is not None or not self.settled else None
        settled_end = max(first, len(lines) - _UNSETTLED_LINES)
        self.settled.extend(lines[first:settled_end])
        self.unsettled = lines[settled_end:]
        self._anchor = _stretches(lines[:settled_end])[-max(_ANCHOR_LENGTHS) :]
        return NewLines(lines[first:], replaced)

    def _after_anchor(self, lines: list[str]) -> int | None:
        """Return the index of the line that follows the settled ones, if they are in the copy."""
        stretches = _stretches(lines)
        index = self._find_anchor(stretches)
        if index is None or not self._anchor:
            return None
        above = sum(stretch.repeats for stretch in stretches[:index])
        return above + min(stretches[index].repeats, self._anchor[-1].repeats)

    def _find_anchor(self, stretches: list[_Stretch]) -> int | None:
        """Return the index of the stretch in which the settled lines end."""
        if not self._anchor:
            return None
        texts = [stretch.text for stretch in stretches]
        for length in _ANCHOR_LENGTHS:
            anchor = [stretch.text for stretch in self._anchor[-length:]]
            for end in range(len(texts), len(anchor) - 1, -1):
                if texts[end - 1] == anchor[-1] and texts[end - len(anchor) : end] == anchor:
                    return end - 1
        return None

    def _first_own(self, lines: list[str], now: float) -> int:
        """Return the index of the job's first line in the first copy of a pane.

        A pane has no times, so the job's text begins after its command or an older job's end.
        """
        after_older_job = 0
        for index in reversed(range(len(lines))):
            if self._is_own_command(lines[index]) and not _is_job_control(lines, index):
                return index + 1
            if self._ends_an_older_job(lines[index], now):
                after_older_job = max(after_older_job, _after_ending(lines, index))
        return after_older_job

    def _is_own_command(self, line: str) -> bool:
        """Return whether a line is the command with which the user started this job."""
        words = " ".join(self._words).split()
        first_command, *later_commands = _COMMAND_END.split(line.replace('"', "").replace("'", ""))
        # In `a.py; a.py` the command stands above an older job's text too.
        if not words or any(words[0] in command for command in later_commands):
            return False
        return first_command.split()[-len(words) :] == words

    def _ends_an_older_job(self, line: str, now: float) -> bool:
        """Return whether a line is a summary, a traceback, a kill or a bar older than the job."""
        if _SUMMARY in line or TRACEBACK in line or _DEATH.search(line):
            return True
        bar = bar_in(line)
        return bar is not None and bar.seconds > now - self._started_at + START_SLACK_SECONDS


def _is_job_control(lines: list[str], index: int) -> bool:
    """Return whether a line is the shell's own repeat of a command, as after Ctrl+Z or `fg`."""
    follows_fg = index > 0 and _FOREGROUND.search(lines[index - 1])
    return bool(follows_fg or _JOB_NOTICE.match(lines[index]))


def _stretches(lines: list[str]) -> list[_Stretch]:
    return [_Stretch(text, len(list(equal))) for text, equal in groupby(lines)]


def _cleaned(copy: Sequence[str]) -> list[str]:
    return [text for line in copy if (text := line.rstrip())]


def _after_ending(lines: list[str], start: int) -> int:
    """Return the index of the first line after the ending that begins at `start`."""
    if TRACEBACK in lines[start]:
        return _after_traceback(lines, start)
    if _SUMMARY in lines[start]:
        return _after_summary(lines, start)
    return start + 1


def _after_summary(lines: list[str], start: int) -> int:
    """Return the index after a summary, its bar, and the bar and scores of a last evaluation."""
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
    """Return the index after a traceback, and the bar that a dying process draws once more."""
    end = start + 1
    while end < len(lines) and lines[end].startswith("  ") and not bar_in(lines[end]):
        end += 1
    end = min(end + 1, len(lines))
    return end + 1 if end < len(lines) and bar_in(lines[end]) else end
