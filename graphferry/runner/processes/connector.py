"""The interface of a connector, and connectors that run as local processes."""

import logging
import shlex
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from threading import Thread
from typing import IO, Any, Literal, Protocol

from graph_core.errors import ConfigError
from graphferry.runner.processes.workspace import Workspace

log = logging.getLogger(__name__)

Side = Literal["source", "destination"]
FAROS_SOURCE = "farosai/airbyte-faros-graphql-source"
FAROS_DESTINATION = "farosai/airbyte-faros-destination"


class Child(Protocol):
    """A running connector."""

    @property
    def stdin(self) -> IO[bytes] | None: ...
    @property
    def stdout(self) -> IO[bytes] | None: ...
    @property
    def stderr(self) -> IO[bytes] | None: ...
    def wait(self) -> int: ...
    def kill(self) -> None: ...


class Connector(Protocol):
    """An Airbyte source or destination that can be started, as a process or in a container."""

    @property
    def name(self) -> str: ...

    @property
    def is_ours(self) -> bool:
        """If so, the runner can answer `spec`, `check` and `discover` without starting it."""

    def __hash__(self) -> int: ...

    def start(self, workspace: Workspace, command: str, files: Mapping[str, Any]) -> Child:
        """Runs a command. `files` has the values of options such as `config`, passed as files."""


@dataclass(frozen=True)
class Program:
    """A connector that runs as a local process."""

    name: str
    argv: tuple[str, ...]
    is_ours: bool = False
    variables: frozenset[str] = frozenset()
    """Those that the user has named for it."""

    def start(self, workspace: Workspace, command: str, files: Mapping[str, Any]) -> Child:
        argv, arguments = (*self.argv, command), workspace.file_arguments(files)
        return workspace.start(argv, arguments, with_input=command == "write", own=self.variables)

    def start_early(self, workspace: Workspace, command: str) -> None:
        workspace.start_early((*self.argv, command), self.variables)


# -P keeps a folder in the user's working directory from standing in for one of our packages.
SOURCE = Program("source-graphql", (sys.executable, "-P", "-m", "source_graphql"), True)
DESTINATION = Program("destination-graph", (sys.executable, "-P", "-m", "destination_graph"), True)
OURS = {"source": SOURCE, "destination": DESTINATION}


def local_program(name: str) -> Program:
    """Parses a connector's name of the form `exec:COMMAND`."""
    try:
        argv = tuple(shlex.split(name.removeprefix("exec:")))
    except ValueError as error:
        raise ConfigError(f"The command after exec: is invalid: {error}.") from None
    if not argv:
        raise ConfigError("exec: needs a command, as in exec:./my-source.")
    return Program(name, argv)


def show_stderr(child: Child, tag: str) -> Thread:
    """Logs each line of a child's standard error, from a thread."""

    def relay(stream: IO[bytes]) -> None:
        with stream:
            while line := stream.readline(1 << 20):
                log.info("[%s] %s", tag, line.decode(errors="replace").rstrip())

    thread = Thread(target=relay, args=(child.stderr,), daemon=True)
    thread.start()
    return thread


def describe_exit(code: int) -> str:
    return f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
