"""Hasura's APIs for administrators: its metadata, and SQL on a database behind it."""

from contextlib import suppress
from typing import Any

from graph_core import exact_json
from graph_core.errors import ConfigError, OverloadError, ServerError
from graph_core.exact_json import JsonObject
from graph_core.http.client import Http, StatusError, read_json
from graph_core.http.graphql_client import RefusalError

# With these, text means the same to every server, whatever its own settings are.
_INPUT = "set local intervalstyle = postgres; set local extra_float_digits = 3;"
# A write sets these last, since defaults and triggers go by the server's own zone.
FIX_OUTPUT = "set local datestyle = iso; set local timezone = utc;"
# A server may be set to hide the database's errors, so the block catches and reports its own.
_REPORTING = """#variable_conflict use_column
declare _result json; begin
  :block
  perform set_config('graphferry.outcome', json_build_object('result', _result)::text, true);
exception when others or query_canceled then
  perform set_config(
    'graphferry.outcome', json_build_object('state', sqlstate, 'message', sqlerrm)::text, true);
end"""
_OUTCOME = "select current_setting('graphferry.outcome')"


class DatabaseError(RefusalError):
    """An error that PostgreSQL raised in a write."""

    def __init__(self, state: str, message: str) -> None:
        internal = {"error": {"status_code": state}}
        super().__init__({"message": message, "extensions": {"internal": internal}})


def identifier(*parts: str) -> str:
    """Quotes a name for SQL, joining its parts with dots."""
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)


def literal(text: str) -> str:
    """Quotes text for SQL, since `run_sql` has no parameters. No setting affects the E form."""
    return "E'" + text.replace("\\", "\\\\").replace("'", "''") + "'"


def json_literal(value: Any) -> str:
    return literal(exact_json.encode(value).decode())


class AdminApi:
    """A client for Hasura's metadata API and its `run_sql`."""

    def __init__(self, http: Http) -> None:
        self._http = http

    def metadata(self) -> JsonObject | None:
        """Exports Hasura's metadata. Returns None if the server has these APIs turned off."""
        request = {"type": "export_metadata", "version": 2, "args": {}}
        try:
            reply = self._http.request("POST", "/v1/metadata", request)
        except StatusError as error:
            if error.status == 404:
                return None
            if _refusal(error).code == "access-denied":
                raise ConfigError(
                    f"{self._http.url} needs its admin secret: any other role may be shown only "
                    "some of the rows. Set HASURA_ADMIN_SECRET, or hasura_admin_secret. To take "
                    "what a role shows, give the header X-Hasura-Role or Authorization."
                ) from None
            raise ConfigError(f"This is not the address of Hasura 2. {error}") from None
        match reply:
            case {"metadata": {"sources": list()} as metadata}:
                return dict(metadata)
        raise ConfigError(f"{self._http.url} does not answer as Hasura 2 does.")

    def read(self, source: str, query: str, *, can_shrink: bool = False) -> Any:
        """Runs a query that gives one JSON value."""
        return self._run(source, _INPUT + FIX_OUTPUT + query, read_only=True, can_shrink=can_shrink)

    def write(self, source: str, block: str, *, can_shrink: bool = False) -> Any:
        """Runs a block of PL/pgSQL, all or nothing. Gives the JSON that it puts in `_result`."""
        sql = f"{_INPUT} do {literal(_REPORTING.replace(':block', block))}; {_OUTCOME}"
        return self._run(source, sql, read_only=False, can_shrink=can_shrink)

    def _run(self, source: str, sql: str, *, read_only: bool, can_shrink: bool) -> Any:
        arguments = {"source": source, "sql": sql, "read_only": read_only}
        # Or Hasura would rebuild its schema whenever the SQL has a word such as "alter" in it.
        body = {"type": "run_sql", "args": arguments | {"check_metadata_consistency": False}}
        read = _only_value if read_only else _outcome
        try:
            return self._http.request("POST", "/v2/query", body, read=read, can_shrink=can_shrink)
        except StatusError as error:
            refusal = _refusal(error)
        raise OverloadError(str(refusal)) if refusal.is_timeout else refusal


def _outcome(content: bytes) -> Any:
    outcome = _only_value(content)
    if "result" in outcome:
        return outcome["result"]
    raise DatabaseError(outcome["state"], outcome["message"]).retryable_or_self()


def _only_value(content: bytes) -> Any:
    match read_json(content):
        case {"result": [[_], [str(text)]]}:
            return read_json(text.encode())
    raise ServerError("The server's answer to an SQL query is not the one value asked for.")


def _refusal(error: StatusError) -> RefusalError:
    """Parses an error of these APIs, leaving out the SQL that it quotes, which holds rows."""
    with suppress(ValueError):
        match exact_json.decode(error.content):
            case {"error": str(message)} as details:
                return RefusalError({"message": message, "extensions": details})
    return RefusalError(str(error))
