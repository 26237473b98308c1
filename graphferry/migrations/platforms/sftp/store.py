"""Lists, reads, writes and renames files over SFTP."""

import posixpath
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, BinaryIO, cast

from graph_core.errors import GraphferryError
from graphferry.migrations.platforms.sftp.connection import Account
from graphferry.migrations.platforms.shared.files import block_io, commit_log
from graphferry.migrations.platforms.shared.files.store import ChangedError, Entry, Tree, is_within

_REQUEST_BYTES = 32 << 10


def _entry(path: str, facts: Any, is_linked: bool = False) -> Entry:
    size, modified, mode = facts.st_size or 0, facts.st_mtime or 0, facts.st_mode or 0
    return Entry(path, size, modified, f"{size}-{modified}", stat.S_ISDIR(mode), is_linked)


def _stat(sftp: Any, path: str, is_linked: bool = False) -> Entry | None:
    try:
        return _entry(path, sftp.stat(path), is_linked)
    except FileNotFoundError:
        return None


def _make_parent(sftp: Any, path: str) -> None:
    if (folder := posixpath.dirname(path)) in ("", ".", "/") or _stat(sftp, folder):
        return
    _make_parent(sftp, folder)
    try:
        sftp.mkdir(folder)
    except OSError:
        if not _stat(sftp, folder):  # Another task may have made it.
            raise


def _aside(path: str) -> str:
    folder, name = posixpath.split(path)
    return posixpath.join(folder, f".{name}{commit_log.PREFIX}{commit_log.VERSION}-old")


@dataclass(frozen=True)
class SftpStore(Tree):
    """An SFTP server as a store of files."""

    account: Account

    def find(self, path: str) -> Entry | None:
        with self.account.session() as sftp:
            if not (found := _stat(sftp, path)) and _stat(sftp, _aside(path)):
                sftp.rename(_aside(path), path)  # A run was killed in `_replace`.
                return _stat(sftp, path)
            return found

    def children(self, folder: str) -> Iterable[Entry]:
        found = []
        with self.account.session() as sftp, suppress(FileNotFoundError):
            for facts in sftp.listdir_attr(folder):
                if "/" in facts.filename:
                    raise GraphferryError(f"The server lists a name with a slash in {folder}.")
                path = posixpath.join(folder, facts.filename)
                is_linked = stat.S_ISLNK(facts.st_mode or 0)
                target = _stat(sftp, path, is_linked=True) if is_linked else None
                found.append(target or _entry(path, facts, is_linked))
        return found

    @contextmanager
    def open(self, entry: Entry) -> Iterator[BinaryIO]:
        def fetch(offset: int, length: int) -> bytes:
            """Reads one block with its own handle, so that no connection idles between two."""
            end = offset + length
            starts = range(offset, end, _REQUEST_BYTES)
            spans = [(start, min(_REQUEST_BYTES, end - start)) for start in starts]
            with self.account.session() as sftp:
                with suppress(FileNotFoundError, EOFError), sftp.open(entry.path, "rb") as file:
                    data = b"".join(file.readv(spans))
                    if (now := _stat(sftp, entry.path)) and now.stamp == entry.stamp:
                        return data
                raise ChangedError(entry)

        with block_io.download(entry.size, fetch) as file:
            yield file

    @contextmanager
    def create(self, path: str) -> Iterator[BinaryIO]:
        with self.account.session() as sftp:
            _make_parent(sftp, path)
            with sftp.open(path, "wb", 0) as file:
                file.set_pipelined(True)
                with block_io.Upload(lambda data: file.write(memoryview(data))) as upload:
                    yield cast(BinaryIO, upload)
                file.write(memoryview(upload.rest[:-1]))
                # Paramiko drops the errors of pipelined writes, unless a plain write follows.
                file.set_pipelined(False)
                file.write(bytes(upload.rest[-1:]))
                size = file.tell()
            if sftp.stat(path).st_size != size:  # It also drops the error of closing.
                raise GraphferryError(
                    "The server did not keep all of a file. Its disk may be full."
                )

    def publish(self, staged: str, path: str) -> None:
        with self.account.session() as sftp:
            _make_parent(sftp, path)
            if old := _stat(sftp, path):
                with suppress(OSError):  # Many servers have no permissions to set.
                    sftp.chmod(staged, stat.S_IMODE(sftp.stat(path).st_mode or 0o600))
            (self._replace if old else type(sftp).rename)(sftp, staged, path)

    @staticmethod
    def _replace(sftp: Any, staged: str, path: str) -> None:
        """Replaces a file, atomically if the server has OpenSSH's extension.

        Otherwise the old file is first renamed aside, and `find` restores it if the run is killed.
        """
        with suppress(OSError):
            sftp.posix_rename(staged, path)
            return
        sftp.stat(staged)
        with suppress(FileNotFoundError):
            sftp.remove(_aside(path))
        sftp.rename(path, _aside(path))
        try:
            sftp.rename(staged, path)
        except OSError:
            sftp.rename(_aside(path), path)
            raise
        sftp.remove(_aside(path))

    def remove(self, paths: Iterable[str]) -> None:
        with self.account.session() as sftp:
            for path in paths:
                with suppress(FileNotFoundError):
                    sftp.remove(path)

    def prune(self, folder: str) -> None:
        with self.account.session() as sftp, suppress(OSError):
            sftp.rmdir(folder)

    def resolve(self, path: str) -> str:
        with self.account.session() as sftp, suppress(FileNotFoundError):
            return str(sftp.normalize(path))
        folder, name = posixpath.split(path)
        return posixpath.join(self.resolve(folder), name) if folder and name else path

    def is_protected(self, folder: str) -> bool:
        return is_within(self.resolve("."), self.resolve(folder))
