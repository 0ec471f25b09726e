from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tsmon.health import learning_rate
from tsmon.health.rule import Detection, curve_rule
from tsmon.health.stats import block_medians, median, noise
from tsmon.health.stretch import Stretch
from tsmon.health.training import lacks_its_start, ordinary_loss
from tsmon.model.curves import Curves
from tsmon.model.history import Floats, Ints, Series
from tsmon.text.numbers import counted, number

# Enough logs for a steady level, and few enough to follow a falling loss.
LEVEL_LOGS = 10
# A loss has heavy tails, so healthy runs pass three or four deviations all the time.
LEAP_IN_NOISES = 6
# The noise takes more logs to measure than the level.
NOISE_LOGS = 30
# A smooth loss passes even six deviations with a bump that harms nothing. So a leap must also be
# large beside its level and, where that is near 0, beside the start.
LEAP_OF_LEVEL = 0.3
LEAP_OF_START = 0.1
START_LOGS = 3
# More leaps than a few, and than one in so many logs, are the noise of small batches.
FEW_LEAPS = 3
LOGS_PER_LEAP = 100
# Such noise does not stay high for this many logs in a row.
LONG_LEAP_LOGS = 10
# Each one that is examined costs a median and a noise.
MOST_EXAMINED = 50
# The loss is back once it is within this share of the leap that fires.
BACK_SHARE = 0.5
# One high log is one bad batch.
LASTING_LOGS = 2
# Hard batches recur, so only a new high is a warning.
RECENT_LOGS = 100
NEW_HIGH_FACTOR = 1.2

PAGE = f"""
The training loss leapt far outside its own noise.

Why it matters: A lone spike is usually one bad batch. One that does not pass can be the start of a
divergence.

Fires on: A loss that is above the median of the {LEVEL_LOGS} logs before it by three margins:
{LEAP_OF_LEVEL:.0%} of that median, {LEAP_OF_START:.0%} of the starting loss, and {LEAP_IN_NOISES}
times the noise. The noise is measured over the whole run and over the last {NOISE_LOGS} logs. Such
a spike is a note. It becomes a warning once it has lasted {LASTING_LOGS} logs, if it is
{NEW_HIGH_FACTOR - 1:.0%} above the highest of the last {RECENT_LOGS} logs. The warning ends when
the loss is back within {BACK_SHARE:.0%} of the margin. A log that lacks its start gets only the
note.

Stays quiet on: The losses of GRPO and PPO, and runs with small noisy batches. A run counts as noisy
if it has more than {FEW_LEAPS} such spikes and more than one in {LOGS_PER_LEAP} logs, unless a few
of them last {LONG_LEAP_LOGS} logs.

What to do: Nothing, if it passed. If spikes repeat, look at the batches at those steps, and lower
the learning rate.
"""


class Leaps(NamedTuple):
    """The logs that lie well above the level before them."""

    places: Ints
    heights: Floats


class Spike(NamedTuple):
    """A stretch of high losses that began with a leap."""

    stretch: Stretch
    level: float
    """The loss before it."""

    @property
    def top(self) -> float:
        return float(self.stretch.values[0])


@curve_rule(
    "loss-spike", "warning", PAGE, follows=("diverging-loss", "back-at-chance"), spoils=False
)
def loss_spike(curves: Curves) -> Iterator[Detection]:
    """Flag sudden leaps of the loss, unless they are so many that they are its usual noise."""
    loss = ordinary_loss(curves)
    if loss is None or len(loss) <= LEVEL_LOGS:
        return
    start = median(loss.values[:START_LOGS])
    leaps = _leaps(loss.values, least=LEAP_OF_START * abs(start))
    if not len(leaps.places):  # As in most runs, which are spared the measuring of their noise.
        return
    least_leap = max(LEAP_IN_NOISES * noise(loss.values), LEAP_OF_START * abs(start))
    high = leaps.places[leaps.heights > least_leap]
    follows_a_normal_log = np.diff(high, prepend=-1) > 1
    suspects = high[follows_a_normal_log]
    most_leaps = max(FEW_LEAPS, len(loss) // LOGS_PER_LEAP)
    examined = [_spike_at(loss, index, least_leap) for index in suspects[-MOST_EXAMINED:].tolist()]
    spikes = [spike for spike in examined if spike is not None]
    if len(suspects) > most_leaps:
        spikes = [spike for spike in spikes if spike.stretch.length >= LONG_LEAP_LOGS]
    if 0 < len(spikes) <= most_leaps:
        yield _detection(curves, spikes)


def _leaps(values: Floats, least: float) -> Leaps:
    """Return the logs that are well above the last whole window before them.

    That is a quick first look, and `_spike_at` examines each one properly.
    """
    later = values[LEVEL_LOGS:]
    levels = np.repeat(block_medians(values, LEVEL_LOGS), LEVEL_LOGS)[: len(later)]
    heights = later - levels
    found = np.flatnonzero(heights > least)
    found = found[heights[found] > LEAP_OF_LEVEL * np.abs(levels[found])]
    return Leaps(found + LEVEL_LOGS, heights[found])


def _spike_at(loss: Series, index: int, least_leap: float) -> Spike | None:
    """Return the spike that begins at a log, if that is far above the logs right before it."""
    level = median(loss.values[index - LEVEL_LOGS : index])
    recent_noise = noise(loss.values[max(0, index - NOISE_LOGS) : index])
    margin = max(LEAP_OF_LEVEL * abs(level), least_leap, LEAP_IN_NOISES * recent_noise)
    if loss.values[index] - level <= margin:
        return None
    back = np.flatnonzero(loss.values[index:] - level <= BACK_SHARE * margin)
    end = index + int(back[0]) if len(back) else len(loss)
    return Spike(Stretch(loss, index, end), level)


def _is_alarming(spike: Spike) -> bool:
    """Return whether a spike has lasted, is still going on, and set a new high."""
    high = spike.stretch
    if not high.ongoing or high.length < LASTING_LOGS:
        return False
    recent_peak = high.series.values[max(0, high.start - RECENT_LOGS) : high.start].max()
    return bool(spike.top > NEW_HIGH_FACTOR * recent_peak)


def _detection(curves: Curves, spikes: list[Spike]) -> Detection:
    """Return the detection for the first alarming spike, or else for the largest."""
    # Without the starting loss, nothing shows whether a leap from near 0 matters.
    alarming = None if lacks_its_start(curves) else next(filter(_is_alarming, spikes), None)
    spike = alarming or max(spikes, key=lambda spike: spike.top - spike.level)
    message = (
        f"Loss spiked from {number(spike.level, 3)} to {number(spike.top, 3)} "
        f"at step {spike.stretch.first_step}"
    )
    if alarming:
        message += " and is still high"
    elif not spike.stretch.ongoing:
        message += " and came back"
    if len(spikes) > 1:
        message += f" ({counted(len(spikes), 'spike')} in all)"
    advice = _advice(curves, spike.stretch, len(spikes))
    return Detection.over(spike.stretch, f"{message}.", advice, "warning" if alarming else "note")


def _advice(curves: Curves, high: Stretch, count: int) -> str:
    if restart := learning_rate.restart_before(curves, high.first_step):
        return f"The learning rate jumped {restart}, which is the likely cause."
    if high.ongoing and high.length >= LASTING_LOGS:
        return (
            "If the loss does not recover, resume from before the spike. Look at the data at that "
            "step."
        )
    if high.length > LASTING_LOGS:
        return f"The loss took {high.length} logs to recover. Look at the data at those steps."
    if count > 1:
        return "Bad batches are the likely cause. Look at the data at those steps."
    return "A bad batch is the likely cause. One spike does no harm if the loss recovers."
