"""A small API that graphql-core serves on loopback, with the ways in which real ones page."""

import base64
import threading
from collections import defaultdict
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import graphql

import source_graphql
from graph_core import exact_json
from graph_core.airbyte.messages import GRAPH_STREAM

TYPES = """
scalar Money
scalar Time
interface Node { id: ID! }
type PageInfo { hasNextPage: Boolean!, hasPreviousPage: Boolean!, endCursor: String }
type Author implements Node { id: ID!, name: String, mentor: Author, address: Address }
type Address { city: String, lines: [String] }
type Post implements Node {
  id: ID!, title: String, price: Money, updatedAt: Time, author: Author
  comments(first: Int, after: String, last: Int): CommentConnection
  tags(limit: Int, offset: Int): [Tag]
}
type Comment implements Node {
  id: ID!, text: String, likes(first: Int, after: String): AuthorConnection
}
type Tag { id: Int!, label: String }
type Blog { name: String, posts(first: Int, after: String): PostConnection }
union Entry = Post | Comment
""" + "".join(
    f"""
type {name}Edge {{ cursor: String!, node: {name} }}
type {name}Connection {{
  nodes: [{name}], edges: [{name}Edge], pageInfo: PageInfo!, totalCount: Int
}}"""
    for name in ("Author", "Post", "Comment", "Entry")
)
POSTS = "posts(first: Int, after: String, last: Int, since: Time): PostConnection"
NODE = "node(id: ID!): Node"
_build = cache(graphql.build_schema)


def row(kind, number, **values):
    return {"__typename": kind, "id": f"{kind}:{number:04}", **values}


def posts(count, comments=0, likes=0):
    def comment(number):
        return row("Comment", number, text="c", likes=[row("Author", n) for n in range(likes)])

    return [
        row("Post", n, title=f"t{n}", comments=[comment(n * 100 + c) for c in range(comments)])
        for n in range(count)
    ]


class BlogApi:
    """`data` has a value for each root field. A list is paged as the field's arguments allow."""

    def __init__(self, root, data, types="", *, offsets=False, cap=None, totals=True):
        sdl = f"{TYPES} {types} type Query {{ {root} }}"
        self.sdl = sdl if totals else sdl.replace(", totalCount: Int", "")
        self.data, self.offsets, self.cap = data, offsets, cap
        self.requests = []
        self.before = lambda request: None
        """Is called for each query of rows. What it returns is sent in place of the reply."""
        self.edit_page = lambda page: page
        api = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version, wbufsize = "HTTP/1.1", -1

            def do_POST(self):
                request = exact_json.decode(self.rfile.read(int(self.headers["content-length"])))
                api.headers = self.headers
                body = exact_json.encode(api.answer(request))
                self.send_response(200)
                self.send_header("content-length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        self.url = f"http://127.0.0.1:{self._server.server_port}/graphql"
        self.address = f"graphql+{self.url}"

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, request):
        if request["query"] != "{ __typename }":
            self.requests.append(request)
            if reply := self.before(request):
                return reply
        return graphql.graphql_sync(
            _build(self.sdl),
            request["query"],
            self.data,
            variable_values=request["variables"],
            field_resolver=self._resolve,
        ).formatted

    def messages(self, state=None, **settings):
        given = {"graphql_url": self.url, "graphql_schema": self.sdl, "result_model": "Flat"}
        config = source_graphql.SourceConfig.parse(given | {"compress_state": False} | settings)
        stream = {"stream": {"name": GRAPH_STREAM}, "sync_mode": "incremental"}
        for page in source_graphql.read(config, {"streams": [stream]}, state):
            yield from page

    def read(self, query=None, state=None, **settings):
        """The rows by model. `self.state` is then the last checkpoint, even after a failure."""
        self.rows = defaultdict(list)
        for message in self.messages(state, query=query, **settings):
            if message["type"] == "RECORD":
                [(model, found)] = message["record"]["data"].items()
                self.rows[model].append(found)
            elif message["type"] == "STATE":
                self.state = message["state"]["data"]
        return dict(self.rows)

    def _resolve(self, parent, info, **given):
        if info.field_name == "node" and "id" in given:
            return _find(self.data, given["id"])
        value = parent.get(info.field_name)
        if given.get("since"):
            value = [one for one in value if one["updatedAt"] >= given["since"]]
        if graphql.get_named_type(info.return_type).name.endswith("Connection"):
            return self.edit_page(self._connection(value or [], given))
        if "offset" in given or "limit" in given:
            return (value or [])[given.get("offset", 0) :][: given.get("limit")][: self.cap]
        return value

    def _connection(self, rows, given):
        # Offsets as graphql-relay's, or after the prefix in `offsets`. Keys as PostGraphile 4's.
        prefix = self.offsets if type(self.offsets) is str else "arrayconnection:"
        places = [
            f"{prefix}{n}" if self.offsets or not one else f'["key",["{one["id"]}"]]'
            for n, one in enumerate(rows)
        ]
        start = 0
        if after := given.get("after"):
            place = base64.b64decode(after).decode()
            number = place.removeprefix(prefix)
            start = int(number) + 1 if number.isdigit() else sum(p <= place for p in places)
        chosen = range(len(rows))[start:][: given.get("first")]
        if "last" in given:
            chosen = chosen[-min(given["last"], self.cap or given["last"]) :]
        chosen = chosen[: self.cap]
        edges = [
            {"cursor": base64.b64encode(places[n].encode()).decode(), "node": rows[n]}
            for n in chosen
        ]
        info = {"hasNextPage": start + len(edges) < len(rows)}
        info["hasPreviousPage"] = bool(chosen) and chosen[0] > 0
        info["endCursor"] = edges[-1]["cursor"] if edges else None
        nodes = [edge["node"] for edge in edges]
        return {"nodes": nodes, "edges": edges, "pageInfo": info, "totalCount": len(rows)}


def _find(value, wanted):
    if isinstance(value, dict) and value.get("id") == wanted:
        return value
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return next(filter(None, (_find(one, wanted) for one in inner)), None)


def ids(rows):
    return [one["id"] for one in rows]
