"""A company's gateway before any server: TLS from a private CA, and a header to get in."""

import ssl
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from secrets import token_hex
from threading import Thread
from urllib.parse import urlsplit

import requests

from tests.support.certificates import private_ca


class Gateway:
    def __init__(self, stack, address, /, **certificate):
        """`self.address` is `address` by way of the gateway. `seen` has each request's headers."""
        self.token, self.seen, self.answer = token_hex(12), [], None
        self.ca_file, own = private_ca(f"ca-{token_hex(4)}", **certificate)
        self._upstream = f"http://{urlsplit(address).netloc}"
        gateway = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

            def do_GET(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                status, headers, content = gateway._reply(self, body)
                self.send_response(status)
                for name, value in (headers | {"content-length": len(content)}).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content)

            do_POST = do_PUT = do_PATCH = do_GET  # noqa: N815

            def log_message(self, *_):
                pass

        server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(own)
        server.socket = context.wrap_socket(server.socket, server_side=True)
        Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        stack.callback(server.shutdown)
        self.address = address.replace(self._upstream, f"https://127.0.0.1:{server.server_port}")

    @property
    def config(self):
        return {"headers": {"X-Gate": f"Pass {self.token}"}, "ca_file": str(self.ca_file)}

    def flags(self, side):
        header = self.config["headers"]["X-Gate"]
        return f"--{side}.headers.X-Gate", header, f"--{side}.ca_file", self.ca_file

    def _reply(self, request, body):
        self.seen.append(headers := request.headers)
        if (given := headers.get("x-gate", "")) != f"Pass {self.token}":
            return 403, {}, f"No entry with {given.removeprefix('Pass ')}".encode()
        if self.answer:
            return self.answer
        url = self._upstream + request.path
        reply = requests.request(request.command, url, data=body, headers=headers, timeout=60)
        return reply.status_code, {}, reply.content
