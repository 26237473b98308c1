"""The HTTP routes of the Faros V2 API, each of which requires the key."""

import asyncio
import gzip
import hmac
import io
import math
import zlib
from email.utils import formatdate

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from graph_core import exact_json
from graph_core.exact_json import JsonObject
from graph_core.http.client import MOST_BYTES_HEADER
from graphferry.local_graph.errors import QueryError, StatusError
from graphferry.local_graph.graph import Graph
from graphferry.local_graph.sql.reads import Phantoms

GRAPH_NAME = "default"
MAX_BODY_BYTES = 128 * 2**20


def application(graph: Graph, *, alias: str, key: str) -> Starlette:
    def route(method: str, path: str, reply: bytes | None = None) -> Route:
        """A route with a fixed reply, or else the one that answers GraphQL."""

        async def endpoint(request: Request) -> Response:
            _check_key(request, key)
            name = request.path_params.get("graph", GRAPH_NAME)
            if name not in (GRAPH_NAME, alias):
                raise StatusError(404, f"This server has one graph, {GRAPH_NAME}, and no {name}.")
            return _reply(200, reply or await graphql(request))

        return Route(path, endpoint, methods=[method])

    async def graphql(request: Request) -> bytes:
        phantoms = _phantoms(request)
        body, encoding = await _body(request), request.headers.get("content-encoding", "identity")
        most = request.headers.get(MOST_BYTES_HEADER, "")
        most_bytes = float(most) if most.isdecimal() else math.inf
        return await asyncio.to_thread(_answer, graph, body, encoding.lower(), phantoms, most_bytes)

    tenant = exact_json.encode({"tenantId": f"local:{graph.uuid}", "file": graph.file_id})
    return Starlette(
        routes=[
            route("GET", "/users/me", tenant),
            route("PUT", "/graphs/{graph}", b"{}"),
            route("GET", "/graphs/{graph}/statistics", b"{}"),
            route("GET", "/graphs/{graph}/graphql/schema", graph.document),
            route("POST", "/graphs/{graph}/graphql"),
        ],
        exception_handlers=dict.fromkeys([StatusError, HTTPException, Exception], _error_reply),
    )


def _reply(status: int, body: bytes) -> Response:
    # Readers take their time cursor from Date, so it is not uvicorn's, which may be stale.
    return Response(body, status, {"date": formatdate(usegmt=True)}, "application/json")


async def _error_reply(request: Request, error: Exception) -> Response:
    if isinstance(error, StatusError):
        status, message = error.status, str(error)
    elif isinstance(error, HTTPException):
        status, message = error.status_code, f"There is no {request.method} {request.url.path}."
    else:
        status, message = 500, f"The local graph failed unexpectedly: {type(error).__name__}."
    return _reply(status, exact_json.encode({"error": {"message": message}}))


def _check_key(request: Request, key: str) -> None:
    sent = request.headers.get("authorization", "").encode("latin-1")
    if not hmac.compare_digest(sent, key.encode()):
        raise StatusError(401, "The authorization header does not hold this server's key.")


def _phantoms(request: Request) -> Phantoms:
    try:
        return Phantoms(request.query_params.get("phantoms", Phantoms.INCLUDE_NESTED_ONLY))
    except ValueError:
        raise StatusError(400, f"phantoms must be one of {', '.join(Phantoms)}.") from None


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise StatusError(413, f"The request is larger than {MAX_BODY_BYTES:,} bytes.")


async def _body(request: Request) -> bytearray:
    _check_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        _check_size(len(body))
    return body


def _decompressed(body: bytearray, encoding: str) -> bytes | bytearray:
    if encoding == "identity":
        return body
    if encoding != "gzip":
        raise StatusError(415, "The only content-encoding that this server reads is gzip.")
    try:
        content = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_BODY_BYTES + 1)
    except (OSError, EOFError, zlib.error):
        raise StatusError(400, "The body is not valid gzip.") from None
    _check_size(len(content))
    return content


def _parse_request(body: bytes | bytearray) -> tuple[str, str | None, JsonObject]:
    try:
        request = exact_json.decode(body)
    except ValueError as reason:
        raise StatusError(400, f"The body is not valid JSON: {reason}.") from None
    if type(request) is dict:
        match request.get("query"), request.get("operationName"), request.get("variables"):
            case str() as query, str() | None as name, dict() | None as variables:
                return query, name, variables or {}
    raise StatusError(400, 'The body must be an object with the text "query", and any "variables".')


def _answer(
    graph: Graph, body: bytearray, encoding: str, phantoms: Phantoms, most_bytes: float
) -> bytes:
    try:
        query, name, variables = _parse_request(_decompressed(body, encoding))
        return b'{"data":%b}' % graph.execute(query, name, variables, phantoms, most_bytes)
    except QueryError as error:
        extensions = {"code": error.code, "path": error.path or "$"}
        return exact_json.encode({"errors": [{"message": str(error), "extensions": extensions}]})
    except RecursionError:
        raise StatusError(413, "The request is nested too deeply.") from None
