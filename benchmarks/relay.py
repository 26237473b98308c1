"""A TCP relay on loopback that counts bytes and HTTP requests, and delays each, for any server."""

import socket
import threading
import time
from contextlib import suppress
from typing import Self
from urllib.parse import urlsplit


class Relay:
    def __init__(self, url: str, latency_seconds: float) -> None:
        self.requests = self.bytes = 0
        parts = urlsplit(url)
        self._upstream, self._latency = (parts.hostname, parts.port or 80), latency_seconds
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._lock = threading.Lock()
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client, server = (
                    self._listener.accept()[0],
                    socket.create_connection(self._upstream),
                )
                # A request is whatever the client sends first, or next after the server has spoken.
                answered = threading.Event()
                answered.set()
                for way in ((client, server, answered, True), (server, client, answered, False)):
                    threading.Thread(target=self._pump, args=way, daemon=True).start()

    def _pump(
        self, source: socket.socket, sink: socket.socket, answered: threading.Event, asks: bool
    ) -> None:
        with suppress(OSError), source:
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 20):
                with self._lock:
                    self.bytes += len(data)
                if not asks:
                    answered.set()
                elif answered.is_set():
                    answered.clear()
                    with self._lock:
                        self.requests += 1
                    time.sleep(self._latency)
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)
