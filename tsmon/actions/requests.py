"""Asks a job that runs under `tsmon run --control` to save or to stop, and waits until it has."""

import time
from collections.abc import Callable
from pathlib import Path

from tsmon.actions.errors import NotDoneError
from tsmon.formats.recorder_file import RecorderParser
from tsmon.machine.processes import exists
from tsmon.model.ranks import Rank, Ranks
from tsmon.model.recording import RECORDER
from tsmon.model.report import Report, State
from tsmon.probes.heartbeat import FAR_SECONDS, is_near
from tsmon.recorder.names import SAVE, STOP
from tsmon.storage.store import Store
from tsmon.storage.tail import Tail

_POLL_SECONDS = 0.1
_PIECES_AT_ONCE = 16
_NEXT_TIME = "Next time start it as `tsmon run --control -- COMMAND`"


def why_not(report: Report, action: str) -> str | None:
    """None if the run's job can be asked."""
    run, state, ranks = report.run, report.status.state, report.run.find(Ranks)
    cannot = f"{run.name} cannot be asked to {action}"
    if state not in (State.RUNNING, State.WAITING, State.HUNG, State.UNFINISHED):
        return f"{cannot}: it is not running, but {state}"
    if ranks is None:
        return f"{cannot}: its job has no recorder in it. {_NEXT_TIME}"
    if ranks.first.has_ended:
        return f"{cannot}: its training has ended"
    if not ranks.first.has_control:
        return f"{cannot}: its job was started without --control. {_NEXT_TIME}"
    if ranks.first.number:
        return f"{cannot}: only rank 0 takes requests, and its recording is not in this folder"
    if state is State.HUNG:
        return f"{cannot}: it hangs, and a job takes requests only at the end of a step"
    return None


def request(report: Report, action: str, on_waiting: Callable[[Rank], None]) -> int:
    """Gives the step of the new checkpoint. If this is interrupted, the request is withdrawn."""
    if reason := why_not(report, action):
        raise NotDoneError(reason)
    path = next(one.origin.path for one in report.run.recordings if one.kind == RECORDER)
    listener = _Listener(path)
    replies = listener.rank().replies
    letter = path.with_suffix(f".{action}")
    letter.touch()
    try:
        while True:
            # Asked first, so that the reading below has the last words of a job that has gone.
            is_gone = listener.is_gone()
            rank = listener.rank()
            step = _outcome(rank, action, has_replied=rank.replies > replies)
            if step is not None:
                return step
            if is_gone or rank.has_ended:
                raise NotDoneError(
                    f"the job has ended at step {rank.step}, before it could {action}"
                )
            on_waiting(rank)
            time.sleep(_POLL_SECONDS)
    finally:
        letter.unlink(missing_ok=True)


def _outcome(rank: Rank, action: str, *, has_replied: bool) -> int | None:
    reply = rank.last_reply if has_replied else None
    if reply and reply.refusal and reply.action == action:
        raise NotDoneError(f"the job will not {action}: {reply.refusal}")
    # A stop saves too.
    if reply and not reply.refusal and action in (reply.action, SAVE):
        return reply.step if reply.action != STOP or rank.has_ended else None
    return None


class _Listener:
    def __init__(self, path: Path) -> None:
        self._tail = Tail(Store(), path, is_text=True)
        self._parser = RecorderParser(path.name)
        self._heard_at = time.monotonic()
        self._was_seen = False

    def rank(self) -> Rank:
        while pieces := self._tail.read(_PIECES_AT_ONCE).pieces:
            self._heard_at = time.monotonic()
            for piece in pieces:
                self._parser.feed(piece)
        return self._parser.rank

    def is_gone(self) -> bool:
        process = self._parser.rank.process
        if process and is_near(process):
            if exists(process):
                self._was_seen = True
                return False
            if self._was_seen:
                return True
        return time.monotonic() - self._heard_at > FAR_SECONDS
