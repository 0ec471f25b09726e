"""The nodes that lead to runs: a PATH, a `--logs` pattern, a folder, and a state file given by itself."""

import glob
import os
import stat
from itertools import islice
from pathlib import Path

from tsmon import limits
from tsmon.formats.registry import is_state
from tsmon.model.run import Problem
from tsmon.runs.found import ALIKE_SECONDS, Context, Found, Stamp, Target
from tsmon.sources.checkpoints.saves import Saves
from tsmon.sources.listing import Listing, list_folder
from tsmon.sources.logs import LogNode
from tsmon.sources.source import Node
from tsmon.storage.files import cause, open_regular


class PathNode(Node):
    """A PATH, which may be a folder or a file, or not exist yet."""

    def _look(self, thorough: bool) -> Found:
        path = self.target.path
        try:
            mode = os.stat(path).st_mode
        except FileNotFoundError as error:
            return Found(problems=(Problem(path, cause(path, error)),))
        real = Path(os.path.realpath(path))
        if stat.S_ISDIR(mode):
            return Found((Target(FolderNode, real, real),))
        with open_regular(real) as file:
            if is_state(real.name, file.read(64 * 1024)):
                return Found((Target(StateNode, real, real),))
        real = _with_its_output(real)
        return Found((Target(LogNode, real, real),))


class GlobNode(Node):
    def _look(self, thorough: bool) -> Found:
        matches = sorted(
            islice(glob.iglob(str(self.target.path), recursive=True), limits.FOLDER_ENTRIES)
        )
        files = [match for match in matches[-limits.LOGS_PER_FOLDER :] if os.path.isfile(match)]
        paths = dict.fromkeys(_with_its_output(Path(os.path.realpath(file))) for file in files)
        children = tuple(Target(LogNode, path, path.parent, (path.name,)) for path in paths)
        return Found(
            children,
            problems=() if paths else (Problem(self.target.path, "--logs matches no file"),),
        )


class StateNode(Node):
    def __init__(self, target: Target, context: Context, late: bool = False) -> None:
        super().__init__(target, context, late)
        self._saves = Saves(target.path.parent, context, target.path)

    def _look(self, thorough: bool) -> Found:
        return self._saves.look({}, has_state=True, thorough=False)


class FolderNode(Node):
    def __init__(self, target: Target, context: Context, late: bool = False) -> None:
        super().__init__(target, context, late)
        self._trusted: Stamp | None = None
        self._listing: Listing | None = None
        self._below = Found()
        self._saves: Saves | None = None

    def _look(self, thorough: bool) -> Found:
        first = self._listing is None
        try:
            listing = self._list(thorough)
        except (FileNotFoundError, NotADirectoryError):
            self._trusted = self._saves = None
            return Found()
        if not (listing.has_state or listing.checkpoints or listing.staging):
            self._saves = None
            return self._below
        if self._saves is None:
            self._saves, self.late = Saves(self.target.path, self.context), self.late or not first
        found = self._saves.look(listing.checkpoints, listing.has_state, thorough)
        saved = found.saved
        if saved and not saved.changed and self._is_new(saved.wrote_at):
            saved = saved._replace(changed=True)
        problems = (*found.problems, *self._below.problems)
        return Found(self._below.children, saved, None, problems, found.loading, found.unsettled)

    def _list(self, thorough: bool) -> Listing:
        stamp = Stamp.of(self.target.path)
        if self._listing is None or thorough or stamp != self._trusted:
            listing = list_folder(self.target.path)
            if listing != self._listing:
                self._listing, self._below = listing, self._children(listing, stamp.mtime)
            # A second change within the same tick of the file system's clock would leave the time as it is.
            self._trusted = (
                stamp if abs(self.context.clock() - stamp.mtime) > ALIKE_SECONDS else None
            )
        return self._listing

    def _children(self, listing: Listing, mtime: float) -> Found:
        target, limit = self.target, listing.limit
        folders = {
            name: path for name, path in listing.folders.items() if self._follows(name, path)
        }
        if folders and len(target.parts) >= limits.FOLDER_DEPTH:
            folders, limit = {}, f"{limits.FOLDER_DEPTH} levels of folders"
        children = (
            *(target.child(FolderNode, name, path) for name, path in folders.items()),
            *(target.child(LogNode, name, path) for name, path in listing.logs.items()),
        )
        problems = (
            (Problem(target.path, f"the search stopped at the limit of {limit}", partial=True),)
            if limit
            else ()
        )
        return Found(children, problems=problems, promising=listing.empty or self._is_recent(mtime))

    def _follows(self, name: str, path: Path) -> bool:
        """False for a link that loops, or that leads to a folder which is found under its own name."""
        here, root = self.target.path, self.target.root
        if path.name == name and path.parent == here:
            return True
        in_sight = path.is_relative_to(root) and not any(
            part[0] == "." for part in path.relative_to(root).parts
        )
        return not (in_sight or here.is_relative_to(path) or root.is_relative_to(path))


def _with_its_output(path: Path) -> Path:
    """An `.err` is read together with its `.out`."""
    return (
        output if path.suffix == ".err" and (output := path.with_suffix(".out")).is_file() else path
    )
