"""Checks the token of each request."""

from hmac import compare_digest

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from graph_core import secrets


def reply(code: int, message: str, **more: object) -> JSONResponse:
    """Makes a reply in DataPull's shape, with secrets hidden."""
    text = secrets.scrub(message).encode(errors="replace").decode()
    return JSONResponse({"statusCode": code, "message": text} | more, code)


class TokenGuard:
    """Answers 401 to a request without the token, before any handler sees it."""

    def __init__(self, app: ASGIApp, token: str, public: frozenset[str]) -> None:
        self._app, self._token, self._public = app, token.encode(), public

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
        has_token = compare_digest(given.strip().encode(), self._token)
        is_public = scope.get("method") == "GET" and scope["path"] in self._public
        if is_public or (has_token and scheme.lower() == "bearer"):
            await self._app(scope, receive, send)
            return
        refusal = reply(401, "Send the service's token, as `Authorization: Bearer TOKEN`.")
        refusal.headers["WWW-Authenticate"] = "Bearer"
        await refusal(scope, receive, send)
