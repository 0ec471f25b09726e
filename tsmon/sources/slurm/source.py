"""Slurm as a source. It is asked on a thread of its own, so a slow answer holds nothing up."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from tsmon.machine.slurm import Commands, NoSlurmError, SlurmError, is_installed
from tsmon.model.evidence.job import Job
from tsmon.model.reading import Place, Reading
from tsmon.model.run import Problem
from tsmon.sources.jobs.leads import leads_of
from tsmon.sources.source import Context, Poll, Source

if TYPE_CHECKING:
    from tsmon.sources.slurm.survey import SlurmSurvey

ROUND_SECONDS = 60.0
"""All users share one controller, and its manual asks that it be called rarely."""
# For so long, runs count as loading while Slurm's first answer is awaited.
_FIRST_ANSWER_SECONDS = 2.0
_WAIT_SECONDS = 0.02
# What a failure is shown under, in place of a file.
_NAME = Path("Slurm")


@dataclass(frozen=True)
class SlurmPoll(Poll):
    slurm_jobs: tuple[Job, ...] = ()


def slurm_jobs(readings: Iterable[Reading]) -> tuple[Job, ...]:
    """Return the jobs that Slurm's source has given, if it is among the readings."""
    return next((reading.slurm_jobs for reading in readings if isinstance(reading, SlurmPoll)), ())


class SlurmSource(Source):
    polls_fast = True
    first_wait = 0.1  # The PATHs give the first chart.

    def __init__(self, context: Context) -> None:
        super().__init__(Place(_NAME, _NAME), context)
        self._commands = Commands()
        self._round: threading.Thread | None = None
        self._round_at = self._awaited_until = 0.0
        self._jobs: tuple[Job, ...] = ()
        self._problem: Problem | None = None

    @cached_property
    def _survey(self) -> SlurmSurvey:
        from tsmon.sources.slurm.survey import SlurmSurvey  # Deferred: most hosts have no Slurm.

        return SlurmSurvey(self.context, self._commands)

    def close(self) -> None:
        """End any question to Slurm that is under way. Any thread may call it."""
        self._commands.close()

    def _look(self, *, thorough: bool) -> Poll:
        now = time.monotonic()
        if self._round is None:
            patience = math.inf if self.context.is_single_look else _FIRST_ANSWER_SECONDS
            self._awaited_until = now + patience
        if now >= self._round_at:
            self._round_at = math.inf
            if is_installed():
                self._round = threading.Thread(target=self._ask, name="tsmon-slurm", daemon=True)
                self._round.start()
        is_awaited = False
        if self._round and now < self._awaited_until:
            self._round.join(_WAIT_SECONDS)
            is_awaited = self._round.is_alive()
        jobs, problem = self._jobs, self._problem
        for job in jobs:
            if job.is_a_trainers or job.is_troubled:
                self.context.job_logs.update(job.logs)
        leads = dict.fromkeys(lead for job in jobs for lead in leads_of(job, self.context))
        return SlurmPoll(
            self.place,
            problems=(problem,) if problem else (),
            children=self._children(leads),
            behind=is_awaited,
            slurm_jobs=jobs,
        )

    def _ask(self) -> None:
        """Do one round of questions, on the thread that is started for it."""
        try:
            self._jobs, self._problem = tuple(self._survey.jobs()), None
        except NoSlurmError:
            return
        except SlurmError as error:
            # The first cause stands until Slurm answers again, so that it is told once.
            message = f"{error}; jobs are shown as last known"
            self._problem = self._problem or Problem(_NAME, message)
        except Exception as error:
            self._problem = Problem.internal(_NAME, error)
        self._round_at = time.monotonic() + ROUND_SECONDS
