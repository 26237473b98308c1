import json
import os
import stat
from pathlib import Path
from string import Template

import pytest

from graph_core.airbyte.progress import LastWrite
from graph_core.errors import ConfigError, GraphferryError
from graphferry.runner.state.file import Place, Saved, StateFile
from graphferry.runner.state.lock import locked
from tests.support.faults import LONG_AGO, add_old_users, in_id_order, uids
from tests.support.programs import graphferry, read
from tests.support.proxy import Reply

PATH = Path("state.json")


def opened():
    file = StateFile(PATH, Saved(Place("a", "a"), Place("b", "b"), "shape"))
    file.load()
    return file


def of_stream(name, value):
    stream = {"stream_descriptor": {"name": name}, "stream_state": value}
    return {"type": "STREAM", "stream": stream}


GLOBAL = {"type": "GLOBAL", "global": {"shared_state": {"lsn": 2**70}, "stream_states": []}}


@pytest.mark.parametrize(
    ("confirmed", "given_back"),
    [
        (
            [of_stream("A", 1), of_stream("B", 5), of_stream("A", 2)],
            [of_stream("A", 2), of_stream("B", 5)],
        ),
        ([{"data": {"at": 1}}, {"type": "LEGACY", "data": {"at": 2}}], {"at": 2}),
        ([GLOBAL | {"global": {}}, GLOBAL | {"sourceStats": {"recordCount": 1}}], [GLOBAL]),
        ([{"data": ["a", "list"]}, of_stream("A", 1)], [of_stream("A", 1)]),
    ],
)
def test_every_kind_of_state_comes_back_in_the_next_run(confirmed, given_back):
    for state in confirmed:
        opened().confirm(state)

    assert opened().saved.state == given_back
    assert stat.S_IMODE(PATH.stat().st_mode) == 0o600


def test_a_save_that_fails_halfway_leaves_the_old_file(monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    opened().confirm({"data": {"at": 1}})
    before = PATH.read_bytes()
    monkeypatch.setattr(os, "fsync", full_disk)

    with pytest.raises(GraphferryError, match=r"Cannot save state\.json: No space"):
        opened().confirm({"data": {"at": 2}})

    assert PATH.read_bytes() == before


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_of_the_faros_tools_is_taken_as_it_is(encoding):
    PATH.write_text('{"format": "base64/gzip",\r\n "data": "H4s="}\r\n', encoding)

    assert opened().saved.state == {"format": "base64/gzip", "data": "H4s="}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"format": "graphferry-state", "version": 2}', "version 2.*Upgrade"),
        ('{"format": "graphferry-state", "version": 1}', "damaged.*Delete it"),
        ('{"format": "graphferry-st', "not valid JSON.*Delete it"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_the_way_out(content, cause):
    PATH.write_text(content)

    with pytest.raises(ConfigError, match=cause):
        opened()


def test_two_runs_cannot_share_a_file_under_any_name(src, dst):
    add_old_users(src, 1)
    Path("link.json").symlink_to(PATH)

    with locked(PATH):
        refused = graphferry("copy", src.address, dst.address, "--state", "link.json", expect=1)

    assert "Another run is using link.json" in refused.stderr
    assert dst.rows("vcs_User") == []


def test_what_is_not_a_regular_file_is_never_replaced(src, dst):
    os.mkfifo(PATH)

    refused = graphferry("copy", src.address, dst.address, "--state", PATH, expect=1)

    assert "not a regular file" in refused.stderr
    assert PATH.is_fifo()


def test_a_file_that_is_no_state_is_kept_though_the_run_would_start_afresh(src, dst):
    add_old_users(src, 1)
    PATH.write_text('{"graph": "production"}')

    refused = graphferry("copy", src.address, dst.address, "--state", PATH, expect=1)

    assert "name another with --state" in refused.stderr
    assert PATH.read_text() == '{"graph": "production"}'


def test_a_version_1_file_is_read_and_written_back_unchanged(src, proxy_to):
    add_old_users(src, 4)
    src.insert("org_Team", {"uid": "old", "refreshedAt": LONG_AGO}, {"uid": "new"})
    proxy = proxy_to(src)
    proxy.on("/users/me", Reply(body={"tenantId": "local:source"}))
    # A digest that changes costs a second read and misleads nobody, so those are filled in.
    models = read(src, compress_state=False).states[-1]["data"]["models"]
    literal = Template(Path(__file__).with_name("version_1.json").read_text()).substitute(
        {name: progress["signature"] for name, progress in models.items()},
        second_id=sorted(src.column("vcs_User", "id"))[1],
    )
    PATH.write_text(literal)

    file = StateFile(PATH, Saved(Place("a", "local:source"), Place("b", "local:copy"), "d19b2121"))
    assert file.load() is None
    rest = read(proxy.graph, stored=file.saved.state, compress_state=False)
    file.saved.source = Place("/backups/monday.db", "local:source")
    file.saved.destination = Place("/graphs/staging.db", "local:copy")
    file.confirm(rest.states[0])

    assert uids(rest.records) == ["new", *sorted(in_id_order(src)[2:])]
    assert file.saved.last_writes == {"vcs_User": LastWrite("feed", LONG_AGO)}
    assert PATH.read_text() != literal  # It has been written again, in another layout.
    assert json.loads(PATH.read_text()) == json.loads(literal)
