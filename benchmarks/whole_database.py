"""Compares `graphferry migrate` with `pg_dump | psql`: python -m benchmarks.whole_database."""

import compileall
import os
import statistics
import sys
import tempfile
from pathlib import Path

import click

from benchmarks.measure import measure
from benchmarks.migrations import FLAT, ROOT, SAMPLE
from tests.support import postgres_server
from tests.support.whole_databases import Database, program

GOAL = 1.3
"""The most that we may take, as a multiple of the pipe's time."""
REST = """;
create table customers as select n as id, md5(n::text) || '@example.com' as email
  from generate_series(0, 99999) n;
create table lines as select id as sample, 1 as place, amount from sample;
alter table customers add primary key (id), add unique (email);
alter table sample add primary key (id), add foreign key (customer) references customers;
alter table lines add primary key (sample, place), add foreign key (sample) references sample;
create index on sample (customer); create index on sample (at);
"""
DIGEST = "select count(*), sum(hashtextextended(t::text, 0)) from {} t"
COUNTS = "select (select count(*) from pg_index), (select count(*) from pg_constraint)"


def _filled(server: postgres_server.Postgres, rows: int) -> Database:
    database = Database(server, SAMPLE.format(rows=(rows - 100_000) // 2) + REST)
    database.sql("vacuum analyze")
    return database


def _facts(database: Database) -> list[object]:
    digests = [DIGEST.format(table) for table in ("customers", "sample", "lines")]
    return [database.sql(query) for query in (*digests, COUNTS)]


def _run(tool: str, source: Database, expected: list[object]) -> dict[str, float]:
    copy = Database(source.server, "checkpoint")
    ends = [f"postgres://postgres@127.0.0.1:{d.server.port}/{d.name}" for d in (source, copy)]
    pipe = f'{program("pg_dump")} "$0" | {program("psql")} -q -v ON_ERROR_STOP=1 "$1"'
    start = [sys.executable, "-m", "local_cli", "migrate"] if tool == "ours" else ["sh", "-c", pipe]
    env = os.environ | {"PGPASSWORD": postgres_server.PASSWORD, "PGSSLMODE": "disable"}
    cost = measure([*start, *ends], env, ROOT)
    if _facts(copy) != expected:
        raise SystemExit(f"What arrived differs from the source, after {start}.")
    source.server.sql(f"drop database {copy.name}")
    return cost


@click.command(context_settings={"show_default": True})
@click.option("--rows", default=1_000_000, type=click.IntRange(min=200_000))
@click.option("--runs", default=3, help="Each figure is the median of these.")
@click.option("--memory/--no-memory", default=True, help="Also copy three times the rows.")
def main(rows: int, runs: int, memory: bool) -> None:
    """Times whole commands in turn, checks what arrived, and fails if a goal is missed."""
    for package in ROOT.glob("*/__init__.py"):  # As an install does.
        compileall.compile_dir(package.parent, quiet=1)
    folder = Path(tempfile.mkdtemp(prefix="graphferry-benchmark-"))  # It goes with the server.
    source = _filled(postgres_server.Postgres(**postgres_server.start(folder, settings=())), rows)
    expected = _facts(source)
    turns = [[_run(tool, source, expected) for tool in ("ours", "pipe")] for _ in range(runs)]
    ours, pipe = (
        {what: statistics.median(cost[what] for cost in costs) for what in costs[0]}
        for costs in zip(*turns, strict=True)
    )
    for name, cost in (("graphferry", ours), ("pg_dump | psql", pipe)):
        print(f"{name}: {', '.join(f'{value:.1f} {what}' for what, value in cost.items())}")
    ratio = ours["wall s"] / pipe["wall s"]
    print(f"graphferry takes {ratio:.2f} times as long. Goal: at most {GOAL}.")
    missed = ["speed"] * (ratio > GOAL)
    if memory:
        source = _filled(source.server, rows * 3)
        larger = _run("ours", source, _facts(source))["memory MB"]
        print(f"{ours['memory MB']:.0f} MB at {rows:,} rows, {larger:.0f} MB at {rows * 3:,}.")
        missed += ["memory"] * (larger > ours["memory MB"] * FLAT)
    if missed:
        raise SystemExit(f"Missed: {', '.join(missed)}.")


if __name__ == "__main__":
    main()
