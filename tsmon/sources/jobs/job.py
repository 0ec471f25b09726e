"""One job as a source: what is known of it, its pane, and the way to its logs."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tsmon.machine import processes
from tsmon.machine.streams import STDERR, STDOUT, outlets
from tsmon.model.evidence import Process
from tsmon.model.evidence.job import Job, NoConsoleReason, Recorder
from tsmon.model.recording import Recording
from tsmon.recorder.names import BOOT_FOLDER_ENDING, MODE_VARIABLE
from tsmon.sources.jobs.launch_config import LaunchConfig
from tsmon.sources.jobs.launches import Launch, command_of
from tsmon.sources.jobs.leads import leads_of, writes_in_a_path
from tsmon.sources.jobs.memory import JobMemory, place_of
from tsmon.sources.jobs.new_folders import new_folders
from tsmon.sources.logs import log_to_follow
from tsmon.sources.source import Context, Poll, Source

if TYPE_CHECKING:
    from tsmon.sources.jobs.terminal import Terminal

# Until the first folder is found, and after that.
_EAGER_SEARCH_SECONDS, _SEARCH_SECONDS = 2.0, 30.0
# It is sought eagerly for so long. Loading a large model can take that.
_EAGER_SECONDS = 600.0
# Where the kernel does not count a process's writes, and for what its other processes print.
_READ_ANYWAY_SECONDS = 5.0


class JobSource(Source):
    polls_fast = True

    def __init__(
        self, launch: Launch, launch_config: LaunchConfig, folder: Path, context: Context
    ) -> None:
        """Follow a launch whose working folder is `folder`."""
        top = launch.top
        self._process = Process(os.uname().nodename, top.pid, top.started_at, is_sighted=True)
        self._job = Job(
            launch_config.script,
            top.started_at,
            self._process,
            arguments=launch_config.arguments,
            output_dir=launch_config.output_dir,
            working_folder=folder,
        )
        super().__init__(place_of(self._process), context)
        self._memory = JobMemory(self._process, context)
        self.launch = launch
        """The host's source keeps this current, since ranks appear after their launcher."""
        self._launch_config = launch_config
        self._folder = folder
        self._printing_rank: int | None = None
        """The rank whose console is read."""
        self._terminal: Terminal | None = None
        self._bytes_written: int | None = None
        self._search_at = self._read_at = 0.0

    @property
    def has_ended(self) -> bool:
        return self._job.ended_at is not None

    def _look(self, *, thorough: bool) -> Poll:
        """Return what the job's process and terminal show, and the folders it may write to.

        It also stores that for a later tsmon. An ended job is not looked at again.
        """
        if self.has_ended:
            return self._last
        now = self.context.clock()
        standing = processes.JobControl()
        # Asked first, so that the reading below has whatever a dead job printed last.
        if processes.exists(self._process) is False:
            self._job = replace(self._job, ended_at=now)
        else:
            standing = processes.standing(self._process.pid)
            self._follow_ranks()
            self._search_folders(now)
        recordings: Sequence[Recording] = ()
        if self._terminal:
            self._read(self._terminal, standing, now, force=thorough or self.has_ended)
            recordings = self._terminal.recordings(is_shared=standing.is_in_background)
            recordings = self._memory.completed(recordings)
        job = replace(self._described(), is_suspended=standing.is_suspended)
        self._memory.keep(job, recordings)
        if job.is_a_trainers or job.new_folders:
            self.context.job_logs.update(job.logs)
        return Poll(
            self.place,
            tuple(recordings),
            job=job,
            children=self._children(leads_of(job, self.context)),
            promising=not self.has_ended,
        )

    def _follow_ranks(self) -> None:
        """Note the job's ranks, and find the console of rank 0 whenever there are new ones."""
        ranks = self.launch.ranks
        pids = tuple(rank.pid for rank in ranks)
        if not self._are_new_ranks(pids):
            return
        self._job = replace(self._job, ranks=pids)
        variables = {pid: processes.environment(pid) for pid in pids}
        printing_rank = next((rank for rank in ranks if _is_rank_0(variables[rank.pid])), ranks[0])
        self._printing_rank = printing_rank.pid
        self._find_console(printing_rank, variables[printing_rank.pid])

    def _are_new_ranks(self, pids: tuple[int, ...]) -> bool:
        """Return whether any rank is new. Ranks that end one by one still count as the job's."""
        known, launcher = self._job.ranks, self.launch.top.pid
        if pids == (launcher,):
            return not known
        return not set(pids) <= set(known)

    def _find_console(self, printing_rank: processes.Python, variables: dict[str, str]) -> None:
        """Find the files and the terminal to which a rank prints."""
        store = self.context.store
        output, errors = outlets(printing_rank.pid, STDOUT), outlets(printing_rank.pid, STDERR)
        logs = (log_to_follow(store, file) for file in (*output.files[:1], *errors.files[:1]))
        is_unbuffered = command_of(printing_rank).is_unbuffered or variables.get("PYTHONUNBUFFERED")
        # A file has all of a stream, so the pane is read only for a stream that reaches none.
        terminals = [
            stream.terminal for stream in (errors, output) if stream.terminal and not stream.files
        ]
        self._job = replace(
            self._job,
            logs=tuple(dict.fromkeys(logs)),
            recorder=_recorder(printing_rank, variables),
            is_buffered=not (output.is_direct or is_unbuffered),
            no_console_reason=None if output.files or output.terminal else NoConsoleReason.NOWHERE,
            slurm_id=variables.get("SLURM_JOB_ID"),
        )
        if terminals and self._terminal is None:
            self._terminal = self._terminal_at(
                terminals[0], variables, with_entries=not output.files
            )

    def _terminal_at(
        self, path: Path, variables: dict[str, str], *, with_entries: bool
    ) -> Terminal:
        """Return a reader of the job's terminal."""
        # Deferred: most commands meet no job in a pane.
        from tsmon.formats.console.pane import PaneParser
        from tsmon.formats.console.pane_text import Transcript
        from tsmon.sources.jobs.terminal import Terminal

        command = command_of(self.launch.top)
        words = (command.name, *command.words) if command.target else ()
        parser = PaneParser(
            Transcript(words, self._job.started_at),
            self._job.logging_steps,
            with_entries=with_entries,
            is_prompt=not self._job.is_buffered,
        )
        return Terminal(path, variables, parser, self.context.clock)

    def _read(
        self, terminal: Terminal, standing: processes.JobControl, now: float, *, force: bool
    ) -> None:
        """Read the pane if the job has written anything, which is far cheaper to ask."""
        written = processes.bytes_written(self._printing_rank) if self._printing_rank else None
        has_written = written is not None and written != self._bytes_written
        is_idle_behind = standing.is_in_background and written is not None and not has_written
        if force or has_written or now >= self._read_at:
            self._bytes_written, self._read_at = written, now + _READ_ANYWAY_SECONDS
            terminal.read(has_written=has_written, is_mute=standing.is_suspended or is_idle_behind)

    def _search_folders(self, now: float) -> None:
        """Look for new folders near the job, if that is due."""
        job, store = self._job, self.context.store
        if now < self._search_at:
            return
        tops = [*self.context.roots_below(self._folder), self._folder]
        has_its_folder = job.output_dir is not None and store.exists(job.output_dir)
        if job.output_dir and has_its_folder:  # ms-swift and some scripts add a folder below it.
            tops = [job.output_dir]
        found = dict.fromkeys((*job.new_folders, *new_folders(store, tops, job.started_at)))
        self._job = replace(job, new_folders=tuple(found))
        is_eager = not (found or has_its_folder) and now - job.started_at < _EAGER_SECONDS
        is_eager = is_eager and self._may_be_shown
        self._search_at = now + (_EAGER_SEARCH_SECONDS if is_eager else _SEARCH_SECONDS)

    @property
    def _may_be_shown(self) -> bool:
        """Whether the job is wanted, or a folder of its own could yet appear in a PATH."""
        context = self.context
        is_above_a_path = bool(context.roots_below(self._job.output_dir or self._folder))
        return context.mine or is_above_a_path or writes_in_a_path(self._job, context)

    def _described(self) -> Job:
        """Return the job with the facts that can change from poll to poll."""
        job, launch_config = self._job, self._launch_config
        is_a_trainers = launch_config.uses_trainer or (
            launch_config.is_named_for_training and bool(job.new_folders)
        )
        no_console_reason = job.no_console_reason
        if self._terminal and not job.logs:
            no_console_reason = no_console_reason or self._terminal.no_console_reason
        return replace(
            job,
            is_a_trainers=is_a_trainers,
            no_console_reason=no_console_reason,
            is_wanted=self.context.mine or writes_in_a_path(job, self.context),
        )


def _recorder(rank: processes.Python, variables: dict[str, str]) -> Recorder:
    """Return whether a rank runs under `tsmon run`, and whether the recorder gets to load."""
    if MODE_VARIABLE not in variables:
        return Recorder.UNASKED
    folders = variables.get("PYTHONPATH", "").split(os.pathsep)
    is_on_the_path = any(folder.endswith(BOOT_FOLDER_ENDING) for folder in folders)
    if is_on_the_path and not command_of(rank).skips_sitecustomize:
        return Recorder.EXPECTED
    return Recorder.BYPASSED


def _is_rank_0(variables: dict[str, str]) -> bool:
    return variables.get("LOCAL_RANK", variables.get("RANK")) == "0"
