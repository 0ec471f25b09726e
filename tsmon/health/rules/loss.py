"""A training loss that goes up. These rules use ratios only, so the scale of the loss does not matter."""

from collections.abc import Iterator

import numpy as np

from tsmon.health.rule import Sign, curve_rule
from tsmon.health.stats import Stretch, between, block_medians, block_size, median, noise, runs_of
from tsmon.model.curves import Curves
from tsmon.model.history import Floats, Mask, Series
from tsmon.text.numbers import counted, number

_SPIKE_WINDOW = 10
_TOOTH_STEPS = 50


def _judged_loss(curves: Curves) -> Series | None:
    """Without the zeros and NaNs that other rules judge. A policy loss means nothing."""
    if curves.loss is None or curves.reinforcement:
        return None
    return curves.loss.finite.where(curves.loss.finite.values != 0)


@curve_rule("diverging-loss", "error")
def diverging_loss(curves: Curves) -> Iterator[Sign]:
    """The training loss is lastingly well above the best level that it had reached.

    Why it matters: What was learnt is being lost.

    Fires on: Two blocks of logs in a row whose medians are above the best block by half of it, by a fifth of the
    starting loss, and by three times the noise. It stays active until most of the rise is gone.

    Stays quiet on: Noise at tiny values; small noisy batches; a rise of under 50 steps to a level that the run has
    had, as `group_by_length` makes; a rise through which eval loss improves; the losses of GRPO and PPO.

    What to do: Resume from before the onset with a lower learning rate. If the loss jumped right after a checkpoint,
    suspect a resume that did not load the trained weights, and look for missing-key warnings.
    """
    loss = _judged_loss(curves)
    if not loss or len(loss) < 4:
        return
    size = block_size(len(loss))
    blocks = block_medians(loss.values, size)
    best = _best_so_far(blocks, size)
    margin = np.maximum(0.5 * np.abs(best), 0.2 * abs(median(loss.values[: min(size, 5)])))
    starts, ends = runs_of(blocks - best > margin)
    found: Sign | None = None
    for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
        floor, level = float(best[start]), median(blocks[start:end])
        if end - start < 2:
            continue
        normal = blocks <= floor + margin[start] / 2
        calm = int(np.flatnonzero(normal[:start])[-1])
        reach = max(2 * size, 10)
        scatter = noise(loss.values[max(0, calm * size - reach) : start * size + reach])
        # Judged by its height, which only grows, so that the verdict does not come and go as the loss eases.
        if np.minimum(blocks[start : end - 1], blocks[start + 1 : end]).max() - floor < 3 * scatter:
            continue
        first = calm * size + _onset(
            loss.values[calm * size : (start + 1) * size] > floor + margin[start] / 2
        )
        recovered = np.flatnonzero(normal[end:])
        stretch = Stretch(
            loss, first, (end + int(recovered[0])) * size if len(recovered) else len(loss)
        )
        # `group_by_length` makes a sawtooth with teeth of 50 steps, though none far higher than those before.
        usual = blocks[: calm + 1].max() * (1.5 if stretch.ongoing else 3)
        if stretch.last_step - stretch.first_step < _TOOTH_STEPS and level < usual:
            continue
        if _evaluation_got_better(curves, stretch.first_step):
            continue
        found = _divergence(curves, stretch, floor, float(blocks[-1]) if stretch.ongoing else level)
        if stretch.ongoing:
            break
    if found:
        yield found


def _best_so_far(blocks: Floats, size: int) -> Floats:
    """The lowest block is partly luck, so a level counts once two in a row hold it, or a descent leads to it."""
    earlier = np.append(blocks[0] if size >= 5 else blocks[1], blocks[:-1])
    descends = np.convolve(blocks < earlier, np.ones(3))[: len(blocks)] == 3
    return np.minimum.accumulate(np.where(descends, blocks, np.maximum(blocks, earlier)))


def _evaluation_got_better(curves: Curves, step: int) -> bool:
    """Whether every evaluation since a step has beaten all before it: then the data changed, not the model."""
    series = next(iter(curves.eval_losses), None)
    before, after = between(series, 0, step - 1), between(series, step, curves.history.last_step)
    return bool(len(before) and len(after) and after.max() < before.min())


def _onset(high: Mask) -> int:
    """The point that best parts the low values before it from the high ones after."""
    return min(int(np.argmin(np.append(0, np.cumsum(np.where(high, 1, -1))))), len(high) - 1)


def _divergence(curves: Curves, rise: Stretch, floor: float, level: float) -> Sign:
    message = f"Loss rose from {number(floor, 3)} to {number(level, 3)} {rise.when}"
    advice = "The learning rate is probably too high. Lower it, lengthen the warmup, and check `max_grad_norm`."
    values, saves = rise.series.values, curves.arguments.get("save_steps")
    before = int(rise.series.steps[max(0, rise.start - 1)])
    jumped = values[rise.start] - values[max(0, rise.start - 1)] > 0.7 * (level - floor)
    if (
        jumped
        and isinstance(saves, int)
        and saves > 1
        and before % saves == 0
        and rise.first_step - before < saves
    ):
        message += f", in one jump after the checkpoint of step {before}"
        advice = "A resume probably did not load the trained weights. Look for missing-key warnings in its log."
    return Sign(
        *rise.where,
        f"{message}." if rise.ongoing else f"{message}, and came back.",
        advice,
        rise.ongoing,
    )


@curve_rule("loss-spike", "warning", follows=("diverging-loss",), spoils=False)
def loss_spike(curves: Curves) -> Iterator[Sign]:
    """The training loss leapt far outside its own noise.

    Why it matters: A lone spike is usually one bad batch. One that does not pass can be the start of a divergence.

    Fires on: A loss above the ten logs before it by six times their noise, by 30%, and by a tenth of the starting
    loss. It is a warning only from the second high log in a row until the loss is back; otherwise a note.

    Stays quiet on: Small noisy batches, where such values are common.

    What to do: If it passed, nothing. If spikes repeat, look at the batches at those steps, and lower the learning
    rate.
    """
    loss = _judged_loss(curves)
    if not loss or len(loss) <= _SPIKE_WINDOW:
        return
    values = loss.values
    # Each point is set against the last whole window before it.
    levels = np.repeat(block_medians(values, _SPIKE_WINDOW), _SPIKE_WINDOW)[
        : len(values) - _SPIKE_WINDOW
    ]
    least = max(6 * noise(values), 0.1 * abs(median(values[:3])))
    suspects = (
        np.flatnonzero(values[_SPIKE_WINDOW:] - levels > np.maximum(0.3 * np.abs(levels), least))
        + _SPIKE_WINDOW
    )
    suspects = suspects[np.diff(suspects, prepend=-1) > 1]
    if len(suspects) > max(3, len(values) // 100):
        return
    spikes = []
    for at in suspects[-50:].tolist():
        level = median(values[at - _SPIKE_WINDOW : at])
        margin = max(
            0.3 * abs(level), least, 6 * noise(values[max(0, at - 3 * _SPIKE_WINDOW) : at])
        )
        if values[at] - level > margin:
            back = np.flatnonzero(values[at:] - level <= margin / 2)
            spikes.append((Stretch(loss, at, at + int(back[0]) if len(back) else len(loss)), level))
    if not spikes:
        return
    # A level that the run has lately had is a habit of its data.
    lasting = [spike for spike in spikes if spike[0].ongoing and spike[0].length > 1]
    lasting = [
        (high, level)
        for high, level in lasting
        if values[high.start] > values[max(0, high.start - 100) : high.start].max() * 1.2
    ]
    spike, level = (lasting or [max(spikes, key=lambda spike: values[spike[0].start] - spike[1])])[
        0
    ]
    message = f"Loss spiked from {number(level, 3)} to {number(values[spike.start], 3)} at step {spike.first_step}"
    message += " and is still high" if lasting else "" if spike.ongoing else " and came back"
    message += f" ({counted(len(spikes), 'spike')} in all)." if len(spikes) > 1 else "."
    advice = "A bad batch is the likely cause. If spikes repeat, look at those batches and lower the learning rate."
    yield Sign(*spike.where, message, advice, spike.ongoing, None if lasting else "note")
