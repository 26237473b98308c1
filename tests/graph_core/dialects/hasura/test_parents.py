import random
from pathlib import Path

import pytest

from destination_graph.write import orphans
from graph_core.errors import GraphferryError
from tests.support.faults import failed_write
from tests.support.graphs import decode
from tests.support.hasura.copying import copy, counted
from tests.support.hasura.samples import chinook, random_rows
from tests.support.hasura.tables import table
from tests.support.programs import read, state, write

STAFF = [
    table("person", "id", id="int4", name="text!", boss="int4 > person.id"),
    table("desk", "id", id="int4", owner="int4! > person.id"),
]
ONE_BY_ONE = {"community_graphql_batch_size": 1}


def person(number, boss, name="n"):
    return {"person": {"id": number, "name": name, "boss": boss}}


def test_parents_are_read_first(hasura):
    source = hasura(chinook()).seed(**random_rows(chinook(), 2))
    order = list(dict.fromkeys(name for data in read(source).records for name in data))
    for child in chinook():
        assert all(order.index(parent) <= order.index(child.name) for _, parent, _ in child.links)


@pytest.mark.parametrize("seed", range(2))
def test_rows_in_any_order_arrive(hasura, seed):
    source = hasura(chinook()).seed(**random_rows(chinook(), 6, seed))
    records = read(source).records
    random.Random(seed).shuffle(records)
    output = write(
        target := hasura(chinook()), *records, endpoint={"community_graphql_batch_size": 20}
    )
    assert target.dump() == source.dump()
    assert counted(output, "written") == len(records)


def test_rows_that_refer_to_each_other_arrive_with_batches_too_small_for_them(hasura):
    target = hasura(STAFF)
    write(target, person(1, 2), person(2, 3), person(3, 1), person(4, 4), endpoint=ONE_BY_ONE)
    assert target.rows("person", "id", "boss") == [(1, 2), (2, 3), (3, 1), (4, 4)]


def test_a_circle_too_large_for_one_statement_is_refused(hasura, monkeypatch):
    monkeypatch.setattr(orphans, "MAX_ROWS_TOGETHER", 2)
    with pytest.raises(GraphferryError, match="3 rows, some of person, refer to one another"):
        write(hasura(STAFF), person(1, 2), person(2, 3), person(3, 1), endpoint=ONE_BY_ONE)


def test_a_long_chain_from_its_far_end_takes_few_requests(hasura):
    target = hasura(STAFF)
    chain = [person(n, n + 1) for n in range(300)] + [person(300, None)]
    write(target, *chain, endpoint={"community_graphql_batch_size": 100})
    assert len(target.rows("person")) == 301
    assert len(target.requests) < 25


def test_a_foreign_key_may_name_several_columns_or_a_unique_one(hasura):
    tables = [
        table("seat", "row number", row="text", number="int4", code="text unique"),
        table(
            "a_ticket",
            "id",
            id="int4",
            row="text",
            seat="int8",
            spare="text > seat.code",
            links=[(("seat", "row"), "seat", ("number", "row"))],
        ),
    ]
    source = hasura(tables).seed(
        seat=[{"row": "A", "number": 1, "code": "x"}, {"row": "B", "number": 1, "code": "y"}],
        a_ticket=[{"id": 1, "row": "A", "seat": 1, "spare": "y"}, {"id": 2, "row": "Z"}],
    )
    write(target := hasura(tables), *reversed(read(source).records), endpoint=ONE_BY_ONE)
    assert target.dump() == source.dump()


def test_a_child_waits_though_the_server_hides_the_databases_errors(hasura):
    target = hasura(STAFF, shows_internal_errors=False)
    target.database.execute(
        """create function same() returns trigger language plpgsql as 'begin return new; end';
        create trigger same before insert on person for each row execute function same()"""
    )
    write(target, person(1, 2), person(2, None), endpoint=ONE_BY_ONE)
    assert target.rows("person", "id", "boss") == [(1, 2), (2, None)]


def test_a_later_write_to_a_waiting_row_wins(hasura):
    target = hasura(STAFF)
    records = person(1, 2, "old"), person(1, None, "new"), person(2, None)
    write(target, *records, endpoint=ONE_BY_ONE)
    assert target.rows("person", "name", "boss") == [("new", None), ("n", None)]


def test_a_parent_is_never_made_up(hasura):
    source = hasura(STAFF).seed(person=[{"id": 7, "name": "n"}], desk=[{"id": 1, "owner": 7}])
    target = hasura(STAFF)
    with pytest.raises(GraphferryError, match=r'desk \{"id":1\}.* refers to person \{"id":7\}'):
        copy(source, target, reading={"models_filter": ["desk"]})
    assert target.dump() == {}


def test_orphans_and_their_children_can_be_skipped(hasura):
    target = hasura(STAFF)
    records = person(1, 9), person(2, 1), person(3, 4), person(4, None)
    output = write(target, *records, invalid_record_strategy="SKIP", rejects_file="bad.jsonl")
    assert (output.code, target.rows("person", "id")) == (3, [(3,), (4,)])
    saved = (decode(line)["record"]["data"] for line in Path("bad.jsonl").read_text().splitlines())
    assert list(saved) == list(records[:2])


def test_no_state_is_confirmed_past_a_waiting_row(hasura):
    failure = {"type": "TRACE", "trace": {"type": "ERROR", "error": {"message": "lost"}}}
    messages = person(1, None), state({"at": 1}), person(2, 3), state({"at": 2}), failure
    output = failed_write(hasura(STAFF), "lost", *messages, jobs=1)
    assert output.states == [{"data": {"at": 1}}]


def test_waiting_rows_are_stored_before_the_next_table_and_states_flow_again(hasura):
    target = hasura(STAFF)
    desk = {"desk": {"id": 1, "owner": 1}}
    messages = person(1, 2), state({"at": 1}), person(2, None), desk, state({"at": 2})
    output = write(target, *messages, state({"at": 3}), jobs=1)
    assert [found["data"]["at"] for found in output.states] == [2, 3]
    assert sum('into "public"."desk"' in str(body) for *_, body in target.requests) == 1
