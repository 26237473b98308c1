"""Compares an upsert with dlt's merge, in PostgreSQL: python -m benchmarks.upsert."""

import compileall
import json
import statistics
import sys
import tempfile
from pathlib import Path

import click

from benchmarks.measure import measure
from benchmarks.migrations import DIGEST, FLAT, PEER, ROOT, Bench
from tests.support import postgres_server
from tests.support.installed import from_pypi

STALE = """
create schema if not exists arrived;
drop table if exists arrived.sample;
create table arrived.sample (like sample);
insert into arrived.sample
  select id, customer, amount + (id % 100 < {changed})::int, score, is_paid, status, token, note,
         day, at
  from sample where id <= (select max(id) * {stored} / 100 from sample);
alter table arrived.sample add primary key (id)
"""
CASES = {"mixed": {"stored": 90, "changed": 10}, "all": {"stored": 50, "changed": 100}}
"""The percentage of the source's rows that the table has, and that of those which differ."""
DLT = [
    ("connectorx-stream", "postgres", file, strategy)
    for file in ("csv", "parquet")
    for strategy in ("delete-insert", "upsert")
]
GOAL = 2.0


def run(bench: Bench, case: str, command: list[str], folder: Path) -> dict[str, float]:
    """All tools get the same table. dlt keeps its folder, and so its schema, between runs."""
    for statement in (STALE.format(**CASES[case]), "vacuum analyze arrived.sample", "checkpoint"):
        bench.server.sql(statement)
    folder.mkdir(exist_ok=True)
    cost = measure(command, bench.env, folder)
    if bench.server.sql(DIGEST.format(table="arrived.sample")) != bench.expected:
        raise SystemExit(f"The rows that arrived differ from the source's, after {command}.")
    print(f"{folder.name}:", ", ".join(f"{v:.1f} {what}" for what, v in cost.items()), flush=True)
    return cost


@click.command(context_settings={"show_default": True})
@click.option("--rows", default=1_000_000)
@click.option("--runs", default=2, help="How often the fastest of dlt's ways is run again.")
@click.option("--case", type=click.Choice(list(CASES)), default="mixed")
def main(rows: int, runs: int, case: str) -> None:
    """Times whole commands, checks what arrived, and fails if a goal is missed."""
    for package in ROOT.glob("*/__init__.py"):  # As an install does.
        compileall.compile_dir(package.parent, quiet=1)
    folder = Path(tempfile.mkdtemp(prefix="graphferry-benchmark-"))  # It goes with the server.
    bench = Bench(postgres_server.Postgres(**postgres_server.start(folder, settings=())))
    destination = bench.server.keys("arrived.sample", savemode="Upsert")
    job = {"source": bench.server.keys("sample"), "destination": destination}
    (folder / "job.json").write_text(json.dumps(job))
    ours = [sys.executable, "-m", "local_cli", "migrate", str(folder / "job.json")]
    peer = [str(from_pypi(*PEER) / "python"), str(ROOT / "benchmarks/dlt_peer.py"), bench.url]
    commands = {f"dlt, {way[2]}, {way[3]}": [*peer, *way] for way in DLT} | {"graphferry": ours}

    def turn(*names: str) -> dict[str, dict[str, float]]:
        return {name: run(bench, case, commands[name], folder / name) for name in names}

    print("On 1,000 rows, for dlt to compile and to create its own tables:")
    bench.fill(1000)
    turn(next(iter(commands)))
    print(f"On {rows // 3:,} rows, to find dlt's fastest way:")
    bench.fill(rows // 3)
    small = turn(*commands)
    best = min(list(commands)[:-1], key=lambda name: small[name]["wall s"])
    print(f"On {rows:,} rows:")
    bench.fill(rows)
    turns = [turn(best, "graphferry") for _ in range(runs)]
    theirs, own = (statistics.median(t[name]["wall s"] for t in turns) for name in turns[0])
    growth = turns[0]["graphferry"]["memory MB"] / small["graphferry"]["memory MB"]
    print(f"graphferry is {theirs / own:.2f} times as fast as dlt's best. Goal: {GOAL}.")
    print(f"At three times the rows, it takes {growth:.2f} times the memory. Goal: {FLAT}.")
    if missed := ["speed"] * (theirs / own < GOAL) + ["memory"] * (growth > FLAT):
        raise SystemExit(f"Missed: {', '.join(missed)}.")


if __name__ == "__main__":
    main()
