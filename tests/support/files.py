"""The halves of an export and a load that start no process."""

from collections import defaultdict
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from graphferry import CopyCounts, ExportOptions, LoadOptions
from graphferry.files.replay import write_messages
from graphferry.files.writing import write_folder
from graphferry.runner.plan import plan_copy
from graphferry.runner.tracker import Tracker
from tests.support.graphs import decode


def write_files(graph, folder="out", models=None, **options):
    """Writes a local graph out, as an export does with its temporary one."""
    chosen = ExportOptions(**options)
    written = {name: CopyCounts(written=1) for name in models or graph.dump()}
    report = replace(Tracker().report(0), models=written)
    write_folder(plan_copy("unread.db", str(graph.path), chosen), Path(folder), chosen, report)


def records_of(path, graph, **options):
    """The records that a load would send to the graph."""
    chosen = LoadOptions(**options)
    whole = chosen.model_copy(update={"models": (), "exclude_models": ()})
    run = plan_copy("messages.jsonl", str(graph.path), whole)
    with ExitStack() as stack:
        write_messages(Path(path), run, chosen, stack)
    found = map(decode, run.source.read_bytes().splitlines())
    return [message["record"]["data"] for message in found if message["type"] == "RECORD"]


def rows_of(path, graph, **options):
    by_model = defaultdict(list)
    for record in records_of(path, graph, **options):
        [(model, row)] = record.items()
        by_model[model].append(row)
    return dict(by_model)
