"""A Run from what was found of it. No I/O."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from tsmon.formats.entries import to_number, to_step
from tsmon.formats.trainer_state import TrainerState
from tsmon.model.curves import Argument, Curves
from tsmon.model.history import EMPTY, Source
from tsmon.model.run import Checkpoint, Lineage, Problem, Run
from tsmon.runs.found import ALIKE_SECONDS, SKEW_SECONDS, Saved
from tsmon.runs.grouping import Group
from tsmon.runs.merge import Logged, Merged, merge
from tsmon.runs.timeline import timeline

_NOTHING_SAVED = Saved(None, 0.0, False, {})
_INTERVALS = ("logging_steps", "eval_steps", "save_steps")


def assemble(group: Group, directions: Mapping[str, int], earlier: Run | None = None) -> Run:
    """Build the run. Its curves are those of `earlier` if they have not changed, so their diagnosis can be kept."""
    try:
        with np.errstate(all="ignore"):
            return _assemble(group, directions, earlier)
    except Exception as error:  # A fault here must not take the other runs with it.
        problems = (*group.problems, Problem.internal(group.target.path, error))
        return replace(earlier or Run(group.target.path), name=group.name, problems=problems)


def _assemble(group: Group, directions: Mapping[str, int], earlier: Run | None) -> Run:
    own = group.saved or _NOTHING_SAVED
    saved = max(
        (own, *group.extras),
        key=lambda saved: (saved.state.step, saved.state.history.size) if saved.state else (),
    )
    state = saved.state
    merged = merge(state.history if state else EMPTY, saved.state_written_at, group.feeds)
    history = merged.history
    latest = [parts[-1] for parts in merged.parts.values()]
    state_step = state.step if state and not merged.left_state else 0
    step = max([state_step, history.last_step, *(part.attempt.reach for part in latest)])
    arguments = _arguments(saved, merged, state_step)
    max_steps = _max_steps(state, merged, arguments)
    curves = Curves(history, arguments, max_steps, state.best_metric if state else None, directions)
    if earlier and _same(earlier.curves, curves):
        curves = earlier.curves

    changed = own.changed or any(part.feed.changed for part in latest)
    copied = _copied(own, latest, state_step, changed)
    inner = [
        time
        for part in latest
        if (time := part.attempt.logged_at) is not None and part.attempt.reach >= state_step
    ]
    times = (
        inner
        if copied and inner
        else [own.wrote_at, saved.wrote_at, *(part.written_at for part in latest)]
    )
    events = merged.parts.get(Source.EVENTS, [])[-1:]
    # A process says nothing of a later attempt that keeps no event file.
    starting = any(_is_starting(part, saved, latest) for part in events)
    owner = next(
        (part.feed for part in events if starting or part.attempt.reach >= state_step), None
    )
    console = merged.parts.get(Source.CONSOLE, [])[-1:]
    ending = next(
        (part.attempt for part in console if _is_latest(part, latest, saved, copied)), None
    )
    ended = bool(ending and (ending.crash or ending.interrupted)) or bool(
        owner and owner.process_alive is False
    )
    concluded = _concluded(state, merged, step, max_steps)
    known_epochs = history.epochs[-100:][np.isfinite(history.epochs[-100:])]
    return Run(
        group.target.path,
        group.name,
        curves,
        step,
        float(known_epochs[-1]) if len(known_epochs) else _state_epoch(state),
        finished=concluded or step == max_steps,
        concluded=concluded,
        starting=starting,
        checkpoints=_checkpoints(
            group, merged, still_saving=not (copied or (ended and not changed))
        ),
        problems=tuple(group.problems),
        sources=_sources(state, latest, state_step),
        state_deleted=saved.state_deleted,
        wrote_at=max(times) or None,
        changed_while_watched=changed,
        copied=copied and not inner,
        timeline=timeline(merged, () if copied else own.save_times),
        process_alive=owner.process_alive if owner else None,
        process_seen=bool(owner and owner.process_seen),
        crash=ending.crash if ending else None,
        maybe_caught=bool(ending and ending.maybe_caught),
        interrupted=bool(ending and ending.interrupted),
        log_path=console[0].feed.path if console else None,
        log_ends=console[0].feed.ends if console else (),
        free_bytes=own.free_bytes,
        loading=group.loading,
    )


def _same(old: Curves, new: Curves) -> bool:
    if (old.arguments, old.max_steps) != (
        new.arguments,
        new.max_steps,
    ) or old.history.size != new.history.size:
        return False
    one, other = old.history, new.history
    return one is other or (
        one.keys() == other.keys()
        and np.array_equal(one.sources, other.sources)
        and np.array_equal(one.steps, other.steps)
        and np.array_equal(one.times, other.times, equal_nan=True)
        and all(
            np.array_equal(one[name].values, other[name].values, equal_nan=True) for name in one
        )
    )


def _state_epoch(state: TrainerState | None) -> float | None:
    epoch = to_number(state.fields.get("epoch")) if state else None
    return epoch if epoch is not None and np.isfinite(epoch) else None


def _arguments(saved: Saved, merged: Merged, state_step: int) -> dict[str, Argument]:
    fields = saved.state.fields if saved.state else {}
    arguments: dict[str, Argument] = {
        name: steps for name in _INTERVALS if (steps := to_step(fields.get(name)))
    }
    live = [part.attempt for part in merged.parts.get(Source.EVENTS, []) if part.attempt.arguments][
        -1:
    ]
    for attempt in live:
        arguments |= attempt.arguments
    arguments |= saved.arguments
    for attempt in live:  # Those of an attempt that has not saved yet are the newer ones.
        arguments |= attempt.arguments if (attempt.first_trained_step or 0) > state_step else {}
    return arguments


def _max_steps(
    state: TrainerState | None, merged: Merged, arguments: Mapping[str, Argument]
) -> int | None:
    attempts = [parts[-1].attempt for parts in merged.parts.values()]
    saved = state.max_steps if state else None
    unsaved = [
        a
        for a in attempts
        if state is None or merged.left_state or (a.first_trained_step or 0) > state.step
    ]
    if stated := next((attempt.max_steps for attempt in unsaved if attempt.max_steps), None):
        return stated
    history = merged.history
    if (
        saved
        and saved >= history.last_step
        and not (merged.left_state and merged.restart == history.steps[0])
    ):
        return saved
    # An event file has the number of epochs only, but each entry tells the steps in one.
    epochs, done = (
        to_number(arguments.get("num_train_epochs")),
        history.epochs[-1] if history.size else 0.0,
    )
    if unsaved and epochs and done > 0:
        return to_step(np.round(history.last_step * epochs / done)) or None
    return next((attempt.max_steps for attempt in attempts if attempt.max_steps), saved)


def _concluded(
    state: TrainerState | None, merged: Merged, step: int, max_steps: int | None
) -> bool:
    history = merged.history
    if history.size and (history.steps[history.summaries] >= step).any():
        return True
    if state is None or state.step != step or merged.left_state:
        return False
    return state.told_to_stop or step == max_steps


def _is_starting(events: Logged, saved: Saved, latest: list[Logged]) -> bool:
    began_at = events.attempt.began_at or 0.0
    others_go_on = any(
        part.attempt.history.size and part.written_at > began_at + SKEW_SECONDS for part in latest
    )
    return (
        not events.attempt.history.size and began_at > saved.state_written_at and not others_go_on
    )


def _copied(own: Saved, latest: list[Logged], state_step: int, changed: bool) -> bool:
    if any(part.attempt.began_at is not None for part in latest):
        return any(part.copied for part in latest) and not changed
    if own.copied:
        return not any(part.feed.changed for part in latest)
    # A log that went on for a while after the last save cannot have been written at the same moment.
    for attempt, feed in latest:
        if (
            attempt.clock
            and len(attempt.clock[0])
            and abs(feed.written_at - own.state_written_at) < ALIKE_SECONDS
        ):
            steps, seconds = attempt.clock
            if (
                seconds[-1] - np.interp(state_step, steps, seconds) > 5 * ALIKE_SECONDS
                and not changed
            ):
                return True
    return False


def _is_latest(console: Logged, latest: list[Logged], saved: Saved, copied: bool) -> bool:
    """Whether no attempt has begun since this log ended."""
    times = [saved.state_written_at, *(part.written_at for part in latest)]
    return copied or console.written_at >= max(times) - ALIKE_SECONDS


def _sources(
    state: TrainerState | None, latest: list[Logged], state_step: int
) -> tuple[Source, ...]:
    reaches = {part.attempt.source: part.attempt.history.last_step for part in latest}
    reaches |= {Source.STATE: state_step - 1} if state else {}
    return tuple(sorted(reaches, key=lambda source: (-reaches[source], source)))


def _checkpoints(group: Group, merged: Merged, still_saving: bool) -> tuple[Checkpoint, ...]:
    own = group.saved or _NOTHING_SAVED
    found = [
        *own.checkpoints,
        *(extra.as_checkpoint for extra in group.extras if extra.as_checkpoint),
    ]
    if own.as_checkpoint and group.target.path.name.startswith("checkpoint-"):
        found.append(own.as_checkpoint._replace(numbered=True))
    for index, checkpoint in enumerate(found):
        if checkpoint.saving and not still_saving:
            found[index] = checkpoint._replace(saving=False)
        elif (
            merged.left_state and checkpoint.step >= (merged.restart or 0) and not checkpoint.saving
        ):
            if (
                checkpoint.written_at > own.state_written_at
                and checkpoint.step <= merged.history.last_step
            ):
                continue  # The new attempt's own, though it repeats the old one's losses.
            fresh_start = merged.history.size and merged.restart == merged.history.steps[0]
            lineage = (
                Lineage.FOREIGN
                if fresh_start or checkpoint.lineage is Lineage.FOREIGN
                else Lineage.ABANDONED
            )
            found[index] = checkpoint._replace(lineage=lineage)
    return tuple(sorted(found, key=lambda checkpoint: (checkpoint.step, not checkpoint.numbered)))
