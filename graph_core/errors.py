"""Errors, grouped by the caller's next move: stop, send less, or skip the row."""

import re
import sqlite3
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from graph_core import secrets


class GraphferryError(Exception):
    """The base of all our errors. Its message says what was found, where, and what to do."""

    report: Any = None
    """The report of the run so far, if a function of the library raised this."""
    names_its_place = False
    """The message already says whether a migration's source or destination is at fault."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles the error so that loading skips `__init__`, whose arguments vary by subclass."""
        return type(self).__new__, (type(self), *self.args), vars(self)


class ConfigError(GraphferryError):
    """The settings are wrong, so trying again cannot help."""


class MissingGraphError(ConfigError):
    """The server is there and accepts the key, but has no such graph."""


class ServerError(GraphferryError):
    """The server failed or broke its protocol. Never the fault of a row."""


class OverloadError(ServerError):
    """The server timed out or hit a limit. A smaller request may succeed."""


class TooLargeError(OverloadError):
    """The request, or its reply, is over a size limit."""

    most: int | None = None
    """The most rows that the server takes in a page, if it has said."""


class LongReplyError(TooLargeError):
    """We stopped reading a long reply, since a smaller request takes less memory."""


class RowError(GraphferryError):
    """One row or operation is at fault, so the others can go on without it."""


class TooManyMatchesError(RowError):
    """A deletion matches more rows than `max_delete` allows."""

    def __init__(self, most: int) -> None:
        super().__init__(
            f"It matches more than {most} row{'s' * (most != 1)}. If that is meant, raise "
            "max_delete (--max-delete); if not, look for a condition that a typo left out."
        )


def explain(error: Exception) -> GraphferryError:
    """Converts any exception to a GraphferryError, with a readable message and no secrets."""
    if isinstance(error, GraphferryError):
        error.args = (secrets.scrub(str(error)),)
        return error
    text = f"Unexpected {type(error).__name__}: {error}. --debug shows where."
    # Other databases explain their own failures, so this one is from `scratch`.
    if isinstance(error, sqlite3.OperationalError) and re.search("disk|open", str(error)):
        text = f"Cannot keep rows in a temporary file: {error}. Set TMPDIR to a larger disk."
    elif isinstance(error, BrokenPipeError):
        text = "Standard output was closed."
    elif isinstance(error, OSError) and error.filename:
        text = f"Cannot use {error.filename}: {error.strerror}."
    return GraphferryError(secrets.scrub(text))


def suggestion(name: str, choices: Iterable[str]) -> str:
    """A sentence to append to an error about `name`, or nothing if no choice is close."""
    by_lower = {choice.lower(): choice for choice in choices}
    close = get_close_matches(name.lower(), by_lower, n=1, cutoff=0.7)
    return f" Did you mean {by_lower[close[0]]}?" if close else ""
