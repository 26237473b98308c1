"""The interface of a place that stores files: a disk, S3 or an SFTP server."""

import posixpath
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from functools import partial
from typing import BinaryIO, NamedTuple

from graph_core.errors import GraphferryError
from graphferry.migrations.formats.base import File
from graphferry.migrations.platform_api import RetryableError

Filter = Callable[[str], bool]
"""Says whether a listing should descend into a folder."""
FOLDER_MARKER = "_$folder$"
"""The suffix of the empty object that marks a folder in EMR's S3. Downloads include it."""


class Entry(NamedTuple):
    """A file or a folder in a listing."""

    path: str
    size: int
    modified: float
    stamp: str
    """A version tag, which changes when the content does."""
    is_folder: bool = False
    is_linked: bool = False
    """It is a symbolic link, or lies behind one."""

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)


class ChangedError(RetryableError):
    """A file was changed or removed after it was listed."""

    def __init__(self, entry: Entry) -> None:
        super().__init__(f"{entry.path} was changed or removed while it was being read.")


class Store(ABC):
    """A place that stores files.

    It can be pickled, and shared by threads. It creates folders as files need them.
    """

    AT_ONCE = 1
    """How many files to publish in parallel."""

    @abstractmethod
    def find(self, path: str) -> Entry | None:
        """Returns the entry at this path, if there is one."""

    @abstractmethod
    def walk(self, folder: str, start: str = "", enters: Filter | None = None) -> Iterator[Entry]:
        """Lists, recursively, the files under the names in `folder` that begin with `start`.

        A hidden folder may be listed in place of its files.
        """

    @abstractmethod
    def open(self, entry: Entry) -> AbstractContextManager[BinaryIO]:
        """Opens a file for reading.

        Raises ChangedError, at the latest on exit, if it has changed.
        """

    def file(self, entry: Entry) -> File:
        """The entry, as a format reads it."""
        return File(entry.path, entry.size, partial(self.open, entry))

    @abstractmethod
    def create(self, path: str) -> AbstractContextManager[BinaryIO]:
        """Opens a new file for writing."""

    @abstractmethod
    def publish(self, staged: str, path: str) -> None:
        """Atomically puts a staged file at its final path.

        The staged file may remain. Raises FileNotFoundError if it has gone.
        """

    @abstractmethod
    def remove(self, paths: Iterable[str]) -> None:
        """Removes the files. One that is missing is no error."""

    def prune(self, folder: str) -> None:  # noqa: B027
        """Removes the folder if it is empty."""

    def resolve(self, path: str) -> str:
        """Returns the canonical form of the path."""
        return path

    @abstractmethod
    def is_protected(self, folder: str) -> bool:
        """Whether the folder is a root, a home or the like, which must never be emptied."""

    def swap(self, folder: str, staged_by_name: Mapping[str, str]) -> bool:
        """Replaces the whole folder atomically, or returns False and changes nothing."""
        return False


class Tree(Store):
    """A store with real folders, which are listed one at a time."""

    @abstractmethod
    def children(self, folder: str) -> Iterable[Entry]:
        """Lists one folder, and follows links. A missing folder is empty."""

    def walk(self, folder: str, start: str = "", enters: Filter | None = None) -> Iterator[Entry]:
        for entry in self.children(folder):
            if not entry.name.startswith(start):
                continue
            if not entry.is_folder or is_hidden(entry.name):
                yield entry
            elif entry.is_linked and is_within(self.resolve(folder), self.resolve(entry.path)):
                raise GraphferryError(f"{entry.path} is a link to a folder that holds it.")
            elif not enters or enters(entry.path):
                for inner in self.walk(entry.path, "", enters):
                    yield inner._replace(is_linked=entry.is_linked or inner.is_linked)


def is_hidden(name: str) -> bool:
    """Whether Spark would skip this name. A partition folder such as _id=1 is not hidden."""
    is_marker = name.endswith(FOLDER_MARKER)
    return is_marker or name.startswith(".") or (name.startswith("_") and "=" not in name)


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def below(folder: str, path: str) -> str:
    """The path, relative to the folder."""
    return path[len(folder) :].lstrip("/")
