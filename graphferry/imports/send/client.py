"""The HTTP client of an import: fetches the schema, and sends a batch."""

import hashlib
import mimetypes
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import graphql
import urllib3

from graph_core import exact_json, secrets
from graph_core.config.certificates import read_certificates
from graph_core.config.headers import CREDENTIAL, NAME
from graph_core.dialects.any_api.throttling import limit_error
from graph_core.errors import ConfigError
from graph_core.exact_json import JsonObject
from graph_core.http.client import Http, KeyRefusedError, StatusError
from graph_core.mutations.outcome import BatchError, Fate, confirm
from graphferry.errors import OptionError
from graphferry.imports.mutation import Mutation

_MAX_TIMEOUT = 86_400


class Service:
    """The GraphQL endpoint that a job is sent to, with its headers and timeout."""

    def __init__(
        self,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        api_key: str | None = None,
        timeout: float = 300,
        retries: int = 5,
        ca_file: Path | str | None = None,
    ) -> None:
        """`api_key` fills `${apiKey}`, and is never a header."""
        parts = urlsplit(url.strip())
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
            raise ConfigError(
                "The URL must start with https:// or http://, and hold no user or password."
            )
        if not 0 < timeout <= _MAX_TIMEOUT:
            raise OptionError(f"timeout must be over 0 seconds, and at most {_MAX_TIMEOUT:,}.")
        try:
            trusted = read_certificates(ca_file) if ca_file else None
        except ConfigError as error:
            raise OptionError(str(error)) from None
        self.url, self.api_key = parts._replace(query="", fragment="").geturl(), api_key
        self._query = f"?{parts.query}" if parts.query else ""
        for secret in (api_key or "", *(value for _, value in parse_qsl(parts.query))):
            secrets.hide(secret)
        sent = {"accept": "application/json", "origin": self.url}
        for name, value in (headers or {}).items():
            if not (NAME.fullmatch(name) and value.isascii() and value.isprintable()):
                raise ConfigError("A header must be `Name: value`, in one line of ASCII text.")
            sent[name.lower()] = value = value.strip()
            secrets.hide(value)
            secrets.hide(value.rpartition(" ")[2])  # The token, without its `Bearer`.
        given = [*parse_qsl(parts.query), *sent.items()]
        self.settings = {
            name: hashlib.sha256(value.encode()).hexdigest()[:16]
            for name, value in given
            if not CREDENTIAL.search(name) and name not in ("accept", "origin", "user-agent")
        }
        """Digests of the query's parameters and the headers that may choose where records go."""
        self._http = Http(
            self.url,
            sent,
            timeout=timeout,
            retries=retries,
            compress=False,
            certificates=trusted,
            limit_error=limit_error,
        )

    def schema(self) -> graphql.GraphQLSchema | None:
        """Fetches the schema by introspection. None if the service does not allow that."""
        for is_recent in (True, False):  # Older servers refuse to be asked for deprecated inputs.
            query = graphql.get_introspection_query(False, input_value_deprecation=is_recent)
            try:
                reply = self._http.request("POST", self._query, {"query": query})
                return graphql.build_client_schema(reply["data"], assume_valid=True)
            except StatusError as error:
                if error.status in (404, 405):
                    raise ConfigError(f"{error} Is that the GraphQL endpoint?") from None
            except KeyRefusedError:
                # Some services guard only their schema. If this is refused too, the key is wrong.
                self._http.request("POST", self._query, {"query": "{ __typename }"})
                return None
            except (KeyError, TypeError, graphql.GraphQLError):
                continue
        return None

    def send(self, mutation: Mutation, content: bytes | Path, *, idempotent: bool) -> None:
        """Sends a JSON list of records, or uploads a file. Raises BatchError."""
        body: JsonObject | bytes
        if isinstance(content, Path):
            body, headers = _multipart(mutation.request(None, self.api_key), mutation, content)
        else:
            body, headers = mutation.request(content, self.api_key), {}
        send = partial(
            self._http.request, "POST", self._query, body, headers=headers, repeatable=idempotent
        )
        records, is_one = b"[]" if isinstance(content, Path) else content, mutation.takes_one
        confirm(send, mutation.reply_check, records, is_one_record=is_one, needs_result=is_one)


def _multipart(request: JsonObject, mutation: Mutation, path: Path) -> tuple[bytes, dict[str, str]]:
    """Builds an upload, by the GraphQL multipart request specification."""
    kind = mimetypes.guess_type(path.name)[0] or "application/octet-stream"
    try:
        file = (path.name, path.read_bytes(), kind)
    except OSError as error:
        raise BatchError(Fate.UNSENT, f"Cannot read it: {error.strerror}.") from None
    places = exact_json.encode({"0": [f"variables.{mutation.slot and mutation.slot.path[0]}"]})
    body, content_type = urllib3.encode_multipart_formdata(
        {"operations": exact_json.encode(request), "map": places, "0": file}
    )
    return body, {"content-type": content_type, "apollo-require-preflight": "true"}
