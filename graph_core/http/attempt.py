"""Sends one HTTP request and reads its whole reply, within limits of time and size."""

from concurrent.futures import FIRST_COMPLETED, Future, InvalidStateError, wait
from contextlib import suppress
from io import BytesIO
from ssl import SSLCertVerificationError
from threading import Thread
from time import monotonic
from typing import Any

import requests
import urllib3

from graph_core.errors import GraphferryError, LongReplyError, ServerError, TooLargeError

MAX_REPLY_BYTES = 256 << 20
_RETRIES_WHEN_SLOW_OR_ABSENT = 2
_OUT_OF_DATE, _WRONG_NAME = (9, 10), (62, 64)  # OpenSSL's X509_V_ERR codes.


class TransientError(ServerError):
    """A retryable failure: the same request may succeed later."""

    is_rate_limit = False
    """The limit holds for all of the client's requests, so none is sent during the wait."""
    doubles = False
    """`retry_after` is a guess, which doubles with each retry."""

    def __init__(self, message: str, *, retry_after: float = 0, most_retries: int = 1000) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        self.most_retries = most_retries


class SlowError(TransientError):
    """The request timed out, so a smaller one is more likely to succeed."""


class UnsentError(TransientError):
    """The request certainly did not run: no connection was made, or the server answered 429."""


Reply = tuple[requests.Response, bytes]


class Sender:
    """Sends single requests, with no retry, and turns network failures into our errors."""

    def __init__(self, session: requests.Session, server: str, timeout: float) -> None:
        self._session, self._server, self._timeout = session, server, timeout
        self._has_answered = False
        self._closed: Future[Any] = Future()

    def close(self) -> None:
        """Ends every wait, and sends nothing more."""
        with suppress(InvalidStateError):
            self._closed.set_result(None)

    def pause(self, seconds: float) -> None:
        wait([self._closed], seconds)

    def send(self, method: str, url: str, most_bytes: int, **options: Any) -> Reply:
        """Sends a request. Unless `most_bytes` is 0, a longer reply raises LongReplyError."""
        # A socket's timeout starts again with each byte, so it never ends a reply that trickles.
        outcome: Future[Reply] = Future()

        def work() -> None:
            try:
                outcome.set_result(self._request(method, url, most_bytes, **options))
            except Exception as error:  # noqa: BLE001
                outcome.set_exception(self._explained(error))

        if self._closed.done():
            raise UnsentError("The run was stopped.", most_retries=0)
        Thread(target=work, daemon=True).start()
        wait([outcome, self._closed], self._timeout, FIRST_COMPLETED)
        if outcome.done():
            return outcome.result()
        raise GraphferryError("The run was stopped.") if self._closed.done() else self._too_slow()

    def _request(self, method: str, url: str, most_bytes: int, **options: Any) -> Reply:
        deadline = monotonic() + self._timeout
        # Connecting gives up first, so that an absent server is not mistaken for a slow one.
        timeouts = (self._timeout * 0.9, self._timeout)
        response = self._session.request(
            method, url, timeout=timeouts, allow_redirects=False, stream=True, **options
        )
        # Closing the buffer frees it, which an error's traceback would otherwise keep.
        with response, BytesIO() as content:
            self._has_answered = True
            while piece := response.raw.read1(1 << 20, decode_content=True):
                content.write(piece)
                if most_bytes and content.tell() > most_bytes:
                    raise LongReplyError(f"A reply from {self._server} is too long for one page.")
                if content.tell() > MAX_REPLY_BYTES:
                    limit = f"{MAX_REPLY_BYTES >> 20} MiB"
                    raise TooLargeError(f"A reply from {self._server} is over {limit}.")
                if monotonic() > deadline:
                    raise self._too_slow()
            return response, content.getvalue()

    def _explained(self, error: Exception) -> Exception:
        if not isinstance(error, requests.RequestException | urllib3.exceptions.HTTPError):
            return error
        cause: BaseException = error
        while deeper := cause.__cause__ or cause.__context__:
            cause = deeper
        if isinstance(cause, TimeoutError) and not isinstance(error, requests.ConnectTimeout):
            return self._too_slow()
        if isinstance(cause, SSLCertVerificationError):
            return UnsentError(self._untrusted(cause), most_retries=0)
        reason = getattr(cause, "strerror", None) or str(cause)
        kind = UnsentError if _never_connected(error) else TransientError
        if self._has_answered:
            return kind(f"Lost the connection to {self._server}: {reason}.")
        return kind(
            f"Cannot reach {self._server}: {reason}.", most_retries=_RETRIES_WHEN_SLOW_OR_ABSENT
        )

    def _untrusted(self, error: SSLCertVerificationError) -> str:
        advice = "If a private CA signed it, set ca_file to that CA's certificate"
        if error.verify_code in _WRONG_NAME:
            advice = "Use the host name that it was made for: no ca_file makes up for that"
        elif error.verify_code in _OUT_OF_DATE:
            advice = "Check this machine's clock, and the dates in it and in any ca_file"
        reason = error.verify_message.rstrip(".")
        return f"Cannot trust the certificate of {self._server}: {reason}. {advice}."

    def _too_slow(self) -> SlowError:
        return SlowError(
            f"{self._server} did not finish its reply in {self._timeout:g} s.",
            most_retries=_RETRIES_WHEN_SLOW_OR_ABSENT,
        )


def _never_connected(error: Exception) -> bool:
    reason = getattr(error.args[0], "reason", None) if error.args else None
    # A refused connection and an unknown host are kinds of ConnectTimeoutError.
    return isinstance(reason, urllib3.exceptions.ConnectTimeoutError)
