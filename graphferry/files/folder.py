"""An export's folder, and the manifest that says which files are its own and if it is whole."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, BinaryIO

import msgspec

from graph_core.errors import ConfigError

MANIFEST = "_graphferry.json"
"""Spark, Hive and Arrow pass over a name that starts with an underscore."""
VERSION = 1
_DRAFTS = ".graphferry-drafts"

FileName = Annotated[str, msgspec.Meta(pattern=r"^\w+\.(csv|jsonl|parquet)\Z")]


class Listed(msgspec.Struct, frozen=True, omit_defaults=True):
    """One model's file, as it was written."""

    rows: int
    sha256: str
    json_columns: tuple[str, ...] = ()
    """The columns of custom types whose values are not all text, and so are written as JSON."""
    long_or_padded: dict[str, int] = {}
    """In a CSV, how many cells of each column a spreadsheet would round or strip of zeros."""
    empty_texts: dict[str, int] = {}


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    """What an export wrote. Its JSON is a released format: change it with the version."""

    version: int = VERSION
    finished: bool = True
    skipped_rows: int = 0
    raw_csv: bool = False
    files: dict[FileName, Listed]
    schema: msgspec.Raw
    """As a local graph stores it."""


def read_manifest(folder: Path) -> Manifest | None:
    if not (path := folder / MANIFEST).is_file():
        return None
    try:
        text = path.read_bytes()
        if (version := msgspec.json.decode(text)["version"]) > VERSION:
            raise ConfigError(
                f"{path} has format version {version}, and this graphferry reads up to version "
                f"{VERSION}. Upgrade graphferry."
            )
        return msgspec.json.decode(text, type=Manifest)
    except (msgspec.DecodeError, KeyError, TypeError):
        raise ConfigError(f"{path} is damaged. Export the graph again, to a new folder.") from None


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_writable(folder: Path) -> None:
    """Refuses, before the graph is read, what could not take an export."""
    is_file_name = folder.suffix.lower() in (".csv", ".jsonl", ".parquet", ".db")
    if not folder.is_dir() and (folder.exists() or is_file_name or ":/" in str(folder)):
        raise ConfigError("An export writes a file for each model, so it needs a local folder.")
    with _explained(folder):
        read_manifest(folder)


@contextmanager
def locked(folder: Path, *, to_write: bool = False) -> Iterator[int]:
    """Keeps an export apart from other exports and loads. Gives the folder's descriptor."""
    handle = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, (fcntl.LOCK_EX if to_write else fcntl.LOCK_SH) | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ConfigError(f"Another export or load is using {folder}. Let it end.") from None
        yield handle
    finally:
        os.close(handle)


class Drafts:
    """An export's new files. They replace those of the last export only once all are written."""

    def __init__(self, folder: Path, handle: int, names: list[str]) -> None:
        self._folder, self._handle, self.path = folder, handle, folder / _DRAFTS
        self._old = earlier.files if (earlier := read_manifest(folder)) else {}
        for name in names:
            if name not in self._old and os.path.lexists(folder / name):
                raise ConfigError(
                    f"{folder / name} was not written by an export, and would be replaced. "
                    "Move it, or export to another folder."
                )

    @contextmanager
    def created(self, name: str) -> Iterator[BinaryIO]:
        """Opens a new file that only its owner can read, and forces it to disk at the end."""
        handle = os.open(self.path / name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        with os.fdopen(handle, "wb") as file:
            yield file
            file.flush()
            os.fsync(handle)

    def publish(self, manifest: Manifest) -> None:
        # If this stops midway, loads are refused, and the next export owns both sets of files.
        both = self._old | manifest.files
        self._put(msgspec.structs.replace(manifest, finished=False, files=both))
        for name in self._old.keys() - manifest.files.keys():
            (self._folder / name).unlink(missing_ok=True)
        for name in manifest.files:
            (self.path / name).replace(self._folder / name)
        os.fsync(self._handle)
        self._put(manifest)

    def _put(self, manifest: Manifest) -> None:
        with self.created(MANIFEST) as file:
            file.write(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
        (self.path / MANIFEST).replace(self._folder / MANIFEST)
        os.fsync(self._handle)


@contextmanager
def drafting(folder: Path, names: list[str]) -> Iterator[Drafts]:
    """Gives a place for the files of these names, and removes what is left there at the end."""
    with _explained(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder, to_write=True) as handle:
            drafts = Drafts(folder, handle, names)
            shutil.rmtree(drafts.path, ignore_errors=True)  # Those of an export that was killed.
            drafts.path.mkdir()
            try:
                yield drafts
            finally:
                shutil.rmtree(drafts.path, ignore_errors=True)


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ConfigError(f"Cannot write to {folder}: {error.strerror or error}.") from None
