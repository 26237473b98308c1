"""JSON over HTTP, with retries. Every request that graphferry sends is safe to repeat."""

import gzip
import logging
import random
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import partial
from threading import Thread
from time import monotonic, sleep
from typing import Any, TypeVar
from urllib.parse import urljoin, urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter

from graph_core import exact_json, secrets
from graph_core.errors import ConfigError, OverloadError, ServerError, TooLargeError

log = logging.getLogger(__name__)
Result = TypeVar("Result")

LOOPBACK = ("127.0.0.1", "localhost", "::1")
MAX_REPLY_BYTES = 256 << 20
MAX_JOBS = 32
_GZIP_FROM_BYTES = 10_240
_FIRST_WAIT, _LONGEST_WAIT, _LONGEST_RETRY_AFTER = 0.5, 30, 300
_RETRIES_WHEN_SLOW_OR_ABSENT = 2


class StatusError(ServerError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class TransientError(ServerError):
    """The same request may succeed later."""

    def __init__(self, message: str, *, retry_after: float = 0, most_retries: int = 1000) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        self.most_retries = most_retries


class SlowError(TransientError):
    """It took too long, so a smaller request has the better chance."""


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
    def __init__(
        self,
        url: str,
        headers: Mapping[str, str],
        *,
        timeout: float,
        retries: int,
        proxy: str | None = None,
    ) -> None:
        self.url, self._timeout, self._retries = url, timeout, retries
        self._proxies = {"http": proxy, "https": proxy} if proxy else None
        self._date: str | None = None
        self._reached = False
        self._session = session = requests.Session()
        session.headers.update(headers)
        session.auth = lambda request: request  # Or ~/.netrc would replace the key.
        session.trust_env = urlsplit(url).hostname not in LOOPBACK
        session.mount(url, HTTPAdapter(pool_maxsize=MAX_JOBS + 1))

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
        can_shrink: bool = False,
    ) -> Any:
        """Returns what `read` makes of the reply; `read` may raise TransientError to try again.

        With `can_shrink`, a timeout is the caller's to handle, as an OverloadError.
        """
        data = None if body is None else exact_json.encode(body)
        headers = {"content-type": "application/json"} if data else {}
        if data and len(data) > _GZIP_FROM_BYTES:
            data, headers["content-encoding"] = gzip.compress(data, compresslevel=1), "gzip"
        retries = 0
        while True:
            try:
                return read(self._attempt(method, self.url + path, data, headers))
            except TransientError as error:
                if can_shrink and isinstance(error, SlowError):
                    raise OverloadError(str(error)) from None
                if retries >= min(self._retries, error.most_retries):
                    raise ServerError(f"{error} Gave up after {retries + 1} attempts.") from None
                backoff = min(_FIRST_WAIT * 2**retries, _LONGEST_WAIT) * random.uniform(0.5, 1)
                wait = error.retry_after + backoff
                log.warning("%s Trying again in %.1f s.", error, wait)
                sleep(wait)
                retries += 1

    def _attempt(self, method: str, url: str, data: bytes | None, headers: dict[str, str]) -> bytes:
        for _ in range(5):
            response, content = self._exchange(method, url, data, headers)
            if not response.is_redirect:
                break
            target = urljoin(url, response.headers["location"])
            if urlsplit(target)[:2] != urlsplit(url)[:2]:
                elsewhere = urlsplit(target)._replace(query="", fragment="").geturl()
                raise ConfigError(
                    f"{self.url} redirects to {elsewhere}, and the key is not for that host. "
                    "If the API has moved, use its new address."
                )
            url = target
        if not 200 <= response.status_code < 300:
            raise self._failure(response, content)
        return content

    def _exchange(
        self, method: str, url: str, data: bytes | None, headers: dict[str, str]
    ) -> tuple[requests.Response, bytes]:
        try:
            return _within(self._timeout, partial(self._send, method, url, data, headers))
        except (requests.ReadTimeout, urllib3.exceptions.ReadTimeoutError, TimeoutError):
            raise SlowError(
                f"{self.url} gave no whole answer in {self._timeout:g} s.",
                most_retries=_RETRIES_WHEN_SLOW_OR_ABSENT,
            ) from None
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            if self._reached:
                raise TransientError(f"Lost {self.url}: {_root_cause(error)}.") from None
            raise TransientError(
                f"Cannot reach {self.url}: {_root_cause(error)}.",
                most_retries=_RETRIES_WHEN_SLOW_OR_ABSENT,
            ) from None

    def _send(
        self, method: str, url: str, data: bytes | None, headers: dict[str, str]
    ) -> tuple[requests.Response, bytes]:
        deadline = monotonic() + self._timeout
        with self._session.request(
            method,
            url,
            data=data,
            headers=headers,
            proxies=self._proxies,
            # Connecting gives up first, so that an absent server does not pass for a slow one.
            timeout=(self._timeout / 2, self._timeout),
            allow_redirects=False,
            stream=True,
        ) as response:
            self._reached = True
            self._date = response.headers.get("date")
            return response, self._content(response, deadline)

    def _content(self, response: requests.Response, deadline: float) -> bytes:
        pieces, size = [], 0
        while piece := response.raw.read1(1 << 20, decode_content=True):
            pieces.append(piece)
            size += len(piece)
            if size > MAX_REPLY_BYTES:
                raise TooLargeError(f"A reply from {self.url} is over {MAX_REPLY_BYTES >> 20} MiB.")
            if monotonic() > deadline:
                raise TimeoutError
        return b"".join(pieces)

    def _failure(self, response: requests.Response, content: bytes) -> Exception:
        status = response.status_code
        answer = f"{self.url} answered {status}: {_explanation(content) or response.reason}."
        if status in (401, 403):
            return ConfigError(f"The API key was refused. {answer}")
        if status == 413:
            return TooLargeError(answer)
        if status in (408, 504):
            return SlowError(answer)
        if status in (409, 429) or status >= 500:
            return TransientError(answer, retry_after=_retry_after(response))
        return StatusError(answer, status)


def _within(seconds: float, call: Callable[[], Result]) -> Result:
    """A socket's timeout starts again with each byte, so it never ends a reply that trickles."""
    outcome: Future[Result] = Future()

    def work() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:  # noqa: BLE001
            outcome.set_exception(error)

    Thread(target=work, daemon=True).start()
    return outcome.result(seconds)


def _retry_after(response: requests.Response) -> float:
    with suppress(urllib3.exceptions.InvalidHeader):
        seconds = urllib3.Retry().parse_retry_after(response.headers.get("retry-after", "0"))
        return min(seconds, _LONGEST_RETRY_AFTER)
    return 0


def _explanation(content: bytes) -> str:
    text = content.decode(errors="replace")
    with suppress(ValueError):
        match exact_json.decode(content):
            case {"error": {"message": str(text)}} | {"errors": [{"message": str(text)}, *_]}:
                pass
    is_page = text.lstrip().startswith("<")
    # Scrubbed first, since half a key would no longer be recognised.
    return "" if is_page else " ".join(secrets.scrub(text).split())[:300].rstrip(".")


def _root_cause(error: BaseException) -> str:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return getattr(error, "strerror", None) or str(error)
