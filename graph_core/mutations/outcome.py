"""Sends a mutation, and works out from the reply, or the lack of one, whether it has run."""

import re
from collections.abc import Callable
from contextlib import suppress
from enum import StrEnum
from typing import Any

from graph_core import exact_json, secrets
from graph_core.errors import GraphferryError
from graph_core.http.attempt import UnsentError
from graph_core.http.client import KeyRefusedError, RequestTooLargeError, StatusError
from graph_core.http.graphql_client import RefusalError
from graph_core.mutations.replies import ReplyCheck

_MAX_QUOTED = 5
_BAD_CONTENT = (400, 422)
# How a server, or a gateway in front of it, says that it broke and not that it refused.
_BREAKDOWN = re.compile(
    r"(?i)internal.(server.)?error|time.?out\b|timed out|deadline|something went wrong|unavailable"
    r"|unexpected error|ECONN|socket hang up|connection (\w+ )?(reset|closed|lost|terminated)"
    r"|terminating connection|SUBREQUEST|DOWNSTREAM"
)
_QUOTED = re.compile(r"""\B"[^"]*"|\B'[^']*'""")  # Names and values, which may be any word.


class Fate(StrEnum):
    """What happened to a failed batch, which decides whether it is safe to send again."""

    UNSENT = "not sent"
    REFUSED = "refused"
    UNKNOWN = "may have run, whole or in part"


class BatchError(GraphferryError):
    """A batch was not confirmed. `fate` says whether it may have run."""

    def __init__(self, fate: Fate, reason: str, *, blames_records: bool = False) -> None:
        super().__init__(secrets.scrub(reason))
        self.fate = fate
        self.blames_records = blames_records
        """The service works, and objects to what was sent. Other records may succeed."""


def confirm(
    request: Callable[[], Any],
    check: ReplyCheck,
    records: bytes,
    *,
    is_one_record: bool,
    needs_result: bool,
) -> None:
    """Makes the request. Raises BatchError unless the reply confirms all of the JSON `records`.

    With `needs_result`, a mutation that gives null or false is not confirmed.
    """
    try:
        reply = request()
    except GraphferryError as error:
        raise _failed_request(error) from error
    reply = reply if isinstance(reply, dict) else {}
    data, errors = reply.get("data"), reply.get("errors")
    # One call with one record either happens or does not. Anything more can happen in part.
    is_atomic = is_one_record and len(check.calls) == 1
    if errors:
        errors = errors if type(errors) is list else [errors]
        found = [RefusalError(error) for error in errors]
        has_broken = any(_BREAKDOWN.search(_QUOTED.sub("", f"{e.code} {e.reason}")) for e in found)
        # GraphQL leaves `data` out when it refuses a request. Even null means that it began.
        is_refused = "data" not in reply or (is_atomic and all(map(_is_of_a_call, errors)))
        fate = Fate.REFUSED if is_refused and not has_broken else Fate.UNKNOWN
        reason = f"The service answered: {_first_few([e.reason for e in found])}."
        raise BatchError(fate, reason, blames_records=not has_broken)
    if not isinstance(data, dict):
        raise BatchError(Fate.UNKNOWN, "The service answered with neither data nor errors.")
    if failed := check.failures(data, records) + (check.blanks(data) if needs_result else []):
        reason = f"The reply reports a failure: {_first_few(failed)}."
        raise BatchError(Fate.REFUSED if is_atomic else Fate.UNKNOWN, reason, blames_records=True)


def _is_of_a_call(error: Any) -> bool:
    """Whether the mutation itself failed. An error deeper down comes after it has run."""
    return type(error) is dict and type(error.get("path")) is list and len(error["path"]) == 1


def _failed_request(error: GraphferryError) -> BatchError:
    fate, blames_records = Fate.UNKNOWN, False
    match error:
        case UnsentError():
            fate = Fate.UNSENT
        case StatusError() if error.status >= 400 and not _has_data(error.content):
            fate, blames_records = Fate.REFUSED, error.status in _BAD_CONTENT
        case KeyRefusedError():
            fate = Fate.REFUSED
        case RequestTooLargeError():
            fate, blames_records = Fate.REFUSED, True
    return BatchError(fate, str(error), blames_records=blames_records)


def _has_data(reply: bytes) -> bool:
    """Whether a reply has `data`: some services answer 4xx though some fields have run."""
    with suppress(ValueError):
        match exact_json.decode(reply):
            case {"data": dict()}:
                return True
    return False


def _first_few(reasons: list[str]) -> str:
    # Scrubbed first, since half a key would no longer be recognised.
    quoted = (secrets.scrub(reason)[:500].rstrip(".") for reason in reasons[:_MAX_QUOTED])
    more = len(reasons) - _MAX_QUOTED
    return "; ".join(quoted) + f"; and {more:,} more" * (more > 0)
