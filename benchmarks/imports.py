"""Compares `graphferry import` with parsing its YAML alone: python -m benchmarks.imports."""

import json
import os
import sys
import tempfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import click
from graphql import build_schema, graphql_sync

from benchmarks.measure import measure

SCHEMA = build_schema("""
    input Address { city: String, zip: String }
    input User { id: Int!, name: String, joined: String, score: Float, tags: [String], at: Address }
    type Query { count: Int }
    type Mutation { add(users: [User!]!): Int }
""")
TASK = {
    "filter": "users.yaml",
    "batchSize": 1000,
    "mutation": "mutation ($users: [User!]!) { add(users: $users) }",
}
RECORD = """---
id: {0}
name: User number {0}
joined: 2024-01-31
score: {0}.25
tags: [one, two]
at:
  city: Oslo
  zip: "0150"
"""
PARSE = "import yaml\nfor _ in yaml.{}(open('users.yaml', 'rb'), yaml.CSafeLoader): pass"


class Sink(BaseHTTPRequestHandler):
    """Tells its schema and counts records, so that the client is what is measured."""

    received = 0

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if users := request.get("variables", {}).get("users"):
            Sink.received += len(users)
            reply = json.dumps({"data": {"add": len(users)}})
        else:
            reply = json.dumps(graphql_sync(SCHEMA, request["query"]).formatted)
        self.send_response_only(200)
        self.end_headers()
        self.wfile.write(reply.encode())


@click.command()
@click.option("--records", default=200_000, show_default=True)
def main(records: int) -> None:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Sink)
    Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    commands = {
        "libyaml, to values": ["-c", PARSE.format("load_all")],
        "libyaml, to nodes": ["-c", PARSE.format("compose_all")],
        "graphferry import": ["-m", "local_cli", "import", "job.json", "--url", url],
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "job.json").write_text(json.dumps({"tasks": [TASK]}))
        with Path(folder, "users.yaml").open("w") as file:
            file.writelines(map(RECORD.format, range(records)))
        for name, arguments in commands.items():
            cost = measure([sys.executable, *arguments], os.environ, Path(folder))
            print(f"{name}:", ", ".join(f"{value:.1f} {what}" for what, value in cost.items()))
    if Sink.received != records:
        raise SystemExit(f"{Sink.received:,} of {records:,} records arrived.")


if __name__ == "__main__":
    main()
