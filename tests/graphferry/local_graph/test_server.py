import gzip
import json
import logging
import socket
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from email.utils import parsedate_to_datetime

import pytest
import requests

from graph_core.errors import ConfigError
from graphferry.local_graph import routes
from graphferry.local_graph.server import serve
from graphferry.local_graph.storage import graph_file, transactions, write_ahead_log

GRAPHQL = "/graphs/default/graphql"
QUERY = b'{"query": "{ Org { id } }"}'
SERVE_UNTIL_KILLED = """
import pathlib, sys
from graphferry.local_graph.server import serve
with serve(pathlib.Path(sys.argv[1]), key="test-key") as served:
    print(served.url, flush=True)
    sys.stdin.read()
"""


def test_routes(api, path):
    tenant = f"local:{graph_file.read_header(path).uuid}"
    assert api.request("GET", "/users/me").json()["tenantId"] == tenant
    for method, route, status in [
        ("GET", "/graphs/default/statistics", 200),
        ("GET", "/graphs/backup/statistics", 200),
        ("PUT", "/graphs/backup", 200),
        ("PUT", "/graphs/other", 404),
        ("GET", "/accounts/x", 404),
        ("POST", f"{GRAPHQL}?phantoms=some", 400),
    ]:
        response = api.request(method, route)
        assert response.status_code == status
        assert abs(parsedate_to_datetime(response.headers["date"]).timestamp() - time.time()) < 5
    assert "default" in api.request("GET", "/graphs/x/statistics").json()["error"]["message"]


def test_a_wrong_key(api):
    for key in [None, "wrong", "Bearer test-key", "é"]:
        response = api.request("POST", GRAPHQL, data=QUERY, headers={"authorization": key})
        assert response.status_code == 401


def test_bodies(api, monkeypatch):
    monkeypatch.setattr(routes, "MAX_BODY_BYTES", 10_000)
    padded = QUERY + b" " * 10_000
    for body, encoding, status in [
        (gzip.compress(QUERY), "gzip", 200),
        (gzip.compress(QUERY)[:-4], "gzip", 400),
        (gzip.compress(padded), "gzip", 413),
        (padded, None, 413),
        (iter([padded]), None, 413),
        (QUERY, "br", 415),
        *((text, None, 400) for text in [b"{", b"[]", b'{"query": 1}', b"[" * 9000, b'"\xff"']),
    ]:
        response = api.request("POST", GRAPHQL, data=body, headers={"content-encoding": encoding})
        assert response.status_code == status


def test_nesting_is_limited(api):
    doubling = " ".join(
        f"fragment f{i} on Org {{ a: parent {{ ...f{i + 1} }} b: parent {{ ...f{i + 1} }} }}"
        for i in range(20)
    )
    for query in [
        "{ Org {" + "parent {" * 40 + "id" + "}" * 42,
        "{ Org {" + "parent {" * 5000 + "id" + "}" * 5002,
        "{ Org(where: " + "{_not: " * 60 + "{}" + "}" * 60 + ") { id } }",
        f"{{ Org {{ ...f0 }} }} {doubling} fragment f20 on Org {{ id }}",
    ]:
        assert api.post(query).status_code == 413
    deepest = json.loads("[" * 200 + "]" * 200)
    assert api.insert("Thing", [{"status": deepest}], returning="status") == [{"status": deepest}]
    assert "200 levels" in api.refusal("Thing", [{"status": [deepest]}])[1]


def test_a_busy_port(api, path):
    port = int(api.url.rpartition(":")[2])
    with pytest.raises(ConfigError, match=f"port {port}"), serve(path, key="k", port=port):
        pass


def test_closing_is_silent_and_leaves_one_file(path, client, capfd):
    with serve(path, key="test-key") as served:
        api = client(served.url)
        api.insert("Org", [{}])
        unfinished = socket.create_connection(("127.0.0.1", int(served.url.rpartition(":")[2])))
        unfinished.sendall(f"POST {GRAPHQL} HTTP/1.1\r\ncontent-length: 9\r\n".encode())
        unfinished.sendall(b"host: x\r\nauthorization: test-key\r\n\r\n{")
        api.rows("Org", "id")
    unfinished.close()
    assert list(path.parent.iterdir()) == [path]
    assert capfd.readouterr() == ("", "")
    with pytest.raises(requests.ConnectionError):
        api.rows("Org", "id")


def test_two_processes_write_one_file_and_answered_writes_survive_a_kill(path, client, open_graph):
    def write(api):
        for i in range(20):
            api.insert("Org", [{"uid": str(i), "source": api.url}])

    command = [sys.executable, "-c", SERVE_UNTIL_KILLED, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        other = client(process.stdout.readline().decode().strip())
        with serve(path, key="test-key") as served, ThreadPoolExecutor() as pool:
            list(pool.map(write, [client(served.url), other]))
        other.insert("Org", [{"uid": "last"}])
        process.kill()
    assert len(open_graph(path).rows("Org", "id")) == 41


def test_a_lock_that_lasts_is_answered_with_503(api, path, monkeypatch):
    monkeypatch.setattr(graph_file, "LOCK_WAIT_SECONDS", 0)
    with closing(sqlite3.connect(path)) as rival:
        rival.execute("BEGIN IMMEDIATE")
        assert api.insert("Org", [{}], send=api.post).status_code == 503
    assert len(api.insert("Org", [{}])) == 1


def test_a_query_that_runs_too_long_is_stopped(api, monkeypatch):
    [parent] = api.insert("Org", [{}])
    api.insert("Org", [{"uid": str(i), "parentId": parent["id"]} for i in range(1000)])
    monkeypatch.setattr(transactions, "READ_SECONDS", 0)
    assert api.post("{ Org { parent { children { id } } } }").status_code == 504
    assert len(api.rows("Org", "id", {"uid": {"_eq": "1"}})) == 1


def test_a_full_disk_is_not_the_fault_of_a_row(path, open_graph, monkeypatch):
    monkeypatch.setattr(transactions, "_SETTINGS", "PRAGMA max_page_count = 1")
    api = open_graph(path)
    assert api.insert("Org", [{"name": "x" * 100_000}], send=api.post).status_code == 507
    assert api.rows("Org", "id") == []


def test_a_read_only_file_can_be_read(path, client, open_graph):
    with serve(path, key="test-key") as served:
        client(served.url).insert("Org", [{"uid": "a"}])
    # Permissions do not bind root, but a write version from the future binds everyone.
    content = bytearray(path.read_bytes())
    content[18] = 3
    path.write_bytes(content)
    path.chmod(0o400)
    api = open_graph(path)
    assert api.column("Org", "uid") == ["a"]
    assert api.refusal("Org", [{"uid": "b"}])[0] == "read-only"
    assert path.read_bytes() == content


def test_the_last_to_close_leaves_a_plain_file_that_reading_does_not_change(path, client):
    with serve(path, key="test-key") as reader:
        with serve(path, key="test-key") as writer:
            client(writer.url).insert("Org", [{"uid": "a"}])
            assert client(reader.url).column("Org", "uid") == ["a"]
        assert client(reader.url).column("Org", "uid") == ["a"]
    content = path.read_bytes()
    with serve(path, key="test-key") as reader:
        assert client(reader.url).column("Org", "uid") == ["a"]
        assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == content


def test_the_log_stays_near_its_limit(path, open_graph, monkeypatch):
    monkeypatch.setattr(write_ahead_log, "MAX_LOG_BYTES", 200_000)
    api = open_graph(path)
    for i in range(20):
        api.insert("Org", [{"uid": str(i), "name": "x" * 50_000}])
    assert graph_file.sibling(path, "-wal").stat().st_size < 400_000
    assert len(api.rows("Org", "id")) == 20


def test_a_host_that_runs_uvicorn_keeps_its_loggers_and_hears_nothing(path, caplog, capfd):
    caplog.set_level(1, "uvicorn")
    loggers = [logging.getLogger(f"uvicorn.{name}") for name in ("error", "access", "asgi")]
    before = [(log.level, log.propagate, log.handlers[:]) for log in loggers]
    with serve(path, key="k") as served:
        reply = requests.post(served.url + GRAPHQL, QUERY, headers={"authorization": "k"})
        assert reply.json() == {"data": {"Org": []}}
        with socket.create_connection(("127.0.0.1", int(served.url.split(":")[2]))) as client:
            client.sendall(b"not HTTP\r\n\r\n")
            assert client.recv(12) == b"HTTP/1.1 400"
    assert [(log.level, log.propagate, log.handlers) for log in loggers] == before
    assert caplog.records == []
    assert capfd.readouterr() == ("", "")
