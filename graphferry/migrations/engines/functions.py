"""The SQL functions that DataPull adds to Spark's, all for UUIDs."""

import re
import secrets
from base64 import b64decode
from collections.abc import Callable
from functools import cache
from os import getpid
from typing import Any
from uuid import UUID, uuid1

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_BSON_UUID = 4


@cache
def _node(_process: int) -> int:
    """Gives a random node, so that a UUID shows no network address and processes share none."""
    return secrets.randbits(48) | 1 << 40


def _uuid() -> str:
    return str(uuid1(_node(getpid())))


def _validate_uuid(text: str | None) -> bool:
    return bool(text and _UUID.fullmatch(text) and UUID(text).int)


def _uuid_to_binary(text: str | None) -> tuple[int, bytes] | None:
    return None if text is None else (_BSON_UUID, UUID(text).bytes)


def _binary_to_uuid(data: bytes | None) -> str | None:
    return None if data is None else str(UUID(bytes=bytes(data)))


def _binary_to_juuid(data: bytes | str | None) -> str | None:
    """Formats a UUID of an old Java driver, whose halves are reversed. Takes Base64 too."""
    if data is None:
        return None
    raw = b64decode(data, validate=True) if isinstance(data, str) or len(data) != 16 else data
    return str(UUID(bytes=bytes(raw[7::-1] + raw[:7:-1])))


FUNCTIONS: dict[str, tuple[Callable[..., Any], str]] = {
    "uuid": (_uuid, "string"),
    "validateuuid": (_validate_uuid, "boolean"),
    "uuidtobinary": (_uuid_to_binary, "struct<subType: tinyint, data: binary>"),
    "binarytouuid": (_binary_to_uuid, "string"),
    "binarytojuuid": (_binary_to_juuid, "string"),
}
