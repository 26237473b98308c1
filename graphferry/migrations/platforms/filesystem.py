"""Reads and writes files on this machine, or on a disk that it has mounted."""

import ctypes
import glob
import os
import re
import shutil
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex
from typing import BinaryIO, Self

from pydantic import model_validator

from graph_core.config.base import Name
from graph_core.errors import GraphferryError
from graphferry.migrations.platforms.shared.files import commit_log
from graphferry.migrations.platforms.shared.files.base import FileDestination, Files, FileSource
from graphferry.migrations.platforms.shared.files.store import ChangedError, Entry, Tree, is_within

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def _entry(path: str, facts: os.stat_result, is_linked: bool = False) -> Entry:
    stamp, is_folder = f"{facts.st_size}-{facts.st_mtime_ns}", stat.S_ISDIR(facts.st_mode)
    return Entry(path, facts.st_size, facts.st_mtime, stamp, is_folder, is_linked)


class Disk(Tree):
    """The local file system, as a store of files."""

    def find(self, path: str) -> Entry | None:
        is_linked = Path(path).is_symlink()
        try:
            return _entry(path, Path(path).stat(), is_linked)
        except (FileNotFoundError, NotADirectoryError):
            return Entry(path, 0, 0, "", is_linked=True) if is_linked else None

    def children(self, folder: str) -> Iterable[Entry]:
        try:
            return list(filter(None, (self.find(str(path)) for path in Path(folder).iterdir())))
        except (FileNotFoundError, NotADirectoryError):
            return []

    @contextmanager
    def open(self, entry: Entry) -> Iterator[BinaryIO]:
        path = Path(entry.path)
        try:
            if not stat.S_ISREG(path.stat().st_mode):
                raise GraphferryError("The path is a pipe or a device, and not a file.")
            file = path.open("rb")
        except FileNotFoundError:
            broken = GraphferryError("The path is a broken symbolic link.")
            raise broken if path.is_symlink() else ChangedError(entry) from None
        with file:
            self._check(entry)
            yield file
        self._check(entry)

    def _check(self, entry: Entry) -> None:
        if not (now := self.find(entry.path)) or now.stamp != entry.stamp:
            raise ChangedError(entry)

    @contextmanager
    def create(self, path: str) -> Iterator[BinaryIO]:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with Path(path).open("wb") as file:
            yield file
            if file.tell():  # Otherwise a power cut could keep the commit and lose the rows.
                file.flush()
                os.fsync(file.fileno())

    def publish(self, staged: str, path: str) -> None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        if Path(path).exists():
            shutil.copymode(path, staged)
        Path(staged).replace(path)

    def remove(self, paths: Iterable[str]) -> None:
        for path in paths:
            Path(path).unlink(missing_ok=True)

    def prune(self, folder: str) -> None:
        with suppress(OSError):
            Path(folder).rmdir()

    def resolve(self, path: str) -> str:
        return os.path.realpath(path)

    def is_protected(self, folder: str) -> bool:
        return any(is_within(str(place.resolve()), folder) for place in (Path.cwd(), Path.home()))

    def swap(self, folder: str, staged_by_name: Mapping[str, str]) -> bool:
        """Replaces the folder atomically, with `renameat2`.

        That needs Linux, a local file system, and a folder that we own and that is no mount point.
        """
        old = Path(folder)
        start = f".{old.name}{commit_log.PREFIX}{commit_log.VERSION}-"
        new = old.with_name(start + token_hex(6))
        try:
            for left in old.parent.glob(f"{glob.escape(start)}*"):
                # Renamed first, so that a run which only stalled cannot swap half of it in.
                shutil.rmtree(left.rename(new))
            new.mkdir()
            shutil.copystat(old, new)
            os.chown(new, old.stat().st_uid, old.stat().st_gid)
            for name, staged in staged_by_name.items():
                (new / name).parent.mkdir(parents=True, exist_ok=True)
                (new / name).hardlink_to(staged)
            exchange = ctypes.CDLL(None).renameat2
            return not exchange(_AT_FDCWD, bytes(new), _AT_FDCWD, bytes(old), _RENAME_EXCHANGE)
        except (OSError, AttributeError):
            return False
        finally:
            shutil.rmtree(new, ignore_errors=True)


class Filesystem(Files):
    """A path on the local file system."""

    path: Name
    """A file, a folder or, to read, a pattern such as logs/2024-*/*.json."""
    fileprefix: str = ""
    """Text to put before the path. The only supported scheme is file://."""

    @property
    def _plain_path(self) -> str:
        return re.sub(r"(?i)^file:(//(localhost(?=/))?)?", "", self.fileprefix + self.path)

    @model_validator(mode="after")
    def _is_on_a_disk(self) -> Self:
        if scheme := re.match(r"(\w{2,})://|(hdfs|dbfs):", self._plain_path):
            name = (scheme[1] or scheme[2]).lower()
            other = "sftp" if name == "sftp" else "s3" if name.startswith("s3") else ""
            advice = f"Use the platform {other}" if other else "Mount it, and give that path"
            raise ValueError(f"{name}:// is not supported here. {advice}")
        return self

    @property
    def store(self) -> Disk:
        return Disk()

    @property
    def root(self) -> str:
        return os.path.realpath(os.path.expanduser(self._plain_path))  # noqa: PTH111

    @property
    def location(self) -> str:
        return self.root


class FilesystemSource(Filesystem, FileSource):
    """Files on the local file system."""


class FilesystemDestination(Filesystem, FileDestination):
    """A file or a folder on the local file system."""


SOURCE, DESTINATION = FilesystemSource, FilesystemDestination
