"""The two connectors in a shell pipe, with no runner between them."""

import json
from pathlib import Path

import pytest

from tests.support.programs import Output, as_lines, catalog, record, run, state

ANN, BOB = ({"vcs_User": {"source": "Git", "uid": uid}} for uid in ("ann", "bob"))


def files(name, config):
    Path(f"{name}.json").write_text(json.dumps(config))
    Path("catalog.json").write_text(json.dumps(catalog()))
    return ["--config", f"{name}.json", "--catalog", "catalog.json"]


def write(graph, lines, expect=0):
    arguments = files("dst", {"edition_configs": graph.endpoint})
    return run("destination-graph", "write", *arguments, stdin=lines, expect=expect)


def test_the_sources_output_is_the_destinations_input(src, dst):
    src.insert("vcs_User", ANN["vcs_User"] | {"name": "a\u2028b"})
    emitted = run("source-graphql", "read", *files("src", src.endpoint)).stdout
    confirmed = write(dst, emitted.encode()).stdout
    assert dst.dump() == src.dump()
    assert Output.parse(confirmed).states == Output.parse(emitted).states


def test_input_as_windows_saves_it_is_read_the_same(dst):
    lines = as_lines([record(ANN), record(BOB)]).replace(b"\n", b"\r\n\r\n")
    write(dst, b"\xef\xbb\xbf" + lines.rstrip())
    assert dst.column("vcs_User", "uid") == ["ann", "bob"]


@pytest.mark.parametrize(
    "broken", [b'{"type":"RECORD","rec', b"[1]", b'{"type":"RECORD"}', b"\xff"]
)
def test_no_state_is_confirmed_past_a_broken_line(dst, broken):
    before, after = [record(ANN), state({"n": 1})], [record(BOB), state({"n": 2})]
    done = write(dst, as_lines(before) + broken + b"\n" + as_lines(after), expect=1)
    assert "Line 3 of the input is not an Airbyte message" in done.stderr
    assert Output.parse(done.stdout).states == [{"data": {"n": 1}}]
    assert dst.column("vcs_User", "uid") == ["ann"]
