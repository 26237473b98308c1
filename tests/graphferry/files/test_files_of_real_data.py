"""Exports of other people's data, judged by PostgreSQL's own text and by the reference graph."""

from pathlib import Path

import pyarrow.parquet as pq
import pytest

import graphferry
from tests.support import pagila
from tests.support.graphs import decode
from tests.support.hasura.random_types import SETUP, VALUES
from tests.support.hasura.server import serve
from tests.support.programs import write
from tests.support.reference import shared_file

pytestmark = pytest.mark.outside
FORMATS = ["csv", "jsonl", "parquet"]


@pytest.mark.parametrize("kind", FORMATS)
def test_every_value_of_every_type_of_postgresql_loads_back(stack, kind):
    tables, rows = [SETUP], []
    for n, (name, texts) in enumerate(VALUES.items()):
        tables.append(f"create table t{n} (id serial primary key, v {name})")
        rows += (f"insert into t{n} (v) values ($v${text}$v$), (null)" for text in texts)
        # One odd value turns a Parquet column into text, so each also gets a column to itself.
        own = {f"v{place} {name}": f"$v${text}$v$" for place, text in enumerate(texts)}
        tables.append(f"create table u{n} (id int primary key, {', '.join(own)})")
        rows.append(f"insert into u{n} values (1, {', '.join(own.values())})")
    source, target = (serve(stack, ";".join(sql), secret=None) for sql in (tables + rows, tables))

    graphferry.export(source.address, "out", format=kind)
    graphferry.load("out", "new.db")
    graphferry.load("out", target.address, verify=True)

    assert len(target.dump()) == 2 * len(VALUES)
    assert target.dump() == source.dump()
    assert graphferry.diff(source.address, "new.db").equal


def test_pagila_loads_back_through_all_three_formats(stack):
    source, target = (serve(stack, pagila.schema(), secret=None) for _ in range(2))
    for statement, lines in pagila.data()[0]:
        source.database.load(statement, lines)

    graphferry.export(source.address, "csv")
    graphferry.load("csv", "first.db")
    graphferry.export("first.db", "jsonl", format="jsonl")
    graphferry.load("jsonl", "second.db")
    graphferry.export("second.db", "parquet", format="parquet")
    graphferry.load("parquet", target.address)

    assert sum(map(len, source.dump().values())) > 45_000
    assert target.dump() == source.dump()
    [(total,)] = source.database.query("select sum(amount)::text from payment")
    amounts = (pq.read_table(file)["amount"] for file in Path("parquet").glob("payment*"))
    assert str(sum(amount for column in amounts for amount in column.to_pylist())) == total


@pytest.mark.parametrize("kind", FORMATS)
def test_real_records_load_back(reference, kind):
    source, target = reference.graph(), reference.graph()
    lines = shared_file("data/real-records.jsonl").read_bytes().splitlines()
    write(source, *map(decode, lines), unknown_fields="drop")

    graphferry.export(source.address, "out", format=kind, src_api_key=source.key)
    graphferry.load("out", target.address, dst_api_key=target.key)

    assert reference.count(target, "vcs_User") == 438
    reference.assert_equal(source, target)
