"""Turns a graph's URL, as people type it, into an Endpoint's settings, and back."""

import re
from urllib.parse import quote, unquote, urlsplit

from graph_core.dialects.endpoint import edition_of, url_of
from graph_core.errors import ConfigError
from graph_core.exact_json import JsonObject

FORMS = (
    "https://HOST/graphs/NAME for a Faros graph (v1+https://… for V1), hasura+https://HOST for "
    "Hasura, graphql+https://HOST/PATH for any other GraphQL API, or PATH.db for a local graph"
)
_BARE_URL = re.compile(r"(?i:https?)://[^/]+(/.*?)??(?P<version>/v1)?/graphql/?")


def with_dialect(address: str) -> tuple[str, bool]:
    """Gives a bare URL that ends in /graphql its prefix. Also tells whether it has."""
    if not (found := _BARE_URL.fullmatch(address)) or "/graphs/" in address:
        return address, False
    return f"{'hasura' if found['version'] else 'graphql'}+{address}", True


def located_by(address: str, side: str) -> JsonObject:
    """The settings that say where the graph is. `side` is what errors call it."""
    try:
        url = urlsplit(address)
    except ValueError:
        raise ConfigError(f"The {side}'s address is not a URL. Use {FORMS}.") from None
    # The address is not quoted back, since this is where a key would be.
    if "@" in url.netloc or url.query or url.fragment:
        raise ConfigError(
            f"The {side}'s address takes no user, password or query. Keys go in variables."
        )
    if url.scheme in ("hasura+http", "hasura+https") and url.netloc:
        path = url.path.rstrip("/").removesuffix("/v1/graphql")
        scheme = url.scheme.removeprefix("hasura+")
        return {"edition": "community", "hasura_url": f"{scheme}://{url.netloc}{path}"}
    if url.scheme in ("graphql+http", "graphql+https") and url.netloc:
        scheme = url.scheme.removeprefix("graphql+")
        return {"edition": "graphql", "graphql_url": f"{scheme}://{url.netloc}{url.path}"}
    base, found, graph = url.path.rstrip("/").rpartition("/graphs/")
    scheme, graph = url.scheme.removeprefix("v1+"), graph.removesuffix("/graphql")
    if scheme not in ("http", "https") or not (found and url.netloc) or "/" in graph:
        raise ConfigError(f"{address} is not the address of a graph. Use {FORMS}.")
    located = {"api_url": f"{scheme}://{url.netloc}{base}", "graph": unquote(graph)}
    return located if scheme == url.scheme else located | {"graphql_api": "v1"}


def graph_url(settings: JsonObject) -> str:
    """The URL, without a dialect's prefix, of the graph that unvalidated settings lead to."""
    if edition_of(settings) in ("community", "graphql"):
        return str(url_of(settings))
    return f"{url_of(settings)}/graphs/{quote(str(settings.get('graph') or 'default'))}"
