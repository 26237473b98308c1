import pytest

from graph_core.errors import GraphferryError
from tests.support.comparing import totals
from tests.support.hasura.copying import mirror
from tests.support.hasura.tables import table
from tests.support.programs import read, write

TABLES = [
    table("shelf", "room number", room="text", number="int4", code="text unique"),
    table("book", "id", id="int4", shelf_code="text > shelf.code", sequel="int4 > book.id"),
]
ROWS = {
    "shelf": [{"room": r, "number": n, "code": f"{r}{n}"} for r in "ab" for n in (1, 2)],
    "book": [
        {"id": 1, "shelf_code": "a1", "sequel": 2},
        {"id": 2, "shelf_code": "b2", "sequel": 1},
        {"id": 3, "shelf_code": "b2", "sequel": None},
    ],
}


def test_a_deletion_finds_rows_by_any_column(hasura):
    target = hasura(TABLES).seed(**ROWS)
    wheres = ("book", {"id": 3}), ("shelf", {"room": "a", "number": 2}), ("book", {"id": 9})
    write(target, *({f"{name}__Deletion": {"where": where}} for name, where in wheres))
    assert target.rows("book", "id") == [(1,), (2,)]
    assert target.rows("shelf", "code") == [("a1",), ("b1",), ("b2",)]


def test_a_row_that_others_refer_to_stays(hasura):
    target = hasura(TABLES).seed(**ROWS)
    with pytest.raises(GraphferryError, match="Rows of book refer to it"):
        write(target, {"shelf__Deletion": {"where": {"room": "a"}}}, max_delete=2)
    assert len(target.rows("shelf")) == 4


def test_an_overwrite_deletes_nothing_where_rows_have_no_origin(hasura, caplog):
    source = hasura(TABLES).seed(shelf=ROWS["shelf"][:1])
    target = hasura(TABLES).seed(**ROWS)
    before = target.dump()
    write(target, *read(source, overwrite=True).messages, overwrite=True)
    assert target.dump() == before
    assert "removes no rows of book, shelf" in caplog.text


def test_a_mirror_spares_the_rows_written_and_what_they_need(hasura):
    source = hasura(TABLES).seed(shelf=ROWS["shelf"], book=ROWS["book"][2:])
    target = hasura(TABLES, row_cap=1).seed(**ROWS)
    assert totals(source, target) == (0, 2, 0)
    mirror(source, target)
    assert (target.rows("book", "id"), totals(source, target)) == ([(3,)], (0, 0, 0))

    mirror(hasura(TABLES), target, {"models_filter": ["shelf"]}, max_delete=3)
    assert (target.rows("book", "id"), target.rows("shelf", "code")) == ([(3,)], [("b2",)])


def test_a_mirror_removes_a_cycle_across_tables(hasura):
    tables = [
        table("team", "id", id="int4", name="text!", lead="int4 > person.id"),
        table("person", "id", id="int4", team="int4! > team.id"),
    ]
    rows = {"team": [{"id": 1, "name": "a", "lead": 7}], "person": [{"id": 7, "team": 1}]}
    target = hasura(tables).seed(**rows)
    mirror(hasura(tables), target)
    assert target.rows("team") == target.rows("person") == []
