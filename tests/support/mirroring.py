"""Whole copies with both connectors as threads of this process, which is several times quicker."""

from pathlib import Path

import pytest

import graphferry
from destination_graph.config import DestinationConfig
from graphferry.runner.mirror import follower
from graphferry.runner.processes.connector import Program
from graphferry.runner.processes.threads import InProcess
from source_graphql import SourceConfig
from tests.support.comparing import _key

MASK_KEY = "a-long-enough-key-for-a-test-of-masks"


def _as_a_thread(_, workspace, command, files):
    if command == "read":
        config = SourceConfig.parse(files["config"])
        graph = config.open(rows_per_request=config.rows_per_page)
    else:
        graph = DestinationConfig.parse(files["config"]).open()
    return InProcess(command, graph).start(workspace, command, files)


@pytest.fixture
def mirror(monkeypatch, caplog):
    """Runs `copy --mirror --state`. A few dozen rows are enough to be searched range by range."""
    monkeypatch.setattr(Program, "start", _as_a_thread)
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
