import json
import signal
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from threading import Event

import pytest

import graphferry
from graph_core.http.attempt import Sender
from graphferry import ConfigError, GraphferryError, OptionError, RowError, ServerError
from graphferry.runner.copy_options import seconds_in
from graphferry.runner.processes.connector import Program
from tests.support.faults import ERRORS, PAGE, WRITE, in_id_order
from tests.support.graphs import KEY
from tests.support.hasura.roles import Permission, token
from tests.support.hasura.server import serve
from tests.support.programs import start
from tests.support.proxy import Reply
from tests.support.schema import TEXT, model, schema_of
from tests.support.service import until

BOTH = pytest.mark.parametrize("is_mirror", [False, True])
USERS = schema_of(model("vcs_User", "source uid", source=TEXT, uid=TEXT, name=TEXT))
slow = pytest.mark.slow
PAUSE = Sender.pause


def user(uid, **more):
    return {"source": "Git", "uid": uid} | more


def ago(seconds):
    return (datetime.now(UTC) - timedelta(seconds=seconds)).isoformat()


def names(path):
    with closing(sqlite3.connect(path)) as db:
        return dict(db.execute("select uid, name from vcs_User"))


@pytest.fixture
def src(new_graph):
    (graph := new_graph(USERS)).insert("vcs_User", user("ann"), user("bob"))
    return graph


@pytest.fixture
def dst(new_graph):
    return new_graph(USERS)


@BOTH
def test_idle_rounds_are_cheap_with_rows_in_the_look_back_and_miss_no_late_commit(
    watch, src, dst, proxy_to, is_mirror, caplog
):
    src.insert_many("vcs_User", [user(f"u{n}", refreshedAt=ago(100)) for n in range(150)])
    reads, writes = proxy_to(src), proxy_to(dst)
    running = watch(reads.graph, writes.graph, mirror=is_mirror)
    before = graphferry.status("state.json").lag_seconds
    reads.clear(), writes.clear(), caplog.clear()

    running.round()
    assert (len(reads.requests), len(writes.requests), caplog.text) == (2, 2, "")
    assert graphferry.status("state.json").lag_seconds < before + 1

    for late in (user("ann", name="Ann", refreshedAt=ago(5)), user("cy", refreshedAt=ago(200))):
        src.insert("vcs_User", late)
        running.round()
        assert dst.dump() == src.dump()
    assert running.stop().exit_code == 0


@BOTH
def test_a_round_with_changes_starts_no_process_and_asks_for_no_type_or_id_again(
    watch, new_graph, proxy_to, is_mirror, monkeypatch
):
    monkeypatch.setattr(Program, "start", None)
    monkeypatch.setattr(Program, "start_early", None)
    src, dst = new_graph(), new_graph()
    src.insert("org_Team", {"uid": "t", "refreshedAt": ago(9000)})
    reads, writes = proxy_to(src), proxy_to(dst)
    running = watch(reads.graph, writes.graph, mirror=is_mirror)
    src.insert("org_Employee", {"uid": "e", "teamId": src.column("org_Team", "id")[0]})
    reads.clear(), writes.clear()

    assert running.round().written == 2

    assert dst.dump() == src.dump()
    assert len(reads.sent("__schema")) == len(writes.sent("__schema")) == 1  # The outline.
    assert not reads.sent("query matching")
    assert not writes.sent("insert_org_Team|query resolve")


@pytest.mark.outside
def test_a_row_that_was_deleted_from_the_destination_since_its_id_was_kept_is_made_again(
    watch, reference
):
    src, dst = reference.graph(), reference.graph()
    reference.sql(src, """insert into "org_Team" (uid, "refreshedAt") values ('a', '2024-01-01')""")
    reference.sql(src, """insert into "org_Team" (uid, origin) values ('b', 'hr')""")
    running = watch(src, dst, mirror=False)
    reference.sql(dst, """delete from "org_Team" where uid = 'a'""")
    reference.sql(
        src,
        """insert into "org_Team" (uid, origin, "parentTeamId")
        select 'c', 'hr', id from "org_Team" where uid = 'a'""",
    )
    running.round()
    reference.assert_equal(src, dst)


def test_a_write_that_waits_to_be_retried_ends_with_its_round(
    watch, src, dst, proxy_to, monkeypatch
):
    """Or it could land in a later round, on top of a newer version of its row."""

    def refuse(request):
        if request.variables["rows"][0]["uid"] != first:
            return Reply(503, headers={"retry-after": "300"})
        is_waiting.wait(60)
        return Reply(401)

    def pause(sender, seconds):
        is_waiting.set()
        PAUSE(sender, seconds)
        has_woken.set()

    writes, is_waiting, has_woken, first = proxy_to(dst), Event(), Event(), in_id_order(src)[0]
    one_by_one = {"edition_configs": {"cloud_graphql_upsert_batch_size": 1}}
    running = watch(src, writes.graph, mirror=False, dst_config=one_by_one)
    monkeypatch.setattr(Sender, "pause", pause)
    src.insert("vcs_User", user("ann", name="Ann"), user("bob", name="Bob"))
    writes.clear(), writes.on(WRITE, refuse)

    with pytest.raises(ConfigError, match="key was refused"):
        [running.round() for _ in range(2)]

    assert has_woken.wait(60)
    assert len(writes.sent(WRITE)) == 2


@pytest.mark.outside
def test_a_new_key_is_followed_under_a_role_which_sees_it_only_in_the_types(watch, stack):
    table = (
        "create table pet (id int primary key, shop int not null); insert into pet values (1, 1)"
    )
    src = serve(stack, table, roles={"reader": {"pet": Permission()}})
    role = {"headers": {"Authorization": token("reader")}}
    running = watch(src.address, "pets.db", mirror=False, src_config=role)
    src.database.execute("alter table pet drop constraint pet_pkey, add primary key (id, shop)")
    src.database.execute("insert into pet values (1, 2)")
    src.reload()

    running.round()

    with closing(sqlite3.connect("pets.db")) as db:
        assert sorted(db.execute("select shop from pet")) == [(1,), (2,)]


@slow
def test_a_mirror_follows_deletions_repairs_damage_and_uses_no_id_of_a_deleted_row(
    watch, new_graph
):
    src, dst = new_graph(), new_graph()
    employee = {"uid": "e", "team": {"uid": "t"}}
    src.insert("org_Employee", employee, {"uid": "other"})
    src.insert("org_Team", {"uid": "stays"})
    running = watch(src, dst)
    src.delete("org_Employee", {"uid": {"_eq": "e"}})
    src.delete("org_Team", {"uid": {"_eq": "t"}})
    assert running.round().deleted == 2
    src.insert("org_Employee", employee)
    running.round()
    assert dst.dump() == src.dump()
    dst.insert("org_Employee", {"uid": "other", "title": "Damaged"})
    running.round()
    assert dst.dump() == src.dump()


@slow
def test_an_emptied_destination_or_a_deleted_state_file_makes_a_copy_start_again(watch, src, dst):
    running = watch(src, dst, mirror=False)
    dst.delete("vcs_User")
    assert running.round().written == 4
    Path("state.json").unlink()
    assert running.round().written == 6
    assert dst.dump() == src.dump()


@slow
def test_a_local_graph_is_whole_between_rounds_and_the_state_stays_locked(watch, src, mirror):
    mirror(src, "source.db", state=None)
    running = watch("source.db", "replica.db", verify=True, report="report.json")
    assert running.round().read == 2
    src.insert("vcs_User", user("ann", name="Ann"))
    mirror(src, "source.db", state=None)
    assert running.round().updated == 1

    assert sorted(path.name for path in Path().glob("replica*")) == ["replica.db"]
    assert graphferry.diff("source.db", "replica.db").equal
    assert json.loads(Path("report.json").read_text())["status"] == "unfinished"
    with pytest.raises(ConfigError, match="Another run is using"):
        mirror("source.db", "replica.db")
    report = running.stop()
    assert (report.status, report.totals.written, report.verify.equal) == ("succeeded", 3, True)
    assert json.loads(Path("report.json").read_text()) == json.loads(report.to_json())


@slow
def test_it_waits_for_a_source_that_another_copy_has_not_finished(watch, src, mirror, proxy_to):
    mirror(src, "source.db", state=None)
    running = watch("source.db", "replica.db")
    src.insert("vcs_User", user("ann", name="Ann"))
    (failing := proxy_to(src)).on(PAGE, ERRORS)
    with pytest.raises(ServerError):
        mirror(failing.graph, "source.db", state=None)

    assert [running.round().updated for _ in range(3)] == [0, 0, 0]

    failing.clear()
    mirror(failing.graph, "source.db", state=None)
    assert running.round().updated == 1


@slow
def test_an_outage_is_outlasted_and_the_lag_grows_meanwhile(watch, src, dst, proxy_to, caplog):
    reads, writes = proxy_to(src), proxy_to(dst)
    running = watch(reads.graph, writes.graph)
    for number, down in enumerate((reads, writes)):
        saved = json.loads(Path("state.json").read_text())["freshness"]
        down.on("", Reply(503))
        src.insert("vcs_User", user("ann", name=f"Ann {number}"))
        for _ in range(3):
            running.round()
        assert json.loads(Path("state.json").read_text())["freshness"] == saved
        down.clear()
        running.round()
        assert dst.dump() == src.dump()
    assert caplog.text.count("caught up") == 2

    reads.on("", Reply(503))
    running.round()
    with pytest.raises(ServerError, match="503"):
        running.stop()


@slow
def test_a_server_that_refuses_a_glance_is_copied_in_every_round(watch, src, dst, proxy_to):
    (reads := proxy_to(src)).on("glance", Reply(body={"errors": [{"message": "Too complex"}]}))
    running = watch(reads.graph, dst)
    src.insert("vcs_User", user("cy"))
    running.round()
    assert dst.dump() == src.dump()


@slow
def test_a_subset_follows_a_deletion_in_a_model_that_it_only_tests(watch, new_graph):
    src, dst = new_graph(), new_graph()
    src.insert("vcs_Organization", user("a"), user("b"))
    src.insert("vcs_Repository", *({"name": "api", "organization": user(uid)} for uid in "ab"))
    Path("subset.yaml").write_text("vcs_Organization: {repositories: {name: {_eq: api}}}")
    running = watch(src, dst, subset="subset.yaml")
    assert running.round().read == 2
    src.delete("vcs_Repository", {"organization": {"uid": {"_eq": "b"}}})
    running.round()
    assert dst.column("vcs_Organization", "uid") == ["a"]


def test_a_refused_key_stops_it(watch, src, dst, proxy_to):
    running = watch(src, (writes := proxy_to(dst)).graph)
    writes.on("", Reply(401))
    running.round()
    with pytest.raises(ConfigError, match="key was refused"):
        running.round()


@slow
def test_the_deletion_limit_stops_it(watch, src, dst):
    running = watch(src, dst, max_delete=0)
    src.delete("vcs_User", {"uid": {"_eq": "bob"}})
    with pytest.raises(GraphferryError, match="max-delete"):
        [running.round() for _ in range(3)]
    assert dst.column("vcs_User", "uid") == ["ann", "bob"]


@slow
@pytest.mark.parametrize("skips", [False, True])
def test_a_bad_row_stops_it_or_is_never_forgotten(watch, src, new_graph, skips):
    Path("t.jsonata").write_text('data.vcs_User.uid = "bad" ? {"vcs_Nothing": {}} : data')
    running = watch(src, new_graph(USERS), mirror=False, transform="t.jsonata", skip_invalid=skips)
    src.insert("vcs_User", user("bad"))
    if skips:
        assert running.round().rejected == running.round().rejected == 1
        assert running.stop().exit_code == 3
    else:
        with pytest.raises(RowError):
            [running.round() for _ in range(3)]


@pytest.mark.outside
@BOTH
def test_a_new_column_and_a_table_with_no_cursor_are_followed(watch, stack, is_mirror):
    src = serve(
        stack,
        """create table pet (id int primary key, changed timestamptz not null);
        create table tag (id int primary key, n int); insert into pet values (1, '2024-01-01')""",
    )
    running = watch(src, "pets.db", mirror=is_mirror, src_config={"cursor_field": "changed"})
    assert running.round().read == 1

    src.database.execute("alter table pet add column name text default 'Rex'")
    src.reload()
    running.round()
    with closing(sqlite3.connect("pets.db")) as db:
        assert db.execute("select name from pet").fetchall() == [("Rex",)]

    # Nothing shows a change in a table with no cursor, so every round reads it.
    for n in (1, 7):
        src.database.execute(
            f"insert into tag values (1, {n}) on conflict (id) do update set n = {n}"
        )
        running.round()
        with closing(sqlite3.connect("pets.db")) as db:
            assert db.execute("select n from tag").fetchall() == [(n,)]


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"state": None}, "needs --state"),
        ({"dry_run": True}, "--dry-run"),
        ({"full_refresh": True}, "--full-refresh"),
        ({"engine": "spark", "master": "sc://127.0.0.1:1", "buckets": 2}, "--watch.*spark"),
        *(({"watch": bad}, "such as 30s") for bad in (0, "-1s", "30x", "1M", True, "nan", "")),
    ],
)
def test_what_cannot_be_watched_is_refused(options, fault):
    with pytest.raises(OptionError, match=fault):
        graphferry.copy("a.db", "b.db", **{"watch": "1s", "state": "s.json"} | options)
    assert not list(Path().iterdir())


def test_lengths_of_time():
    given = ("30s", "1h30m", "1h 30 min", " 2d ", "250ms", "1.5", 7, timedelta(minutes=2))
    assert list(map(seconds_in, given)) == [30, 5400, 5400, 172_800, 0.25, 1.5, 7, 120]


@slow
@pytest.mark.parametrize("moment", ["between rounds", "in a round", "in a round that hangs"])
def test_sigterm_exits_0_only_after_a_whole_round(src, proxy_to, moment):
    def stop_it(request):
        runner.terminate()
        if moment == "in a round that hangs":
            time.sleep(0.5)
            runner.send_signal(signal.SIGINT)
            reads.closing.wait(60)
        return request.forward()

    reads = proxy_to(src)
    Path("graphferry.yaml").write_text(
        f"jobs: {{live: {{from: '{reads.graph.address}', to: b.db, state: s.json, watch: 0.1s,"
        " verify: true}}"
    )
    with start("run", "live", env={"SRC_API_KEY": KEY}) as runner:
        try:
            until(lambda: len(reads.sent("glance")) > 4)
            if moment == "between rounds":
                runner.terminate()
            else:
                reads.on("query read", stop_it, times=1)
                src.insert("vcs_User", user("ann", name="Ann"))
            _, said = runner.communicate(timeout=60)
        finally:
            runner.kill()

    assert runner.returncode == (130 if "hangs" in moment else 0), said
    assert said.count("Verifying.") == 1
    assert said.count("s, verified.") == 1 + (moment == "in a round")
    assert names("b.db")["ann"] == ("Ann" if moment == "in a round" else None)
    assert graphferry.status(job="live", max_lag="5m").exit_code == 0
    assert not Path("s.json.lock").exists()


@slow
def test_a_write_that_hangs_does_not_keep_the_process_alive(src, dst, proxy_to):
    (writes := proxy_to(dst)).on(WRITE, lambda _: writes.closing.wait(300) and None)
    flags = "--state", "s.json", "--watch", "1s", "--dst.edition_configs.timeout_seconds", "300"
    with start("copy", src.address, writes.graph.address, *flags, env={"FAROS_API_KEY": KEY}) as it:
        try:
            until(lambda: writes.sent(WRITE))
            it.terminate()  # One only: two at once may both go to a thread that runs no handler.
            _, said = it.communicate(timeout=100)
        finally:
            it.kill()
    assert it.returncode == 130, said
