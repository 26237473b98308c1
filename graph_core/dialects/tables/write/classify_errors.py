"""Decides whether a refused write is the fault of a row or of the server."""

from graph_core.errors import GraphferryError, RowError, TooLargeError
from graph_core.http.graphql_client import RefusalError

_BAD_DATA = ("data-exception", "constraint-violation", "parse-failed", "validation-failed")
# PostgreSQL's classes for bad data, for a broken constraint, and for a value over a limit.
_BAD_DATA_STATES = ("22", "23", "54")
_ONE_ROW_TWICE, _NO_PARENT = "21000", "23503"


class DanglingError(RowError):
    """A row refers to one that is not there."""


def classify(model: str, error: RefusalError | TooLargeError) -> GraphferryError:
    """Converts a refusal to a RowError if a row is at fault. Any other error stops the run."""
    if isinstance(error, TooLargeError):
        return RowError(str(error))
    if error.sql_state == _ONE_ROW_TWICE or "row a second time" in error.reason:
        return collision(model)
    if error.sql_state == _NO_PARENT or error.reason.startswith("Foreign key violation"):
        return DanglingError(str(error))
    is_bad_data = error.code in _BAD_DATA or error.sql_state.startswith(_BAD_DATA_STATES)
    # Hasura files a failed CHECK under permissions.
    if is_bad_data or error.reason.startswith("Check constraint violation"):
        return RowError(str(error))
    return error


def collision(model: str) -> GraphferryError:
    """Builds the error for two different keys that the destination stores as one row."""
    return GraphferryError(
        f"The destination keeps a {model} row under another key than the one written: it "
        "gives two different keys one id, or it changed the key. Rows would overwrite one "
        "another, so make these keys distinct for it with a transform."
    )
