"""The probes' looks at each run, made into sources so that the same workers carry them out."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tsmon.model.evidence import Life
from tsmon.model.reading import Place
from tsmon.model.run import Run
from tsmon.probes.probe import Probe
from tsmon.probes.registry import NO_ANSWER, Answer, all_probes, ask
from tsmon.sources.source import Context, Poll, Source


@dataclass(frozen=True)
class Answered(Poll):
    """The result of a `ProbeTask`."""

    answer: Answer = NO_ANSWER


class ProbeTask(Source):
    """A source whose poll asks the probes about one run."""

    polls_fast = True

    def __init__(self, run: Run, probes: Sequence[Probe], context: Context) -> None:
        super().__init__(Place(run.path, run.path), context)
        self.run = run
        """The latest version of the run, which the monitor keeps up to date."""
        self._probes = probes

    def _look(self, *, thorough: bool) -> Poll:
        return Answered(self.place, answer=ask(self._probes, self.run))


class ProbeTasks:
    """Keeps a task and its latest answer for each run that concerns a probe.

    Only the monitor's thread uses this.
    """

    def __init__(self, context: Context, *, attach: bool = True) -> None:
        self.answers: dict[Path, Answer] = {}
        self.by_path: dict[Path, ProbeTask] = {}
        self._context = context
        self._probes = all_probes(context.store, attach=attach)
        self._held: dict[Path, tuple[Answer, set[Source]]] = {}
        """Answers that wait, each for some logs to be read once more."""

    def __contains__(self, source: Source) -> bool:
        return self.by_path.get(source.place.path) is source

    def awaits_first_answer(self, run: Run) -> bool:
        return run.path not in self.answers and self._concerns(run)

    def follow(self, runs: Mapping[Path, Run]) -> list[ProbeTask]:
        """Take the runs as they now are, and return the tasks that are new.

        A run with another process gets a new task, whose answer is awaited like any first read.
        Otherwise a process that died before the start would seem to die later, and be alerted.
        """
        known = {
            path: task
            for path, task in self.by_path.items()
            if path in runs and task.run.process == runs[path].process
        }
        self.by_path = {}
        for path, run in runs.items():
            # One that no longer concerns any probe is asked until its old answer is gone.
            if self._concerns(run) or self.answers.get(path, NO_ANSWER) != NO_ANSWER:
                self.by_path[path] = known.get(path) or ProbeTask(run, self._probes, self._context)
                self.by_path[path].run = run
        self.answers = {
            path: answer for path, answer in self.answers.items() if path in self.by_path
        }
        self._held = {path: held for path, held in self._held.items() if path in self.by_path}
        return [task for path, task in self.by_path.items() if path not in known]

    def take(self, poll: Answered, logs: Collection[Source]) -> bool:
        """Note an answer. Return False if it must wait until the run's `logs` are read again.

        A process writes its last entry or its traceback and is gone. If the probe's word came
        first, a finished run would be called stopped for a moment, and that would be alerted.
        """
        path, answer = poll.place.path, poll.answer
        if path in self._held:
            self._held[path] = answer, self._held[path][1]
            return True
        if logs and _tells_of_a_death(answer) and _tells_of_life(self.answers.get(path)):
            self._held[path] = answer, set(logs)
            return False
        self.answers[path] = answer
        return True

    def note_read(self, source: Source) -> bool:
        """Note that a log was read, and return whether an answer has stopped waiting."""
        for _, awaited in self._held.values():
            awaited.discard(source)
        released = [path for path, (_, awaited) in self._held.items() if not awaited]
        for path in released:
            self.answers[path], _ = self._held.pop(path)
        return bool(released)

    def _concerns(self, run: Run) -> bool:
        """Return whether any probe has something to look at for a run. True if one fails."""
        try:
            return any(probe.concerns(run) for probe in self._probes)
        except Exception:  # The look will meet the same fault, and report it.
            return True


def _tells_of_a_death(answer: Answer) -> bool:
    return any(isinstance(fact, Life) and not fact.alive for fact in answer.evidence)


def _tells_of_life(answer: Answer | None) -> bool:
    facts = answer.evidence if answer else ()
    return any(isinstance(fact, Life) and fact.alive for fact in facts)
