"""The graphs that a benchmark copies: a source with rows, and as many empty ones as it needs."""

import hashlib
import itertools
import os
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import requests

from graph_core.airbyte import messages
from graph_core.exact_json import JsonObject
from graphferry.demo_graph import SCHEMA
from graphferry.local_graph.storage import graph_file


class GivenServer:
    def __init__(self, source: str) -> None:
        self.source, self.key = source, os.environ["FAROS_API_KEY"]

    def empty_graph(self) -> str:
        address = f"{self.source.rpartition('/')[0]}/benchmark-{uuid.uuid4().hex[:8]}"
        requests.put(address, headers={"authorization": self.key}, timeout=60).raise_for_status()
        return address


class LocalServers:
    """One `graphferry serve` for each graph."""

    def __init__(self, rows: int, folder: Path, stack: ExitStack) -> None:
        self.key = uuid.uuid4().hex
        self._paths = (folder / f"served-{n}.db" for n in itertools.count())
        self._stack = stack
        self.source = self.empty_graph()
        with (folder / "sample.jsonl").open("wb") as file:
            output = messages.Output(file)
            for data in _sample(rows):
                output.send(messages.record(messages.GRAPH_STREAM, data, 0))
        command = ["graphferry", "copy", file.name, self.source]
        env = os.environ | {"DST_API_KEY": self.key}
        subprocess.run(command, env=env, check=True, capture_output=True)

    def empty_graph(self) -> str:
        graph_file.create(path := next(self._paths), SCHEMA)
        env = os.environ | {"GRAPHFERRY_SERVE_KEY": self.key}
        server = subprocess.Popen(["graphferry", "serve", path], env=env, stdout=subprocess.PIPE)
        self._stack.enter_context(server)
        self._stack.callback(server.terminate)
        assert server.stdout
        return server.stdout.readline().decode().strip()


def _sample(rows: int) -> Iterator[JsonObject]:
    """Ordinary values only, since the peer would round long numbers."""
    organization = {"source": "GitHub", "uid": "acme"}
    repositories = [{"name": f"repo-{n}", "organization": organization} for n in range(50)]
    users = [{"source": "GitHub", "uid": f"dev{n}"} for n in range(200)]
    yield {"vcs_Organization": organization}
    yield {"vcs_Repository": [key | {"topics": ["backend"]} for key in repositories]}
    yield {"vcs_User": [key | {"name": key["uid"].title()} for key in users]}
    for n in range(rows * 4 // 5):
        links = {"repository": repositories[n % 50], "author": users[n % 200]}
        sha = hashlib.sha256(b"%d" % n).hexdigest()[:40]
        details = {"message": f"Change {n}", "createdAt": n * 1000, "diffStats": {"lines": n % 300}}
        yield {"vcs_Commit": links | {"sha": sha} | details}
        if n % 4 == 0:
            merge = {"repository": links["repository"], "sha": sha}
            yield {
                "vcs_PullRequest": links | {"number": n, "title": f"PR {n}", "mergeCommit": merge}
            }
