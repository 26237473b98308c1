"""Lists the data files that a path or a pattern refers to."""

import posixpath
import re
from collections.abc import Sequence
from functools import partial
from itertools import accumulate

from wcmatch import glob

from graph_core.errors import GraphferryError
from graphferry.migrations.platform_api import MissingError, RetryableError
from graphferry.migrations.platforms.shared.files import commit_log, partitions
from graphferry.migrations.platforms.shared.files.store import (
    ChangedError,
    Entry,
    Filter,
    Store,
    below,
    is_hidden,
)

SUCCESS = "_SUCCESS"
_WILDCARD = re.compile(r"[*?\[{]")
_GLOB = glob.GLOBSTAR | glob.BRACE | glob.FORCEUNIX
_CODEC = re.compile(r"\.(gz|gzip|bz2|xz|zst|zstd|lz4|br|snappy|deflate)$")
_TABLE_LOGS = {"_delta_log", ".hoodie", "_spark_metadata"}
_OTHER_EXTENSIONS = {
    "csv": ("tsv", "psv", "tab"),
    "json": ("jsonl", "ndjson"),
    "parquet": ("parq", "pq"),
}


def codec(name: str) -> str:
    """The file name's compression extension, if it has one."""
    return found[1] if (found := _CODEC.search(name.lower())) else ""


def extension(name: str) -> str:
    """The file name's format extension, before any compression extension.

    Only letters count, so events.2024 and part-0.c000 have none.
    """
    found = posixpath.splitext(_CODEC.sub("", name.lower()))[1][1:]
    return found if found.isalpha() else ""


def is_of_format(name: str, fileformat: str) -> bool:
    if fileformat.startswith("sequencefile"):
        return extension(name) in ("seq", fileformat)
    return extension(name) in (fileformat, *_OTHER_EXTENSIONS.get(fileformat, ()))


def is_matched(path: str, pattern: str) -> bool:
    return path == pattern or glob.globmatch(path, pattern, flags=_GLOB)


def entries_in(
    store: Store, folder: str, start: str = "", enters: Filter | None = None
) -> list[Entry]:
    """Lists a folder's committed files, hidden ones too.

    It lists until two listings agree, since a commit in the middle of one would make it
    inconsistent.
    """
    places = [folder] if start else []
    above = folder
    while partitions.is_partition(posixpath.basename(above)):
        places.append(above := posixpath.dirname(above))
    earlier = None
    for _ in range(10):
        plans = [entry for place in places for entry in store.walk(place, commit_log.PREFIX)]
        listed = list(store.walk(folder, start, enters))
        try:
            found = set(commit_log.committed(store, plans + listed)).intersection(listed)
        except ChangedError:
            continue
        ours = {e.path for e in found if commit_log.RUN.search(e.name) and not is_hidden(e.name)}
        if ours == earlier:
            return sorted(found)
        earlier = ours
    raise RetryableError("Other runs keep changing the folder.")


def data_in(folder: str, entries: Sequence[Entry]) -> list[Entry]:
    """Filters out hidden files."""
    return [e for e in entries if not any(map(is_hidden, below(folder, e.path).split("/")))]


def refuse_tables(folder: str, entries: Sequence[Entry]) -> None:
    """Raises for a Delta, Hudi or streaming table, whose log decides which files are valid."""
    if logs := _TABLE_LOGS.intersection(below(folder, e.path).split("/")[0] for e in entries):
        raise GraphferryError(
            f"The folder is a table whose {logs.pop()} says which of its files count. "
            "Only plain folders are supported."
        )


def files_of(store: Store, path: str, fileformat: str) -> tuple[str, list[Entry]]:
    """Returns the base folder and the files to read.

    Folders like a=1 below the base are columns.
    """
    own = store.find(path)
    is_file = own is not None and not own.is_folder
    # In S3, an empty object may stand for the folder of the same name.
    entries = [] if own and is_file and own.size else entries_in(store, path)
    if own and is_file and not entries:
        return posixpath.dirname(path), [own]
    for wildcard in () if entries else _WILDCARD.finditer(path):
        # A folder that exists may have brackets in its name.
        if not store.find(path[: f"{path}/".index("/", wildcard.start())]):
            return _matches(store, path, wildcard.start(), fileformat)
    refuse_tables(path, entries)
    files = data_in(path, entries)
    if not files and not any(entry.name == SUCCESS for entry in entries):
        reason = "The folder has no files." if own else "There is no such file or folder."
        raise MissingError(reason)
    for file in files:
        _check(file, below(path, file.path), path, fileformat)
    return path, files


def _matches(store: Store, path: str, first: int, fileformat: str) -> tuple[str, list[Entry]]:
    folder, start = posixpath.split(path[:first])
    pattern = below(folder, path)
    is_match = partial(glob.globmatch, flags=_GLOB)
    on_the_way = ["**"] if "{" in pattern else _steps(pattern)

    def matched(inner: str) -> str | None:
        return next((s for s in _steps(below(folder, inner))[::-1] if is_match(s, pattern)), None)

    def enters(inner: str) -> bool:
        return is_match(below(folder, inner), on_the_way) or bool(matched(inner))

    files = []
    for file in data_in(folder, entries_in(store, folder, start, enters)):
        if match := matched(file.path):
            _check(file, below(match, below(folder, file.path)), path, fileformat)
            files.append(file)
    if not files:
        raise MissingError("No file matches.")
    return folder, files


def _steps(path: str) -> list[str]:
    return list(accumulate(path.split("/"), posixpath.join))


def _check(file: Entry, inner: str, path: str, fileformat: str) -> None:
    """Raises for a file that does not look like data, so that none is silently skipped."""
    if not all(map(partitions.is_partition, inner.split("/")[:-1])):
        raise GraphferryError(
            f"{file.path} is in a subfolder that is not named like column=value. End the path "
            f"with /** to read all subfolders, or with /*.{fileformat} to read none."
        )
    kind = extension(file.name)
    is_vague = kind in ("", "txt", "dat", "log") and not file.name.lower().startswith("readme")
    is_asked_for = not inner and kind in posixpath.basename(path).lower()
    if not (is_vague or is_asked_for or is_of_format(file.name, fileformat)):
        raise GraphferryError(
            f"{file.path} is not named like a {fileformat} file. Move it, or choose the files "
            f"with a pattern, such as a path that ends with /**/*.{fileformat}."
        )
