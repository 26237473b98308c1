"""Whole copies with both connectors as threads of this process, which is several times quicker."""

import io
import os
import threading
from pathlib import Path

import pytest

import graphferry
from destination_graph import destination
from destination_graph.config import DestinationConfig
from graph_core.airbyte import messages
from graph_core.errors import GraphferryError
from graphferry.runner.mirror import follower
from graphferry.runner.processes.connector import Program
from source_graphql import SourceConfig, source
from tests.support.comparing import _key
from tests.support.graphs import decode, encode

MASK_KEY = "a-long-enough-key-for-a-test-of-masks"


class _Connector(threading.Thread):
    def __init__(self, command, files):
        super().__init__(daemon=True)
        self._command, self._files, self._code = command, decode(encode(files)), 1
        (self._input, self.stdin), (self.stdout, self._output) = _pipe(), _pipe()
        self.stderr = io.BytesIO()
        self.start()

    def run(self):
        with self._input, self._output:
            output = messages.Output(self._output)
            try:
                self._code = self._work(output, self._files["config"], self._files["catalog"])
            except GraphferryError as error:
                output.send(messages.error_trace(error))

    def _work(self, output, config, catalog):
        if self._command == "write":
            lines = messages.lines(self._input, "the input")
            return destination.write(DestinationConfig.parse(config), catalog, lines, output)
        self.stdin.close()
        for page in source.read(SourceConfig.parse(config), catalog, self._files.get("state")):
            output.send(*page)
        return 0

    def wait(self):
        self.join()
        return self._code

    def kill(self):
        pass


def _pipe():
    reading, writing = os.pipe()
    return os.fdopen(reading, "rb"), os.fdopen(writing, "wb")


@pytest.fixture
def mirror(monkeypatch, caplog):
    """Runs `copy --mirror --state`. A few dozen rows are enough to be searched range by range."""
    monkeypatch.setattr(Program, "start", lambda _, __, *job: _Connector(*job))
    monkeypatch.setattr(Program, "start_early", lambda *_: None)
    for name, size in {"_PARTS": 3, "_ROWS_WORTH_A_COUNT": 3, "_ROWS_WORTH_A_SEARCH": 3}.items():
        monkeypatch.setattr(follower, name, size)
    caplog.set_level("INFO")

    def run(src, dst, *, mask=None, **options):
        caplog.clear()
        if mask:
            Path("mask.yaml").write_text(mask)
            options |= {"mask": "mask.yaml", "mask_key": MASK_KEY}
        keys = {"src_api_key": _key(src), "dst_api_key": _key(dst)}
        ends = (getattr(end, "address", end) for end in (src, dst))
        return graphferry.copy(*ends, **{"mirror": True, "state": "state.json"} | keys | options)

    return run


def effects(report):
    """Inserted, updated, deleted, unchanged."""
    totals = report.totals
    assert totals.written == totals.inserted + totals.updated
    return totals.inserted, totals.updated, totals.deleted, totals.unchanged
