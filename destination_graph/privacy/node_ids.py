"""Finds the Relay node ids that would give a masked value away.

Such an id is the row's primary key in base64: `["users","ann"]` in PostGraphile, and `User:ann` in
Graphene and Strawberry.
"""

import base64
import re
from collections.abc import Iterator, Mapping
from typing import Any

from destination_graph.privacy.linked_columns import Column
from graph_core import exact_json
from graph_core.errors import ConfigError
from graph_core.exact_json import JsonObject

_BASE64 = re.compile(r"[A-Za-z0-9+/_-]{4,2000}={0,2}")
# A short number, such as an age, may equal a row's id by chance.
_SHORT_NUMBER = re.compile(r"\d{0,4}")


def check_node_ids(model: str, row: JsonObject, originals: Mapping[str, Column]) -> None:
    """Refuses a masked row that still holds, inside an id, one of the values that it had."""
    for name, value in row.items():
        for path, text in _texts(value, name):
            for part in _key_in(text):
                if part in originals and not _SHORT_NUMBER.fullmatch(part):
                    raise ConfigError(
                        f"{model}.{path} holds the value of {'.'.join(originals[part])} in base64, "
                        "so it would undo that mask. Give it the mask `hash` too or, if it is a "
                        "link, the key that it refers to."
                    )


def _texts(value: Any, path: str) -> Iterator[tuple[str, str]]:
    if type(value) is str:
        yield path, value
    elif type(value) is dict:
        for name, member in value.items():
            yield from _texts(member, f"{path}.{name}")
    elif type(value) is list:
        for item in value:
            yield from _texts(item, f"{path}[]")


def _key_in(text: str) -> list[str]:
    if not _BASE64.fullmatch(text):
        return []
    try:
        decoded = base64.b64decode(f"{text}==", b"-_").decode()
        if decoded.startswith("["):
            return list(map(str, exact_json.decode(decoded)[1:]))
    except ValueError:
        return []
    return decoded.split(":", 1)[1:]
