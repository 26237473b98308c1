"""How Hasura finds a request's role, and what a role may do with a table."""

from dataclasses import dataclass, field

import jwt

from tests.support.hasura.literals import RequestError

_JWT_KEY, _NAMESPACE = "a-key-of-32-characters-or-more-for-hs256", "https://hasura.io/jwt/claims"


@dataclass
class Permission:
    """After "Permissions" in the metadata API's reference. By default, a bare select."""

    where: dict[str, str] = field(default_factory=dict)
    """The select filter, as columns and the texts that they equal."""
    hidden: tuple[str, ...] = ()
    limit: int | None = None
    aggregates: bool = False
    inserts: bool = False
    updates: bool = False
    presets: dict[str, str] = field(default_factory=dict)


def token(*roles, **claims):
    """An `Authorization` header. The first role is the default."""
    own = {"x-hasura-default-role": roles[0], "x-hasura-allowed-roles": roles}
    return "Bearer " + jwt.encode({_NAMESPACE: own, **claims}, _JWT_KEY)


def role_of(headers, secret, unauthorized_role):
    """As `getUserInfo` in Server/Auth.hs, and `processJwt` in Server/Auth/JWT.hs."""
    given, asked = headers.get("x-hasura-admin-secret"), headers.get("x-hasura-role")
    if not secret or given == secret:
        return asked or "admin"
    if given or not (headers.get("authorization") or unauthorized_role):
        raise RequestError("access-denied", "invalid x-hasura-admin-secret")
    if not headers.get("authorization"):
        return unauthorized_role
    try:
        own = jwt.decode(headers["authorization"].split()[-1], _JWT_KEY, ["HS256"])[_NAMESPACE]
    except jwt.InvalidTokenError as error:
        raise RequestError("invalid-jwt", f"Could not verify JWT: {error}") from None
    if (role := asked or own["x-hasura-default-role"]) not in own["x-hasura-allowed-roles"]:
        raise RequestError("access-denied", "Your requested role is not in allowed roles")
    return role
