"""A file that follows its source's schema."""

import random
from contextlib import contextmanager
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import pytest

from graph_core.model.schema import Field, ForeignKey, Model
from graphferry.local_graph.integrity import completeness
from graphferry.local_graph.server import serve
from graphferry.local_graph.storage import damage, graph_file
from graphferry.local_graph.storage.copy_history import CopyRecord
from graphferry.local_graph.storage.schema_changes import WantedSchema, apply, schema_for
from tests.support.graphs import KEY, Graph
from tests.support.schema import TEXT, model, schema_of

FILE = Path("backup.db")
USER = model("User", "uid", uid=TEXT, name=TEXT, zip="Int", boss=">User")
POST = model("Post", "author number", author=">User", number="Int", title=TEXT)
ANN, BOB = {"uid": "ann"}, {"uid": "bob"}


def nightly(schema, source="production"):
    return CopyRecord(source, models=tuple(schema.models), every_row=True)


@contextmanager
def opened(path=FILE, copy=None):
    with serve(path, key=KEY, copy=copy) as served:
        schema = graph_file.read_header(path).schema
        for held in schema.models.values():
            held.fields.pop("refreshedAt", None)
        yield Graph(served.url, served.graph, KEY, schema)


def back_up(schema, **rows):
    graph_file.create(FILE, schema, copy := nightly(schema))
    with opened(copy=copy) as graph:
        for name, given in rows.items():
            graph.insert(name, *given)
    completeness.finish(FILE, graph_file.file_id(FILE), copy)


def followed(*models, source="production", **wanted):
    schema = schema_of(*models)
    wanted, copy = (
        WantedSchema(schema, **{"models": schema.models} | wanted),
        nightly(schema, source),
    )
    change = apply(FILE, wanted, copy)
    damage.check(FILE)
    header = graph_file.read_header(FILE)
    assert schema_for(header, wanted, copy) == header.schema, (
        "The next night would change it again."
    )
    return change


def with_fields(old, *fields, without=()):
    kept = {name: field for name, field in old.fields.items() if name not in without}
    return replace(old, fields=kept | {field.name: field for field in fields})


@pytest.fixture
def before():
    users = [ANN | {"name": "Ann", "zip": 501, "boss": BOB}, BOB | {"name": "Bob", "boss": ANN}]
    back_up(schema_of(USER, POST), User=users, Post=[{"author": ANN, "number": 1, "title": "t"}])
    with opened() as graph:
        return graph.dump()


def test_new_models_and_fields_leave_the_rows_and_their_ids(before):
    with opened() as graph:
        stamped = graph.rows("Post", "id refreshedAt author { id }")
    # The new table takes the name in SQL of the one that is there.
    more = model("POST", "uid", uid=TEXT)
    change = followed(with_fields(USER, Field("age", "Int", required=True)), POST, more)
    assert (change.models, change.former_file) == (["POST", "User"], None)
    with opened() as graph:
        assert graph.dump() == before | {"User": [row | {"age": None} for row in before["User"]]}
        assert graph.rows("Post", "id refreshedAt author { id }") == stamped
    assert graph_file.read_header(FILE).revision == 0


def test_a_value_that_does_not_fit_is_kept_in_the_former_file_and_not_converted(before):
    change = followed(with_fields(USER, Field("zip", TEXT)), POST)
    assert change.left_behind == {"User": 1}
    with opened() as graph:
        assert graph.rows("User", "uid zip isPhantom boss { uid }") == [
            {"uid": "ann", "zip": None, "isPhantom": True, "boss": None},
            {"uid": "bob", "zip": None, "isPhantom": False, "boss": ANN},
        ]
        assert graph.rows("Post") == before["Post"]
    completeness.check_finished(change.former_file)
    assert change.former_file.stat().st_mode & 0o777 == 0o600
    with opened(change.former_file) as graph:
        assert graph.dump() == before


@pytest.mark.parametrize(
    ("old", "value", "new", "fits"),
    [
        ("Int", 501, "bigint", True),
        ("Int", 501, "numeric", True),
        ("Int", 501, "jsonb", True),
        ("Boolean", True, "jsonb", True),
        ("numeric", Decimal("1.50"), "float8", True),
        (TEXT, "Bob", "citext", True),
        ("[String]", ["a,b"], "_text", True),
        ("Int", 501, TEXT, False),
        ("Int", 501, "uuid", False),
        ("Int", 1, "Boolean", False),
        (TEXT, "00501", "Int", False),
        (TEXT, "501", "bigint", False),
        (TEXT, "2024-01-31", "timestamptz", False),
        (TEXT, "ab", "[String]", False),
        (TEXT, "ab", "_text", False),
        ("bigint", 2**40, "Int", False),
        ("numeric", Decimal("0.12345678901234567891"), "float8", False),
    ],
)
def test_a_value_is_carried_only_if_it_stays_the_same(old, value, new, fits):
    back_up(schema_of(model("M", "uid", uid=TEXT, v=old)), M=[{"uid": "a", "v": value}])
    change = followed(model("M", "uid", uid=TEXT, v=new))
    with opened() as graph:
        assert graph.column("M", "v") == [value] * fits
    assert (change.former_file is None) == fits


def test_new_keys_give_new_ids_which_referrers_follow(before):
    change = followed(replace(USER, key=("name",)), POST, models=["Post"])
    assert not change.left_behind
    with opened() as graph:
        graph.insert("Post", {"author": {"name": "Ann"}, "number": 1, "title": "again"})
        assert graph.rows("Post", "title author { uid boss { uid } }") == [
            {"title": "again", "author": ANN | {"boss": BOB}}
        ]


def test_rows_whose_key_does_not_fit_go_with_the_rows_that_it_identifies(before):
    change = followed(with_fields(USER, Field("uid", "Int")), POST)
    assert change.left_behind == {"User": 2, "Post": 1}
    with opened() as graph:
        assert graph.dump() == {}


def test_keys_that_become_equal_leave_one_row_which_either_spelling_finds():
    back_up(schema_of(model("M", "uid", uid=TEXT)), M=[{"uid": "Bob"}, {"uid": "bob"}])
    change = followed(model("M", "uid", uid=Field("uid", "citext", folding="case")))
    assert change.left_behind == {"M": 1}
    with opened() as graph:
        graph.insert("M", {"uid": "BOB"})
        assert graph.column("M", "uid") == ["BOB"]


def test_a_backup_loses_what_its_source_has_lost(before):
    change = followed(with_fields(USER, without=["zip"]))
    assert change.left_behind == {"User": 1, "Post": 1}
    models = graph_file.read_header(FILE).schema.models
    assert (list(models), "zip" in models["User"].fields) == (["User"], False)
    with opened() as graph:
        assert graph.column("User", "name") == ["Ann", "Bob"]


def test_a_file_with_rows_from_elsewhere_keeps_what_the_source_lacks(before):
    followed(with_fields(USER, Field("age", "Int"), without=["zip"]), source="another")
    with opened() as graph:
        assert graph.dump() == before | {"User": [row | {"age": None} for row in before["User"]]}


def test_models_that_are_not_read_and_fields_that_are_dropped_stay_as_they_are(before):
    user, post = with_fields(USER, Field("zip", TEXT)), with_fields(POST, Field("body", TEXT))
    assert followed(user, post, models=["Post"], adds_fields=False).models == []


def test_a_foreign_key_to_a_column_that_is_gone_is_forgotten():
    def plain(name, *columns, links=()):
        fields = {column: Field(column, "Int") for column in columns}
        return Model(name, ("id",), fields, is_plain=True, foreign_keys=links)

    child = plain("child", "id", "code", links=(ForeignKey(("code",), "parent", ("code",)),))
    back_up(schema_of(plain("parent", "id", "code"), child))
    followed(plain("parent", "id"), plain("child", "id", "code"), models=["parent"])
    assert graph_file.read_header(FILE).schema.models["child"].foreign_keys == ()


def test_a_server_that_has_the_old_schema_stops(before, client):
    with serve(FILE, key="test-key") as served:
        followed(with_fields(USER, Field("zip", "numeric")), POST)
        api = client(served.url)
        assert api.insert("User", [{"uid": "new", "zip": 1}], send=api.post).status_code == 410


@pytest.mark.parametrize("seed", range(5))
def test_after_any_change_a_row_is_whole_or_counted(seed):
    chance = random.Random(seed)
    samples = {"Int": 7, "bigint": 2**40, TEXT: "7", "jsonb": {"a": 1}, "numeric": Decimal("7.5")}
    old, new = ({f"f{n}": chance.choice(list(samples)) for n in range(4)} for _ in range(2))
    rows = [
        {"uid": f"{n:02}"} | {f: chance.choice([samples[t], None, None]) for f, t in old.items()}
        for n in range(20)
    ]
    back_up(schema_of(model("M", "uid", uid=TEXT, **old)), M=rows)
    change = followed(model("M", "uid", uid=TEXT, **new))
    with opened() as graph:
        kept = graph.rows("M", "uid f0 f1 f2 f3")
    assert all(row in rows for row in kept)
    assert len(kept) + change.left_behind["M"] == len(rows)
