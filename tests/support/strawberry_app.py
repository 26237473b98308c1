"""A Relay API on Strawberry that wants a Bearer token. It runs in an environment of its own.

Arguments: the port, the file with its key and certificate, and the token.
"""

import sys
from collections.abc import Iterable
from decimal import Decimal

import strawberry
import uvicorn
from starlette.responses import PlainTextResponse
from strawberry import relay
from strawberry.asgi import GraphQL

PORT, CERTIFICATE, TOKEN = sys.argv[1:]


@strawberry.type
class Book(relay.Node):
    number: relay.NodeID[int]
    title: str
    price: Decimal

    @classmethod
    def resolve_nodes(cls, *, info, node_ids, required=False):
        return [BOOKS[int(number)] for number in node_ids]


@strawberry.type
class Author(relay.Node):
    number: relay.NodeID[int]
    name: str

    @relay.connection(relay.ListConnection[Book])
    def books(self) -> Iterable[Book]:
        return BOOKS[self.number :: len(AUTHORS)]

    @classmethod
    def resolve_nodes(cls, *, info, node_ids, required=False):
        return [AUTHORS[int(number)] for number in node_ids]


AUTHORS = [Author(number=n, name=f"Zoë {n}") for n in range(2)]
BOOKS = [Book(number=n, title=f"Book {n}", price=Decimal(f"{n}.10")) for n in range(350)]


@strawberry.type
class Query:
    node: relay.Node = relay.node()

    @relay.connection(relay.ListConnection[Author])
    def authors(self) -> Iterable[Author]:
        return AUTHORS

    @relay.connection(relay.ListConnection[Book])
    def books(self) -> Iterable[Book]:
        return BOOKS


API = GraphQL(strawberry.Schema(Query))


async def guarded(scope, receive, send):
    is_allowed = dict(scope["headers"]).get(b"authorization") == f"Bearer {TOKEN}".encode()
    await (API if is_allowed else PlainTextResponse("Who are you?", 401))(scope, receive, send)


uvicorn.run(guarded, host="127.0.0.1", port=int(PORT), ssl_certfile=CERTIFICATE, lifespan="off")
