"""Hasura's APIs for administrators: its metadata, and SQL on a database behind it."""

from contextlib import suppress
from typing import Any

from graph_core import exact_json
from graph_core.errors import ConfigError, OverloadError, ServerError
from graph_core.exact_json import Object
from graph_core.graphql_client import RefusalError
from graph_core.http import Http, StatusError, read_json

_ATTEMPTS_AFTER_A_CLASH = 5


def identifier(*parts: str) -> str:
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)


def literal(text: str) -> str:
    """`run_sql` takes no parameters. The E form reads alike under every server setting."""
    return "E'" + text.replace("\\", "\\\\").replace("'", "''") + "'"


def json_literal(value: Any) -> str:
    return literal(exact_json.encode(value).decode())


class Admin:
    def __init__(self, http: Http) -> None:
        self._http = http

    def metadata(self) -> Object | None:
        """None if the server has these APIs turned off."""
        request = {"type": "export_metadata", "version": 2, "args": {}}
        try:
            reply = self._http.request("POST", "/v1/metadata", request)
        except StatusError as error:
            if error.status == 404:
                return None
            if _refusal(error).code == "access-denied":
                raise ConfigError(
                    f"{self._http.url} needs its admin secret: any other role may be shown only "
                    "some of the rows. Set HASURA_ADMIN_SECRET, or hasura_admin_secret."
                ) from None
            raise ConfigError(f"This is not the address of Hasura 2. {error}") from None
        match reply:
            case {"metadata": {"sources": list()} as metadata}:
                return dict(metadata)
        raise ConfigError(f"{self._http.url} does not answer as Hasura 2 does.")

    def sql(self, source: str, sql: str, *, writes: bool, can_shrink: bool = False) -> Any:
        """Runs the statements in one transaction. The last must give one JSON value."""
        arguments = {"source": source, "sql": sql, "read_only": not writes}
        # Or Hasura would rebuild its schema whenever the data has a word such as "drop" in it.
        request = {"type": "run_sql", "args": arguments | {"check_metadata_consistency": False}}
        for _ in range(_ATTEMPTS_AFTER_A_CLASH):
            try:
                return self._http.request(
                    "POST", "/v2/query", request, read=_only_value, can_shrink=can_shrink
                )
            except StatusError as error:
                if not (refusal := _refusal(error)).is_clash:
                    break
        raise OverloadError(str(refusal)) if refusal.is_timeout else refusal


def _only_value(content: bytes) -> Any:
    match read_json(content):
        case {"result": [[_], [str(text)]]}:
            return read_json(text.encode())
    raise ServerError("The server's answer to an SQL query is not the one value asked for.")


def _refusal(error: StatusError) -> RefusalError:
    """These APIs spell an error differently. It also quotes the SQL, with the rows in it."""
    with suppress(ValueError):
        match exact_json.decode(error.content):
            case {"error": str(message)} as details:
                return RefusalError({"message": message, "extensions": details})
    return RefusalError(str(error))
