"""What becomes of a row that the API refuses, or whose outcome is unknown."""

import random
from contextlib import closing, suppress
from pathlib import Path
from threading import Barrier

import pytest

from destination_graph import packed_models
from destination_graph.mutate.journal import Journal
from graph_core.errors import ConfigError, GraphferryError, RowError, ServerError
from graph_core.model.schema import Field, Model, Schema
from tests.support.graphs import decode
from tests.support.pet_service import ADD, ADD_NAMED, ADD_ONE
from tests.support.programs import state
from tests.support.proxy import Reply

REGISTER = "mutation ($pets: [Pet!]!) { register(pets: $pets) { count } }"
SKIP = {"invalid_record_strategy": "SKIP", "rejects_file": "rejects.jsonl"}
THROTTLED = {"errors": [{"message": "Throttled", "extensions": {"code": "THROTTLED"}}]}
PETS = Model("Pet", ("name",), {"name": Field("name", "String")}, is_plain=True)
KEYED = {"source_models": packed_models(Schema({"Pet": PETS}))}


def rejected():
    lines = map(decode, Path("rejects.jsonl").read_bytes().splitlines())
    return [line["record"]["data"]["Pet"]["name"] for line in lines]


def test_a_payloads_error_stops_the_run_and_the_next_goes_on(api):
    with pytest.raises(RowError, match=r'(?s)name "bad".* is refused.*a bad name.*the 1 row'):
        api.write("a", "bad", "c")
    assert api.names == ["a"]
    api.write("a", "b", "c")
    assert api.names == ["a", "b", "c"]


@pytest.mark.parametrize("mutation", [ADD_ONE, ADD_NAMED, REGISTER])
def test_skipped_rows_go_to_the_rejects_file(api, mutation):
    assert api.write("a", "bad", "boom", "c", mutation=mutation, **SKIP).code == 3
    assert (api.names, rejected()) == (["a", "c"], ["bad", "boom"])


def test_a_batch_that_was_refused_whole_is_halved_to_find_the_row(api):
    api.write(*"abc", "boom", *"def", mutation=ADD, mutation_batch_size=100, **SKIP)
    assert (api.names, rejected()) == ([*"abcdef"], ["boom"])


def test_a_batch_that_failed_in_part_is_in_doubt_unless_it_is_idempotent(api):
    with pytest.raises(ServerError, match=r'(?s)may or may not.*"a".*"bad".*"c"'):
        api.write("a", "bad", "c", mutation=REGISTER)
    assert api.names == ["a", "c"]
    api.write("a", "bad", "c", mutation=REGISTER, idempotent=True, **SKIP)
    assert rejected() == ["bad"]


@pytest.mark.parametrize("fault", [None, Reply(500), Reply(504), Reply(200, b'{"data": {"a')])
@pytest.mark.parametrize(("answer", "names"), [("resend", "abc"), ("skip", "ac")])
def test_a_row_in_doubt_waits_for_the_users_answer(api, fault, answer, names):
    api.on("^mutation", fault, after=1, times=1)
    with pytest.raises(ServerError, match=r'may or may not have been written:\n  Pet \(name "b"'):
        api.write(*"abc", **SKIP)
    with pytest.raises(ConfigError, match=r'(?s)name "b".*--unknown skip'):
        api.write(*"abc")
    assert len(api.mutations) == 2
    api.write(*"abc", unknown=answer)
    assert api.names == list(names)


@pytest.mark.parametrize(
    ("fault", "idempotent"),
    [
        (Reply(429), False),
        (Reply(200, THROTTLED), False),
        (Reply(503), True),
        (None, True),
    ],
)
def test_what_did_not_run_or_is_idempotent_is_repeated(api, fault, idempotent):
    api.on("^mutation", fault, times=2)
    api.write("a", idempotent=idempotent)
    assert api.names == ["a"]


def test_a_refused_key_is_no_fault_of_a_row(api):
    api.on("^mutation", Reply(401), times=1)
    with pytest.raises(ConfigError, match="401"):
        api.write("a", **SKIP)
    assert list(Path().iterdir()) == []


def test_a_state_is_confirmed_only_after_the_rows_before_it(api, monkeypatch):
    confirmed = []
    monkeypatch.setattr(
        "graph_core.airbyte.messages.Output.send",
        lambda _, *said: confirmed.extend(
            (m["state"]["data"], api.names) for m in said if m["type"] == "STATE"
        ),
    )
    with pytest.raises(RowError):
        api.write("a", state(1), "b", "boom", state(2), mutation=ADD, idempotent=True)
    assert confirmed == [(1, ["a"])]


def test_a_changed_row_is_sent_again_only_if_that_is_safe(api):
    older, newer = ({"Pet": {"name": "a", "age": age}} for age in (1, 2))
    api.write(older, older, **KEYED)
    with pytest.raises(RowError, match="sent before with other values"):
        api.write("b", newer, mutation=ADD_ONE, **KEYED)
    api.write(newer, idempotent=True, **KEYED)
    assert api.names == ["a", "b", "a"]


def test_jobs_send_rows_side_by_side(api):
    together = Barrier(3, timeout=20)
    api.on("^mutation", lambda request: (together.wait(), api.execute(request))[1])
    api.write(*"abc", jobs=3)
    assert sorted(api.names) == [*"abc"]


@pytest.mark.parametrize("seed", range(4))
def test_every_row_arrives_once_however_often_the_run_fails(api, seed):
    """Rows have no key here, and some are identical."""
    chance = random.Random(seed)
    names = [chance.choice("abcdefgh") for _ in range(12)]
    settings = {"mutation": chance.choice([ADD, ADD_ONE]), "mutation_batch_size": 3}
    answer = "stop"
    for _ in range(3):
        has_run = chance.random() < 0.5
        api.on("^mutation", api.run_then_cut if has_run else None, after=chance.randrange(3))
        with suppress(ServerError):
            api.write(*names, state(1), unknown=answer, **settings)
        api.clear()
        answer = "skip" if has_run else "resend"
    assert api.write(*names, state(1), unknown=answer, **settings).states == [{"data": 1}]
    assert api.names == names


def test_a_journal_is_private_and_never_replaces_another_file(api):
    Path("notes").write_text("Remember the milk, and a good deal more besides.")
    with pytest.raises(ConfigError, match="not a database"):
        api.write("a", journal_file="notes")
    with closing(Journal("sent")), pytest.raises(GraphferryError, match="another run"):
        api.write("a")
    api.write("a")
    assert (api.names, Path("sent").stat().st_mode & 0o777) == (["a"], 0o600)
    assert Path("notes").read_text().startswith("Remember")
