import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pytest

from graph_core.errors import ConfigError
from graph_core.model.schema import Field, Model, Schema
from graphferry.local_graph.server import serve
from graphferry.local_graph.storage.graph_file import create, read_header


def run_sql(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def assert_refused_untouched(path, schema, message):
    before = {file: file.read_bytes() for file in path.parent.iterdir()}
    with pytest.raises(ConfigError, match=message), serve(path, key="k"):
        pass
    with pytest.raises(ConfigError, match=message):
        create(path, schema)
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == before


def test_a_new_graph_is_one_private_file(path):
    assert list(path.parent.iterdir()) == [path]
    assert path.stat().st_mode & 0o777 == 0o600


def test_an_empty_file_counts_as_new(tmp_path, schema):
    path = tmp_path / "odd ?#%.db"
    path.touch(0o644)
    with pytest.raises(ConfigError, match="is empty"):
        read_header(path)
    create(path, schema)
    assert read_header(path).schema.models.keys() == schema.models.keys()
    assert path.stat().st_mode & 0o777 == 0o600


def test_an_existing_graph_is_kept(path):
    before = path.read_bytes()
    create(path, Schema({}))
    assert path.read_bytes() == before


def test_racing_creators_end_up_with_one_graph(tmp_path, schema):
    def create_and_read(path):
        create(path, schema)
        return read_header(path).uuid

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(create_and_read, [tmp_path / "g.db"] * 4))) == 1


def test_ids_differ_between_graphs(api, tmp_path, schema, open_graph):
    create(tmp_path / "other.db", schema)
    assert api.insert("Org", [{}]) != open_graph(tmp_path / "other.db").insert("Org", [{}])


@pytest.mark.parametrize(
    ("field", "message"),
    [(Field("id", "Int"), r"M\.id holds data"), (Field('a"b', "Int"), "cannot be the name")],
)
def test_a_schema_that_cannot_be_stored_leaves_no_file(tmp_path, field, message):
    with pytest.raises(ConfigError, match=message):
        create(tmp_path / "g.db", Schema({"M": Model("M", (field.name,), {field.name: field})}))
    assert list(tmp_path.iterdir()) == []


def test_a_missing_file_and_a_folder(tmp_path, schema):
    with pytest.raises(ConfigError, match="does not exist"), serve(tmp_path / "g.db", key="k"):
        pass
    with pytest.raises(ConfigError, match="Cannot make"):
        create(tmp_path / "missing" / "g.db", schema)
    with pytest.raises(ConfigError, match="is a folder"):
        create(tmp_path, schema)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("text", ["x", "some notes\n" * 100], ids=["one byte", "text"])
def test_a_file_that_is_no_database(tmp_path, schema, text):
    (tmp_path / "g.db").write_text(text)
    assert_refused_untouched(tmp_path / "g.db", schema, "not a local graph")


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_a_database_that_is_no_graph(tmp_path, schema, journal):
    run_sql(tmp_path / "g.db", f"PRAGMA journal_mode = {journal}; CREATE TABLE t (x)")
    assert_refused_untouched(tmp_path / "g.db", schema, "an SQLite database, but not")


def test_a_newer_format(path, schema):
    run_sql(path, "PRAGMA user_version = 3")
    assert_refused_untouched(path, schema, r"format version 3.*Upgrade")


def test_a_damaged_schema(path, schema):
    run_sql(path, "UPDATE \"graphferry:graph\" SET schema = '{}'")
    assert_refused_untouched(path, schema, "damaged")


def test_a_version_1_file_keeps_its_schema_values_and_ids(tmp_path, open_graph):
    path = tmp_path / "old.db"
    run_sql(path, Path(__file__).with_name("version_1.sql").read_text())
    fields = read_header(path).schema.models["Run"].fields
    assert fields["tags"] == Field("tags", "String", True, null_items=True, array_type="_text")
    assert fields["size"] == Field("size", "size", required=True, choices=("S", "L"))

    api = open_graph(path)
    run = {
        "at": "2024-01-01T00:00:00.500000+00:00",
        "labels": {"b": Decimal("1.50"), "a": "é"},
        "load": Decimal("0.1"),
        "ok": True,
        "Size": 2**63 - 1,
        "size": "S",
    }
    [stored] = api.rows("Run", " ".join(run) + " id tags labelsA team { uid runs { size } }")
    team = {"uid": "core", "runs": [{"size": "S"}]}
    assert stored == run | {"id": stored["id"], "tags": ["x", None], "labelsA": "é", "team": team}

    [found] = api.insert("Team", [{"uid": "core"}], update=["uid"])
    assert api.insert("Run", [run | {"teamId": found["id"]}], update=["ok"]) == [
        {"id": stored["id"]}
    ]
