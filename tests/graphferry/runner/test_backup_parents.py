"""Backups of plain tables that change while they are read."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from graph_core.model.schema import Field, ForeignKey, Model
from graphferry.local_graph.integrity.constraints import missing_parents
from tests.support.programs import graphferry
from tests.support.schema import schema_of


def table(name, parent=None):
    fields = {column: Field(column, "String") for column in ("uid", "parent")}
    links = (ForeignKey(("parent",), parent, ("uid",)),) if parent else ()
    return Model(name, ("uid",), fields, is_plain=True, foreign_keys=links)


SCHEMA = schema_of(table("shop"), table("basket", "shop"), table("item", "basket"))
ITEMS_PAGE = r"(?s)item\(.*_ferrySize"


def add(graph, **rows):
    for name, (uid, parent) in rows.items():
        graph.graphql(
            f"mutation($row: {name}_insert_input!) {{ insert_{name}_one(object: $row) {{ uid }} }}",
            row={"uid": uid, "parent": parent},
        )


def backed_up():
    with closing(sqlite3.connect("backup.db")) as db:
        return {name: set(db.execute(f"SELECT uid, parent FROM {name}")) for name in SCHEMA.models}


@pytest.fixture
def src(new_graph):
    graph = new_graph(SCHEMA)
    add(graph, shop=("s1", None), basket=("b1", "s1"), item=("i1", "b1"))
    return graph


@pytest.fixture
def back_up(src, proxy_to):
    """Runs a backup, in which something happens just before the last table is read."""

    def run(meanwhile, *flags, **options):
        proxy = proxy_to(src)
        proxy.on(ITEMS_PAGE, lambda sent: meanwhile() or sent.forward(), times=1)
        return graphferry("copy", proxy.graph.address, "backup.db", "--jobs", 2, *flags, **options)

    return run


def test_new_parents_are_fetched_and_the_source_s_own_orphans_stay(src, back_up):
    add(src, item=("orphan", "nowhere"))
    back_up(lambda: add(src, shop=("s2", None), basket=("b2", "s2"), item=("i2", "b2")), "--mirror")
    assert backed_up() == {
        "shop": {("s1", None), ("s2", None)},
        "basket": {("b1", "s1"), ("b2", "s2")},
        "item": {("i1", "b1"), ("i2", "b2"), ("orphan", "nowhere")},
    }


def test_a_parent_with_a_masked_key_is_fetched_and_masked(src, back_up):
    Path("mask.yaml").write_text("basket: {uid: hash}")
    key = {"GRAPHFERRY_MASK_KEY": "k" * 32}
    back_up(lambda: add(src, basket=("b2", "s1"), item=("i2", "b2")), "--mask=mask.yaml", env=key)
    rows = backed_up()
    baskets = {uid for uid, _ in rows["basket"]}
    assert baskets == {parent for _, parent in rows["item"]}
    assert len(baskets - {"b1", "b2"}) == 2


def test_a_parent_counts_under_any_spelling_that_its_key_takes_for_equal(new_graph):
    shop = table("shop")
    shop.fields["uid"] = Field("uid", "citext", folding="case")
    graph = new_graph(schema_of(shop, table("basket", "shop")))
    add(graph, shop=("Corner", None), basket=("b1", "CORNER"))
    add(graph, basket=("b2", "Other"))
    assert [gap.values for gap in missing_parents(graph.path, ["basket"], ["shop"])] == [
        '["Other"]'
    ]


def test_a_child_that_came_and_went_with_its_parent_fails_the_backup(src, proxy_to):
    def briefly(request):
        add(src, basket=("b2", "s1"), item=("i2", "b2"))
        reply = request.forward()
        src.delete("item", {"uid": {"_eq": "i2"}})
        src.delete("basket", {"uid": {"_eq": "b2"}})
        return reply

    proxy = proxy_to(src)
    proxy.on(ITEMS_PAGE, briefly, times=1)
    command = ["copy", proxy.graph.address, "backup.db", "--jobs", 2]
    assert "rows of item refer to a basket" in graphferry(*command, expect=1).stderr
    graphferry(*command, "--mirror")
    assert backed_up()["item"] == {("i1", "b1")}
