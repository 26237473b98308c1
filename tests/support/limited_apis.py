"""Stand-ins for the limits of GitHub and Shopify, before a small API of issues and their labels.

Their clock moves only when the client sleeps.
"""

from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Lock, Thread

import graphql

from tests.support.graphs import decode, encode

SCHEMA = graphql.build_schema("""
    interface Node { id: ID! }
    type PageInfo { hasNextPage: Boolean! endCursor: String }
    type Label implements Node { id: ID! }
    type LabelConnection { nodes: [Label!]! pageInfo: PageInfo! }
    type Issue implements Node {
      id: ID! title: String! labels(first: Int, after: String): LabelConnection! }
    type IssueConnection { nodes: [Issue!]! pageInfo: PageInfo! }
    type Query { issues(first: Int, after: String): IssueConnection! node(id: ID!): Node }
    type Mutation { addIssue(title: String!): Issue }
""")


def connection(rows):
    def resolve(_, first, after=None, **__):
        page = [row for row in rows if row["id"] > (after or "")][:first]
        more = bool(page) and page[-1] is not rows[-1]
        end = page[-1]["id"] if page else None
        return {
            "nodes": page,
            "totalCount": len(rows),
            "pageInfo": {"hasNextPage": more, "endCursor": end},
        }

    return resolve


def _page_sizes(request):
    """Each connection's `first`, outermost first. These queries have one at each level."""
    found, visitor = [], graphql.Visitor()
    visitor.enter_argument = lambda node, *_: (
        found.append(graphql.value_from_ast_untyped(node.value, request.get("variables")))
        if node.name.value == "first"
        else None
    )
    graphql.visit(graphql.parse(request["query"]), visitor)
    return found


def _nodes(sizes):
    return sizes[0] * (1 + _nodes(sizes[1:])) if sizes else 0


class LimitedApi:
    schema = SCHEMA

    def __init__(self, stack, issues, labels=0):
        self.now, self.refusals, self.added, self.next_replies = 1_000_000_000.0, [], [], []
        self.labels = [{"id": f"L{n:04}"} for n in range(labels)]
        self.issues = [{"id": f"I{n:04}", "title": f"Issue {n}"} for n in range(issues)]
        rows = [i | {"__typename": "Issue", "labels": connection(self.labels)} for i in self.issues]
        self.root = {
            "issues": connection(rows),
            "node": lambda _, **given: next(row for row in rows if row["id"] == given["id"]),
            "addIssue": lambda _, title: self.added.append(title) or {"id": title},
        }
        api, lock = self, Lock()

        class Handler(BaseHTTPRequestHandler):
            protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

            def do_POST(self):
                request = decode(self.rfile.read(int(self.headers["content-length"])))
                with lock:
                    status, headers, reply = api._answer(request)
                content = reply if type(reply) is bytes else encode(reply)
                self.send_response_only(status)
                ours = {"date": formatdate(api.now, usegmt=True), "content-length": len(content)}
                for name, value in (ours | headers).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content)

        server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        stack.callback(server.shutdown)
        self.endpoint = {"graphql_url": f"http://127.0.0.1:{server.server_port}/graphql"}

    def sleep(self, seconds):
        self.now += seconds

    def _answer(self, request):
        if self.next_replies:
            return self.next_replies.pop(0)
        if refusal := self._refusal(_page_sizes(request)):
            self.refusals.append(refusal[2])
            return refusal
        given = {"variable_values": request.get("variables")}
        return (
            200,
            {},
            graphql.graphql_sync(self.schema, request["query"], self.root, **given).formatted,
        )

    def _refusal(self, sizes):
        return None


class GitHub(LimitedApi):
    """Statuses and headers are from "Rate limits and query limits for the GraphQL API", under the
    headings named below. That page shows no bodies, so they are as other clients' code has them."""

    points, most_nodes, slow_from, _spent, _reset = 5000, 500_000, 10**9, 0, 0

    def _refusal(self, sizes):
        def error(kind, message, headers=None):
            return 200, headers or {}, {"errors": [{"type": kind, "message": message}]}

        if max(sizes, default=0) > 100:  # Node limit
            limit = "connection exceeds the `first` limit of 100 records."
            return error("EXCESSIVE_PAGINATION", f"Requesting {max(sizes)} records on the {limit}")
        if _nodes(sizes) > self.most_nodes:
            return error("MAX_NODE_LIMIT_EXCEEDED", "This query exceeds the maximum limit.")
        if self.now >= self._reset:
            self._spent, self._reset = 0, int(self.now) + 3600
        if self._spent >= self.points:  # Exceeding the rate limit
            headers = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": self._reset}
            return error("RATE_LIMITED", "API rate limit exceeded for user ID 1.", headers)
        self._spent += 1
        if _nodes(sizes) >= self.slow_from:  # Timeouts
            return 502, {}, {"message": "We couldn't respond to your request in time."}
        return None


class Shopify(LimitedApi):
    """The Admin API's leaky bucket, and its limit of 1,000 points a query. The bodies are as in the
    Shopify Community's thread "GraphQL Admin API - example Throttled request's response"."""

    _available, _counted_at = 1000, 0

    def _refusal(self, sizes):
        cost = 2 * len(sizes) + _nodes(sizes)
        if cost > 1000:
            message = f"Query cost is {cost}, which exceeds the single query max cost limit (1000)."
            details = {"code": "MAX_COST_EXCEEDED", "cost": cost, "maxCost": 1000}
            return 200, {}, {"errors": [{"message": message, "extensions": details}]}
        if max(sizes, default=0) > 250:
            return (
                200,
                {},
                {"errors": [{"message": "first cannot exceed 250.", "path": ["issues"]}]},
            )
        self._available = min(1000, self._available + 50 * (self.now - self._counted_at))
        self._counted_at = self.now
        if cost > self._available:
            return 200, {}, throttled(cost, self._available)
        self._available -= cost
        return None


def throttled(cost, available, most=1000):
    bucket = {"maximumAvailable": most, "currentlyAvailable": int(available), "restoreRate": 50.0}
    return {
        "errors": [{"message": "Throttled", "extensions": {"code": "THROTTLED"}}],
        "extensions": {
            "cost": {"requestedQueryCost": cost, "actualQueryCost": None, "throttleStatus": bucket}
        },
    }
