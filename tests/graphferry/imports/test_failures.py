from threading import Barrier, Event

import pytest

from graph_core.errors import ConfigError
from graphferry.imports import Fate, ImportFailedError
from tests.support.pet_service import ADD, DELETE, save_pets, task
from tests.support.proxy import Reply

WITH_STATUS = ADD.replace("count", "items { status { code } }")


def test_a_failure_stops_the_job_and_names_its_documents(pets):
    save_pets("data/a.yaml", "a", "b", "boom", "c", "d")
    with pytest.raises(ImportFailedError):
        pets.load(task(batchSize=2), {"mutation": DELETE})
    assert pets.names == ["a", "b"]
    assert list(map(str, pets.events.failures)) == [
        "[pets] data/a.yaml, documents 3 to 4 (at lines 5 to 7): refused. "
        "The service answered: no such pet."
    ]
    assert len(pets.events.summaries) == 1


@pytest.mark.parametrize("tells_schema", [True, False])
def test_a_failed_status_inside_a_200_reply_is_a_failure(pets, tells_schema):
    pets.tells_schema = tells_schema
    save_pets("data/a.yaml", "a", "bad")
    with pytest.raises(ImportFailedError, match=r"add\.items\.1\.status has code 409"):
        pets.load(task(mutation=WITH_STATUS))
    assert pets.events.failures[0].fate == Fate.UNKNOWN


def test_ignore_errors_goes_on_and_lists_all_that_failed(pets):
    save_pets("data/a.yaml", "a", "boom", "~", "bad", "b", "[", "lost")
    save_pets("data/b.yaml", "c")
    with pytest.raises(ImportFailedError, match="4 failures"):
        pets.load(task(mutation=WITH_STATUS, batchSize=1), ignore_errors=True)
    assert pets.names == ["a", "b", "c"]
    assert [(failure.place, failure.fate) for failure in pets.events.failures] == [
        ("data/a.yaml, document 2 (line 3)", Fate.REFUSED),
        ("data/a.yaml, document 3 (line 5)", Fate.UNSENT),
        ("data/a.yaml, document 4 (line 7)", Fate.UNKNOWN),
        ("the rest of data/a.yaml", Fate.UNSENT),
    ]


@pytest.mark.parametrize(
    ("fault", "fate"),
    [
        (None, Fate.UNKNOWN),
        (Reply(500), Fate.UNKNOWN),
        (Reply(503), Fate.UNKNOWN),
        (Reply(504), Fate.UNKNOWN),
        (Reply(200, b'{"data": {"add'), Fate.UNKNOWN),
        (Reply(200, b"{}"), Fate.UNKNOWN),
        (Reply(200, {"data": {"add": {}}, "errors": [{"message": "half"}]}), Fate.UNKNOWN),
        (Reply(200, {"data": None, "errors": [{"message": "half"}]}), Fate.UNKNOWN),
        (Reply(303, headers={"location": "/graphql"}), Fate.UNKNOWN),
        (Reply(400, {"data": {"add": {}}, "errors": [{"message": "half"}]}), Fate.UNKNOWN),
        (Reply(400, {"data": None, "errors": [{"message": "invalid"}]}), Fate.REFUSED),
        (Reply(400), Fate.REFUSED),
        (Reply(401), Fate.REFUSED),
        (Reply(413), Fate.REFUSED),
    ],
)
def test_what_may_have_run_is_never_repeated(pets, waits, fault, fate):
    save_pets("data/a.yaml", "a")
    pets.on("^mutation", fault, times=1)
    with pytest.raises(ImportFailedError):
        pets.load()
    assert len(pets.mutations) == 1
    assert pets.events.failures[0].fate == fate


@pytest.mark.parametrize(
    ("fault", "idempotent"),
    [
        (Reply(200, {"errors": [{"type": "RATE_LIMITED"}]}), False),
        (Reply(429), False),
        (Reply(503), True),
        (None, True),
    ],
)
def test_what_did_not_run_or_is_idempotent_is_repeated(pets, waits, fault, idempotent):
    save_pets("data/a.yaml", "a")
    pets.on("^mutation", fault, times=2)
    pets.load(task(idempotent=idempotent))
    assert (pets.names, len(waits)) == (["a"], 2)


def test_a_refused_connection_is_tried_again(pets, waits):
    save_pets("data/a.yaml", "a")
    pets.close()
    with pytest.raises(ImportFailedError, match=r"not sent\. Cannot reach"):
        pets.load(check=False)
    assert len(waits) == 2


def test_a_dry_run_tells_a_wrong_key_from_a_guarded_schema(pets):
    save_pets("data/a.yaml", "a")
    pets.on("__schema", Reply(403))
    assert not pets.load(dry_run=True).is_checked
    pets.on("", Reply(401))
    with pytest.raises(ConfigError, match="key was refused"):
        pets.load(dry_run=True)


def test_secrets_that_the_service_quotes_are_hidden(pets):
    save_pets("data/a.yaml", "a")
    pets.on("^mutation", Reply(body={"errors": [{"message": "bad tok-123 and key-456"}]}))
    connection = {"headers": {"Authorization": "Bearer tok-123"}, "api_key": "key-456"}
    with pytest.raises(ImportFailedError, match=r"bad \*{4} and \*{4}"):
        pets.load(connection=connection)
    assert pets.mutations[0].headers["authorization"] == "Bearer tok-123"


def test_files_go_at_once_but_wait_for_after(pets):
    for name in "ab":
        save_pets(f"data/{name}.yaml", name)
    save_pets("other/c.yaml", "c")
    both, overtaken = Barrier(2, timeout=20), Event()

    def delete_slowly(request):
        assert overtaken.wait(20)
        return pets.execute(request)

    def add(request):
        is_free = request.variables["pets"] == [{"name": "c"}]
        if not is_free:
            both.wait()
        reply = pets.execute(request)
        if is_free:
            overtaken.set()
        return reply

    pets.on("deleteAll", delete_slowly)
    pets.on("^mutation", add)
    wipe = {"name": "wipe", "mutation": DELETE}
    tasks = (wipe, task(after="wipe"), task(name="free", src="other"))
    pets.load(*tasks, job={"options": {"concurrency": 4}})
    assert sorted(pets.names) == ["a", "b"]


def test_what_comes_after_a_failed_task_is_not_sent(pets):
    save_pets("data/a.yaml", "a")
    pets.on("deleteAll", Reply(400))
    tasks = ({"name": "wipe", "mutation": DELETE}, task(after="wipe"), task(name="x", after="pets"))
    with pytest.raises(ImportFailedError, match="3 failures"):
        pets.load(*tasks, ignore_errors=True)
    assert pets.pets == []
