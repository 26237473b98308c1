"""The parser remembers the references that it has seen, which must never show."""

from decimal import Decimal

import pytest

from destination_graph import RowParser
from graph_core.errors import RowError
from graph_core.model.schema import Field, Model, Reference, Schema

SCHEMA = Schema(
    {
        "Team": Model("Team", ("uid",), {"uid": Field("uid", "String")}),
        "Desk": Model("Desk", ("uid",), {"uid": Field("uid", "Int")}),
        "User": Model("User", ("team",), {}, {"team": Reference("team", "Team", "teamId")}),
        "Task": Model(
            "Task",
            ("number",),
            {"number": Field("number", "Int")},
            {name.lower(): Reference(name.lower(), name, f"{name}Id") for name in ("User", "Desk")},
        ),
    }
)


def test_a_value_that_is_dropped_from_a_repeated_reference_is_counted_each_time():
    parser = RowParser(SCHEMA, drop_unknown=True)
    for number in range(3):
        row = parser.row("Task", {"number": number, "user": {"team": {"uid": "a", "size": 5}}})
        assert row.values == {"user": (("a",),)}
    assert parser.dropped == {"Team.size": 3}


def test_a_reference_is_not_taken_for_an_earlier_one_that_looks_like_it():
    parser = RowParser(SCHEMA, drop_unknown=False)
    task = {"number": 1, "user": {"team": {"uid": "1"}}, "desk": {"uid": "1"}}
    assert parser.row("Task", task).values == {"user": (("1",),), "desk": (1,)}
    assert parser.row("Task", task | {"desk": {"uid": 1}}).values["desk"] == (1,)
    for uid in (True, Decimal("1.5")):
        with pytest.raises(RowError, match=r"desk\.uid"):
            parser.row("Task", task | {"desk": {"uid": uid}})
