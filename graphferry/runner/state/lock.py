"""Keeps two runs from sharing a state file."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from graph_core.errors import ConfigError


@contextmanager
def locked(path: Path, *, flag: str = "--state") -> Iterator[None]:
    """Locks a file against other runs. Raises OSError if its folder cannot be written."""
    lock = path.resolve().with_name(f"{path.resolve().name}.lock")
    while True:
        with lock.open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise ConfigError(
                    f"Another run is using {path}. Wait for it, or give this one its own {flag}."
                ) from None
            # The last holder may have removed the file between our opening and our locking it.
            if os.fstat(file.fileno()).st_nlink:
                try:
                    yield
                finally:
                    with suppress(OSError):
                        lock.unlink()
                return
