"""Counts the requests of an idle round of `--watch`, and what it holds after many. Needs Linux."""

import os
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from threading import Event
from urllib.parse import urlsplit

import click

import graphferry
from benchmarks.changes import change_commits
from benchmarks.relay import Relay
from benchmarks.servers import GivenServer, LocalServers

MOST_REQUESTS, MOST_GROWTH = 5, 1.05


@click.command(context_settings={"show_default": True})
@click.option("--graph", metavar="http://HOST/graphs/NAME", help="Its key is FAROS_API_KEY.")
@click.option("--rows", default=2000, help="The size of the sample, without --graph.")
@click.option("--rounds", type=click.IntRange(100), default=1000, help="A plain copy has a fifth.")
@click.option("--changes", type=click.IntRange(4, 10), default=5, help="The rounds that find one.")
def main(graph: str | None, rows: int, rounds: int, changes: int) -> None:
    """Without --graph, the server is `graphferry serve`. With it, its commits are changed."""
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = GivenServer(graph) if graph else LocalServers(rows, folder, stack)
        tempfile.tempdir = tempfile.mkdtemp(dir=folder)
        met = [
            _measure(server, folder / f"{mirror}.json", mirror, count, count // changes)
            for mirror, count in ((False, rounds // 5), (True, rounds))
        ]
    sys.exit(0 if all(met) else "A target was missed.")


def _measure(
    server: GivenServer | LocalServers, state: Path, mirror: bool, rounds: int, every: int
) -> bool:
    stop, samples = Event(), list[dict[str, float]]()
    began = time.monotonic()

    def after_round(report: graphferry.CopyReport) -> None:
        nonlocal began
        if report.activity.step != "watching":
            return
        cost = {"seconds": time.monotonic() - began, "requests": sum(r.requests for r in relays)}
        samples.append(cost | _held())
        for relay in relays:
            relay.requests = 0
        if len(samples) > rounds:
            stop.set()
        elif len(samples) % every == 0:
            change_commits(server.source, server.key, updates=1, deletions=1)
        began = time.monotonic()

    with ExitStack() as stack:
        ends = server.source, server.empty_graph()
        relays = [stack.enter_context(Relay(end, 0)) for end in ends]
        src, dst = (r.url + urlsplit(end).path for r, end in zip(relays, ends, strict=True))
        keys = {"src_api_key": server.key, "dst_api_key": server.key}
        options = {"mirror": mirror, "state": state, "watch": "1ms"} | keys
        report = graphferry.copy(src, dst, None, stop=stop, progress=after_round, **options)
    assert report.totals.deleted == mirror * (rounds // every)

    idle = [sample for number, sample in enumerate(samples) if number % every]
    print(f"\n{'--mirror ' * mirror}--watch, {rounds:,} rounds after the first copy")
    for name, chosen in (("idle", idle), ("with a change", samples[every::every])):
        requests, seconds = (median(s[what] for s in chosen) for what in ("requests", "seconds"))
        print(f"  a round, {name}: {requests:.0f} requests, {seconds:.2f} s (medians)")
    # From the second change on, when all code has been loaded.
    early, late = samples[2 * every + 1 : 3 * every], samples[-every:-1]
    is_met = median(sample["requests"] for sample in idle) <= MOST_REQUESTS
    for what in _held():
        first, last = (median(sample[what] for sample in part) for part in (early, late))
        print(f"  {what}: {first:.1f} early, {last:.1f} at the end")
        is_met &= last <= first * MOST_GROWTH
    return is_met


def _held() -> dict[str, float]:
    """The relays' threads and sockets count too: they have some for each open connection."""
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    folders = {"threads": "/proc/self/task", "descriptors": "/proc/self/fd"}
    folders["temporary files"] = tempfile.gettempdir()
    counts = {what: len(list(Path(folder).iterdir())) for what, folder in folders.items()}
    return {"memory MB": pages * os.sysconf("SC_PAGE_SIZE") / 1e6, **counts}


if __name__ == "__main__":
    main()
