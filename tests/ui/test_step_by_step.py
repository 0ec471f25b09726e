"""Following a run entry by entry ends with what a cold load of its files gives."""

import math
import random
import time

import pytest

from tests.support.builders import entries, hidden_nan, since, with_evals
from tests.support.screen import watching
from tsmon.demo.writer import RunWriter
from tsmon.ui.widgets import chart_grid

TOTAL, STEPS_A_SECOND = 3000, 100
FAULTS = (
    lambda onset: {},
    hidden_nan,
    lambda onset: {"learning_rate": since(onset, 0.0)},
    lambda onset: {"loss": lambda step, healthy: healthy * (1 + max(0, step - onset) / 20)},
    lambda onset: {"loss": lambda step, healthy: math.nan if step == onset else healthy},
)
LOGS = (("events",), ("console",), ("events", "console"))


class Training:
    """With every entry in its logs. It ends about now, so that a cold load finds it running too."""

    def __init__(self, folder, logs, began):
        self.writer, self._logs, self._began = RunWriter(folder, TOTAL), logs, began
        if "events" in logs:
            self.writer.open_events({}, began, "elsewhere")
        if "console" in logs:
            self.writer.print(f"\r  0%|          | 0/{TOTAL} [00:00<?, ?it/s]")

    def log(self, history):
        for entry in history:
            seconds = entry["step"] / STEPS_A_SECOND
            self.writer.log(entry, self._began + seconds)
            if "console" in self._logs:
                self.writer.print_entry(entry, seconds)


def history_of(report):
    history = report.run.curves.history
    columns = {name: (one.steps.tolist(), one.values.tolist()) for name, one in history.items()}
    return repr((columns, history.epochs.tolist(), history.times.tolist()))


def shown(screen):
    """The history, the findings and the painted lines of each chart."""
    (report,) = screen.app.session.snapshot.reports
    grid = screen.app.screen.query_one(chart_grid.ChartGrid)
    pictures = {name: box.picture.lines for name, box in grid.boxes.items()}
    return history_of(report), report.findings, pictures


@pytest.mark.parametrize("seed", range(6))
async def test_updates_give_the_history_findings_and_charts_of_a_cold_load(
    tmp_path, monkeypatch, seed
):
    rng = random.Random(seed)
    fault = FAULTS[seed % len(FAULTS)](rng.randrange(1900, 2000))
    history = entries(2100, every=1, seed=seed, total=TOTAL, **fault)
    history = with_evals(history, every=500, eval_loss=[2.0, 1.5, 1.2, 1.1], epoch=[0] * 4)
    history = [entry | {"epoch": entry["step"] / TOTAL} for entry in history]
    training = Training(tmp_path, LOGS[seed % len(LOGS)], began=time.time() - 2100 / STEPS_A_SECOND)
    done = rng.randrange(1700, 1850)
    training.log(history[:done])

    async with watching(tmp_path, (120, 35)) as live:

        def has_reached(entry):
            reports = live.app.session.snapshot.reports
            return reports and reports[0].run.curves.history.last_step == entry["step"]

        for count in [*rng.choices([1, 2, 7, 40], k=12), 1, 1]:
            news, done = history[done : done + count], done + count
            training.log(news)
            if count > 2 and rng.random() < 0.3:
                training.writer.save(keep=1)  # Two of one moment would look like a copy.
            await live.until(lambda news=news: not news or has_reached(news[-1]))
            await live.settle()

        monkeypatch.setattr(chart_grid, "_STAND_IN_SECONDS", 0)
        live.app.redraw()
        async with watching(tmp_path, (120, 35)) as cold:
            expected = shown(cold)
        assert expected[2]
        await live.until(lambda: shown(live) == expected)
