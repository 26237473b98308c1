import io
import sys
from pathlib import Path
from subprocess import PIPE, Popen
from types import SimpleNamespace

import pytest

from graph_core.errors import ConfigError, GraphferryError, RowError, ServerError
from graphferry.runner.tracker import Tracker
from graphferry.runner.transfer import Pipe
from tests.support.faults import ERRORS, WRITE, user_record
from tests.support.graphs import encode
from tests.support.programs import as_lines, catalog, record


@pytest.mark.parametrize(
    ("settings", "row", "kind"),
    [
        ({"jobs": "many"}, user_record("a"), ConfigError),
        ({}, user_record("a", name=5), RowError),
        ({}, user_record("a"), ServerError),
    ],
)
def test_our_connector_s_error_keeps_its_class(dst, proxy_to, settings, row, kind):
    proxy = proxy_to(dst)
    proxy.on(WRITE, ERRORS)
    Path("config").write_bytes(encode({"edition_configs": proxy.graph.endpoint} | settings))
    Path("catalog").write_bytes(encode(catalog()))
    Path("input").write_bytes(as_lines([record(row)]))
    write = [sys.executable, "-m", "destination_graph", "write"]
    write += ["--config", "config", "--catalog", "catalog"]
    ours = SimpleNamespace(graph=dst, is_dry_run=False)
    prepared = SimpleNamespace(run=SimpleNamespace(stream_prefix=""), source=ours, destination=ours)
    pipe = Pipe(prepared, None, Tracker())

    source = Popen(["cat", "input"], stdout=PIPE)
    destination = Popen(write, stdin=PIPE, stdout=PIPE, stderr=PIPE)
    with pytest.raises(GraphferryError) as raised:
        pipe.to_destination(source, destination, io.BytesIO())

    assert type(raised.value) is kind
