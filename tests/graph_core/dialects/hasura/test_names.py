import pytest
from graphql import build_schema

from graph_core.errors import ConfigError
from tests.support.hasura.copying import copy
from tests.support.hasura.tables import table
from tests.support.programs import read, write

TABLES = [
    table("app_user", "user_id", constraint="users_pk", user_id="serial", full_name="text"),
    table(
        "user_tag",
        "user_id tag_name",
        user_id="int4 > app_user.user_id",
        tag_name="text",
        see_also="int4 > app_user.user_id",
    ),
]
ROWS = {
    "app_user": [{"user_id": n, "full_name": None if n == 3 else f"user {n}"} for n in (1, 2, 3)],
    "user_tag": [{"user_id": n, "tag_name": tag, "see_also": 2} for n in (1, 2) for tag in "ab"],
}
CUSTOM = {
    "app_user": {
        "computed_fields": [{"name": "initials"}],
        "configuration": {
            "custom_name": "Person",
            "custom_column_names": {"user_id": "key"},
            "column_config": {"full_name": {"custom_name": "label"}},
            "custom_root_fields": {"select": "people", "insert": "hire", "delete": "dismiss"},
        },
    }
}


@pytest.mark.parametrize(
    ("options", "deletion"),
    [
        ({"settings": CUSTOM}, {"Person__Deletion": {"where": {"label": None}}}),
        *(
            ({"is_camel_case": True} | more, {"AppUser__Deletion": {"where": {"fullName": None}}})
            for more in ({}, {"version": (2, 11)}, {"renames_all": True})
        ),
    ],
)
def test_tables_copy_and_delete_under_their_own_names(hasura, options, deletion):
    source, target = hasura(TABLES, **options).seed(**ROWS), hasura(TABLES, **options)
    write(
        target,
        *reversed(read(source, page_size=3).records),
        endpoint={"community_graphql_batch_size": 2},
    )
    assert target.dump() == source.dump()
    write(target, deletion)
    assert target.rows("app_user", "user_id") == [(1,), (2,)]


@pytest.mark.parametrize("has_metadata_api", [True, False])
def test_a_renamed_scalar_is_still_a_time(hasura, has_metadata_api):
    tables = [table("log_line", "id", id="int8", updated_at="timestamptz!")]
    options = {"is_camel_case": True, "renames_all": True, "has_metadata_api": has_metadata_api}
    source = hasura(tables, **options).seed(log_line=[{"id": 1, "updated_at": "2020-01-01"}])
    first = read(source, cursor_field="updatedAt")
    second = read(source, cursor_field="updatedAt", stored=[first.states[-1]])
    assert (len(first.records), second.records) == (1, [])


def test_a_query_on_a_custom_root_gives_rows_of_its_table(hasura):
    source = hasura(TABLES, settings=CUSTOM).seed(**ROWS)
    target = hasura(TABLES, settings=CUSTOM)
    query = "{ people(where: {key: {_gt: 1}}, order_by: {key: asc}) { key label } }"
    copy(source, target, page_size=1, reading={"query": query, "result_model": "Nested"})
    assert target.rows("app_user") == ROWS["app_user"][1:]


def test_a_table_that_is_tracked_but_not_served_is_an_error(hasura):
    source = hasura(TABLES)
    source.entries["app_user"]["configuration"] = {"custom_name": "gone"}
    with pytest.raises(ConfigError, match=r"tracks public\.app_user but does not serve it"):
        read(source)
    source.customization = {"root_fields": {"namespace": "main"}}
    with pytest.raises(ConfigError, match="root field namespace"):
        read(source)


def test_tables_of_another_database_that_cannot_be_queried_are_an_error(hasura):
    source = hasura(TABLES)
    source.other_sources = [{"name": "m", "kind": "mssql", "tables": [{"table": "order"}]}]
    with pytest.raises(ConfigError, match="tracks 3 tables, but graphferry can query only 2"):
        read(source)


def test_a_function_that_returns_a_tables_rows_is_not_taken_for_the_table(hasura):
    arguments = "(distinct_on: [column!] where: test limit: Int order_by: [order!]): [tag!]!"
    sdl = f"""type tag {{ name: String! }} enum column {{ name }} enum direction {{ asc }}
        input text {{ _gt: String }} input test {{ _and: [test!] name: text }}
        input order {{ name: direction }} type more {{ tags{arguments} }}
        type Query {{ a_few{arguments} tag{arguments} tag_by_pk(name: String!): tag }}"""
    tags = [table("tag", "name", name="text")]
    source = hasura(tags, schema=build_schema(sdl), has_metadata_api=False)
    assert read(source.seed(tag=[{"name": "a"}])).records == [{"tag": {"name": "a"}}]

    nested = build_schema(sdl + "extend type Query { shop: more }")
    with pytest.raises(ConfigError, match="root field namespace shop"):
        read(hasura(tags, schema=nested, has_metadata_api=False))


def test_a_column_that_is_not_served_is_an_error(hasura):
    source = hasura(TABLES).seed(**ROWS)
    source.entries["app_user"]["configuration"] = {"custom_column_names": {"full_name": "gone"}}
    with pytest.raises(ConfigError, match="does not show the column full_name of app_user"):
        read(source)


def test_a_table_with_a_column_that_graphql_lacks_can_be_left_out(hasura):
    source = hasura(
        """create table legacy (id int primary key, "Unit Price" int);
        insert into legacy values (1);
        create table t (id int primary key); insert into t values (1)"""
    )
    with pytest.raises(ConfigError, match="does not show the column Unit Price of legacy"):
        read(source)
    assert read(source, exclude_models=["legacy"]).records == [{"t": {"id": 1}}]
