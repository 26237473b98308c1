"""A proxy on loopback that records requests and misbehaves on demand."""

import gzip
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import requests

from tests.support.graphs import decode, encode


@dataclass
class Reply:
    status: int = 200
    body: bytes | dict = b""
    headers: dict = field(default_factory=dict)


class Request:
    def __init__(self, handler, upstream):
        self.handler, self.path, self.headers = handler, handler.path, handler.headers
        self._upstream = upstream
        raw = handler.rfile.read(int(self.headers.get("content-length", 0)))
        self.body = gzip.decompress(raw) if self.headers.get("content-encoding") else raw
        is_form = self.headers.get_content_maintype() == "multipart"
        self.json = {} if is_form else decode(self.body or "{}")
        self.query, self.variables = self.json.get("query", ""), self.json.get("variables", {})

    def forward(self):
        """Sends the request on, with any changes made to its variables."""
        reply = requests.request(
            self.handler.command,
            self._upstream + self.path,
            data=encode(self.json) if self.body else None,
            headers={name: self.headers[name] for name in ("authorization", "content-type")},
            timeout=60,
        )
        return Reply(reply.status_code, reply.content, {"date": reply.headers["date"]})


class Proxy:
    def __init__(self, graph):
        self.requests, self._rules, self._lock = [], [], threading.Lock()
        self.closing = threading.Event()
        """A fault that hangs should wait on this."""
        proxy = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                with suppress(ConnectionError):
                    proxy._answer(Request(self, graph.url))

            do_POST = do_PUT = do_GET  # noqa: N815

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        self.graph = replace(graph, url=f"http://127.0.0.1:{self._server.server_port}")

    def on(self, pattern, fault, *, after=0, times=None):
        """For requests whose query, or else path, matches. `fault` is a Reply, or a function of
        the Request that gives one, or gives None to cut the connection."""
        self._rules.append([pattern, fault, after, times])

    def clear(self):
        self._rules.clear()
        self.requests.clear()

    def sent(self, pattern):
        return [r for r in self.requests if re.search(pattern, r.query or r.path)]

    def close(self):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def _fault_for(self, request):
        with self._lock:
            self.requests.append(request)
            for rule in self._rules:
                pattern, fault, after, times = rule
                if re.search(pattern, request.query or request.path):
                    rule[2] -= 1
                    if after <= 0 and (times is None or -after < times):
                        return fault
        return Request.forward

    def _answer(self, request):
        fault, handler = self._fault_for(request), request.handler
        reply = fault(request) if callable(fault) else fault
        if reply is None:
            return
        body = reply.body if isinstance(reply.body, bytes) else encode(reply.body)
        handler.send_response_only(reply.status)
        defaults = {"content-type": "application/json", "content-length": len(body)}
        for name, value in (defaults | reply.headers).items():
            handler.send_header(name, value)
        handler.end_headers()
        handler.wfile.write(body)
