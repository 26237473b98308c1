"""The reference graph: an independent Faros V2 server on PostgreSQL, kept outside the project."""

import subprocess
import uuid
from contextlib import contextmanager

import pytest
import requests

from tests.support.graphs import Graph, decode, encode
from tests.support.programs import ROOT

SHARED = ROOT.parent / "shared"


def shared_file(name):
    if not (SHARED / name).exists():
        pytest.skip(f"../shared/{name} is not here")
    return SHARED / name


class Reference:
    def __init__(self, url, key, peer):
        self.url, self.key, self.peer = url, key, peer
        self.env = {"FAROS_API_URL": url, "FAROS_API_KEY": key}

    def graph(self, name=None, *, rows=0, create=True):
        graph = Graph(self.url, name or f"g{uuid.uuid4().hex[:10]}", self.key)
        if create:
            requests.put(graph.address, headers={"authorization": self.key}).raise_for_status()
        if rows:
            self.control("sample", graph=graph.name, rows=rows)
        return graph

    def control(self, action, **body):
        reply = requests.post(f"{self.url}/control/{action}", data=encode(body), timeout=280)
        assert reply.ok, reply.text
        return decode(reply.content)

    def sql(self, graph, sql):
        return self.control("sql", graph=graph.name, sql=sql)

    def count(self, graph, model, where="true"):
        return self.sql(graph, f'select count(*)::int from "{model}" where {where}')[0]["count"]

    def compare(self, a, b, ignore=()):
        return self.control("compare", a=a.name, b=b.name, ignore=list(ignore))

    def assert_equal(self, a, b, ignore=()):
        """Returns the number of rows."""
        found = self.compare(a, b, ignore)
        assert found["equal"], found
        return found["rows"]


@contextmanager
def running():
    script = 'echo "$FAROS_API_URL $FAROS_API_KEY $PEER"; read -r _ || true'
    command = [shared_file("reference-graph/with-graph"), "sh", "-c", script]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as server:
        told = server.stdout.readline().split()
        assert len(told) == 3, "the reference graph did not start"
        yield Reference(*told)
