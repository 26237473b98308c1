import base64
import gzip
import hashlib

import pytest

from graph_core.errors import ConfigError
from tests.support.faults import add_old_users, uids, user
from tests.support.graphs import encode
from tests.support.programs import read

JUNE_2024 = 1717200000000
QUERY = "{ vcs_User { uid } }"


def compressed(content):
    return {"format": "base64/gzip", "data": base64.b64encode(gzip.compress(content)).decode()}


def with_progress(**progress):
    return {"version": 1, "models": {"vcs_User": progress}}


@pytest.mark.parametrize("pack", [lambda state: state, lambda state: compressed(encode(state))])
@pytest.mark.parametrize("query", [None, QUERY])
def test_the_state_of_faros_source_is_read_with_a_lookback(src, pack, query):
    add_old_users(src, 2)
    src.insert("vcs_User", user("late", refreshedAt="2024-05-31T23:59:00Z"), user("new"))
    name = hashlib.md5(query.encode()).hexdigest() if query else "vcs_User"
    stored = pack({"faros_graph": {name: {"refreshedAtMillis": JUNE_2024}}})

    assert uids(read(src, stored=stored, query=query).records) == ["late", "new"]


@pytest.mark.parametrize("compress", [True, False])
def test_our_state_comes_back_through_old_and_new_runners(src, compress):
    add_old_users(src, 2)
    last = read(src, compress_state=compress).states[-1]
    per_stream = {"type": "STREAM", "stream": last["stream"]}

    assert ("format" in last["data"]) == compress
    for stored in (last["data"], [per_stream], [{"data": last["data"]}]):
        assert read(src, stored=stored).records == []


@pytest.mark.parametrize("stored", [{}, [], {"faros_graph": {}}, compressed(b"{}")])
def test_an_empty_state_reads_everything(src, stored):
    assert add_old_users(src, 2) == uids(read(src, stored=stored).records)


def test_the_state_of_another_graph_is_refused(src, dst):
    with pytest.raises(ConfigError, match=r"belongs to another graph.*Delete the state"):
        read(dst, stored=read(src).states[-1:])


def test_a_state_that_cannot_be_read_is_refused_with_its_cause(src):
    causes = {
        "its format is zip": {"format": "zip", "data": ""},
        "Not a gzipped file": {"format": "base64/gzip", "data": "aGVsbG8="},
        "expands to over 16 MiB": compressed(b" " * (17 << 20)),
        "nested more than 200": compressed(b"[" * 100_000),
        "its version is 2": {"version": 2},
        "not the state of a graph source": {"issues": {"updated": 5}},
        "lacks its start": with_progress(ranges=[{}]),
        "timezone": with_progress(cursor="2024-01-01T00:00:00"),
        "recent": with_progress(recent="not hex"),
    }
    for cause, stored in causes.items():
        with pytest.raises(ConfigError, match=f"{cause}.*Delete the state"):
            read(src, stored=stored)
