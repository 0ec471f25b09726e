"""Asks a job that runs under `tsmon run --control` to save or to stop, and waits until it has."""

import math
import time
from collections.abc import Callable
from pathlib import Path

from tsmon.actions.at_risk import AtRisk, at_risk
from tsmon.actions.errors import NotDoneError
from tsmon.actions.keep import keep
from tsmon.formats.recorder_file import RecorderParser
from tsmon.machine.processes import exists
from tsmon.model.evidence.job import Job, Recorder
from tsmon.model.evidence.ranks import Rank, Ranks, Reply
from tsmon.model.recording import RECORDER
from tsmon.model.report import Report, State
from tsmon.model.run import Run
from tsmon.probes.heartbeat import FAR_SECONDS, is_near
from tsmon.recorder.names import SAVE, STOP
from tsmon.storage.store import Store
from tsmon.storage.tail import Tail

_POLL_SECONDS = 0.1
_PIECES_AT_ONCE = 16
_NEXT_TIME = "Next time start it as `tsmon run --control -- COMMAND`"


def why_not(report: Report, action: str) -> str | None:
    """Why a run's job cannot be asked to `save` or `stop`, or None if it can."""
    run, state, ranks = report.run, report.status.state, report.run.find(Ranks)
    cannot = f"{run.name} cannot be asked to {action}"
    if state not in (State.RUNNING, State.WAITING, State.HUNG, State.UNFINISHED):
        return f"{cannot}: it is not running; its state is {state}"
    if ranks is None:
        return f"{cannot}: {_why_unrecorded(run)}"
    if ranks.first.has_ended:
        return f"{cannot}: its training has ended"
    if not ranks.first.has_control:
        return f"{cannot}: its job was started without --control. {_NEXT_TIME}"
    if ranks.first.number:
        return f"{cannot}: only rank 0 takes requests, and its recording is not in this folder"
    if state is State.HUNG:
        return f"{cannot}: it hangs, and a job takes requests only at the end of a step"
    harm = _harm_of(report, ranks.first, action)
    return f"{cannot}: {harm}" if harm else None


def _why_unrecorded(run: Run) -> str:
    """Return why a run's job has no recording, with the cure if there is one."""
    job = run.find(Job)
    if job and job.recorder is Recorder.EXPECTED:
        return "its job has not called `Trainer.train`. Some trainers, such as TRL's PPO, never do"
    return f"its job is not recorded. {_NEXT_TIME}"


def _harm_of(report: Report, rank: Rank, action: str) -> str | None:
    """Why a job that takes requests would do harm in obeying this one, or None."""
    keep_first = "`tsmon keep --healthy` keeps its last healthy checkpoint"
    if action == SAVE and rank.nan_weights_step is not None:
        return f"its weights are NaN. {keep_first}"
    if rank.checks_weights:
        return None
    if report.run.arguments.get("save_strategy") == "best":
        return 'its recorder cannot force a save under save_strategy="best"'
    if _may_have_nan_weights(report, rank):
        return (
            f"its weights may be NaN, and its recorder would save them. {keep_first}; then end "
            "the job with Ctrl+C or scancel"
        )
    return None


def _may_have_nan_weights(report: Report, rank: Rank) -> bool:
    """Return whether a run's latest loss or grad norm is NaN, and an error says that this lasts."""
    has_nan_loss = rank.nans is not None and rank.nans.last >= rank.step
    logged = (report.run.curves.loss, report.run.curves.grad_norm)
    has_nan_log = any(series and not math.isfinite(series.last) for series in logged)
    return (has_nan_loss or has_nan_log) and any(finding.spoils for finding in report.findings)


def has_nan_weights(report: Report) -> bool:
    """Return whether a run's job has found its weights to be NaN, and so will stop with no save."""
    ranks = report.run.find(Ranks)
    return ranks is not None and ranks.first.nan_weights_step is not None


def to_keep_first(report: Report) -> list[AtRisk]:
    """Return the checkpoints that `request` copies before it asks the job."""
    return [] if has_nan_weights(report) else at_risk(report)


def request(
    report: Report,
    action: str,
    on_waiting: Callable[[Rank], None],
    on_keeping: Callable[[AtRisk], None] = lambda _: None,
) -> Reply:
    """Have a run's job `save` or `stop`, and return its answer once it has.

    A best or last healthy checkpoint that the save would delete is kept first. Raises NotDoneError
    if that fails or the job does not obey. An interruption withdraws the request.
    """
    if reason := why_not(report, action):
        raise NotDoneError(reason)
    for risk in to_keep_first(report):
        on_keeping(risk)
        try:
            keep(report.run.path, risk.checkpoint, None, lambda *_: None, is_live=True)
        except (NotDoneError, OSError) as error:
            raise NotDoneError(
                f"{report.run.name} was not asked to {action}, since the save would delete "
                f"{risk.text}, which could not be kept: {error}"
            ) from error
    recordings = (recording for recording in report.run.recordings if recording.kind == RECORDER)
    return _ask(next(recordings).origin.path, action, on_waiting)


def _ask(path: Path, action: str, on_waiting: Callable[[Rank], None]) -> Reply:
    """Put a request beside the first rank's recording at `path`, and wait for the answer."""
    listener = _Listener(path)
    replies = listener.rank().replies
    request_file = path.with_suffix(f".{action}")
    request_file.touch()
    try:
        while True:
            # Asked first, so that the reading below has the last words of a job that has gone.
            is_gone = listener.is_gone()
            rank = listener.rank()
            reply = _reply_to(action, rank) if rank.replies > replies else None
            has_ended = is_gone or rank.has_ended
            if reply and (reply.action != STOP or has_ended):
                _reject_nan_checkpoint(reply, rank)
                return reply
            if has_ended:
                raise NotDoneError(
                    f"the job has ended at step {rank.step}, before it could {action}"
                )
            on_waiting(rank)
            time.sleep(_POLL_SECONDS)
    finally:
        request_file.unlink(missing_ok=True)


def _reply_to(action: str, rank: Rank) -> Reply | None:
    """Return a rank's latest answer, if that fulfils this request.

    A refusal raises NotDoneError.
    """
    reply = rank.last_reply
    if reply is None:
        return None
    if reply.refusal and reply.action == action:
        raise NotDoneError(f"the job will not {action}: {reply.refusal}")
    # The checkpoint of somebody else's stop does for a save.
    is_fulfilled = reply.action == action or (action == SAVE and reply.has_saved)
    return reply if is_fulfilled and not reply.refusal else None


def _reject_nan_checkpoint(reply: Reply, rank: Rank) -> None:
    """Raise NotDoneError if the weights had turned NaN by the step that the job has saved."""
    if reply.has_saved and rank.nan_weights_step and rank.nan_weights_step <= (reply.step or 0):
        raise NotDoneError(
            f"the weights turned NaN just as the job saved checkpoint-{reply.step}, so do not use "
            "it. `tsmon checkpoints --healthy` prints the last healthy one"
        )


class _Listener:
    """Follows the recording of the rank that takes requests."""

    def __init__(self, path: Path) -> None:
        self._tail = Tail(Store(), path, is_text=True)
        self._parser = RecorderParser(path.name)
        self._heard_at = time.monotonic()
        self._was_seen = False

    def rank(self) -> Rank:
        """Return the rank as of the last line that it has written."""
        while pieces := self._tail.read(_PIECES_AT_ONCE).pieces:
            self._heard_at = time.monotonic()
            for piece in pieces:
                self._parser.feed(piece)
        return self._parser.rank

    def is_gone(self) -> bool:
        """Return whether the process has ended, or on another node whether its heartbeat has."""
        process = self._parser.rank.process
        if process and is_near(process):
            if exists(process):
                self._was_seen = True
                return False
            if self._was_seen:
                return True
        return time.monotonic() - self._heard_at > FAR_SECONDS
