"""Reads real PostGraphile with graphferry and with a gql loop: python -m benchmarks.any_api."""

import compileall
import json
import os
import sqlite3
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from benchmarks.measure import measure
from benchmarks.relay import Relay
from tests.support.postgraphile import Database, PostGraphile
from tests.support.programs import BIN, catalog

ROOT = Path(__file__).parents[1]
TABLE = """
create table {name} (
  id int primary key, customer int, amount numeric(12, 2), score float8, is_paid boolean,
  token text, note text, at timestamptz, parent_id int {link});
insert into {name} select n, n::bigint * 7919 % 100000, n::bigint * 104729 % 10000000 / 100.0,
  n / 8.0, n % 3 = 0, md5('{name}' || n), case when n % 10 > 0 then 'Order ' || n || ', "Zoë"' end,
  timestamptz '2020-01-01 00:00Z' + n * interval '1 s', n % 100 + 1
from generate_series(1, {rows}) n;
"""
FIELDS = "nodeId id customer amount score isPaid token note at parentId"
CHECKED = "token, customer, amount, note"
LINES, FILE = "out.jsonl", "out.db"
TABLES, LATENCY_SECONDS = 16, 0.05
FLAT = 1.25
"""The most that our memory may grow, at ten times the rows."""


class Case:
    """One server, whose tables each refer to the one before."""

    def __init__(self, tables: int, rows: int, latency: float = 0) -> None:
        self._names, self._latency = [f"{chr(ord('a') + n)}_item" for n in range(tables)], latency
        links = ["", *(f"references {name}" for name in self._names)]
        made = zip(self._names, links, strict=False)
        setup = "".join(TABLE.format(name=name, link=link, rows=rows) for name, link in made)
        self._server = PostGraphile(4, database := Database("benchmark", setup))
        columns = CHECKED.replace("amount", "amount::text")
        self._expected = _digest(
            row for name in self._names for row in database.sql(f"select {columns} from {name}")
        )

    def run(self, is_ours: bool, output: str) -> dict[str, float]:
        with tempfile.TemporaryDirectory() as folder, Relay(self._server.url, self._latency) as way:
            url, place = f"{way.url}/graphql", Path(folder)
            command = _ours(url, output, place) if is_ours else self._peer(url, output)
            cost = measure(command, os.environ, place)
            if _digest(_arrived(place / output)) != self._expected:
                raise SystemExit(
                    f"The rows that arrived differ from the source's, after {command}."
                )
            return cost | {"requests": way.requests}

    def _peer(self, url: str, output: str) -> list[str]:
        """It asks for the same fields as graphferry, with the node id of the row referred to."""
        letters = [name[0] for name in self._names]
        links = ["", *(f" {letter}ItemByParentId {{ nodeId }}" for letter in letters)]
        lists = (f"all{n.upper()}Items={FIELDS}{to}" for n, to in zip(letters, links, strict=False))
        return [sys.executable, str(ROOT / "benchmarks/gql_peer.py"), url, output, *lists]


def _ours(url: str, output: str, folder: Path) -> list[str]:
    if output == FILE:
        return [str(BIN / "graphferry"), "copy", f"graphql+{url}", output]
    (folder / "config").write_text(json.dumps({"graphql_url": url, "result_model": "Flat"}))
    (folder / "catalog").write_text(json.dumps(catalog(overwrite=True)))
    script = f'exec "$0" read --config config --catalog catalog > {output}'
    return ["sh", "-c", script, str(BIN / "source-graphql")]


def _arrived(output: Path) -> Iterator[tuple[Any, ...]]:
    """Reads the rows with none of our code."""
    if output.name == FILE:
        with closing(sqlite3.connect(output)) as database:
            tables = "select name from sqlite_schema where type = 'table' and name like '%Item%'"
            for (name,) in database.execute(tables).fetchall():
                yield from database.execute(f"select {CHECKED} from {name}")
        return
    with output.open() as lines:
        for line in map(json.loads, lines):
            rows = line.get("record", {}).get("data", {}).values() if "type" in line else [line]
            yield from (tuple(row[name] for name in CHECKED.split(", ")) for row in rows)


def _digest(rows: Iterator[tuple[Any, ...]]) -> int:
    """It does not depend on the order. A file may hold a custom scalar as JSON."""
    return sum(hash(tuple(str(value).strip('"') for value in row)) for row in rows)


def _compare(title: str, case: Case, output: str, runs: int) -> tuple[float, float]:
    """Prints the medians, and returns how many times as fast we are, and our memory."""
    costs = defaultdict[bool, list[dict[str, float]]](list)
    for is_ours in (False, True) * runs:
        costs[is_ours].append(case.run(is_ours, output))
    peer, ours = (
        {name: statistics.median(cost[name] for cost in found) for name in found[0]}
        for found in costs.values()
    )
    command = "`copy`" if output == FILE else "`source-graphql read`"
    for name, cost in ("gql loop", peer), (command, ours):
        cells = (f"{value:.{1 if what.endswith(' s') else 0}f}" for what, value in cost.items())
        print(f"| {title} | {name} | {' | '.join(cells)} |", flush=True)
    return peer["wall s"] / ours["wall s"], ours["memory MB"]


@click.command(context_settings={"show_default": True})
@click.option("--rows", default=200_000, help="In the one connection. The whole API has half.")
@click.option("--runs", default=3, help="To JSON Lines, each figure is the median of these.")
def main(rows: int, runs: int) -> None:
    """Times whole commands, checks what arrived, and fails if a goal is missed."""
    for package in ROOT.glob("*/__init__.py"):  # As an install does.
        compileall.compile_dir(package.parent, quiet=1)
    one, small = Case(1, rows), Case(1, rows // 10)
    whole = Case(TABLES, rows // 2 // TABLES, LATENCY_SECONDS)
    print("| | | Wall, s | Client CPU, s | Memory, MB | Requests |\n|---|---|---|---|---|---|")
    single, memory = _compare("One connection, to JSON Lines", one, LINES, runs)
    several, _ = _compare("Whole API at 50 ms, to JSON Lines", whole, LINES, runs)
    _, of_copy = _compare("One connection, into SQLite", one, FILE, 1)
    _compare("Whole API at 50 ms, into SQLite", whole, FILE, 1)
    growth = memory / small.run(True, LINES)["memory MB"]
    of_copy /= small.run(True, FILE)["memory MB"]
    print(f"\nThe source is {single:.2f} times as fast on one connection. Goal: 1.")
    print(f"It is {several:.2f} times as fast on the whole API. Goal: 2.")
    print(f"Ten times the rows take it {growth:.2f} times the memory. Goal: at most {FLAT}.")
    print(f"They take `copy` {of_copy:.2f} times the memory.")
    if single < 1 or several < 2 or growth > FLAT:
        raise SystemExit("A goal was missed.")


if __name__ == "__main__":
    main()
