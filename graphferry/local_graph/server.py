"""Serves a graph on loopback, from a thread of the calling process."""

import asyncio
import logging
import os
import socket
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Thread
from typing import Any

import uvicorn
from starlette.applications import Starlette
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.server import ServerState

from graph_core.errors import ConfigError
from graphferry.local_graph.graph import Graph
from graphferry.local_graph.routes import GRAPH_NAME, application
from graphferry.local_graph.storage.copy_history import CopyRecord

_HOST = "127.0.0.1"
_log = logging.getLogger(__name__)
_log.setLevel(logging.CRITICAL)  # A failed request is explained in its reply.


@dataclass(frozen=True)
class Served:
    """Where a running server listens, and the name of its one graph."""

    url: str
    graph: str = GRAPH_NAME


@contextmanager
def serve(
    path: Path,
    *,
    key: str,
    port: int = 0,
    copy: CopyRecord | None = None,
    refusal: str | None = None,
) -> Iterator[Served]:
    """Serves the file until the context ends.

    Port 0 takes any free one. The file records each write as part of `copy`. With a `refusal`,
    every mutation gets that as its error.
    """
    if not key:
        raise ConfigError("A local graph cannot be served with an empty key.")
    with ExitStack() as stack:
        graph = Graph(path, copy, refusal)
        stack.enter_context(graph.database)
        listener = stack.enter_context(_listen(port))
        config, stop = _Config(application(graph, alias=path.stem, key=key)), Future[None]()
        served = Served(f"http://{_HOST}:{listener.getsockname()[1]}")
        thread = Thread(target=asyncio.run, args=[_run(config, listener, stop)], daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(stop.set_result, None)
        stack.callback(graph.database.stop)
        yield served


def _listen(port: int) -> socket.socket:
    if not 0 <= port < 2**16:
        raise ConfigError(f"{port} is not a valid port. Choose one from 1 to 65535.")
    try:
        listener = socket.create_server((_HOST, port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise ConfigError(f"Cannot listen on port {port}: {reason}. Choose another.") from None
    # Connections inherit this. Without it, each small reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def _run(config: uvicorn.Config, listener: socket.socket, stop: Future[None]) -> None:
    """Takes the place of uvicorn's server, which logs its start and polls to learn when to stop."""
    state = ServerState()
    server = await asyncio.get_running_loop().create_server(
        lambda: _Protocol(config, state, {}), sock=listener, backlog=config.backlog
    )
    await asyncio.wrap_future(stop)
    server.close()
    for connection in list(state.connections):
        connection.transport.abort()
    await asyncio.gather(*state.tasks, return_exceptions=True)


class _Config(uvicorn.Config):
    def __init__(self, app: Starlette) -> None:
        # Closing an idle connection would race with the client's next request on it.
        super().__init__(app, http=_Protocol, ws="none", lifespan="off", timeout_keep_alive=3600)
        self.load()
        self.loaded_app = app  # Without the middleware that reads proxy headers or traces messages.

    def configure_logging(self) -> None:
        """Does nothing, since the host may run uvicorn too, and its loggers are global."""


class _Protocol(H11Protocol):
    """One HTTP connection, which keeps out of uvicorn's loggers."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.logger, self.access_log = _log, False
