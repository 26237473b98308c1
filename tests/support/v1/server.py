"""The V1 HTTP API on loopback. It refuses whatever Faros's own clients are not known to send."""

import io
import json
import re
import threading
from collections import namedtuple
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fastavro
import requests

from tests.support.graphs import KEY
from tests.support.v1 import schemas
from tests.support.v1.queries import answer
from tests.support.v1.store import Avro, Store

Request = namedtuple("Request", "line headers body")


@dataclass
class Revision:
    origin: str
    lock: dict
    entries: list = field(default_factory=list)
    status: str = "open"


class V1Graph(Store):
    def __init__(self, server, name):
        super().__init__(server.avro)
        self.server, self.name, self.revisions = server, name, []
        self.address = f"v1+{server.url}/graphs/{name}"
        self.endpoint = {"api_url": server.url, "api_key": KEY, "graph": name, "graphql_api": "v1"}
        self.row_cap = None
        self.lock_lapses = True
        """An open revision lapses once it has turned one writer away."""

    @property
    def committed(self):
        return [revision.origin for revision in self.revisions if revision.status == "active"]


class V1Server:
    def __init__(self, types=schemas.TYPES, entries=schemas.ENTRIES):
        self.types, self.avro = types, Avro(entries)
        self.graphs, self.requests, self._faults = {}, [], []
        self.v2 = None
        """The graph that answers requests for V2, as the same address does at Faros."""
        self._introspections, self._lock = {}, threading.Lock()
        server = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                with suppress(ConnectionError):
                    server._handle(self)

            do_POST = do_PUT = do_PATCH = do_GET  # noqa: N815

            def log_message(self, *_):
                pass

        self._http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def graph(self, name=None):
        name = name or f"g{len(self.graphs)}"
        return self.graphs.setdefault(name, V1Graph(self, name))

    def on(self, pattern, fault, *, after=0, times=1):
        """For requests whose method, path and body match. `fault` is a status, or takes a function
        that does the work and gives a status and a body, or None to cut the connection."""
        self._faults.append([pattern.encode(), fault, after, times])

    def sent(self, pattern):
        return [r for r in self.requests if re.search(pattern.encode(), r.line.encode() + r.body)]

    def close(self):
        self._http.shutdown()
        self._http.server_close()

    def _handle(self, handler):
        request = Request(f"{handler.command} {handler.path}", handler.headers, _body(handler))
        if request.headers["x-faros-graph-version"] == "v2" and self.v2:
            reply = self._forwarded(request)
        else:
            with self._lock:
                self.requests.append(request)
                reply = self._with_faults(request)
        if reply:
            body = reply[1] if isinstance(reply[1], bytes) else json.dumps(reply[1]).encode()
            handler.send_response(reply[0])
            handler.send_header("content-type", "application/json")
            handler.send_header("content-length", str(len(body)))
            handler.end_headers()
            handler.wfile.write(body)

    def _forwarded(self, request):
        method, path = request.line.split()
        url = self.v2.url + re.sub("^/graphs/[^/]+", f"/graphs/{self.v2.name}", path)
        headers = {name: request.headers[name] for name in ("content-type", "content-encoding")}
        headers["authorization"] = self.v2.key
        reply = requests.request(method, url, data=request.body, headers=headers, timeout=60)
        return reply.status_code, reply.content

    def _with_faults(self, request):
        for rule in self._faults:
            pattern, fault, after, times = rule
            if re.search(pattern, request.line.encode() + request.body):
                rule[2] -= 1
                if 0 <= -after < times:
                    return fault(lambda: self._answer(request)) if callable(fault) else (fault, {})
        return self._answer(request)

    def _answer(self, request):
        if request.headers["authorization"] != KEY:
            return 401, {"error": {"message": "Unauthorized"}}
        if request.line == "GET /users/me":
            return 200, {"tenantId": "acme"}
        try:
            assert not request.headers["x-faros-graph-version"], "a V1 call has no version"
            assert not request.headers["content-encoding"], "only V2 is known to take gzip"
            method, name, rest = re.fullmatch(r"(\w+) /graphs/([^/]+)(.*)", request.line).groups()
            if (method, rest) == ("PUT", ""):
                self.graph(name)
                return 200, {}
            if name not in self.graphs:
                return 404, {"error": {"message": "graph not found"}}
            return self._route(self.graphs[name], [method, *rest.split("/")[1:]], request)
        except (AssertionError, ValueError) as error:
            return 400, {"error": {"message": str(error)}}

    def _route(self, graph, route, request):
        match route:
            case ["GET", "statistics"] | ["POST", "models?schema=canonical"]:
                return 200, {}
            case ["POST", "graphql"] if b"__schema" in request.body:
                if request.body not in self._introspections:
                    found = answer(self.types, graph, _json(request))
                    self._introspections[request.body] = json.dumps(found).encode()
                return 200, self._introspections[request.body]
            case ["POST", "graphql"]:
                return 200, answer(self.types, graph, _json(request), row_cap=graph.row_cap)
            case ["GET", "revisions", "entries", "schema"]:
                return 200, {"schema": self.avro.entries}
            case ["POST", "revisions"]:
                return self._open(graph, request)
            case ["GET", "revisions", uid]:
                return 200, {"revision": {"status": graph.revisions[int(uid)].status}}
            case ["POST", "revisions", uid, "entries"]:
                return self._upload(_still_open(graph, uid), request)
            case ["PATCH", "revisions", uid]:
                assert _json(request, "application/merge-patch+json")["status"] == "active"
                revision = _still_open(graph, uid)
                graph.commit(revision.origin, revision.entries)
                revision.status = "active"
                return 200, {}
        return 404, {"error": {"message": "no such route"}}

    def _open(self, graph, request):
        assert request.headers["x-faros-revision-entries-version"] == "v2"
        body = _json(request)
        assert body.keys() == {"origin", "lock"}
        assert body["lock"].keys() == {"name", "expiration"}
        assert 0 < len(body["origin"]) <= 64
        if graph.revisions and graph.revisions[-1].status == "open":
            graph.revisions[-1].status = "lapsed" if graph.lock_lapses else "open"
            return 409, {"error": {"message": "a revision is already open"}}
        graph.revisions.append(Revision(body["origin"], body["lock"]))
        revision = {"uid": str(len(graph.revisions) - 1), "lock": {}}
        return 200, {"entrySchema": self.avro.entries, "revision": revision}

    def _upload(self, revision, request):
        assert request.headers["content-type"] == "application/avro"
        reader = fastavro.reader(io.BytesIO(request.body), return_record_name=True)
        assert reader.codec == "deflate"
        written_with = json.loads(reader.metadata["avro.schema"])
        assert _canonical(written_with) == _canonical(self.avro.entries), "not the entry schema"
        revision.entries += [(branch, _plain(value)) for branch, value in reader]
        return 200, {}


_canonical = fastavro.schema.to_parsing_canonical_form


def _still_open(graph, uid):
    revision = graph.revisions[int(uid)]
    assert revision.status == "open", f"the revision is {revision.status}"
    return revision


def _json(request, kind="application/json"):
    assert request.headers["content-type"] == kind
    return json.loads(request.body)


def _body(handler):
    if handler.headers["transfer-encoding"] != "chunked":
        return handler.rfile.read(int(handler.headers.get("content-length", 0)))
    body = b""
    while size := int(handler.rfile.readline(), 16):
        body += handler.rfile.read(size + 2)[:-2]
    handler.rfile.readline()
    return body


def _plain(value):
    """Without the names of branches, and with times in milliseconds."""
    if isinstance(value, tuple):
        return _plain(value[1])
    if isinstance(value, dict):
        return {name: _plain(member) for name, member in value.items()}
    if isinstance(value, datetime):
        return (value - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(milliseconds=1)
    return [_plain(item) for item in value] if isinstance(value, list) else value
