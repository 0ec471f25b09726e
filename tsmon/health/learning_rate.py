"""What a run's learning rate did, and whether it can be blamed for a fault."""

from typing import NamedTuple

import numpy as np

from tsmon.health.stretch import between
from tsmon.model.curves import Curves
from tsmon.model.history import Floats, Ints, Series
from tsmon.model.report import RateGuess, Sentences
from tsmon.text.numbers import number

# The warmup is over once the rate is this near its peak, which a log may just miss.
PEAK_SHARE = 0.99
# A model that has stood twice the present rate is not being upset by it.
DECAYED_SHARE = 0.5
# A restart takes some steps to do its harm, up to this share of the run so far.
AFTERMATH_SHARE = 0.15
# A smaller jump than this is no shock.
RESTART_FACTOR = 2
# A fault within this many warmups may come from too short a one.
EARLY_WARMUPS = 2
# A warmup of this share of the run is as long as warmups usefully get.
LONG_WARMUP_SHARE = 0.1

# Smaller changes come from rounding, and would not show in the loss. A real resume moved it by 5%.
LEAST_CHANGE = 0.02
# A smooth schedule's slope changes little from one log to the next.
PLUNGE_FACTOR = 4
# With fewer logs there is no curve to leave.
LEAST_LOGS = 4

# Fine-tunes use 1e-5 to 3e-4, and pre-training and adapters up to a few times 1e-3. Training on
# pairs or rewards uses rates 20 times as low.
FAR_TOO_HIGH = 0.01
NOT_TOO_LOW = 3e-4
NOT_TOO_HIGH = 1e-5
FAR_TOO_LOW = 1e-6
ALIGNMENT_FACTOR = 20
# These take rates of 0.1 or 1 by design.
_OTHER_SCALES = ("sgd", "adafactor", "prodigy", "dadapt", "prompt_tuning", "prefix_tuning")


class Jump(NamedTuple):
    """A sudden change of the learning rate from one log to the next."""

    step: int
    before: float
    after: float

    def __str__(self) -> str:
        return f"from {number(self.before, 3)} to {number(self.after, 3)} at step {self.step}"


def peak_step(curves: Curves) -> int:
    """Return the step at which the logged rate first reached its highest value so far."""
    if curves.learning_rate is None or not curves.learning_rate.finite:
        return 0
    rate = curves.learning_rate.finite
    first_at_peak = np.argmax(rate.values >= PEAK_SHARE * rate.values.max())
    return int(rate.steps[first_at_peak])


def warmup_steps(curves: Curves) -> float | None:
    """Return the length of the warmup as the arguments state it.

    Transformers 5 takes a `warmup_steps` below 1 as a share of the run.
    """
    steps = curves.number("warmup_steps") or 0
    if steps >= 1:
        return steps
    share = steps or curves.number("warmup_ratio")
    return share * curves.max_steps if share and curves.max_steps else None


def jumps(rate: Series) -> Ints:
    """Return the indexes of the logs at which a finite rate left its curve."""
    if len(rate) < LEAST_LOGS:
        return np.zeros(0, np.int64)
    changes = np.diff(rate.values)
    is_large = np.abs(changes) > LEAST_CHANGE * np.maximum(rate.values[:-1], rate.values[1:])
    # The third log is the first that has a slope before its own.
    large = np.flatnonzero(is_large[1:]) + 2
    earlier, slope, later = (_slopes_to(rate, large + offset) for offset in (-1, 0, 1))
    rises = (earlier < 0) & (slope > 0)
    plunges = (earlier < 0) & (later < 0) & (slope < PLUNGE_FACTOR * np.minimum(earlier, later))
    return large[rises | plunges]


def _slopes_to(rate: Series, logs: Ints) -> Floats:
    """Return the rate's change per step into each of some logs, and 0 for a log past the last."""
    ends = np.minimum(logs, len(rate) - 1)
    steps = np.maximum(rate.steps[ends] - rate.steps[logs - 1], 1)
    slopes: Floats = (rate.values[ends] - rate.values[logs - 1]) / steps
    return slopes


def jump_at(rate: Series, index: int) -> Jump:
    """Return the change of the rate into the log with this index."""
    return Jump(int(rate.steps[index]), float(rate.values[index - 1]), float(rate.values[index]))


def restart_before(curves: Curves, step: int) -> Jump | None:
    """Return the latest steep rise of the rate that came shortly before a step."""
    if curves.learning_rate is None:
        return None
    rate = curves.learning_rate.finite
    found = jumps(rate)
    is_recent = (rate.steps[found] <= step) & (rate.steps[found] >= (1 - AFTERMATH_SHARE) * step)
    is_steep = rate.values[found] > RESTART_FACTOR * rate.values[found - 1]
    restarts = found[is_recent & is_steep]
    return jump_at(rate, int(restarts[-1])) if len(restarts) else None


def had_decayed(curves: Curves, step: int) -> bool:
    """Return whether the rate at a step was far below what the model had already stood."""
    rates = between(curves.learning_rate, 0, step)
    return len(rates) > 0 and bool(rates[-1] < DECAYED_SHARE * rates.max())


def is_far_too_high(curves: Curves) -> bool:
    """Return whether the peak rate is beyond what this kind of training ever uses."""
    method = f"{curves.arguments.get('optim')} {curves.arguments.get('peft_type')}".lower()
    if any(name in method for name in _OTHER_SCALES):
        return False
    return (curves.peak_rate or 0) >= FAR_TOO_HIGH


def blame(curves: Curves) -> str:
    """Return the sentence that names the peak rate as too high."""
    return f"The learning rate, {number(curves.peak_rate or 0, 2)}, is probably too high."


def advice_on_standstill(curves: Curves) -> RateGuess | str:
    """Return what the size of the rate says about a model that does not learn."""
    if is_far_too_high(curves):
        return blame(curves)
    # The arguments also know the peak of a run whose log shows only the end of a decay.
    peak = max(curves.peak_rate or 0, curves.number("learning_rate") or 0)
    if not peak:
        return RateGuess.EITHER_WAY
    scaled = peak * ALIGNMENT_FACTOR if curves.preference or curves.reinforcement else peak
    if scaled <= FAR_TOO_LOW:
        return f"The learning rate, {number(peak, 2)}, is probably too low."
    if scaled <= NOT_TOO_HIGH:
        return RateGuess.MAYBE_LOW
    return RateGuess.MAYBE_HIGH if scaled >= NOT_TOO_LOW else RateGuess.EITHER_WAY


def advice_on_instability(curves: Curves, step: int) -> Sentences:
    """Return the advice for training that went wrong at a step."""
    if restart := restart_before(curves, step):
        return (advice_on_restart(restart),)
    if had_decayed(curves, step):
        return (
            "The learning rate had decayed by then, so it is an unlikely cause. Look for what "
            "changed: the order or mix of the data, or a term of the loss.",
        )
    advice = [blame(curves) if is_far_too_high(curves) else RateGuess.UNSTABLE]
    if on_warmup := _advice_on_warmup(curves, step):
        advice.append(on_warmup)
    clipping = curves.number("max_grad_norm")
    if clipping is None:
        advice.append("Check that `max_grad_norm` is set.")
    elif clipping <= 0:
        advice.append("Gradients are not clipped: set `max_grad_norm`.")
    return tuple(advice)


def _advice_on_warmup(curves: Curves, step: int) -> str | None:
    """Return what the warmup says about a fault at a step, if that came early in the run."""
    warmup = warmup_steps(curves) or peak_step(curves)
    rates = between(curves.learning_rate, 0, step)
    if step < warmup and len(rates) and rates[-1] > 0:
        rate = number(rates[-1], 2)
        return (
            f"Training went wrong during the warmup, at a learning rate of {rate}: stay well below "
            "that."
        )
    if step > EARLY_WARMUPS * warmup or is_far_too_high(curves):
        return None
    if not curves.max_steps:
        return "A longer warmup may help."
    longer = round(LONG_WARMUP_SHARE * curves.max_steps)
    if warmup >= longer:
        return None
    return f"A longer warmup may help: try `warmup_steps={longer}`, up from {warmup:.0f}."


def advice_on_restart(restart: Jump) -> str:
    """Return the advice for a fault that followed a restart of the schedule."""
    return (
        f"The restart of the learning rate at step {restart.step} is the likely cause: "
        f"{number(restart.after, 3)} is too high at this stage. Restart at a lower rate, with a "
        "warmup."
    )
