"""Starts the service: its runner, its schedules and its HTTP server."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread

from graph_core import extras, secrets
from graph_core.errors import ConfigError
from graphferry.service.settings import TOKEN_VARIABLE, Settings

SHORTEST_TOKEN = 16


@contextmanager
def serving(settings: Settings, token: str, host: str, port: int) -> Iterator[str]:
    """Runs the service in threads of this process until the block ends, and gives its URL."""
    needed = ("apscheduler", "fastapi", "fastapi_swagger", "pyarrow")
    extras.require("service", *needed, purpose="graphferry service")
    import uvicorn

    from graphferry.service.endpoints import application
    from graphferry.service.run_queue import RunQueue
    from graphferry.service.schedules import Schedules

    secrets.hide(token)
    if len(token) < SHORTEST_TOKEN or not (token.isascii() and token.isprintable()):
        raise ConfigError(
            f"The service needs a token. Set {TOKEN_VARIABLE} to {SHORTEST_TOKEN} or more ASCII "
            "characters, such as those of `openssl rand -hex 24`."
        )
    with RunQueue(settings) as runner, _listen(host, port) as listener, Schedules(runner) as timer:
        config = uvicorn.Config(
            application(runner, timer, token),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            timeout_graceful_shutdown=5,
        )
        server = uvicorn.Server(config)
        (thread := Thread(target=server.run, args=[[listener]], daemon=True)).start()
        try:
            yield f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise ConfigError(f"Cannot listen on port {port} of {host}: {error.strerror}.") from None
