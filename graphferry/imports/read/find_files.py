"""Finds a task's files."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NoReturn

from wcmatch import fnmatch

from graph_core.config.files import local_path
from graph_core.errors import ConfigError, suggestion
from graphferry.imports.job import Task

_GLOB = fnmatch.BRACE | fnmatch.EXTMATCH | fnmatch.NEGATE | fnmatch.NEGATEALL


def find_files(task: Task, base: str, *, leave_out: Collection[Path]) -> list[Path]:
    """Lists the files that match the task's filter, in order of name, a folder's own first."""
    folder, patterns = _folder(base, task.src), task.patterns or ("*",)
    every, found = list(_walk(folder, task.depth)), []
    for path in every:
        if path.resolve() in leave_out:
            continue
        if fnmatch.fnmatch(path.name, patterns, flags=_GLOB | fnmatch.CASE):
            found.append(path)
        elif fnmatch.fnmatch(path.name, patterns, flags=_GLOB | fnmatch.IGNORECASE):
            raise ConfigError(
                f"{path} matches the filter only in another letter case. To send it, add "
                f'"{path.name}" to the filter; to leave it out, add "!{path.name}".'
            )
    if not found:
        hint = suggestion(patterns[0], (path.name for path in every))
        raise ConfigError(f"No file in {folder}/ matches {', '.join(patterns)}.{hint}")
    return found


def _folder(base: str, src: str) -> Path:
    # gql-bot joins even a path that starts with a slash to the working directory.
    joined = Path(base.lstrip("/"), src.lstrip("/"))
    for folder in (joined, local_path(base) / local_path(src)):
        if folder.is_dir():
            return folder
    raise ConfigError(
        f"There is no folder {Path(base, src)}. Paths start from the working directory, "
        f"{Path.cwd()}."
    )


def _walk(top: Path, depth: int) -> Iterator[Path]:
    seen = set()
    for name, folders, files in os.walk(top, onerror=_unreadable, followlinks=True):
        folder = Path(name)
        is_new = folder.resolve() not in seen  # A link may lead back.
        seen.add(folder.resolve())
        is_deepest = 0 < depth <= len(folder.relative_to(top).parts)
        folders[:] = sorted(f for f in folders if is_new and not is_deepest and f[0] != ".")
        if is_new:
            yield from (folder / file for file in sorted(files))


def _unreadable(error: OSError) -> NoReturn:
    raise ConfigError(f"Cannot read {error.filename}: {error.strerror}.")
