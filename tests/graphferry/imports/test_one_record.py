"""Mutations that take one record, and not a list."""

from pathlib import Path

import pytest

from graphferry.imports import Fate, ImportFailedError, Service, run_job
from tests.support.pet_service import ADD_NAMED, ADD_ONE, ADD_WRAPPED, save, save_pets, task
from tests.support.postgraphile import Database, PostGraphile
from tests.support.proxy import Reply

INLINE = "mutation { addOne(input: {pet: ${resource_list}}) { count } }"
LIST_INSIDE = "mutation ($input: PetList!) { addList(input: $input) { count } }"


@pytest.mark.parametrize(
    ("mutation", "requests"),
    [(ADD_ONE, 2), (ADD_WRAPPED, 2), (ADD_NAMED, 2), (INLINE, 2), (LIST_INSIDE, 1)],
)
def test_the_variables_decide_how_records_are_sent(pets, mutation, requests):
    save("data/a.yaml", "{name: 1.10, age: 007}\n---\n{name: b, age: 2}")
    report = pets.load(task(mutation=mutation, batchSize=50))
    assert pets.pets == [{"name": "1.10", "age": 7}, {"name": "b", "age": 2}]
    assert (report.sent_records, len(pets.mutations)) == (2, requests)


def test_variables_are_filled_by_name_without_a_schema(pets):
    pets.tells_schema = False
    save_pets("data/a.yaml", "a")
    pets.load(task(mutation=ADD_NAMED))
    assert pets.pets == [{"name": "a", "age": 1}]


@pytest.mark.parametrize(
    ("text", "said"), [("{name: a, agee: 1}", "Did you mean age?"), ("age: 1", "lacks name")]
)
def test_a_record_that_does_not_fit_the_variables_stops_the_job(pets, text, said):
    save("data/a.yaml", f"name: fine\n---\n{text}")
    with pytest.raises(ImportFailedError, match=said):
        pets.load(task(mutation=ADD_NAMED))
    assert pets.mutations == []


@pytest.mark.parametrize("mutation", [ADD_ONE, ADD_NAMED])
def test_a_refused_record_is_sent_again_by_a_resumed_job(pets, mutation):
    save_pets("data/a.yaml", "a", "bad", "c")
    with pytest.raises(ImportFailedError, match=r"document 2 \(line 3\): refused"):
        pets.load(task(mutation=mutation), resume=Path("resume"))
    save_pets("data/a.yaml", "a", "b", "c")
    pets.load(task(mutation=mutation), resume=Path("resume"))
    assert pets.names == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("error", "fate"),
    [
        ({"message": "duplicate key", "path": ["addOne"]}, Fate.REFUSED),
        ({"message": 'null value in column "timeout"', "path": ["addOne"]}, Fate.REFUSED),
        ({"message": "permission denied", "path": ["addOne", "count"]}, Fate.UNKNOWN),
        ({"message": "upstream request timeout", "path": ["addOne"]}, Fate.UNKNOWN),
        ({"path": ["addOne"], "extensions": {"code": "INTERNAL_SERVER_ERROR"}}, Fate.UNKNOWN),
        (None, Fate.REFUSED),
    ],
)
def test_only_an_error_of_the_call_itself_shows_that_it_did_not_run(pets, error, fate):
    save_pets("data/a.yaml", "a")
    pets.on("^mutation", Reply(200, {"data": {"addOne": None}, "errors": error and [error]}))
    with pytest.raises(ImportFailedError):
        pets.load(task(mutation=ADD_ONE))
    assert pets.events.failures[0].fate == fate


@pytest.mark.outside
@pytest.mark.parametrize(("version", "key"), [(4, "id"), (5, "rowId")])
def test_it_seeds_postgraphile_with_every_digit(pets, version, key):
    table = "create table pet (id bigint primary key, name text not null, price numeric)"
    server = PostGraphile(version, Database(f"seeded{version}", table))
    server.database.sql("truncate pet")
    rows = [("9007199254740993", "007", "0.12345678901234567890123"), ("2", "no", "1.50")]
    documents = (f"{key}: {i}\nname: {name}\nprice: {price}\n" for i, name, price in rows)
    save("data/pets.yaml", "---\n".join(documents))
    text = "mutation ($input: CreatePetInput!) { createPet(input: $input) { clientMutationId } }"
    job = pets.job(task(mutation=text))

    run_job(job, Service(server.url))
    assert server.database.sql("select id::text, name, price::text from pet order by name") == rows
    with pytest.raises(ImportFailedError, match=r"document 1 \(line 1\): refused"):
        run_job(job, Service(server.url))
