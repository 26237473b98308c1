"""Runs our connectors as threads of the runner, on the graphs that it has open.

A watch does so, and a mirror that has the keys of an earlier one. They mostly copy a few rows, and
two processes would take longer to start and to ask for the schemas again.
"""

import logging
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from threading import Thread
from typing import IO, Any

import destination_graph
import source_graphql
from graph_core import exact_json
from graph_core.airbyte import messages
from graph_core.dialects.interface import Graph
from graph_core.errors import explain
from graph_core.exact_json import JsonObject
from graphferry.runner.processes.connector import Child
from graphferry.runner.processes.workspace import Workspace

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class InProcess:
    """Our source or destination, for one `read` or `write` of an open graph."""

    name: str
    graph: Graph
    is_ours: bool = True

    def start(self, workspace: Workspace, command: str, files: Mapping[str, Any]) -> Child:
        given = exact_json.decode(exact_json.encode(files))  # As a process would read them.
        work = {"read": _read, "write": _write}[command]
        running = _Running(partial(work, self.graph, given), self.graph)
        workspace.threads.append(running.thread)
        return running


def _read(graph: Graph, files: JsonObject, _: IO[bytes], output: messages.Output) -> int:
    config = source_graphql.SourceConfig.parse(files["config"])
    for page in source_graphql.read(config, files["catalog"], files.get("state"), graph):
        output.send(*page)
    return 0


def _write(graph: Graph, files: JsonObject, given: IO[bytes], output: messages.Output) -> int:
    config = destination_graph.DestinationConfig.parse(files["config"])
    lines = messages.lines(given, "the input")
    return destination_graph.write_messages(config, files["catalog"], lines, output, graph)


class _Running:
    """A thread with the pipes and the exit code of a process."""

    def __init__(self, work: Callable[[IO[bytes], messages.Output], int], graph: Graph) -> None:
        (given, self.stdin), (self.stdout, said) = _pipe(), _pipe()
        self.stderr = BytesIO()  # Its logs go straight to the runner's.
        self._graph, self._code = graph, 1
        self.thread = Thread(target=self._run, args=(work, given, said), daemon=True)
        self.thread.start()

    def wait(self) -> int:
        self.thread.join()
        return self._code

    def kill(self) -> None:
        """Closes the graph, unless the work has succeeded. No thread can then reach the server."""
        if self._code not in (0, messages.EXIT_SKIPPED):
            self._graph.close()

    def _run(
        self, work: Callable[[IO[bytes], messages.Output], int], given: IO[bytes], said: IO[bytes]
    ) -> None:
        output = messages.Output(said)
        with suppress(BrokenPipeError), given, said:
            try:
                self._code = work(given, output)
            except BrokenPipeError:
                raise
            except Exception as error:
                log.debug("A connector failed.", exc_info=True)
                output.send(messages.error_trace(explain(error)))


def _pipe() -> tuple[IO[bytes], IO[bytes]]:
    reading, writing = os.pipe()
    return os.fdopen(reading, "rb", 1 << 16), os.fdopen(writing, "wb", 1 << 16)
