"""Reads the rows that the destination holds, in this process or in a child."""

import logging
import os
import pickle
import subprocess
import sys
from collections.abc import Collection, Iterator
from contextlib import nullcontext
from threading import Thread

from destination_graph import DestinationConfig, ReferencedRows, RowParser
from graph_core import secrets
from graph_core.airbyte.executable import collect_garbage_seldom
from graph_core.airbyte.messages import public_class
from graph_core.dialects.interface import Graph
from graph_core.errors import GraphferryError
from graphferry.runner.compare.sorted_rows import OrderedFact, facts_of_found
from source_graphql import Read, read_whole

log = logging.getLogger(__name__)


def reads_of(graph: Graph, names: Collection[str], *, keys_only: bool) -> list[Read]:
    models = (model for name, model in graph.schema.models.items() if name in names)
    return [Read.of_model(graph, model, keys_only=keys_only) for model in models]


def read_facts(
    graph: Graph, names: Collection[str], jobs: int, *, keys_only: bool = False
) -> Iterator[list[OrderedFact]]:
    """Reads these models, and gives each page as facts for `SortedRows`."""
    reads = reads_of(graph, names, keys_only=keys_only)
    parser, targets = RowParser(graph.schema, drop_unknown=True), ReferencedRows(graph.schema)
    for read, rows in read_whole(graph, reads, jobs):
        parsed = (parser.row(read.model.name, row) for row in rows)
        yield [fact for row in parsed for fact in facts_of_found(row, targets)]


def read_facts_in_a_child(
    config: DestinationConfig, names: Collection[str], page_size: int
) -> Iterator[list[OrderedFact]]:
    """Like `read_facts`, in a child process: one cannot parse both graphs' rows at once."""
    pipe = subprocess.PIPE
    command = [sys.executable, "-P", "-m", __name__]
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, process_group=0
    ) as child:
        assert child.stdin
        assert child.stdout
        try:
            pickle.dump((secrets.hidden(), config, names, page_size), child.stdin)
            child.stdin.flush()
            while (received := pickle.load(child.stdout)) is not None:
                if isinstance(received, GraphferryError):
                    raise received
                if isinstance(received, str):
                    log.warning("%s", received)
                else:
                    yield received
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            raise GraphferryError("The process that was reading its rows has died.") from None
        finally:
            child.kill()


class _ToParent(logging.Handler):
    """Sends the child's pages, warnings and error to its parent, as pickles."""

    def send(self, item: object) -> None:
        with self.lock or nullcontext():
            sys.stdout.buffer.write(pickle.dumps(item))
            sys.stdout.buffer.flush()

    def emit(self, record: logging.LogRecord) -> None:
        self.send(secrets.scrub(record.getMessage()))


def _read_for(
    parent: _ToParent, config: DestinationConfig, names: set[str], page_size: int
) -> None:
    try:
        graph = config.edition_configs.open(rows_per_request=page_size)
        graph.check()
        for facts in read_facts(graph, names, config.jobs):
            parent.send(facts)
        parent.send(None)
    except Exception as error:  # noqa: BLE001
        parent.send(public_class(error)(secrets.scrub(str(error))))


def _main() -> None:
    collect_garbage_seldom()
    hidden, *job = pickle.load(sys.stdin.buffer)
    for secret in hidden:
        secrets.hide(secret)
    logging.getLogger().addHandler(parent := _ToParent())
    Thread(target=_read_for, args=(parent, *job), daemon=True).start()
    sys.stdin.buffer.read()  # Returns when the parent has gone, however it went.
    os._exit(0)


if __name__ == "__main__":
    _main()
