import random
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from tests.support.faults import (
    ERRORS,
    LONG_AGO,
    PAGE,
    add_old_users,
    failed_read,
    in_id_order,
    uids,
    user,
)
from tests.support.programs import read
from tests.support.proxy import Reply
from tests.support.schema import TEXT, model, schema_of

NOON = datetime(2025, 6, 1, 12, tzinfo=UTC)


class Clocked:
    """A graph whose clock the test sets, years away from this machine's."""

    def __init__(self, graph, proxy):
        self.graph, self.proxy, self.now = graph, proxy, NOON
        self.served = proxy.graph

    def read(self, earlier=None, **settings):
        self.proxy.on("", self.dated)
        return read(self.served, stored=earlier and earlier.states[-1:], **settings)

    def dated(self, request):
        reply = request.forward()
        reply.headers["date"] = format_datetime(self.now, usegmt=True)
        return reply

    def change(self, uid, *, ago=0, **values):
        stamp = (self.now - timedelta(seconds=ago)).isoformat()
        self.graph.insert("vcs_User", user(uid, refreshedAt=stamp, **values))

    def wait(self, seconds):
        self.now += timedelta(seconds=seconds)


@pytest.fixture
def clocked(src, proxy_to):
    return Clocked(src, proxy_to(src))


def test_a_second_run_moves_only_what_changed(src):
    everyone = add_old_users(src, 5)
    first = read(src)
    src.insert("vcs_User", user("u02", name="new"), user("added"))

    assert uids(first.records) == everyone
    assert uids(read(src, stored=first.states[-1:]).records) == ["added", "u02"]


def test_rows_inside_the_lookback_are_not_sent_again_while_none_changes(clocked):
    clocked.change("a", ago=200)
    clocked.change("b", ago=10)
    run = clocked.read()
    for _ in range(3):
        clocked.wait(150)
        run = clocked.read(run)
        assert run.records == []


def test_rows_stamped_at_the_edge_of_a_run_and_committed_after_it_arrive(clocked):
    clocked.change("seen")
    first = clocked.read()
    for ago in (0, 1, 300, 301):
        clocked.change(f"ago-{ago}", ago=ago)
    clocked.wait(3600)

    assert uids(clocked.read(first).records) == ["ago-0", "ago-1", "ago-300", "seen"]


def test_a_row_changed_behind_the_scan_arrives_though_a_later_change_lay_ahead(clocked):
    add_old_users(clocked.graph, 3)
    behind, _, ahead = in_id_order(clocked.graph)

    def change_both(request):
        clocked.wait(1000)
        clocked.change(behind, name="new")
        clocked.wait(1000)
        clocked.change(ahead, name="new")
        return clocked.dated(request)

    clocked.proxy.on(PAGE, change_both, after=1, times=1)
    first = clocked.read(page_size=1)

    assert [data["vcs_User"]["name"] for data in first.records] == ["old", "old", "new"]
    assert behind in uids(clocked.read(first).records)


def test_a_broken_scan_does_not_move_the_cursor(src, proxy_to):
    add_old_users(src, 3)
    a, b, c = in_id_order(src)
    for uid, hour in ((a, "10"), (b, "08"), (c, "09")):
        src.insert("vcs_User", user(uid, refreshedAt=LONG_AGO.replace("T10", f"T{hour}")))
    proxy = proxy_to(src)
    proxy.on(PAGE, ERRORS, after=1, times=1)

    broken = failed_read(proxy.graph, "vcs_User", page_size=1)

    assert uids(broken.records) == [a]
    assert uids(read(proxy.graph, stored=broken.states[-1:]).records) == sorted([b, c])


def test_a_resumed_run_also_brings_what_changed_behind_the_old_scan(src):
    add_old_users(src, 4)
    order = in_id_order(src)
    halfway = read(src, page_size=2).states[1]
    src.insert("vcs_User", user(order[0], name="new"))

    assert uids(read(src, stored=[halfway]).records) == sorted([order[0], *order[2:]])


def test_a_cursor_from_a_clock_that_ran_ahead_is_not_trusted(clocked):
    clocked.change("a")
    clocked.wait(86_400)
    first = clocked.read()
    clocked.wait(-86_000)
    clocked.change("b")

    assert "b" in uids(clocked.read(first).records)


def test_a_new_field_rereads_its_model_and_no_other(new_graph, proxy_to):
    def graph_with(**more):
        team = model("org_Team", "uid", uid=TEXT)
        graph = new_graph(schema_of(team, model("vcs_User", "uid", uid=TEXT, **more)))
        for name in ("org_Team", "vcs_User"):
            graph.insert(name, {"uid": name, "refreshedAt": LONG_AGO})
        proxy = proxy_to(graph)
        proxy.on("/users/me", Reply(body={"tenantId": "local:the-same"}))
        return proxy.graph

    before = read(graph_with())

    assert uids(read(graph_with(name=TEXT), stored=before.states[-1:]).records) == ["vcs_User"]


def test_a_wider_selection_reads_the_added_models_whole(src):
    add_old_users(src, 2)
    src.insert("org_Team", {"uid": "team", "refreshedAt": LONG_AGO})
    narrow = read(src, models_filter=["vcs_User"])

    assert uids(read(src, stored=narrow.states[-1:]).records) == ["team"]


def test_each_query_has_its_own_cursor(src):
    everyone = add_old_users(src, 2)
    first = read(src, query="{ vcs_User { uid } }")
    stored = first.states[-1:]

    assert read(src, stored=stored, query="{ vcs_User { uid } }").records == []
    assert uids(read(src, stored=stored, query="{ vcs_User { uid name } }").records) == everyone


def test_a_full_refresh_ignores_cursors_and_leaves_one_for_every_model(src):
    add_old_users(src, 1)
    src.insert("org_Team", {"uid": "team", "refreshedAt": LONG_AGO})
    full = read(src, stored=read(src).states[-1:], overwrite=True)

    assert uids(full.records) == ["team", "u00"]
    assert read(src, stored=full.states[-1:]).records == []


def test_a_backfill_reads_everything_and_leaves_the_state(src):
    everyone = add_old_users(src, 2)
    stored = read(src).states[-1:]
    backfill = read(src, stored=stored, backfill=True)

    assert uids(backfill.records) == everyone
    assert all(state == stored[0] for state in backfill.states)


@pytest.mark.parametrize("seed", range(3))
def test_no_change_is_lost_whichever_checkpoint_a_run_stops_at(clocked, seed):
    rng, truth, arrived, stored = random.Random(seed), {}, {}, None
    clocked.proxy.on("", clocked.dated)
    for step in range(10):
        for n in range(rng.choice([0, 1, 4])):
            uid = f"u{rng.randrange(8)}"
            truth[uid] = f"{step}.{n}"
            clocked.change(uid, ago=rng.uniform(0, 300), name=truth[uid])
        clocked.wait(rng.choice([0, 100, 1000]))
        run = read(clocked.served, stored=stored, page_size=2, models_filter=["vcs_User"])
        left = len(run.states) if step % 3 == 0 else rng.randint(1, len(run.states))
        is_whole, stored = left == len(run.states), [run.states[left - 1]]
        for message in run.messages:
            left -= message["type"] == "STATE"
            if message["type"] == "RECORD" and left > 0:
                row = message["record"]["data"]["vcs_User"]
                arrived[row["uid"]] = row["name"]
        assert arrived == truth or not is_whole
