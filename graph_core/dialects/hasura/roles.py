"""Hasura's roles other than `admin`, which may be shown only a part of the database."""

from collections.abc import Collection


def names_role(headers: Collection[str]) -> bool:
    """Whether the user has asked for a role: by its name, or with a token that has one."""
    return any(name in headers for name in ("x-hasura-role", "authorization", "cookie"))
