"""Refuses a write to a protected graph, however its address is typed."""

import os
import posixpath
import re
import socket
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from graph_core.config import variables
from graph_core.config.files import local_path
from graph_core.errors import ConfigError
from graphferry.project.file import protecting
from graphferry.project.graphs import NamedGraph

_API_PATH = re.compile(r"(/v\d\w*/(graphql|relay|query|metadata)|(?<!/graphs)/graphql)$")
_THIS_MACHINE = re.compile(
    r"(.*\.)?localhost|127(\.\d+){3}|0\.0\.0\.0|::1?|host\.(docker|containers)\.internal"
)


def check_unprotected(address: str | os.PathLike[str], tenant_id: str | None = None) -> None:
    """Raises ConfigError if a URL or a path is that of a protected graph."""
    if reason := refusal(address, tenant_id):
        raise ConfigError(reason)


def refusal(address: str | os.PathLike[str], tenant_id: str | None = None) -> str | None:
    """Says why nothing may write to a URL or a path, if that is so.

    Faros's tenants share addresses. A writer that checks its `tenant_id` may be another tenant.
    """
    address = os.fspath(address)
    for graph in _protected_graphs(address):
        try:
            place = graph.address
            tenant = graph.value("tenant_id") if tenant_id and "/graphs/" in address else None
        except ConfigError as error:
            advice = f"Nothing is written until it is known where the protected {graph.name} is."
            raise ConfigError(f"{error} {advice}") from None
        if _is_same(address, place) and tenant in (None, tenant_id):
            reason = f"The graph {graph.name} is protected ({graph.node.place})"
            hint = " If this is another tenant's graph, give both a tenant_id."
            return f"{reason}, so nothing may write to it.{hint * ('/graphs/' in address)}"
    return None


def _protected_graphs(address: str) -> Iterator[NamedGraph]:
    """Those that could be at the address. The others' variables need not be set."""
    is_url = "://" in address
    for project in protecting(Path(), *[] if is_url else [local_path(address)]):
        for graph in project.graphs.values():
            url = graph.settings.url.strip().lower()
            is_file = url.endswith(".db") and "://" not in url
            has_server_settings = graph.settings.model_fields_set > {"url", "protected"}
            is_server = "://" in url or (has_server_settings and variables.PATTERN.fullmatch(url))
            is_unlike = is_file if is_url else is_server
            if graph.settings.protected and not (is_unlike and "${" in url):
                yield graph


def _is_same(one: str, other: str) -> bool:
    if "://" in one or "://" in other:
        return "://" in one and "://" in other and _place(one) == _place(other)
    try:
        return local_path(one).samefile(other)
    except OSError:  # A protected graph is not created, either.
        return os.path.realpath(local_path(one)) == os.path.realpath(other)


def _place(url: str) -> tuple[str, int | None, str]:
    """What all spellings of a graph's URL have in common."""
    try:
        parts = urlsplit(url.strip())
        host, port = unquote(parts.hostname or "").rstrip(".").encode("idna").decode(), parts.port
    except ValueError:
        raise ConfigError("An address has an invalid host or port.") from None
    with suppress(OSError):  # An IP address has many spellings. This asks no name server.
        [(*_, found), *_] = socket.getaddrinfo(host, None, flags=socket.AI_NUMERICHOST)
        host = str(found[0]).removeprefix("::ffff:")
    path = posixpath.normpath("/" + unquote(parts.path).lower().lstrip("/")).rstrip("/")
    # A server that takes http often sends it on to https.
    return (
        "localhost" if _THIS_MACHINE.fullmatch(host) else host,
        None if port in (80, 443) else port,
        _API_PATH.sub("", path),
    )
