"""Recognises the limits that GraphQL APIs report as errors, often inside a 200.

It follows GitHub's "Rate limits and query limits for the GraphQL API" and Shopify's "API limits".
"""

import re
from contextlib import suppress
from email.utils import parsedate_to_datetime
from time import time
from typing import Any

import requests
import urllib3

from graph_core import exact_json, secrets
from graph_core.errors import TooLargeError
from graph_core.exact_json import JsonObject
from graph_core.http.attempt import SlowError, TransientError, UnsentError
from graph_core.http.client import LONGEST_PAUSE, RequestTooLargeError

_RATE_LIMIT = re.compile(r"^(RATE_LIMIT(ED)?|THROTTLED) |secondary rate limit|API rate limit")
_TOO_COSTLY = re.compile(
    r"(MAX_COST|MAX_NODE_LIMIT|RESOURCE_LIMITS)_EXCEEDED |EXCESSIVE_PAGINATION"
)
# As GitHub and Graphene, Strawberry, and Shopify word it.
_LARGEST_PAGE = re.compile(r"first\W* (?:limit of|cannot be higher than|cannot exceed) (\d{1,9})")
_TIMEOUT = re.compile("may be the result of a timeout|respond to your request in time")
_UNSTATED_WAIT = 60


def limit_error(response: requests.Response, content: bytes) -> Exception | None:
    """Returns the error for a reply that reports a limit: wait and retry, or ask for less."""
    status = response.status_code
    if status == 200 and b'"errors"' not in content:
        return None
    reply = _decoded(content)
    errors = _errors(reply) if status != 200 or reply.get("errors") else []
    text = "\n".join(f"{_code(error)} {error.get('message')}" for error in errors)
    # An error with a path comes from a field that has begun, which for a mutation matters.
    has_run = bool(reply.get("data")) or status >= 500 or any("path" in error for error in errors)
    said = f"{response.url.partition('?')[0]} answered: {_first_message(errors) or status}."

    lines = text.split("\n")
    most = _LARGEST_PAGE.search(text)
    if most or any(map(_TOO_COSTLY.match, lines)) or _outgrows_bucket(reply):
        too_large = TooLargeError(said) if has_run else RequestTooLargeError(said)
        too_large.most = int(most[1]) if most else None
        return too_large
    is_spent = response.headers.get("x-ratelimit-remaining") == "0"
    is_refused = status in (403, 429) or (status == 200 and bool(errors) and not has_run)
    if any(map(_RATE_LIMIT.search, lines)) or (is_spent and is_refused):
        return _rate_limit(TransientError if has_run else UnsentError, said, response, reply)
    if _TIMEOUT.search(text) or (status == 502 and "retry-after" not in response.headers):
        return SlowError(said)
    return None


def _rate_limit(
    kind: type[TransientError], said: str, response: requests.Response, reply: JsonObject
) -> TransientError:
    stated = _stated_wait(response, reply)
    if stated is not None and stated > LONGEST_PAUSE:
        later = f"Its rate limit lasts {stated // 60:,.0f} minutes or more. Run this again later."
        return kind(f"{said} {later}", most_retries=0)
    error = kind(said, retry_after=_UNSTATED_WAIT if stated is None else max(stated, 0))
    error.is_rate_limit, error.doubles = True, stated is None
    return error


def _stated_wait(response: requests.Response, reply: JsonObject) -> float | None:
    """The seconds until the request may be sent again, if the reply tells."""
    headers = response.headers
    with suppress(KeyError, urllib3.exceptions.InvalidHeader):
        return urllib3.Retry().parse_retry_after(headers["retry-after"])
    with suppress(KeyError, ValueError):
        if headers["x-ratelimit-remaining"] == "0":
            # By the server's clock, since ours may be ahead of it.
            now = (
                parsedate_to_datetime(headers["date"]).timestamp() if "date" in headers else time()
            )
            return int(headers["x-ratelimit-reset"]) - now
    with suppress(KeyError, TypeError, ValueError, ArithmeticError):
        cost, bucket = _cost(reply)
        return (cost - float(bucket["currentlyAvailable"])) / float(bucket["restoreRate"])
    # Shopify's bucket refills each second, so there a minute would be far too long.
    return 1 if any(_code(error) == "THROTTLED" for error in _errors(reply)) else None


def _outgrows_bucket(reply: JsonObject) -> bool:
    """Whether the query costs more than Shopify's bucket holds, so that no wait would help."""
    with suppress(KeyError, TypeError, ValueError):
        cost, bucket = _cost(reply)
        return bool(reply["errors"]) and cost > float(bucket["maximumAvailable"])
    return False


def _cost(reply: JsonObject) -> tuple[float, JsonObject]:
    cost = reply["extensions"]["cost"]
    return float(cost["requestedQueryCost"]), cost["throttleStatus"]


def _decoded(content: bytes) -> JsonObject:
    with suppress(ValueError):
        if type(reply := exact_json.decode(content)) is dict:
            return reply
    return {}


def _errors(reply: JsonObject) -> list[JsonObject]:
    """A reply's errors. GitHub's 403 has its message at the top instead."""
    listed = reply.get("errors")
    return [e for e in listed if type(e) is dict] if type(listed) is list else [reply]


def _code(error: JsonObject) -> Any:
    match error:
        case {"type": str(code)} | {"extensions": {"code": str(code)}}:
            return code
    return "-"


def _first_message(errors: list[JsonObject]) -> str:
    message = next((str(error["message"]) for error in errors if "message" in error), "")
    # Scrubbed first, since half a key would no longer be recognised.
    return secrets.scrub(message).partition("\n")[0][:300].rstrip(".")
