"""The entries of a console that come at an even spacing, with all that is known of each."""

import math

import numpy as np

from tsmon.formats.steps.evidence import NO_BAR, Interval, StepEvidence
from tsmon.formats.steps.grids import Grids
from tsmon.formats.steps.rounding import Rounded, Slope, decay, gaps_by_epoch, rounded_rates, warmup
from tsmon.model.history import Floats, History, Ints

# So many entries, spread over the log, narrow the grids as much as all would.
_SAMPLED_ENTRIES = 8


class SpacedEntries:
    """The entries in `rows` of a history. A `row` in its methods counts among these alone."""

    def __init__(
        self, history: History, rows: Ints, epochs: Rounded, evidence: StepEvidence
    ) -> None:
        """Gather the epochs, bars and learning rates of the entries in `rows`."""
        self.history, self.rows, self.evidence = history, rows, evidence
        self.all_epochs, self.epochs = epochs, epochs.part(rows)
        self.bars, self.exact = evidence.bars[rows], evidence.exact[rows]
        self.last = len(rows) - 1
        rates = np.full(history.size, np.nan)
        if column := history.columns.get("learning_rate"):
            rates[column.rows] = column.values
        self.rates = rounded_rates(rates[rows])
        self.slopes = warmup(self.rates), decay(self.rates)
        self.gaps_by_epoch = gaps_by_epoch(self.epochs)

    def offsets(self) -> Ints:
        """Return for each entry how many spacings it lies after the first, counting lost lines."""
        gaps = np.ones(self.last, np.int64)
        if self.gaps_by_epoch is not None:
            gaps = np.maximum(1, np.rint(self.gaps_by_epoch)).astype(np.int64)
        else:
            for slope in filter(None, self.slopes):
                gaps[slope.first : slope.last] = slope.gaps
        return np.append(0, np.cumsum(gaps))

    def between(self, grids: Grids, earliest: Ints, latest: Ints | Floats) -> Grids:
        """Keep the grids on which the entries lie between two steps, given for each entry."""
        earliest, latest = earliest[self.rows], latest[self.rows]
        if not self.last:  # Else any spacing would fit, with the entry as `logging_first_step`.
            grids = grids.where(grids.spacings <= latest[0])
        # Each copy of a pane bounds its first new entry best from below, and its last from above.
        firsts = np.flatnonzero(np.diff(earliest, prepend=0) > 0)
        lasts = np.flatnonzero(np.diff(latest, append=math.inf) > 0)
        for row in {*sample(firsts), *sample(lasts)}:
            grids = grids.within(row, earliest[row], latest[row]).pruned()
        return grids

    def ending_at(self, grids: Grids, steps: Interval) -> Grids:
        """Keep the grids on which the summary's epoch is that of one of these steps."""
        for row in np.flatnonzero(self.history.summaries)[:1]:
            epoch, error = self.all_epochs.values[row], self.all_epochs.errors[row]
            if epoch > error:
                per_epoch = Interval(
                    steps.low / (epoch + error), (steps.high + 1) / (epoch - error)
                )
                return self.with_epochs_of(grids, per_epoch)
        return grids

    def with_epochs_of(self, grids: Grids, steps: Interval) -> Grids:
        """Keep the grids on which an epoch has so many steps."""
        for row in (0, self.last):
            epoch = self.epoch(row)
            if epoch.high >= 0:
                grids = grids.within(row, epoch.low * steps.low - 1, epoch.high * steps.high)
        return grids

    def ends_of_bursts(self) -> Ints:
        """Return the entries that are the last beside their bar."""
        is_last = np.append(np.diff(self.bars) > 0, [True])
        return np.flatnonzero(is_last & (self.bars != NO_BAR))

    def epoch(self, row: int) -> Interval:
        """Return what an entry's epoch can have been before it was rounded."""
        epoch, error = self.epochs.values[row], self.epochs.errors[row]
        return Interval(max(epoch - error, 0), epoch + error)

    def in_spacings(self, row: int, slope: Slope) -> Interval:
        """Return an entry's learning rate in units of what the schedule moves in one spacing."""
        rate, error = self.rates.values[row], self.rates.errors[row]
        unit = Interval(slope.unit - slope.unit_error, slope.unit + slope.unit_error)
        return Interval((rate - error) / unit.high, (rate + error) / unit.low)


def sample(items: Ints) -> list[int]:
    """Return the first item, the last and a few between."""
    if len(items) > _SAMPLED_ENTRIES:
        items = items[np.linspace(0, len(items) - 1, _SAMPLED_ENTRIES).astype(np.int64)]
    return [int(item) for item in items]
