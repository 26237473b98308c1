"""Memory is bounded in bytes, however large the rows. benchmarks.large_rows has the full sizes."""

import gc
import sys
import threading
import tracemalloc
from types import SimpleNamespace

import pytest

from benchmarks.large_rows import costs
from destination_graph.write import batches
from graph_core.http import attempt
from graph_core.http.request_size import PAGE_BYTES
from graph_core.prefetch import Prefetcher
from source_graphql import source
from source_graphql.config import SourceConfig
from tests.support.comparing import compared
from tests.support.faults import PAGE, add_old_users, failed_read, in_id_order, user
from tests.support.programs import catalog
from tests.support.proxy import Reply
from tests.support.schema import SCHEMA

QUARTER = PAGE_BYTES // 4


def pages_of_users(graph, **settings):
    config = SourceConfig.parse(graph.endpoint | {"result_model": "Flat"} | settings)
    pages = (
        [message["record"]["data"]["vcs_User"] for message in page if message["type"] == "RECORD"]
        for page in source.read(config, catalog(), None)
    )
    return [page for page in pages if page]


@pytest.mark.parametrize("way", ["local graph", "other server", "subset"])
def test_a_page_of_large_rows_holds_few(src, proxy_to, way):
    names = {str(n): str(n) * QUARTER for n in range(10)}
    src.insert_many("vcs_User", [user(uid, name=name) for uid, name in names.items()])
    # The proxy passes on no header of ours, as another server would heed none.
    graph = proxy_to(src).graph if way == "other server" else src

    pages = pages_of_users(graph, **{"subset": "vcs_User: {}"} if way == "subset" else {})

    assert max(map(len, pages)) <= 4
    assert sorted((row["uid"], row["name"]) for page in pages for row in page) == [*names.items()]


def test_pages_grow_again_after_one_vast_row(src):
    everyone = add_old_users(src, 500)
    src.insert("vcs_User", user(in_id_order(src)[0], name="x" * 5 * QUARTER))

    pages = pages_of_users(src, page_size=128)

    assert [len(page) for page in pages[:9]] == [1, 1, 2, 4, 8, 16, 32, 64, 128]
    assert sorted(row["uid"] for page in pages for row in page) == sorted(everyone)


def test_a_reply_that_never_ends_is_held_once(src, proxy_to, monkeypatch):
    monkeypatch.setattr(attempt, "MAX_REPLY_BYTES", most := 16 << 20)
    add_old_users(src, 1)
    (proxy := proxy_to(src)).on(PAGE, Reply(200, b" " * 2 * most))
    gc.disable()  # The connectors collect garbage seldom.
    tracemalloc.start()
    try:
        failed_read(proxy.graph, "over 16 MiB")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert len(proxy.sent(PAGE)) == 11  # Halved from 2,000 rows to one.
    assert peak < 2 * most


def test_nothing_is_read_past_a_large_item_until_it_has_been_used():
    used, used_before = [], {}

    def items():
        for item in ("small", "large", "next"):
            used_before[item] = list(used)
            yield item

    for _, item in Prefetcher(items(), items=5, is_large=lambda item: item == "large"):
        used.append(item)
    assert used_before["next"] == ["small", "large"]


def test_large_batches_are_stored_one_at_a_time():
    storing, counts = set(), []

    def store(batch):
        storing.add(batch[0][0].key)
        threading.Event().wait(0.02)
        counts.append(len(storing))
        storing.remove(batch[0][0].key)

    writes = batches.Batches(SCHEMA, store, size=1000, jobs=4)
    for n in range(5):
        writes.add(SimpleNamespace(model="vcs_User", key=n), None, batches.MAX_RUNNING_BYTES)
    writes.finish()
    assert counts == [1] * 5


def test_long_rows_are_compared_to_their_last_character(src, dst):
    long = "x" * 50_000
    src.insert("vcs_User", user("same", name=long), user("edited", name=f"{long}a"), user("short"))
    dst.insert("vcs_User", user("same", name=long), user("edited", name=f"{long}b"), user("short"))
    result = compared(src, dst)
    assert (result["matching"], result["different"]) == (2, 1)


@pytest.mark.outside
@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_copy_and_diff_of_150_rows_of_1_mb_take_little_memory():
    copy, diff, diff_of_subset = (cost["memory MB"] for cost in costs(150, 10**6).values())
    assert copy < 600
    assert max(diff, diff_of_subset) < 300
