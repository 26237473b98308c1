import json
import os
import pty
import sqlite3
import subprocess
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.graphs import Graph
from tests.support.programs import dst_flags, environment, graphferry, src_flags, start
from tests.support.proxy import Reply

REPOSITORY = {"name": "api", "organization": {"source": "Git", "uid": "acme"}}


@pytest.fixture
def src(src):
    src.insert("vcs_User", {"source": "Git", "uid": "ann", "name": "Änn\u2028😀"})
    src.insert("vcs_PullRequest", {"number": 1, "repository": REPOSITORY, "title": "t"})
    return src


def test_a_copy_tells_what_it_did_and_leaves_nothing_behind(src, dst):
    done = graphferry("copy", src.address, dst.address, "--report", "report.json")
    assert dst.dump() == src.dump()
    assert done.stdout == ""
    assert "Done: 4 read, 4 written" in done.stderr
    assert "\x1b" not in done.stderr
    report = json.loads(Path("report.json").read_text())
    assert (report["status"], report["destination"]) == ("succeeded", dst.address)
    assert report["models"]["vcs_User"]["written"] == 1
    assert [path.name for path in Path().iterdir()] == ["report.json"]


def test_a_report_does_not_overwrite_the_backup(dst):
    Path("backup.db").write_text("rows")
    done = graphferry("copy", "backup.db", dst.address, "--report", "./backup.db", expect=2)
    assert "--report would overwrite the file of SRC" in done.stderr
    assert Path("backup.db").read_text() == "rows"


def test_a_backup_restores(src, dst):
    graphferry("copy", src.address, "backup.db")
    graphferry("copy", "backup.db", dst.address)
    assert dst.dump() == src.dump()
    assert [path.name for path in Path().iterdir()] == ["backup.db"]


def test_the_src_form_builds_the_same_run(src, dst):
    done = graphferry(*src_flags(src), "--check-connection", *dst_flags(dst))
    assert dst.dump() == src.dump()
    assert "selects graphferry's own source-graphql" in done.stderr


def test_each_end_gets_its_own_key(src, dst, proxy_to):
    def with_key(key):
        def check(request):
            if request.headers["authorization"] != key:
                return Reply(401)
            request.headers.replace_header("authorization", src.key)
            return request.forward()

        return check

    source, target = proxy_to(src), proxy_to(dst)
    source.on("", with_key("source-key"))
    target.on("", with_key("target-key"))
    keys = {"SRC_API_KEY": "source-key\r\n", "DST_API_KEY": "target-key"}
    graphferry("copy", source.graph.address, target.graph.address, env=keys)
    assert dst.dump() == src.dump()


def test_a_terminal_gets_a_live_display(src, dst):
    ours, theirs = pty.openpty()
    command = ["graphferry", "copy", src.address, dst.address]
    with subprocess.Popen(command, stderr=theirs, env=environment(TERM="xterm")) as copy:
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while piece := os.read(ours, 4096):
                shown += piece
    os.close(ours)
    assert copy.returncode == 0
    assert b"\x1b[2K" in shown
    assert b"vcs_PullRequest" in shown


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--models", "vcs_Usr"], "no model vcs_Usr. Did you mean vcs_User?"),
        (["--src.pagesize", "5"], "no key pagesize. Did you mean page_size?"),
        (["--dst.edition_configs.tenant", "x"], "no key tenant. Did you mean tenant_id?"),
        (["--src.result_model", "flat"], "result_model: input should be 'Nested' or 'Flat'"),
        (["--query", "absent.graphql"], "Cannot read absent.graphql"),
    ],
)
def test_a_bad_setting_is_named_and_no_file_is_made(src, flags, message):
    done = graphferry("copy", src.address, "new.db", *flags, expect=1)
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert list(Path().iterdir()) == []


def test_a_wrong_key_stops_the_run_and_is_in_the_report(src, dst):
    arguments = ["copy", src.address, dst.address, "--report", "report.json"]
    done = graphferry(*arguments, env={"DST_API_KEY": "wrong"}, expect=1)
    assert "Destination: The API key was refused" in done.stderr
    report = json.loads(Path("report.json").read_text())
    assert (report["status"], report["exit_code"]) == ("failed", 1)
    assert "key was refused" in report["error"]


def test_a_missing_key_names_its_variables(src):
    done = graphferry("copy", src.address, "new.db", env={"FAROS_API_KEY": None}, expect=1)
    assert "Set SRC_API_KEY or FAROS_API_KEY" in done.stderr


def test_a_missing_graph_suggests_create(src, dst):
    done = graphferry("copy", src.address, replace(dst, name="nope").address, expect=1)
    assert "There is no graph nope" in done.stderr
    assert "add --create" in done.stderr


def test_the_tenant_is_enforced(src, dst):
    flags = [*src_flags(src), *dst_flags(dst), "--dst.edition_configs.tenant_id", "acme"]
    assert "but tenant_id is acme" in graphferry(*flags, expect=1).stderr
    assert dst.dump() == {}


@pytest.mark.parametrize("kind", ["text", "database"])
def test_a_file_that_is_no_graph_is_refused_and_left_alone(src, kind):
    path = Path("other.db")
    if kind == "text":
        path.write_text("name,email\n" * 100)
    else:
        with closing(sqlite3.connect(path)) as db:
            db.execute("create table mine (x)")
    before = path.read_bytes()
    assert "other.db" in graphferry("copy", src.address, path, expect=1).stderr
    assert path.read_bytes() == before


def test_check_tells_a_good_address_from_a_bad_one(src):
    assert "8 models, 4 of them with rows" in graphferry("check", src.address).stdout
    assert "is not the address of a graph" in graphferry("check", src.url, expect=1).stderr
    assert "absent.db" in graphferry("check", "absent.db", expect=1).stderr


def test_serve_prints_its_address_and_key_and_ends_cleanly(src):
    with start("serve", src.path) as server:
        url, _, name = server.stdout.readline().strip().partition("/graphs/")
        key = server.stdout.readline().strip().removeprefix("key: ")
        dump = Graph(url, name, key, src.schema).dump()
        server.terminate()
    assert (dump, server.returncode) == (src.dump(), 0)
