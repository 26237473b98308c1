"""Times `graphferry migrate` with SQL, on this machine's Spark: python -m benchmarks.sql."""

import json
import os
import sqlite3
import statistics
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import click
import pyarrow as pa
from pyarrow import parquet

from benchmarks.measure import measure

JOIN = """
select o.id, o.cents, o.note, c.name from orders o join customers c on o.customer = c.id
"""


def _job(folder: Path, orders: int) -> list[tuple[object, ...]]:
    """Writes the job and its sources. Gives the rows that SQLite makes of the same query."""
    customers = max(orders // 10, 1)
    tables = {
        "orders": pa.table(
            {
                "id": range(orders),
                "customer": [n * 7919 % customers for n in range(orders)],
                "cents": [n * 104729 % 10**7 for n in range(orders)],
                "note": [f"Order {n}, for Zoë" for n in range(orders)],
            }
        ),
        "customers": pa.table(
            {"id": range(customers), "name": [f"Customer {n}" for n in range(customers)]}
        ),
    }
    files = {"platform": "filesystem", "fileformat": "parquet"}
    job = {
        "sources": [files | {"path": f"{name}.parquet", "alias": name} for name in tables],
        "destination": files | {"path": "out", "savemode": "Overwrite"},
    }
    (folder / "job.json").write_text(json.dumps(job | {"sql": {"query": JOIN}}))
    with closing(sqlite3.connect(":memory:")) as database:
        for name, table in tables.items():
            parquet.write_table(table, folder / f"{name}.parquet")
            database.execute(f"create table {name} ({', '.join(table.column_names)})")
            marks = ", ".join("?" * table.num_columns)
            database.executemany(f"insert into {name} values ({marks})", _rows(table))
        return sorted(database.execute(JOIN))


def _rows(table: pa.Table) -> list[tuple[object, ...]]:
    return list(zip(*table.to_pydict().values(), strict=True))


@click.command(context_settings={"show_default": True})
@click.option("--rows", default=1_000_000)
@click.option("--runs", default=3, help="Each figure is the median of these.")
def main(rows: int, runs: int) -> None:
    """Times the whole command for a join of one row and of many, and checks what arrived."""
    command = [sys.executable, "-m", "local_cli", "migrate", "job.json"]
    for orders in (1, rows):
        with tempfile.TemporaryDirectory() as name:
            expected = _job(folder := Path(name), orders)
            costs = [measure(command, os.environ, folder) for _ in range(runs)]
            if sorted(_rows(parquet.read_table(folder / "out"))) != expected:
                raise SystemExit("The rows that arrived differ from SQLite's.")
        # CPU time is left out: the JVM is killed, and so no parent learns what it used.
        wall, memory = (
            statistics.median(c[what] for c in costs) for what in ("wall s", "memory MB")
        )
        print(f"A join of {orders:,}: {wall:.1f} wall s, {memory:.0f} memory MB")


if __name__ == "__main__":
    main()
