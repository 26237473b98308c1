"""Our programs, run as a user runs them, or in this process where that is all a test needs."""

import io
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from destination_graph import destination
from destination_graph.config import DestinationConfig
from graph_core.airbyte import messages as airbyte
from source_graphql import source
from source_graphql.config import SourceConfig
from tests.support.graphs import KEY, decode, encode

BIN = Path(sys.executable).parent
ROOT = Path(__file__).parents[2]
FAROS_SOURCE = "farosai/airbyte-faros-graphql-source"
FAROS_DESTINATION = "farosai/airbyte-faros-destination"


def environment(**more):
    """A value of None takes a variable away."""
    env = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}", "FAROS_API_KEY": KEY}
    env |= {"SRC_API_KEY": None, "DST_API_KEY": None, "FORCE_COLOR": None} | more
    return {name: value for name, value in env.items() if value is not None}


def run(program, *arguments, expect=0, env=None, stdin=b""):
    """Asserts the exit code, unless `expect` is None. Output is text."""
    done = subprocess.run(
        [program, *map(str, arguments)],
        input=stdin,
        capture_output=True,
        env=environment(**env or {}),
        timeout=280,
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert expect in (None, done.returncode), f"exit {done.returncode}\n{done.stderr}"
    return done


def graphferry(*arguments, **options):
    return run("graphferry", *arguments, **options)


def start(*arguments, env=None):
    return subprocess.Popen(
        ["graphferry", *map(str, arguments)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=environment(**env or {}),
        text=True,
    )


def src_flags(graph, connector=FAROS_SOURCE):
    return ["--src", connector, *_dotted("--src", graph.endpoint)]


def dst_flags(graph, connector=FAROS_DESTINATION):
    return ["--dst", connector, *_dotted("--dst.edition_configs", graph.endpoint)]


def _dotted(prefix, values):
    return [word for key, value in values.items() for word in (f"{prefix}.{key}", value)]


def catalog(stream="faros_graph", *, overwrite=False):
    modes = ("full_refresh", "overwrite") if overwrite else ("incremental", "append")
    described = {"name": stream, "json_schema": {}, "supported_sync_modes": [modes[0]]}
    entry = {"stream": described, "sync_mode": modes[0], "destination_sync_mode": modes[1]}
    return {"streams": [entry]}


def record(data, stream="faros_graph"):
    return {"type": "RECORD", "record": {"stream": stream, "emitted_at": 1, "data": data}}


def state(data, **extra):
    return {"type": "STATE", "state": {"data": data}, **extra}


def as_lines(messages):
    return b"".join(encode(message) + b"\n" for message in messages)


@dataclass
class Output:
    messages: list
    code: int = 0

    @classmethod
    def parse(cls, text, code=0):
        return cls([decode(line) for line in text.split("\n") if line], code)

    @property
    def records(self):
        return [m["record"]["data"] for m in self.messages if m["type"] == "RECORD"]

    @property
    def states(self):
        return [m["state"] for m in self.messages if m["type"] == "STATE"]


def read(graph, *, stored=None, overwrite=False, **settings):
    """Runs the source in this process. `stored` is the content of a state file."""
    config = SourceConfig.parse(graph.endpoint | {"result_model": "Flat"} | settings)
    pages = source.read(config, catalog(overwrite=overwrite), stored)
    return Output.parse(as_lines(message for page in pages for message in page).decode())


def write(graph, *inputs, stream="faros_graph", overwrite=False, endpoint=None, **settings):
    """Runs the destination in this process, on Airbyte messages or on records' data."""
    edition = graph.endpoint | (endpoint or {})
    config = DestinationConfig.parse({"edition_configs": edition} | settings)
    messages = (given if "type" in given else record(given, stream) for given in inputs)
    lines, said = airbyte.lines(io.BytesIO(as_lines(messages)), "the input"), io.BytesIO()
    streams = catalog(stream, overwrite=overwrite)
    code = destination.write_messages(config, streams, lines, airbyte.Output(said))
    return Output.parse(said.getvalue().decode(), code)
