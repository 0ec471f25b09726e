"""Runs whose eval loss falls by a power law, towards a floor of their own."""

from tests.support.builders import entries, in_memory, save, with_evals, write_events
from tsmon.sweeps.outlooks import Outlooks
from tsmon.sweeps.ranking import ranked

FLOORS = {"good": 1.0, "close": 1.02, "poor": 2.0}


def losses(floor, last, every=50):
    return [floor + 10 / step**0.5 for step in range(every, last + 1, every)]


def history(floor, last=600, every=50, **overrides):
    return with_evals(entries(last, **overrides), every, eval_loss=losses(floor, last, every))


def member(name, floor, last=600, every=50, **arguments):
    return in_memory(history(floor, last, every), name=name, **arguments)


def outlooks_of(*reports, metric="eval_loss"):
    return {entry.report.run.name: entry.outlook for entry in ranked(reports, metric).entries}


def verdicts_of(*reports):
    """As the table has them, by the metric that tsmon chooses."""
    return {report.run.name: report.verdict for report in Outlooks().added_to(reports)}


def winners_of(*reports):
    return [report.run.name for report in Outlooks().added_to(reports) if report.is_winner]


def write_run(folder, logged, **arguments):
    write_events(folder, logged, arguments=arguments)
    save(folder, logged)


def write_sweep(folder, last=600):
    """The lowest rate is the best."""
    for power, (name, floor) in enumerate(FLOORS.items()):
        write_run(folder / name, history(floor, last), learning_rate=1e-5 * 10**power)
    return folder
