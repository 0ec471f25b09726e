from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tsmon.health import learning_rate, stats
from tsmon.health.rule import Detection, curve_rule
from tsmon.health.stretch import Stretch
from tsmon.health.training import evaluation_got_better, lacks_its_start, ordinary_loss
from tsmon.model.curves import Curves
from tsmon.model.history import Floats, Series
from tsmon.text.numbers import number

# Stairs at epochs and changes in the data mix move a healthy loss by less than this.
RISE_OF_BEST = 0.5
# Near 0 a loss doubles by chance, so the rise must also matter beside where the run began.
RISE_OF_START = 0.2
START_LOGS = 5
# A log of a resume begins far below where the run did, so there the loss must double.
RISE_WITHOUT_START = 0.1
# Small batches make a healthy loss swing widely.
RISE_IN_NOISES = 3
# The noise is measured this far to each side of the onset, since it changes with the level.
NOISE_BLOCKS = 2
NOISE_LOGS = 10
# One high block is a spike.
LASTING_BLOCKS = 2
# The loss is normal within this share of the rise that fires. The gap prevents flicker.
NORMAL_SHARE = 0.5
# A low block is partly luck. It counts if the next holds it, or if this many falls lead to it.
DESCENT_BLOCKS = 3
# `group_by_length` makes a sawtooth with teeth of 50 steps, none far higher than those before. A
# tooth that has passed is known to be short, so it may be higher.
TOOTH_STEPS = 50
ONGOING_TOOTH_HEIGHT = 1.5
PASSED_TOOTH_HEIGHT = 3
# Weights that were not loaded give nearly the whole rise at once; too high a rate builds it up.
JUMP_SHARE = 0.7
# A peak is named apart if it is this many times as far above the best as the level that is named.
PEAK_FACTOR = 1.25

PAGE = f"""
The training loss stays well above the best level that it had reached.

Why it matters: What was learnt is being lost.

Fires on: {LASTING_BLOCKS} blocks in a row that are above the run's best level by three margins:
{RISE_OF_BEST:.0%} of that level, {RISE_OF_START:.0%} of the starting loss, and {RISE_IN_NOISES}
times the noise. A level counts as reached once two blocks are at it, or the loss has fallen
{DESCENT_BLOCKS} times in a row to get there. The finding stays active until a block is back within
{NORMAL_SHARE:.0%} of the larger of the first two margins. In a log that lacks its start, the rise
must be as large as the first logged loss, and above {RISE_WITHOUT_START}.

Stays quiet on: Noise at tiny values, small noisy batches, and the losses of GRPO and PPO. It
ignores a rise after which every eval loss is better than any before the rise. It also ignores a
rise of under {TOOTH_STEPS} steps, as `group_by_length` causes, that stays below
{ONGOING_TOOTH_HEIGHT} times the highest earlier block, or {PASSED_TOOTH_HEIGHT} times once it has
passed.

What to do: Resume from before the onset with a lower learning rate. If the loss jumped right after
a checkpoint, suspect a resume that did not load the trained weights, and look for missing-key
warnings.
"""


class Blocks(NamedTuple):
    """The loss in blocks. Each array has a value for each block."""

    loss: Series
    size: int
    medians: Floats
    best: Floats
    """The best level up to that block."""
    margins: Floats
    """How far above the best level a block must be to count as high."""


class Rise(NamedTuple):
    """A stretch in which the loss was well above its best level."""

    stretch: Stretch
    best: float
    level: float
    """Where the loss is now, or while the rise lasted if it has passed."""


class Peak(NamedTuple):
    """The highest point of the loss, with words for when it came."""

    level: float
    step: int
    when: str


@curve_rule("diverging-loss", "error", PAGE, spoils=True)
def diverging_loss(curves: Curves) -> Iterator[Detection]:
    """Flag a loss that has risen well above its best, unless the evaluation got better."""
    loss = ordinary_loss(curves)
    if loss is None or len(loss) <= LASTING_BLOCKS:
        return
    blocks = _in_blocks(curves, loss)
    starts, ends = stats.runs_of(blocks.medians - blocks.best > blocks.margins)
    rises = []
    for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
        rise = _rise(blocks, start, end)
        if rise is None or evaluation_got_better(curves, rise.stretch.first_step):
            continue
        rises.append(rise)
        if rise.stretch.ongoing:  # Any later high blocks belong to this rise.
            break
    if rises:
        yield _detection(curves, blocks, rises)


def _in_blocks(curves: Curves, loss: Series) -> Blocks:
    """Return the loss in blocks, with the best level and the margin at each."""
    size = stats.block_size(len(loss))
    medians = stats.block_medians(loss.values, size)
    best = _best_so_far(medians, size)
    start = stats.median(loss.values[: min(size, START_LOGS)])
    least = RISE_OF_START * abs(start)
    if lacks_its_start(curves):
        least = max(abs(start), RISE_WITHOUT_START)
    margins = np.maximum(RISE_OF_BEST * np.abs(best), least)
    return Blocks(loss, size, medians, best, margins)


def _best_so_far(medians: Floats, size: int) -> Floats:
    """Return for each block the lowest level that the loss had really held by then."""
    # The first block has none before it. A full one vouches for itself; a small one needs the next.
    first = medians[0] if size >= stats.USUAL_BLOCK else medians[1]
    previous = np.append(first, medians[:-1])
    recent_falls = np.convolve(medians < previous, np.ones(DESCENT_BLOCKS))[: len(medians)]
    held = np.where(recent_falls == DESCENT_BLOCKS, medians, np.maximum(medians, previous))
    return np.minimum.accumulate(held)


def _rise(blocks: Blocks, start: int, end: int) -> Rise | None:
    """Return the rise that some high blocks belong to, or None for a spike, noise or a sawtooth."""
    if end - start < LASTING_BLOCKS:
        return None
    best, high = float(blocks.best[start]), blocks.medians[start:end]
    highest_normal = best + NORMAL_SHARE * blocks.margins[start]
    last_normal = stats.after_last(blocks.medians[:start] <= highest_normal) - 1

    # The height only grows, so this verdict does not come and go as the loss eases.
    height = stats.highest_held(high, LASTING_BLOCKS) - best
    if height < RISE_IN_NOISES * _noise_around(blocks, last_normal, start):
        return None

    climb = blocks.loss.values[last_normal * blocks.size : (start + 1) * blocks.size]
    onset = last_normal * blocks.size + stats.turning_point(climb > highest_normal)
    normal_again = np.flatnonzero(blocks.medians[end:] <= highest_normal)
    if len(normal_again):
        stretch = Stretch(blocks.loss, onset, (end + int(normal_again[0])) * blocks.size)
        rise = Rise(stretch, best, stats.median(high))
    else:
        stretch = Stretch.to_the_end(blocks.loss, onset)
        rise = Rise(stretch, best, stretch.level)
    if _is_tooth(stretch, stats.median(high), earlier=blocks.medians[: last_normal + 1]):
        return None
    return rise


def _noise_around(blocks: Blocks, first: int, last: int) -> float:
    """Return the noise of the logs in and around some blocks."""
    reach = max(NOISE_BLOCKS * blocks.size, NOISE_LOGS)
    start, end = max(0, first * blocks.size - reach), last * blocks.size + reach
    return stats.noise(blocks.loss.values[start:end])


def _is_tooth(stretch: Stretch, level: float, earlier: Floats) -> bool:
    """Return whether a rise is short and low enough to be a tooth of `group_by_length`."""
    height = ONGOING_TOOTH_HEIGHT if stretch.ongoing else PASSED_TOOTH_HEIGHT
    return stretch.span < TOOTH_STEPS and level < height * earlier.max()


def _detection(curves: Curves, blocks: Blocks, rises: list[Rise]) -> Detection:
    """Return the detection for the latest rise, which also names the worst moment of all."""
    rise = rises[-1]
    onset = rise.stretch.first_step
    message = (
        f"Loss rose from {number(rise.best, 3)} to {number(rise.level, 3)} {rise.stretch.when}"
    )
    # If the first rise came at a high rate, a later one does not clear the rate.
    advice = learning_rate.advice_on_instability(curves, rises[0].stretch.first_step)
    if (saved_at := _checkpoint_before_jump(curves, rise)) is not None:
        message += f", in one jump after the checkpoint of step {saved_at}"
        advice = (
            "A resume probably did not load the trained weights. Look for missing-key warnings in "
            "its log.",
        )
    elif restart := learning_rate.restart_before(curves, onset):
        message += f", after the learning rate jumped {restart}"
        advice = (learning_rate.advice_on_restart(restart),)
    message += "." if rise.stretch.ongoing else ", and then recovered."

    if peak := _other_peak(blocks, rises):
        message += f" It was worst {peak.when}, at {number(peak.level, 3)}"
        if restart := learning_rate.restart_before(curves, peak.step):
            message += f", after the learning rate jumped {restart}"
            advice = (learning_rate.advice_on_restart(restart),)
        message += "."
    return Detection.over(rise.stretch, message, advice)


def _other_peak(blocks: Blocks, rises: list[Rise]) -> Peak | None:
    """Return the highest block since the first rise, unless the latest rise is about as high."""
    first, latest = rises[0].stretch.start // blocks.size, rises[-1]
    top = first + int(blocks.medians[first:].argmax())
    level, index = float(blocks.medians[top]), top * blocks.size + blocks.size // 2
    if level - latest.best <= PEAK_FACTOR * (latest.level - latest.best):
        return None
    for earlier in rises[:-1]:
        if earlier.stretch.start <= index < earlier.stretch.end:
            return Peak(level, earlier.stretch.first_step, f"in a rise {earlier.stretch.when}")
    step = int(blocks.loss.steps[index])
    return Peak(level, step, f"near step {step}")


def _checkpoint_before_jump(curves: Curves, rise: Rise) -> int | None:
    """Return the step of a checkpoint, if the loss made its rise in the first log after it."""
    interval = curves.arguments.get("save_steps")
    if not isinstance(interval, int) or interval <= 1:
        return None
    loss, onset = rise.stretch.series, rise.stretch.start
    before = max(0, onset - 1)
    step = int(loss.steps[before])
    jumped = loss.values[onset] - loss.values[before] > JUMP_SHARE * (rise.level - rise.best)
    # Where every log follows a save, that this one does is no evidence.
    logs_between_saves = rise.stretch.first_step - step < interval
    if jumped and step % interval == 0 and logs_between_saves:
        return step
    return None
