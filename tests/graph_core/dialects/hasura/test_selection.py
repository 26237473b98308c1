from datetime import UTC, datetime, timedelta

import pytest

from graph_core.errors import ConfigError
from tests.support.comparing import diff
from tests.support.hasura.copying import copy
from tests.support.hasura.tables import table
from tests.support.programs import read

ITEM = table("item", "id", id="int4", updated_at="timestamptz")
TAG = table("tag", "name", name="text")
LOG = table("log", "", line="text")
LONG_AGO = "2020-01-01T00:00:00+00:00"


def test_views_are_reported(hasura, caplog):
    source = hasura("create table item (id int primary key); create view recent as table item")
    source.seed(item=[{"id": 1}])
    assert [list(data) for data in read(source).records] == [["item"]]
    assert "are not copied: recent." in caplog.text
    caplog.clear()
    read(source, exclude_models=["recent"])
    assert not caplog.text
    with pytest.raises(ConfigError, match="recent is a view"):
        read(source, models_filter=["recent"])
    with pytest.raises(ConfigError, match="recent has no key"):
        read(source, query="{ recent { id } }")


def test_rows_with_no_key_stop_the_run_until_they_are_left_out(hasura):
    source = hasura([ITEM, LOG]).seed(item=[{"id": 1}])
    assert len(read(source).records) == 1
    source.seed(log=[{"line": "x"}])
    with pytest.raises(ConfigError, match=r"log has rows but no primary key.*--exclude-models log"):
        read(source)
    assert len(read(source, exclude_models=["log"]).records) == 1


def test_diff_names_a_table_with_no_key_on_either_side(hasura):
    filled, empty = hasura([ITEM, LOG]).seed(log=[{"line": "x"}]), hasura([ITEM, LOG])
    for ends in ((filled, empty), (empty, filled)):
        said = diff(*ends, expect=2).output
        assert "has no key there" in said or "no primary key" in said
        assert "--exclude-models log" in said


def test_a_unique_column_that_is_never_null_serves_as_the_key(hasura):
    tables = [table("code", "", maybe="text unique", name="text! unique")]
    source, target = hasura(tables).seed(code=[{"name": "a"}, {"name": "b"}]), hasura(tables)
    copy(source, target, page_size=1)
    copy(source, target)
    assert target.dump() == source.dump()


def rerun(source, earlier, **settings):
    return read(source, stored=[earlier.states[-1]], **settings)


def keys(output):
    return [next(iter(row.values())) for data in output.records for row in data.values()]


def test_without_a_cursor_every_run_reads_all(hasura):
    source = hasura([ITEM]).seed(item=[{"id": n, "updated_at": LONG_AGO} for n in (1, 2, 3)])
    first = read(source, page_size=1)
    assert keys(rerun(source, first)) == [1, 2, 3]
    assert keys(read(source, stored=[first.states[1]])) == [1, 2, 3]


def test_a_cursor_reads_what_has_changed_and_all_of_the_tables_that_lack_it(hasura):
    rows = [{"id": n, "updated_at": LONG_AGO} for n in (1, 2)]
    source = hasura([ITEM, TAG]).seed(item=rows, tag=[{"name": "t"}])
    first = read(source, cursor_field="updated_at")
    source.seed(item=[{"id": 0, "updated_at": datetime.now(UTC).isoformat()}])
    second = rerun(source, first, cursor_field="updated_at")
    assert (keys(first), keys(second)) == ([1, 2, "t"], [0, "t"])
    assert keys(rerun(source, second, cursor_field="updated_at")) == ["t"]


def test_a_faros_graph_takes_no_cursor_field(src):
    for version in "v1", "v2":
        with pytest.raises(ConfigError, match=r"cursor_field.*refreshedAt"):
            read(src, cursor_field="createdAt", graphql_api=version)


def test_a_new_row_whose_cursor_is_null_is_read(hasura):
    source = hasura([ITEM]).seed(item=[{"id": 1, "updated_at": datetime.now(UTC).isoformat()}])
    first = read(source, cursor_field="updated_at")
    source.seed(item=[{"id": 2}])
    assert 2 in keys(rerun(source, first, cursor_field="updated_at"))


def test_a_cursor_with_no_zone_may_be_in_one_behind_utc(hasura):
    source = hasura([table("item", "id", id="int4", at="timestamp!")])
    first = read(source.seed(item=[{"id": 1, "at": "2020-01-01T00:00:00"}]), cursor_field="at")
    in_honolulu = datetime.now(UTC).replace(tzinfo=None) - timedelta(hours=10)
    source.seed(item=[{"id": 2, "at": in_honolulu.isoformat()}])
    assert keys(rerun(source, first, cursor_field="at")) == [2]


@pytest.mark.parametrize(
    ("name", "message"),
    [("updatedAt", "Did you mean updated_at"), ("id", "item.id is not a timestamp")],
)
def test_a_cursor_that_cannot_work_is_refused(hasura, name, message):
    with pytest.raises(ConfigError, match=message):
        read(hasura([ITEM]), cursor_field=name)
