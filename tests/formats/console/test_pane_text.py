"""Which lines of a pane are the job's, and which of those are new."""

import pytest

from tests.support.consoles import bar
from tsmon.formats.console.pane_text import NewLines, Transcript

COMMAND = "python train.py --name a b"
NOW = 100


def transcript_after(*copies):
    transcript = Transcript(["train.py", "--name", "a b"], started_at=0)
    for copy in copies:
        transcript.take(list(copy), NOW)
    return transcript


OPENINGS = {
    "quotes": (["old", '$ python train.py --name "a b"'], []),
    "the last of two": ([f"$ {COMMAND}", "old", f"$ {COMMAND} &"], []),
    "after an older job": (["Killed", "old", f"$ {COMMAND}"], []),
    "two older jobs": (["Killed", "old", "Killed"], []),
    "other arguments": ([], ["first", f"$ {COMMAND} c"]),
    "twice on a line": ([], ["first", f"$ {COMMAND}; {COMMAND}"]),
    "twice among three": ([], ["first", f"$ {COMMAND}; ls; {COMMAND}"]),
    "at the top, with fg far below": ([COMMAND], ["first", "$ fg"]),
    "after %1": ([f"$ {COMMAND}"], ["first", "$ %1", COMMAND]),
    "a bar as old as the job": ([], [bar(5, 9, NOW + 5)]),
}


@pytest.mark.parametrize(("above", "own"), OPENINGS.values(), ids=OPENINGS)
def test_a_jobs_text_begins_after_its_command_or_an_older_jobs_end(above, own):
    assert transcript_after([*above, *own]).lines == own


def test_a_job_with_no_command_has_the_whole_pane():
    transcript = Transcript([], started_at=0)
    assert transcript.take(["a", ";", "b"], NOW).lines == ["a", ";", "b"]


# Each letter is a line. The last two lines of a copy may still be drawn anew.
COPIES = {
    "nothing settled": ("ab", "abc", "abc", "ab", False),
    "more lines": ("abcd", "abcdef", "cdef", "cd", True),
    "scrolled": ("abcde", "cdefg", "defg", "de", True),
    "scrolled away": ("abcd", "efgh", "efgh", None, False),
    "a line comes again": ("abcd", "abcdbe", "cdbe", "cd", True),
    "the same lines come again": ("abcd", "abxabcde", "cde", "cd", True),
    "equal lines": ("axxxx", "axxxxxx", "xxxx", "xx", True),
    "equal lines above": ("xxbcd", "xxbcde", "cde", "cd", True),
    "equal lines from the top": ("axxxx", "xxxxx", "xxx", "xx", False),
    "fewer equal lines": ("axxxcd", "xxcde", "cde", "cd", False),
}


@pytest.mark.parametrize(
    ("first", "second", "new", "replaced", "follows_on"), COPIES.values(), ids=COPIES
)
def test_the_new_lines_are_those_after_the_settled_ones(first, second, new, replaced, follows_on):
    transcript = transcript_after(first)
    assert transcript.follows_on(list(second)) is follows_on
    assert transcript.take(list(second), NOW) == NewLines(list(new), replaced and list(replaced))
