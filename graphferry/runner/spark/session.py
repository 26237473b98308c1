"""Opens a session on a Spark Connect server."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import unquote

from graph_core import extras, secrets
from graph_core.errors import ConfigError, ServerError

SparkSession = Any
SECONDS_TO_CONNECT = 20
PYTHON_ERROR = re.compile(r"^[\w.]+Error\b.*", re.MULTILINE)
"""The last line of a traceback, within what Spark says of a failed task."""
_LOCAL = "ipv4:"
"""How the address of the Spark that graphferry starts on this machine begins."""


def require_client() -> None:
    extras.require("spark", "pyspark", "grpc", purpose="--engine spark")


@contextmanager
def connected(url: str) -> Iterator[SparkSession]:
    """Connects to Spark. Whatever still runs in the session is stopped when the block ends."""
    require_client()
    if not url.startswith(("sc://", _LOCAL)):
        raise ConfigError("--master takes the address of Spark Connect, such as sc://HOST:15002.")
    for token in re.findall(r";token=([^;]+)", url):
        secrets.hide(token)
        secrets.hide(unquote(token))
    import grpc
    from pyspark.logger import PySparkLogger
    from pyspark.sql.connect.session import SparkSession

    builder = _channel_builder(url)
    # The client itself would go on trying for ten minutes.
    with builder.toChannel() as channel:
        try:
            grpc.channel_ready_future(channel).result(SECONDS_TO_CONNECT)
        except grpc.FutureTimeoutError:
            raise ServerError(f"Spark Connect does not answer at {builder.endpoint}.") from None
    session = SparkSession.builder.channelBuilder(builder).create()
    session.client.set_retry_policies([_retry_policy(url)])
    # These print each error again, as JSON, through handlers of their own.
    echoes = [PySparkLogger.getLogger(f"{kind}QueryContextLogger") for kind in ("SQL", "DataFrame")]
    silence = logging.Filter("no such logger")
    for logger in echoes:
        logger.addFilter(silence)
    try:
        yield session
    finally:
        for logger in echoes:
            logger.removeFilter(silence)
        session.client.set_retry_policies([])
        with suppress(Exception):  # The server may be gone, and the first error says so.
            session.interruptAll()
        session.stop()


def _channel_builder(url: str) -> Any:
    from pyspark.sql.connect.client.core import DefaultChannelBuilder

    if not url.startswith(_LOCAL):
        return DefaultChannelBuilder(url)
    # Without TLS, PySpark sends a token only to `localhost`, whose ::1 another user could hold.
    address, _, token = url.partition(";token=")
    options = [("grpc.default_authority", "localhost"), ("grpc.enable_http_proxy", 0)]
    builder = DefaultChannelBuilder(f"sc://{address.removeprefix(_LOCAL)}", options)
    builder.set("authorization", f"Bearer {token}")
    builder.toChannel = lambda: builder._insecure_channel(address)
    return builder


def _retry_policy(url: str) -> Any:
    """The retry policy: about a minute for a cluster, and less for a local Spark that is gone."""
    from pyspark.sql.connect.client.retries import DefaultPolicy

    return DefaultPolicy(max_retries=2 if url.startswith(_LOCAL) else 9, max_backoff=15_000)
