"""The few things that a place which keeps files must do."""

import posixpath
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from functools import partial
from typing import BinaryIO, NamedTuple

from graph_core.errors import GraphferryError
from graphferry.migrations.formats.base import File
from graphferry.migrations.platform_api import RetryableError

Enters = Callable[[str], bool]
FOLDER_MARKER = "_$folder$"
"""Ends the empty object with which EMR marks a folder in S3. A download brings it along."""


class Entry(NamedTuple):
    path: str
    size: int
    modified: float
    stamp: str
    """Changes when the content does."""
    is_folder: bool = False
    is_linked: bool = False
    """It is a symbolic link, or lies behind one."""

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)


class ChangedError(RetryableError):
    def __init__(self, entry: Entry) -> None:
        super().__init__(f"{entry.path} was changed or removed while it was being read.")


class Store(ABC):
    """It can be pickled, and shared by threads. Folders are made as files need them."""

    AT_ONCE = 1
    """How many files are worth publishing at once."""

    @abstractmethod
    def find(self, path: str) -> Entry | None: ...

    @abstractmethod
    def walk(self, folder: str, start: str = "", enters: Enters | None = None) -> Iterator[Entry]:
        """The files under the names that have this start. A hidden folder may stand for its own."""

    @abstractmethod
    def open(self, entry: Entry) -> AbstractContextManager[BinaryIO]:
        """Raises ChangedError, at the latest on leaving, unless the file is as it was listed."""

    def file(self, entry: Entry) -> File:
        """The entry, as a format reads it."""
        return File(entry.path, entry.size, partial(self.open, entry))

    @abstractmethod
    def create(self, path: str) -> AbstractContextManager[BinaryIO]: ...

    @abstractmethod
    def publish(self, staged: str, path: str) -> None:
        """In one step. The staged file may remain. Raises FileNotFoundError if it has gone."""

    @abstractmethod
    def remove(self, paths: Iterable[str]) -> None:
        """A file may have gone already."""

    def prune(self, folder: str) -> None:  # noqa: B027
        """Removes the folder if it is empty."""

    def resolve(self, path: str) -> str:
        """Its one spelling."""
        return path

    @abstractmethod
    def is_precious(self, folder: str) -> bool:
        """A root, a home or the like, which is no dataset whatever it holds."""

    def swap(self, folder: str, staged_by_name: Mapping[str, str]) -> bool:
        """Replaces the whole folder in one step, or gives False and changes nothing."""
        return False


class Tree(Store):
    """A store with real folders."""

    @abstractmethod
    def children(self, folder: str) -> Iterable[Entry]:
        """Links are followed. A folder that is missing has none."""

    def walk(self, folder: str, start: str = "", enters: Enters | None = None) -> Iterator[Entry]:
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
    """As for Spark, to which _id=1 is a folder of rows."""
    is_marker = name.endswith(FOLDER_MARKER)
    return is_marker or name.startswith(".") or (name.startswith("_") and "=" not in name)


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def below(folder: str, path: str) -> str:
    return path[len(folder) :].lstrip("/")
