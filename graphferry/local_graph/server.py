"""Serves a graph on loopback, from a thread of the calling process."""

import asyncio
import os
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import uvicorn
from starlette.applications import Starlette

from graph_core.errors import ConfigError
from graphferry.local_graph.graph import Graph
from graphferry.local_graph.routes import GRAPH_NAME, application
from graphferry.local_graph.storage.copy_history import Copy

_HOST = "127.0.0.1"


@dataclass(frozen=True)
class Served:
    url: str
    graph: str = GRAPH_NAME


@contextmanager
def serve(path: Path, *, key: str, port: int = 0, copy: Copy | None = None) -> Iterator[Served]:
    """Listens from entry to exit. Port 0 takes any free one. Writes are recorded as `copy`'s."""
    if not key:
        raise ConfigError("A local graph cannot be served with an empty key.")
    with ExitStack() as stack:
        graph = Graph(path, copy)
        stack.enter_context(graph.database)
        listener = stack.enter_context(_listen(port))
        server = _Server(application(graph, alias=path.stem, key=key))
        served = Served(f"http://{_HOST}:{listener.getsockname()[1]}")
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(server.stop.set_result, None)
        stack.callback(graph.database.stop)
        yield served


def _listen(port: int) -> socket.socket:
    if not 0 <= port < 2**16:
        raise ConfigError(f"{port} is no port. Choose one from 1 to 65535.")
    try:
        listener = socket.create_server((_HOST, port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise ConfigError(f"Cannot listen on port {port}: {reason}. Choose another.") from None
    # Connections inherit this. Without it, each small reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class _Server(uvicorn.Server):
    """Stops when told to, where uvicorn polls ten times a second."""

    def __init__(self, app: Starlette) -> None:
        config = uvicorn.Config(
            app,
            loop="asyncio",
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="critical",
            access_log=False,
            date_header=False,
            proxy_headers=False,
            # Closing an idle connection would race with the client's next request on it.
            timeout_keep_alive=3600,
        )
        super().__init__(config)
        config.load()
        self.stop: Future[None] = Future()

    async def main_loop(self) -> None:
        await asyncio.wrap_future(self.stop)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        for server in self.servers:
            server.close()
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        await asyncio.gather(*self.server_state.tasks, return_exceptions=True)
