from dataclasses import replace
from datetime import datetime, timedelta

import pytest

import graphferry
from graph_core.errors import ConfigError, RowError
from graph_core.model.schema import Constraints, Field, ForeignKey, Model
from tests.destination_graph.privacy.test_mask_wildcards import SECRET, mask_file
from tests.support.programs import write
from tests.support.schema import model, schema_of

TASKS = schema_of(
    model("task", "uid", uid="String", openedAt="timestamptz", closedAt="timestamptz", log="jsonb")
)
MASK = {"mask": '"*": {"*At": shift, "log[].on": shift}', "mask_key": SECRET}
OPENED, CLOSED = "2024-02-29T23:30:00.000001+00:00", "2024-03-31T01:00:00+00:00"


def times(graph):
    rows = graph.rows("task", "uid openedAt closedAt")
    return {row.pop("uid"): [*map(datetime.fromisoformat, row.values())] for row in rows}


def test_each_row_moves_by_its_own_days_and_keeps_its_intervals(new_graph, tmp_path):
    source, target = new_graph(TASKS), new_graph(TASKS)
    rows = [{"uid": str(n), "openedAt": OPENED, "closedAt": CLOSED} for n in range(30)]
    source.insert("task", *(row | {"log": [{"on": "2024-02-29"}]} for row in rows))
    write(
        target,
        *({"task": row} for row in source.rows("task", "uid openedAt closedAt log origin")),
        **MASK,
    )
    [opened, closed] = times(source)["0"]
    moves = {opened - first for first, _ in times(target).values()}
    assert len(moves) > 25
    assert moves <= {timedelta(days) for days in range(1, 366)}
    assert {last - first for first, last in times(target).values()} == {closed - opened}
    assert all(r["log"][0]["on"] == r["openedAt"][:10] for r in target.rows("task", "log openedAt"))
    (tmp_path / "mask.yaml").write_text(MASK["mask"])
    keys = {"src_api_key": source.key, "dst_api_key": target.key, "mask_key": SECRET}
    found = graphferry.diff(source.address, target.address, mask=tmp_path / "mask.yaml", **keys)
    assert (found.equal, found.matching) == (True, 30)


def test_an_update_and_epoch_milliseconds_move_as_the_row_does(new_graph):
    graph = new_graph(TASKS)
    update = {"where": {"uid": "a"}, "mask": ["closedAt"], "patch": {"closedAt": 1709251200000}}
    write(
        graph,
        {"task": {"uid": "a", "openedAt": "2024-03-01T01:00:00+01:00"}},
        {"task__Update": update},
        **MASK,
    )
    assert times(graph) == {"a": [datetime.fromisoformat("2024-02-04T00:00Z")] * 2}


def test_an_endless_time_stays_and_a_text_that_is_no_date_is_withheld(new_graph):
    graph = new_graph(TASKS)
    write(graph, {"task": {"uid": "a", "log": [{"on": "infinity"}, {"on": "9999-12-31"}]}}, **MASK)
    assert graph.column("task", "log") == [[{"on": "infinity"}, {"on": "9999-12-31"}]]
    for text in ("2024-01-31 with Ann", "2024-02-30"):
        with pytest.raises(RowError, match="`shift` takes a date") as caught:
            write(graph, {"task": {"uid": "a", "log": [{"on": text}]}}, **MASK)
        assert text not in str(caught.value)


DAY = Field("day", "date")
PLAIN = Model("t", ("id",), {"id": Field("id", "Int"), "day": DAY}, is_plain=True)
PARTITIONED = replace(DAY, constraints=Constraints(is_partition_key=True))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"key": ("id", "day")}, "part of a key"),
        ({"unique": (("day",),)}, "unique index"),
        ({"foreign_keys": (ForeignKey(("day",), "t", ("day",)),)}, "foreign key"),
        ({"cursor_field": "day"}, "is the cursor"),
        ({"fields": PLAIN.fields | {"day": PARTITIONED}}, "partition"),
        ({"fields": PLAIN.fields | {"day": Field("day", "Int")}}, "takes dates"),
    ],
)
def test_a_date_that_others_depend_on_is_not_shifted(change, message):
    with pytest.raises(ConfigError, match=message):
        mask_file("t: {day: shift}", schema_of(replace(PLAIN, **change)))
