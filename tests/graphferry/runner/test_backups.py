"""A backup is whole, or says that it is not."""

import io
import json
import resource
import shutil
import sqlite3
import subprocess
import sys
import tarfile
import threading
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from graph_core.errors import ConfigError
from graph_core.model.schema import Field, Model
from graphferry.local_graph.server import serve
from graphferry.local_graph.storage import copy_history, graph_file
from graphferry.local_graph.storage.schema_changes import WantedSchema, apply
from tests.support.graphs import KEY, Graph
from tests.support.programs import ROOT, environment, graphferry, start
from tests.support.proxy import Reply
from tests.support.schema import SCHEMA, TEXT, model, schema_of

pytestmark = pytest.mark.slow

FILE = Path("backup.db")
RELEASED = "0835899"
USERS_PAGE = r"(?s)vcs_User\(.*_ferrySize"


def users(first, last, **more):
    return [{"source": "Git", "uid": f"u{n}", **more} for n in range(first, last)]


def dump(path, schema=SCHEMA):
    with serve(Path(path), key=KEY) as served:
        return Graph(served.url, served.graph, KEY, schema).dump()


def wait_for_rows():
    for _ in range(600):
        with closing(sqlite3.connect(FILE)) as db:
            if db.execute("SELECT 1 FROM vcs_User").fetchone():
                return
        threading.Event().wait(0.05)


@pytest.fixture
def src(src):
    src.insert_many("vcs_User", users(0, 30))
    return src


@pytest.fixture
def backing_up(src, proxy_to):
    """A backup's command, and the proxy that it reads through, ten rows at a time."""
    proxy = proxy_to(src)
    sizes = ["--src.page_size", 10, "--dst.edition_configs.cloud_graphql_upsert_batch_size", 10]
    return ["copy", proxy.graph.address, FILE, *sizes], proxy


def test_a_killed_backup_is_no_source_until_a_rerun_finishes_it(src, dst, backing_up):
    command, proxy = backing_up
    dst.insert_many("vcs_User", users(0, 30))

    def kill(_):
        wait_for_rows()
        run.kill()

    proxy.on(USERS_PAGE, kill, after=2, times=1)
    with start(*command) as run:
        run.communicate()
    shutil.copy(FILE, "alone.db")

    done = graphferry("check", FILE, expect=1)
    assert done.stdout.startswith("Unfinished since 20")
    error = graphferry("copy", FILE, dst.address, "--mirror", "--verify", expect=1).stderr
    assert "backup.db is unfinished" in error
    assert "graphferry salvage backup.db NEW.db" in error
    assert copy_history.unfinished(list(graph_file.read_header(Path("alone.db")).copies))
    assert "is unfinished" in graphferry("serve", FILE, expect=1).stderr

    graphferry("salvage", FILE, "saved.db")
    assert 0 < len(dump("saved.db")["vcs_User"]) < 30
    error = graphferry("copy", "saved.db", dst.address, "--mirror", expect=1).stderr
    assert "saved.db lacks rows" in error
    assert dst.dump() == src.dump()

    graphferry(*command)
    [finished, ok] = graphferry("check", FILE).stdout.splitlines()
    assert finished.startswith("Finished at 20")
    assert finished.endswith(f"the copy from {proxy.graph.address}.")
    assert ok.startswith("OK")
    assert dump(FILE) == src.dump()


def test_a_run_that_fails_before_it_writes_spoils_no_backup_and_makes_none(backing_up):
    command, proxy = backing_up
    proxy.on("_ferrySize", Reply(400), times=1)
    graphferry(*command, expect=1)
    assert not graph_file.read_header(FILE).copies[0].finished

    Path("mask.yaml").write_text("vcs_User: {name: null}")
    command += ["--models", "vcs_User", "--mask", "mask.yaml"]
    graphferry(*command, env={"GRAPHFERRY_MASK_KEY": "k" * 32})
    before = FILE.read_bytes()
    proxy.on("_ferrySize", Reply(400))
    graphferry(*command, expect=1, env={"GRAPHFERRY_MASK_KEY": "k" * 32})
    assert FILE.read_bytes() == before
    assert "(--models vcs_User --mask mask.yaml)." in graphferry("check", FILE).stdout


def test_a_backup_fails_while_the_file_holds_another_source_s_unfinished_copy(src):
    graph_file.create(FILE, SCHEMA)
    killed = copy_history.CopyRecord("elsewhere", models=("vcs_User",))
    with serve(FILE, key=KEY, copy=killed) as served:
        Graph(served.url, served.graph, KEY, SCHEMA).insert_many("vcs_User", users(50, 51))
    assert "copy from elsewhere" in graphferry("copy", src.address, FILE, expect=1).stderr
    graphferry("copy", src.address, FILE, "--mirror")
    assert [copy.source for copy in graph_file.read_header(FILE).copies] == [src.address]


def test_skipped_rows_are_remembered_by_incremental_runs(src):
    Path("bad.jsonata").write_text("data.vcs_User.uid = 'u1' ? {'nothing': {}} : data")
    src.graphql(
        'mutation { update_vcs_User(where: {}, _set: {refreshedAt: "2020-01-01"}) { __typename } }'
    )
    command = ["copy", src.address, FILE, "--transform", "bad.jsonata", "--skip-invalid"]
    graphferry(*command, "--state", "state.json", expect=3)
    graphferry(*command, "--state", "state.json")
    [copy] = graph_file.read_header(FILE).copies
    assert copy.finished
    assert copy.lacks == "those that --skip-invalid left out"


def test_a_disk_with_room_for_the_log_but_not_for_merging_it_fails_the_run(src):
    src.insert_many("vcs_User", users(100, 130, name="x" * 100_000))
    graph_file.create(FILE, SCHEMA)
    with serve(FILE, key=KEY) as served:
        old = Graph(served.url, served.graph, KEY, SCHEMA)
        old.insert_many("vcs_User", users(200, 240, name="y" * 100_000))
    room = FILE.stat().st_size + 100_000
    done = subprocess.run(
        ["graphferry", "copy", src.address, FILE],
        env=environment(),
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert done.returncode == 1
    assert "not whole without backup.db-wal" in done.stderr

    graphferry("copy", src.address, FILE)
    assert [path.name for path in Path().glob("backup*")] == ["backup.db"]
    assert len(dump(FILE)["vcs_User"]) == 100


def test_a_file_that_is_renamed_during_the_run_fails_it(backing_up):
    command, proxy = backing_up

    def rename(request):
        wait_for_rows()
        FILE.rename("moved.db")
        return request.forward()

    proxy.on(USERS_PAGE, rename, after=2, times=1)
    assert "was moved, replaced or deleted" in graphferry(*command, expect=1).stderr
    assert not graph_file.read_header(Path("moved.db")).copies[-1].finished
    assert dump("moved.db")["vcs_User"]


def test_a_file_that_is_renamed_after_the_last_write_is_a_failure_but_keeps_its_rows():
    graph_file.create(FILE, SCHEMA)
    with ExitStack() as stack:
        served = stack.enter_context(serve(FILE, key=KEY))
        Graph(served.url, served.graph, KEY, SCHEMA).insert_many("vcs_User", users(0, 3))
        FILE.rename("moved.db")
        with pytest.raises(ConfigError, match="was moved, replaced or deleted"):
            stack.close()
    assert len(dump("moved.db")["vcs_User"]) == 3


def test_a_nightly_backup_follows_the_source_s_schema(new_graph):
    monday = new_graph(schema_of(model("Address", "uid", uid=TEXT, zip="Int")))
    monday.insert("Address", {"uid": "a", "zip": 10001})
    shops = model("Shop", "uid", uid=TEXT, address=">Address")
    tuesday = new_graph(schema_of(model("Address", "uid", uid=TEXT, zip=TEXT, city=TEXT), shops))
    tuesday.insert("Address", {"uid": "a", "zip": "10001"}, {"uid": "b", "zip": "00501"})
    tuesday.insert("Shop", {"uid": "s", "address": {"uid": "b"}})
    graphferry("copy", monday.address, FILE)

    before = FILE.read_bytes()
    graphferry("copy", tuesday.address, FILE, "--dry-run", "--report", "plan.json")
    assert json.loads(Path("plan.json").read_text())["plan"]["insert"] == 3
    assert FILE.read_bytes() == before

    done = graphferry("copy", tuesday.address, FILE, "--verify")
    assert dump(FILE, tuesday.schema) == tuesday.dump()
    [former] = Path().glob("backup.before-*.db")
    assert str(former) in done.stderr
    assert dump(former, monday.schema) == monday.dump()


def test_a_masked_copy_saves_no_originals_beside_the_file(new_graph):
    monday = new_graph(schema_of(model("Address", "uid", uid=TEXT, name=TEXT, zip="Int")))
    monday.insert("Address", {"uid": "a", "name": "Ann Real", "zip": 10001})
    tuesday = new_graph(schema_of(model("Address", "uid", uid=TEXT, name=TEXT, zip=TEXT)))
    tuesday.insert("Address", {"uid": "a", "name": "Ann Real", "zip": "10001"})
    Path("a.yaml").write_text("Address: {name: name}")
    Path("b.yaml").write_text("Address: {uid: keep}")
    masked = ["--mask=a.yaml", "--mask=b.yaml", "--dst.mask_key", "k" * 16, "--mirror"]
    graphferry("copy", monday.address, FILE)

    before = FILE.read_bytes()
    assert "unmasked" in graphferry("copy", tuesday.address, FILE, *masked, expect=1).stderr
    assert FILE.read_bytes() == before

    graphferry("copy", monday.address, FILE, *masked)
    assert "--mask a.yaml --mask b.yaml" in str(*graph_file.read_header(FILE).copies)
    graphferry("copy", tuesday.address, FILE, *masked)
    assert [b"Ann Real" in path.read_bytes() for path in Path().glob("backup*")] == [False, False]


def test_an_incremental_backup_reads_again_the_rows_that_a_new_type_took_out():
    def fill(kind, zip_code):
        schema, path = schema_of(model("Address", "uid", uid=TEXT, zip=kind)), Path("source.db")
        graph_file.create(path, schema)
        apply(path, WantedSchema(schema, ["Address"]), copy_history.edit("a test", []))
        with serve(path, key=KEY) as served:
            row = {"uid": "a", "zip": zip_code, "refreshedAt": "2020-01-01T00:00:00Z"}
            Graph(served.url, served.graph, KEY, schema).insert("Address", row)
        graphferry("copy", path, FILE, "--state", "state.json")
        return dump(FILE, schema)["Address"][0]["zip"]

    assert [fill("Int", 501), fill(TEXT, "00501")] == [501, "00501"]


def test_an_incremental_backup_notices_an_older_file_in_its_place(new_graph):
    fields = {"uid": Field("uid", TEXT), "at": Field("at", "timestamptz")}
    src = new_graph(schema_of(Model("item", ("uid",), fields, is_plain=True)))
    put = 'mutation { insert_item_one(object: {uid: "%s", at: "2020-01-01"}) { uid } }'
    nightly = ["copy", src.address, FILE, "--state", "state.json", "--src.cursor_field", "at"]
    src.graphql(put % "a")
    graphferry(*nightly)
    older = FILE.read_bytes()
    src.graphql(put % "b")
    graphferry(*nightly, "--full-refresh")
    FILE.write_bytes(older)
    assert "no longer there" in graphferry(*nightly).stderr
    with closing(sqlite3.connect(FILE)) as db:
        assert db.execute("SELECT uid FROM item ORDER BY 1").fetchall() == [("a",), ("b",)]


@pytest.fixture
def released(tmp_path_factory):
    """Runs the release that wrote format version 1."""
    found = shutil.which("git") and subprocess.run(
        ["git", "-C", ROOT, "archive", RELEASED], capture_output=True
    )
    if not found or found.returncode:
        pytest.skip(f"needs the commit {RELEASED} from the project's git history")
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(fileobj=io.BytesIO(found.stdout)) as archive:
        archive.extractall(folder, filter="data")
    return lambda *arguments: subprocess.run(
        [sys.executable, "-m", "local_cli", *map(str, arguments)],
        env=environment(PYTHONPATH=str(folder)),
        check=True,
    )


@pytest.mark.outside
def test_a_backup_of_the_first_release_opens_whole_and_goes_on(src, dst, released):
    def version():
        with closing(sqlite3.connect(FILE)) as db:
            return graph_file.version_of(db)

    repository = {"name": "api", "organization": {"source": "Git", "uid": "acme"}}
    src.insert("vcs_PullRequest", {"number": 1, "repository": repository, "labels": "{a,NULL}"})
    nightly = ["copy", src.address, FILE, "--state", "state.json"]
    released(*nightly)
    before = FILE.read_bytes()
    graphferry("copy", FILE, dst.address)
    assert (dst.dump(), version(), FILE.read_bytes()) == (src.dump(), 1, before)

    src.insert_many("vcs_User", users(30, 31))
    assert "read again" not in graphferry(*nightly).stderr
    assert (dump(FILE), version()) == (src.dump(), 2)
    assert all(copy.finished for copy in graph_file.read_header(FILE).copies)
