"""The sources that the user names: a PATH, a `--logs` pattern, and a state given by itself."""

from pathlib import Path

from tsmon import limits
from tsmon.formats.registry import is_state
from tsmon.model.reading import Place
from tsmon.model.run import Problem
from tsmon.sources.checkpoints.saves import Saves
from tsmon.sources.folder import FolderSource
from tsmon.sources.logs import LogSource, TrainingSource, log_to_follow, names_a_training
from tsmon.sources.source import Context, Poll, Source
from tsmon.storage.packed import unpacked_start

_SNIFFED_BYTES = 64 * 1024


class PathSource(Source):
    """A PATH, which may be a folder or a file, or not exist yet."""

    def _look(self, *, thorough: bool) -> Poll:
        """Find out what the given path is, and return the source for that as the one child."""
        store, path = self.context.store, self.place.path
        real = path if store.take_if_pipe(path) else store.resolve(path)
        self.context.roots.add(real)
        if names_a_training(store, real):
            return self._leading_to(TrainingSource, real)
        try:
            is_folder = store.stat(path).is_folder
        except FileNotFoundError as error:
            return Poll(self.place, problems=(Problem(path, store.cause(path, error)),))
        if is_folder:
            return self._leading_to(FolderSource, real)
        start = unpacked_start(store.read_start(real, _SNIFFED_BYTES), _SNIFFED_BYTES)
        if is_state(real.name, start):
            return self._leading_to(StateSource, real)
        return self._leading_to(LogSource, log_to_follow(store, real))

    def _leading_to(self, kind: type[Source], path: Path) -> Poll:
        return Poll(self.place, children=self._children([(kind, Place(path, path))]))


class GlobSource(Source):
    """A `--logs` pattern, which leads to the files that match it."""

    def _look(self, *, thorough: bool) -> Poll:
        """Return a log source for each file that the `--logs` pattern matches."""
        store, pattern = self.context.store, self.place.path
        matches = store.matches(pattern, limits.FOLDER_ENTRIES)[-limits.LOGS_PER_FOLDER :]
        files = [store.resolve(match) for match in matches if store.is_file(match)]
        if not files:
            return Poll(self.place, problems=(Problem(pattern, "--logs matches no file"),))
        logs = dict.fromkeys(log_to_follow(store, file) for file in files)
        wanted = [(LogSource, Place(log, log.parent, (log.name,))) for log in logs]
        return Poll(self.place, children=self._children(wanted))


class StateSource(Source):
    """A `trainer_state.json` that the user has named by itself."""

    def __init__(self, place: Place, context: Context) -> None:
        super().__init__(place, context)
        self._saves = Saves(place, context, is_lone_state=True)

    def _look(self, *, thorough: bool) -> Poll:
        return self._saves.poll({}, has_state=True, thorough=False)
