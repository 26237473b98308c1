"""Fetches and registers Avro schemas in Confluent's schema registry.

confluent-kafka has a client too, but that logs a URL's password, sends one login to all URLs, and
takes TLS keys only from files.
"""

import json
from base64 import b64encode
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote, urlsplit
from urllib.request import Request, urlopen

from pydantic import SecretStr

from graph_core import secrets
from graph_core.errors import GraphferryError
from graphferry.migrations.credentials.tls import KeyStore, tls_context
from graphferry.migrations.platform_api import MissingError, RetryableError

_SECONDS = 30
_TYPE = "application/vnd.schemaregistry.v1+json"


def with_password_hidden(urls: Sequence[str]) -> Sequence[str]:
    """Registers each URL's password as a secret, and rejects one that needs percent-encoding."""
    for url in urls:
        password = url.rpartition("@")[0].partition("//")[2].partition(":")[2]
        secrets.hide(password)
        secrets.hide(unquote(password))
        if set(password) & set("/?#[]"):
            raise ValueError("in a password, write # / ? [ ] as %23 %2F %3F %5B %5D")
    return urls


class Registry:
    """A client of one schema registry. It tries the URLs in order until one answers."""

    def __init__(
        self, urls: Sequence[str], login: SecretStr | None, trusted: KeyStore, own: KeyStore
    ) -> None:
        self._urls, self._login = urls, login.get_secret_value() if login else ""
        is_secure = any(url.lower().startswith("https") for url in urls)
        self._tls = tls_context(trusted, own) if is_secure else None

    def by_id(self, number: int) -> Any:
        try:
            return _schema(self._call(f"schemas/ids/{number}"))
        except MissingError:
            raise GraphferryError(f"The registry has no schema with the id {number}.") from None

    def versions(self, subject: str) -> list[int]:
        return sorted(self._call(_versions(subject)))

    def version(self, subject: str, version: int | None) -> tuple[int, Any]:
        """The id and the schema of a subject's version, or of its latest one."""
        found = self._call(f"{_versions(subject)}/{version or 'latest'}")
        return found["id"], _schema(found)

    def register(self, subject: str, schema: Any) -> int:
        """Adds a schema to the subject, and returns its id."""
        return int(self._call(_versions(subject), {"schema": json.dumps(schema)})["id"])

    def _call(self, path: str, body: Any = None) -> Any:
        for url in self._urls[:-1]:
            with suppress(RetryableError):
                return self._ask(url, path, body)
        return self._ask(self._urls[-1], path, body)

    def _ask(self, url: str, path: str, body: Any) -> Any:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https"):
            raise GraphferryError("Each of schemaregistries must start with https:// or http://.")
        login, _, host = parts.netloc.rpartition("@")
        address = f"{parts.scheme}://{host}{parts.path.rstrip('/')}/{path}"
        request = Request(address, body and json.dumps(body).encode(), {"Content-Type": _TYPE})
        if login := unquote(login) or self._login:
            encoded = b64encode(login.encode()).decode()
            request.add_unredirected_header("Authorization", f"Basic {encoded}")
        try:
            with urlopen(request, timeout=_SECONDS, context=self._tls) as reply:
                return json.load(reply)
        except HTTPError as error:
            reason = error.reason
            with error, suppress(ValueError, LookupError, TypeError):
                reason = json.load(error)["message"]
            kind = RetryableError if error.code >= 500 else GraphferryError
            raise (MissingError if error.code == 404 else kind)(
                f"The schema registry answers {error.code} for {address}: {reason}"
            ) from None
        except (OSError, ValueError) as error:
            cause = error.reason if isinstance(error, URLError) else error
            kind = GraphferryError if isinstance(cause, ValueError) else RetryableError
            raise kind(f"Cannot use the schema registry at {host}: {cause}") from error


def _versions(subject: str) -> str:
    return f"subjects/{quote(subject, safe='')}/versions"


def _schema(found: dict[str, Any]) -> Any:
    if found.get("schemaType", "AVRO") != "AVRO" or found.get("references"):
        raise GraphferryError(
            "Only Avro schemas with no references to other subjects are supported. "
            "The format binary carries any message as it is."
        )
    return json.loads(found["schema"])
