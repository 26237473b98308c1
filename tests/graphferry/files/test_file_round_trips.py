"""An export loads back exactly, and other programs can read it."""

import csv
import json
import random
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import graphferry
from tests.support import random_graphs
from tests.support.files import records_of, write_files
from tests.support.programs import write
from tests.support.random_graphs import random_row, random_schema
from tests.support.v1.sample import fill
from tests.support.v1.server import V1Server

FORMATS = ["csv", "jsonl", "parquet"]
TEXTS = [
    *("=1+1", "'=1+1", "''", "'", "+1", "-5", "'-5", "@a", "\t", " ", " a ", "a\rb", "\n", '"'),
    *("\ufeff", "007", "1.23457E+15", "true", "sep=;", "a;b"),
]
REPOSITORY = {"name": "api", "organization": {"source": "GitHub", "uid": "acme"}}
READING = {"takenAt": "2024-01-31T09:30:00.5Z", "probe": {"a": None}, "serial": 2**63 - 1, "lat": 0}


@pytest.mark.parametrize("seed", range(9))
def test_a_generated_graph_loads_back_exactly(new_graph, seed, monkeypatch):
    monkeypatch.setattr(random_graphs, "TEXTS", random_graphs.TEXTS + TEXTS)
    rng = random.Random(seed)
    schema = random_schema(rng)
    src, dst, known = new_graph(schema), new_graph(schema), {}
    for name in rng.choices(list(schema.models), k=20):
        row = random_row(rng, schema, name, known, nulls=rng.choice([0.1, 0.6]))
        src.insert(name, row, origin=rng.choice(["a", "=b", "", None]))

    write_files(src, format=FORMATS[seed % 3])
    write(dst, *records_of("out", dst))

    assert src.dump()
    assert dst.dump() == src.dump()


@pytest.fixture
def awkward(src):
    src.insert_many("vcs_User", [{"source": "s", "uid": t, "name": t} for t in ["", *TEXTS]])
    src.insert("vcs_User", {"source": "s", "uid": "ghost", "name": "Boo"}, origin=None)
    src.insert(
        "vcs_PullRequest",
        {"number": 1, "repository": REPOSITORY, "author": None, "state": "null"},
        {"number": 2, "repository": REPOSITORY, "author": {"source": None, "uid": None}},
        {"number": 3, "repository": {"name": None, "organization": None}, "labels": '{"",NULL}'},
        {"number": 3, "repository": None, "labels": "{}", "state": {"$graphferry": "null"}},
    )
    src.insert(
        "lab_Reading",
        READING | {"amount": Decimal("1.50"), "grade": "GOOD"},
        READING | {"takenAt": "infinity", "amount": "NaN", "lat": Decimal("1e300")},
        READING | {"lat": "-Infinity", "amount": Decimal("1" * 90 + ".5"), "raw": ""},
    )
    return src


@pytest.mark.parametrize("options", [*({"format": f} for f in FORMATS), {"raw_csv": True}], ids=str)
def test_awkward_values_load_back_exactly(awkward, dst, options):
    write_files(awkward, **options)
    write(dst, *records_of("out", dst))
    assert dst.dump() == awkward.dump()


@pytest.mark.slow
@pytest.mark.parametrize("kind", FORMATS)
def test_an_export_fills_a_new_file_that_diff_finds_equal(awkward, kind):
    exported = graphferry.export(awkward.path, "out", format=kind)
    loaded = graphferry.load("out", "new.db", verify=True)

    assert (exported.destination, loaded.source) == (str(Path("out").absolute()),) * 2
    assert loaded.totals.written == loaded.verify.matching == exported.totals.written
    assert graphferry.diff(awkward.path, "new.db").equal


@pytest.mark.slow
def test_a_v1_graph_is_exported_and_another_commits_the_load(stack):
    server = stack.enter_context(closing(V1Server()))
    source, target = fill(server.graph()), server.graph()
    graphferry.export(source.address, "out", src_api_key=source.endpoint["api_key"])
    graphferry.load("out", target.address, dst_api_key=target.endpoint["api_key"])
    assert source.dump()
    assert target.dump() == source.dump()


def test_no_cell_of_a_csv_starts_a_formula(awkward):
    write_files(awkward)
    with Path("out/vcs_User.csv").open(encoding="utf-8-sig", newline="") as file:
        names = {row["name"] for row in csv.DictReader(file)}
    assert {"'=1+1", "''=1+1", "'+1", "'@a", "'\t", "-5", "007", "a\rb"} <= names
    assert [name for name in names if name.startswith(("=", "+", "@", "\t", "\r", "\n"))] == []


def test_a_raw_csv_has_the_text_as_it_is(awkward):
    write_files(awkward, raw_csv=True)
    with Path("out/vcs_User.csv").open(encoding="utf-8", newline="") as file:
        assert {row["name"] for row in csv.DictReader(file)} == {"", "Boo", *TEXTS}


def test_references_are_key_columns_and_parquet_has_types(src):
    given = {"number": 7, "repository": REPOSITORY, "labels": "{a}", "state": {"a": 1}}
    src.insert("vcs_PullRequest", given | {"createdAt": "2024-01-31T09:30:00.000001Z"})
    src.insert("lab_Reading", READING | {"amount": Decimal("1.50")})
    write_files(src, "parquet", format="parquet")
    write_files(src, "jsonl", format="jsonl")

    row = {
        "number": 7,
        "repository.name": "api",
        "repository.organization.source": "GitHub",
        "repository.organization.uid": "acme",
        "title": None,
        "labels": ["a"],
        "state": {"a": 1},
        "createdAt": "2024-01-31T09:30:00.000001+00:00",
        "author.source": None,
        "author.uid": None,
        "origin": "feed",
        "isPhantom": False,
    }
    assert json.loads(Path("jsonl/vcs_PullRequest.jsonl").read_text()) == row
    typed = {"state": '{"a":1}', "createdAt": datetime(2024, 1, 31, 9, 30, 0, 1, UTC)}
    assert pq.read_table("parquet/vcs_PullRequest.parquet").to_pylist() == [row | typed]
    types = pq.read_schema("parquet/lab_Reading.parquet")
    assert [types.field(name).type for name in ("serial", "lat", "amount")] == [
        pa.int64(),
        pa.float64(),
        pa.decimal128(38, 2),
    ]
