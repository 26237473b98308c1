"""Copies one graph with graphferry and with Faros's connectors in turn, and prints the ratios."""

import compileall
import json
import os
import secrets
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

import click

from benchmarks.changes import change_commits
from benchmarks.measure import measure
from benchmarks.relay import Relay
from benchmarks.servers import GivenServer, LocalServers
from benchmarks.targets import NEEDED, Medians, print_targets

ROOT = Path(__file__).parents[1]
NULL_ASSIGNEE = "data.tms_TaskAssignment.assignee.uid = null ? [] : data"
MASK = "vcs_User: {uid: hash, email: email, name: name}\nvcs_Commit: {message: redact}\n"
STREAM = "benchmark__faros_graphql__faros_graph"
LOOKBACK = 1
"""In seconds. By default, all rows of a source that has just been filled would count as changed."""
CASES = {
    "peer": "Faros's connectors",
    "copy": "graphferry",
    "masked": "graphferry, with a mask",
    "transform": "graphferry, with an expression",
    "rerun": "graphferry, nothing changed",
    "mirror": "graphferry, mirror, nothing changed",
    "changes": "graphferry, --mirror --state after 100 updates and 10 deletions",
    "file": "graphferry, into a file",
    "diff": "graphferry diff",
}


@click.command(context_settings={"show_default": True})
@click.option("--graph", metavar="http://HOST/graphs/NAME", help="Its key is FAROS_API_KEY.")
@click.option("--rows", default=100_000, help="The size of the sample, without --graph.")
@click.option("--latency-ms", default=0, help="Added to each request.")
@click.option("--runs", default=3, help="Each figure is the median of these.")
@click.option("--case", "cases", type=click.Choice(list(CASES)), multiple=True, default=list(CASES))
@click.option("--targets", is_flag=True, help="Run the cases that have a target, and judge them.")
@click.option("--peer", envvar="PEER", help="Another script in the place of peer.js.")
def main(
    graph: str | None,
    rows: int,
    latency_ms: int,
    runs: int,
    cases: list[str],
    targets: bool,
    peer: str | None,
) -> None:
    """Without --graph, the server is `graphferry serve`. With it, graphs are added there."""
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for package in ROOT.glob("*/__init__.py"):  # As an install does.
        compileall.compile_dir(package.parent, quiet=1)
    chosen = NEEDED if targets else [(case, latency_ms) for case in cases]
    if any(case == "peer" for case, _ in chosen) and not peer:
        peer = _install_peer()
    figures = defaultdict[tuple[str, int], list[dict[str, float]]](list)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = GivenServer(graph) if graph else LocalServers(rows, folder, stack)
        env = os.environ | dict.fromkeys(("SRC_API_KEY", "DST_API_KEY"), server.key)
        env["GRAPHFERRY_MASK_KEY"] = secrets.token_hex()
        for _ in range(runs):
            for case, latency in chosen:
                with tempfile.TemporaryDirectory(dir=folder) as scratch:
                    trial = _Trial(server, env, Path(scratch), latency / 1000)
                    figures[case, latency].append(cost := trial.run(case, str(peer)))
                click.echo(f"{case}, {latency} ms: {cost['wall s']:.1f} s", err=True)
    medians = {
        trial: {name: statistics.median(cost[name] for cost in costs) for name in costs[0]}
        for trial, costs in figures.items()
    }
    for latency in sorted({latency for _, latency in chosen}):
        _print_table(medians, latency)
    if targets:
        print_targets(medians)


class _Trial:
    def __init__(
        self, server: GivenServer | LocalServers, env: dict[str, str], folder: Path, latency: float
    ) -> None:
        self._server, self._env, self._folder, self._latency = server, env, folder, latency

    def run(self, case: str, peer: str) -> dict[str, float]:
        ends = [self._server.source, "copy.db" if case == "file" else self._server.empty_graph()]
        if case == "changes":  # The source must stay as it is, so this case changes a copy of it.
            measure(["graphferry", "copy", *ends], self._env, self._folder)
            ends = [ends[1], self._server.empty_graph()]
            time.sleep(2 * LOOKBACK)
        with ExitStack() as stack:
            relays = {e: stack.enter_context(Relay(e, self._latency)) for e in ends if "://" in e}
            source, target = (
                f"{relays[end].url}/graphs/{end.rpartition('/')[2]}" if end in relays else end
                for end in ends
            )
            mask = ["--mask", "mask.yaml"] if case == "masked" else []
            command = ["graphferry", "copy", source, target, *mask]
            if case == "peer":
                command = self._peer_command(peer, source, target)
            elif case == "masked":
                (self._folder / "mask.yaml").write_text(MASK)
            elif case == "transform":
                (self._folder / "expression").write_text(NULL_ASSIGNEE)
                command += ["--transform", "expression"]
            elif case == "rerun":
                command += ["--state", "state.json"]
                measure(command, self._env, self._folder)
            elif case == "diff":
                measure(command, self._env, self._folder)
                command[1] = "diff"
            elif case == "mirror":
                measure(command, self._env, self._folder)
                command += ["--mirror"]
            elif case == "changes":
                command += ["--mirror", "--state", "state.json"]
                command += ["--src.lookback_seconds", str(LOOKBACK)]
                measure(command, self._env, self._folder)
                change_commits(ends[0], self._server.key, updates=100, deletions=10)
            for relay in relays.values():
                relay.requests = relay.bytes = 0
            cost = measure(command, self._env | {"PEER_STREAM": STREAM}, self._folder)
            cost["requests"] = sum(relay.requests for relay in relays.values())
            cost["traffic MB"] = sum(relay.bytes for relay in relays.values()) / 1e6
        measure(["graphferry", "diff", *ends, *mask], self._env, self._folder)  # Fails if unequal.
        return cost

    def _peer_command(self, peer: str, source: str, target: str) -> list[str]:
        def endpoint(address: str) -> dict[str, str]:
            url, graph = address.split("/graphs/")
            return {"api_url": url, "api_key": self._server.key, "graph": graph}

        stream = {"stream": {"name": STREAM}, "destination_sync_mode": "append"}
        files = {
            "src": endpoint(source),
            "dst": {"edition_configs": endpoint(target) | {"edition": "cloud"}},
            "catalog": {"streams": [stream]},
        }
        for name, content in files.items():
            (self._folder / f"{name}.json").write_text(json.dumps(content))
        script = (
            'node "$0" source read --config "$PWD/src.json" |'
            ' node "$0" destination write --config "$PWD/dst.json" --catalog "$PWD/catalog.json"'
        )
        return ["bash", "-o", "pipefail", "-c", script, peer]


def _install_peer() -> str:
    home = ROOT / "build" / "peer"
    home.mkdir(parents=True, exist_ok=True)
    for name in ("package.json", "peer.js"):
        shutil.copy(Path(__file__).with_name(name), home)
    subprocess.run(["npm", "install", "--ignore-scripts", "--silent"], cwd=home, check=True)
    return str(home / "peer.js")


def _print_table(figures: Medians, latency_ms: int) -> None:
    medians = {case: found for (case, latency), found in figures.items() if latency == latency_ms}
    names, peer = list(next(iter(medians.values()))), medians.get("peer")
    print(f"| {latency_ms} ms |", " | ".join(names), "|\n" + "|---" * (len(names) + 1) + "|")
    for case, found in medians.items():
        cells = (
            f"{found[name]:.{1 if name.endswith((' s', 'traffic MB')) else 0}f}"
            + (f" ({found[name] / peer[name]:.2f})" if peer and case != "peer" else "")
            for name in names
        )
        print("|", CASES[case], "|", " | ".join(cells), "|")
    print()


main()
