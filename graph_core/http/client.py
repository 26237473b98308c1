"""JSON over HTTP, with retries. A request is safe to repeat unless it says otherwise."""

import gzip
import logging
import random
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any
from urllib.parse import urljoin, urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter

from graph_core import exact_json, secrets
from graph_core.config import variables
from graph_core.config.base import MAX_JOBS
from graph_core.errors import ConfigError, LongReplyError, OverloadError, ServerError, TooLargeError
from graph_core.http.attempt import Sender, SlowError, TransientError, UnsentError
from graph_core.http.private_ca import PrivateCaAdapter
from graph_core.http.throttle import Throttle

log = logging.getLogger(__name__)

LOOPBACK = ("127.0.0.1", "localhost", "::1")
MOST_BYTES_HEADER = "graphferry-most-bytes"
"""Tells a local graph our size limit, so that it answers 406 and builds no longer reply."""
LONGEST_PAUSE = 3900
"""The most seconds to wait for a rate limit. GitHub's is renewed every hour."""
_GZIP_FROM_BYTES = 10_240
_FIRST_WAIT, _LONGEST_WAIT, _LONGEST_RETRY_AFTER = 0.5, 30, 300


class StatusError(ServerError):
    """The server answered with an HTTP status that is not retryable."""

    def __init__(self, message: str, status: int, content: bytes) -> None:
        super().__init__(message)
        self.status, self.content = status, content


class ConflictError(TransientError):
    """The server answered 409: the request conflicts with another writer."""


class _TooManyRequestsError(UnsentError):
    """The server answered 429."""


class KeyRefusedError(ConfigError):
    """The server answered 401 or 403."""


class RequestTooLargeError(TooLargeError):
    """The server answered 413, without running the request."""


def read_json(content: bytes) -> Any:
    try:
        return exact_json.decode(content)
    except exact_json.TooDeepError as error:
        raise ServerError(f"The server's reply is refused: {error}.") from None
    except ValueError:
        if content.lstrip().startswith(b"<"):
            raise ServerError("The server sent a web page, not JSON. Check its address.") from None
        raise TransientError("The server's reply is cut short or is not JSON.") from None


class Http:
    """An HTTP client for one server, with retries, throttling and same-host redirects only."""

    def __init__(
        self,
        url: str,
        headers: Mapping[str, str],
        *,
        timeout: float,
        retries: int,
        proxy: str | None = None,
        jobs: int = MAX_JOBS,
        compress: bool = True,
        certificates: str | None = None,
        limit_error: Callable[[requests.Response, bytes], Exception | None] = lambda *_: None,
    ) -> None:
        """`jobs` is the most requests in flight.

        `certificates` is the PEM of the CAs to trust, in place of the public ones.
        `limit_error` finds the limits that a server reports in its own way, even inside a 200.
        """
        is_remote = urlsplit(url).hostname not in LOOPBACK
        self.url, self._retries, self._compress = url, retries, compress and is_remote
        self.headers, self._limit_error, self._replies = headers, limit_error, 0
        self._proxies = {"http": proxy, "https": proxy} if proxy else None
        self._date: str | None = None
        session = requests.Session()
        session.headers.update(headers)
        session.auth = lambda request: request  # Or ~/.netrc would replace the key.
        session.trust_env = is_remote
        session.mount("http://", HTTPAdapter(pool_maxsize=MAX_JOBS + 1))
        adapter = partial(PrivateCaAdapter, certificates) if certificates else HTTPAdapter
        session.mount("https://", adapter(pool_maxsize=MAX_JOBS + 1))
        self._sender = Sender(session, url, timeout)
        self._throttle = Throttle(jobs)

    def close(self) -> None:
        """Makes every request fail, also those that other threads are waiting for."""
        self._sender.close()

    def server_time(self) -> datetime:
        """The server's clock at a recent reply, and so never ahead of it."""
        with suppress(ValueError):
            return parsedate_to_datetime(self._date or "").replace(tzinfo=UTC)
        return datetime.now(UTC).replace(microsecond=0)

    def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        read: Callable[[bytes], Any] = read_json,
        headers: Mapping[str, str] | None = None,
        can_shrink: bool = False,
        most_bytes: int | None = None,
        once: bool = False,
        repeatable: bool = True,
    ) -> Any:
        """Sends a request and returns `read(reply)`. `read` may raise TransientError to retry.

        With `can_shrink`, a timeout is the caller's to handle, as an OverloadError.
        A reply of over `most_bytes` is abandoned, with a LongReplyError.
        With `once`, there is no retry; unless `repeatable`, only an UnsentError is retried.
        A body of `bytes` is sent as it is.
        """
        data = body if body is None or type(body) is bytes else exact_json.encode(body)
        headers = {**({"content-type": "application/json"} if data else {}), **(headers or {})}
        if most_bytes:
            headers[MOST_BYTES_HEADER] = str(most_bytes)
        if self._compress and data and len(data) > _GZIP_FROM_BYTES:
            data, headers["content-encoding"] = gzip.compress(data, compresslevel=1), "gzip"
        retries, replies = 0, self._replies
        while True:
            try:
                with self._throttle:
                    content = self._attempt(method, self.url + path, data, headers, repeatable)
                return read(content)
            except TransientError as error:
                if can_shrink and isinstance(error, SlowError) and not error.retry_after:
                    raise OverloadError(str(error)) from None
                if once or not (repeatable or isinstance(error, UnsentError)):
                    raise
                if not error.most_retries:
                    raise
                if error.is_rate_limit and replies != self._replies:
                    retries, replies = 0, self._replies  # Other requests took the allowance.
                if retries >= min(self._retries, error.most_retries):
                    raise type(error)(f"{error} Gave up after {retries + 1} attempts.") from None
                self._wait(error, retries)
                retries += 1

    def _wait(self, error: TransientError, retries: int) -> None:
        backoff = min(_FIRST_WAIT * 2**retries, _LONGEST_WAIT) * random.uniform(0.5, 1)
        wait = min(error.retry_after * 2 ** (retries * error.doubles), LONGEST_PAUSE) + backoff
        is_limited = error.is_rate_limit or isinstance(error, _TooManyRequestsError)
        pause = {"reason": "the rate limit" if is_limited else "a retry", "seconds": wait}
        log.warning("%s Trying again in %.1f s.", error, wait, extra={"pause": pause})
        with self._throttle.paused() if error.is_rate_limit else nullcontext():
            self._sender.pause(wait)

    def _attempt(
        self, method: str, url: str, data: bytes | None, headers: dict[str, str], repeatable: bool
    ) -> bytes:
        options = {"data": data, "headers": headers, "proxies": self._proxies}
        most_bytes = int(headers.get(MOST_BYTES_HEADER, 0))
        for _ in range(5):
            response, content = self._sender.send(method, url, most_bytes, **options)
            # Any other redirect may come after the request has run.
            if not response.is_redirect or not (repeatable or response.status_code in (307, 308)):
                break
            target = urljoin(url, response.headers["location"])
            if urlsplit(target)[:2] != urlsplit(url)[:2]:
                elsewhere = urlsplit(target)._replace(query="", fragment="").geturl()
                raise ConfigError(
                    f"{self.url} redirects to {elsewhere}, and the key is not for that host, "
                    "nor is any header. If the API has moved, use its new address."
                )
            url = target
        if most_bytes and response.status_code == 406:
            raise LongReplyError(f"A reply from {self.url} is too long for one page.")
        if limit := self._limit_error(response, content):
            if isinstance(limit, TransientError) and limit.is_rate_limit:
                self._throttle.back_off()
            raise limit
        if not 200 <= response.status_code < 300:
            raise self._failure(response, content)
        self._date, self._replies = response.headers.get("date"), self._replies + 1
        return content

    def _failure(self, response: requests.Response, content: bytes) -> Exception:
        status = response.status_code
        answer = f"{self.url} answered {status}: {_explanation(content) or response.reason}."
        if status == 429:
            self._throttle.back_off()
        if status in (401, 403):
            names = " and ".join(variables.holding(self.headers.values()))
            origin = f" It came from {names}." * bool(names)
            return KeyRefusedError(f"The API key was refused. {answer}{origin}")
        if status == 413:
            return RequestTooLargeError(answer)
        if status in (408, 504):
            return SlowError(answer, retry_after=_retry_after(response))
        if status in (409, 429) or status >= 500:
            kind = {409: ConflictError, 429: _TooManyRequestsError}.get(status, TransientError)
            return kind(answer, retry_after=_retry_after(response))
        return StatusError(answer, status, content)


def _retry_after(response: requests.Response) -> float:
    with suppress(urllib3.exceptions.InvalidHeader):
        seconds = urllib3.Retry().parse_retry_after(response.headers.get("retry-after", "0"))
        return min(seconds, _LONGEST_RETRY_AFTER)
    return 0


def _explanation(content: bytes) -> str:
    text = content.decode(errors="replace")
    with suppress(ValueError):
        match exact_json.decode(content):
            case {"error": {"message": str(text)} | str(text)} | {
                "errors": [{"message": str(text)}, *_]
            }:
                pass
    is_page = text.lstrip().startswith("<")
    # Scrubbed first, since half a key would no longer be recognised.
    return "" if is_page else " ".join(secrets.scrub(text).split())[:300].rstrip(".")
