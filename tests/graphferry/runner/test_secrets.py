"""With the keys set to a marker, the marker is in no output, file or child's argument list."""

from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

import pytest

from graphferry.local_graph.server import serve
from graphferry.local_graph.storage import graph_file
from tests.support import processes
from tests.support.faults import PAGE, WRITE, add_old_users, user_record
from tests.support.graphs import Graph, encode
from tests.support.programs import (
    as_lines,
    catalog,
    dst_flags,
    graphferry,
    record,
    run,
    src_flags,
    start,
)
from tests.support.proxy import Reply
from tests.support.schema import SCHEMA

MARKER = "m4rk3r"
SRC_KEY, DST_KEY = f'src/"{MARKER}', f"dst+{MARKER}"


@pytest.fixture
def ends(stack, tmp_path_factory, proxy_to):
    """Proxies to a source with three rows and to an empty destination."""

    def served(key):
        path = tmp_path_factory.mktemp("keyed") / "graph.db"
        graph_file.create(path, SCHEMA)
        server = stack.enter_context(serve(path, key=key))
        return Graph(server.url, server.graph, key, SCHEMA)

    src = served(SRC_KEY)
    add_old_users(src, 3)
    return proxy_to(src), proxy_to(served(DST_KEY))


@pytest.fixture
def env(tmp_path):
    (tmp_path / "temp").mkdir()
    return {"SRC_API_KEY": SRC_KEY, "DST_API_KEY": DST_KEY, "TMPDIR": str(tmp_path / "temp")}


def assert_no_marker(*outputs):
    stored = [path.read_text() for path in Path().rglob("*") if path.is_file()]
    assert [text for text in (*outputs, *stored) if MARKER in text] == []


def quoting_the_key(status, code="unexpected"):
    def reply(request):
        key = request.headers["authorization"]
        message = f"bad {key} {quote(key, safe='')} {encode(key).decode()}"
        return Reply(status, {"errors": [{"message": message, "extensions": {"code": code}}]})

    return reply


def test_keys_given_as_flags_reach_no_child_no_output_and_no_lasting_file(ends, env):
    def look_at_the_children(request):
        children.update(processes.children(runner))
        return request.forward()

    (src, dst), children = ends, {}
    src.on(PAGE, quoting_the_key(503), times=1)
    src.on(PAGE, look_at_the_children, times=1)  # The source may be gone by the first write.
    dst.on(WRITE, look_at_the_children, times=1)
    flags = (*src_flags(src.graph), *dst_flags(dst.graph), "--debug", "--report", "report")
    with start(*flags, env=env) as runner:
        outputs = runner.communicate(timeout=60)

    assert runner.returncode == 0
    assert "503: bad ****" in outputs[1]
    assert len(children) == 3
    assert_no_marker(*outputs, repr(children))
    assert {request.headers["authorization"] for request in src.requests} == {SRC_KEY}
    assert {request.headers["authorization"] for request in dst.requests} == {DST_KEY}


@pytest.mark.parametrize(("side", "request_", "status"), [(0, "/users/me", 401), (1, WRITE, 200)])
def test_a_failure_that_quotes_the_key_hides_it(ends, env, side, request_, status):
    ends[side].on(request_, quoting_the_key(status))
    addresses = (end.graph.address for end in ends)

    failed = graphferry("copy", *addresses, "--debug", "--report", "report", env=env, expect=1)

    assert "bad ****" in failed.stderr
    assert "Traceback" in failed.stderr
    assert_no_marker(failed.stdout, failed.stderr)


def test_a_rejected_rows_reason_hides_the_key(ends, env):
    refuse = quoting_the_key(200, "data-exception")
    ends[1].on(
        WRITE, lambda request: refuse(request) if request.variables["rows"] else request.forward()
    )
    addresses = (end.graph.address for end in ends)

    done = graphferry("copy", *addresses, "--skip-invalid", "--report", "report", env=env, expect=3)

    [rejects] = Path().glob("rejects-*")
    assert rejects.read_text().count("bad ****") == 3
    assert_no_marker(done.stdout, done.stderr)


def test_a_mistyped_setting_does_not_show_its_value(ends, env):
    addresses = (end.graph.address for end in ends)

    failed = graphferry("copy", *addresses, "--src.apikey", MARKER, "--debug", env=env, expect=1)

    assert "Did you mean api_key" in failed.stderr
    assert_no_marker(failed.stdout, failed.stderr)


def test_a_connector_run_by_itself_hides_its_key_and_its_proxys_password(ends, tmp_path_factory):
    def quote_both(_):
        return Reply(400, f"bad {DST_KEY} pw-{MARKER}".encode())

    gateway, folder = ends[1], tmp_path_factory.mktemp("given")
    gateway.on("", quote_both)
    proxy_url = gateway.graph.url.replace("://", f"://me:pw-{MARKER}@")
    endpoint = replace(ends[0].graph, key=DST_KEY).endpoint | {"proxy_url": proxy_url}
    (folder / "config").write_bytes(encode({"edition_configs": endpoint}))
    (folder / "catalog").write_bytes(encode(catalog()))
    files = ("--config", folder / "config", "--catalog", folder / "catalog")
    rows = as_lines([record(user_record("a"))])

    failed = run("destination-graph", "write", *files, "--debug", stdin=rows, expect=1)

    assert "bad **** ****" in failed.stderr
    assert_no_marker(failed.stdout, failed.stderr)
