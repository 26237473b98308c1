"""Holds the dialect and its stand-in to what a real Hasura has generated and answered."""

import re

import graphql
import pytest
import yaml

from graph_core.dialects.endpoint import Endpoint
from tests.support.graphs import decode, encode
from tests.support.hasura.copying import copy
from tests.support.hasura.samples import chinook, random_rows
from tests.support.programs import read, write
from tests.support.reference import shared_file

# The cases left out use what no copy sends: nested inserts, `_inc`, `_by_pk`, PostGIS. Or they
# expect no particular reply, or a message in the words of Hasura 1.
EXPECTATIONS = {
    "query/limits": "select_query_article_limit_1 select_query_article_limit_2"
    " select_query_article_limit_null select_query_article_neg_limit_error",
    "query/offset": "select_query_article_offset_1_limit_2 select_query_article_offset_2_limit_1",
    "mutation/custom_schema": "insert_author update_article delete_article",
    "mutation/delete/basic": "article article_returning article_returning_author",
    "mutation/delete/constraints": "author_foreign_key_violation",
    "mutation/enums": "insert_enum_field insert_enum_field_bad_value insert_nullable_enum_field"
    " update_where_enum_field delete_where_enum_field",
    "mutation/insert/basic": "insert_various_postgres_types person_jsonb person_jsonb_array",
    "mutation/insert/constraints": "author_unique_constraint_error"
    " address_not_null_constraint_error",
    "mutation/insert/onconflict": "article_on_conflict_update order_on_conflict_where"
    " article_on_conflict_empty_update_columns article_on_conflict_ignore_constraint",
    "mutation/update/basic": "person_set_details author_empty_set",
}


@pytest.fixture(scope="module")
def real_schema():
    return graphql.build_schema(shared_file("data/hasura-chinook.graphql").read_text())


def test_chinook_copies_exactly_through_the_schema_of_a_real_hasura(hasura, real_schema):
    """The stand-in refuses any request that is not valid in the schema, variables and all."""
    tables = chinook("identity")
    source = hasura(tables, schema=real_schema).seed(**random_rows(tables, 150))
    target = hasura(tables, schema=real_schema)
    copy(source, target, page_size=40, batch=40)
    assert target.dump() == source.dump()
    assert len(target.dump()) == 11

    [(highest,)] = source.database.query('select max("ArtistId") from "Artist"')
    reply = target.graphql(
        "mutation { insert_Artist(objects: {Name: null}) { returning { ArtistId } } }"
    )
    assert reply["data"]["insert_Artist"]["returning"] == [{"ArtistId": highest + 1}]

    pair, track = target.rows("PlaylistTrack")[0], target.rows("Track")[0]["TrackId"]
    write(
        target,
        {"PlaylistTrack__Deletion": {"where": pair}},
        {"Artist__Deletion": {"where": {"ArtistId": highest + 1}}},
        {"Track": {"TrackId": track, "Composer": "someone"}},
    )
    assert pair not in target.rows("PlaylistTrack")
    assert target.rows("Artist") == source.rows("Artist")
    assert target.rows("Track")[0]["Composer"] == "someone"

    hired = {"cursor_field": "HireDate", "models_filter": ["Employee"]}
    again = read(source, stored=[read(source, **hired).states[-1]], **hired)
    assert {data["Employee"]["HireDate"] for data in again.records} == {None}
    assert len(read(source, query="{ Track(limit: 3) { Name Album { Title } } }").records) == 3


def test_the_stand_in_generates_nothing_that_the_real_schema_lacks(hasura, real_schema):
    query = graphql.get_introspection_query()
    ours = graphql.build_client_schema(hasura(chinook("identity")).graphql(query)["data"])
    for name, kind in ours.type_map.items():
        real = real_schema.type_map[name]
        assert getattr(kind, "values", {}).keys() <= getattr(real, "values", {}).keys()
        for field, ours in getattr(kind, "fields", {}).items():
            assert str(ours.type).rstrip("!") == str(real.fields[field].type).rstrip("!")
            for argument, given in getattr(ours, "args", {}).items():
                assert str(given.type) == str(real.fields[field].args[argument].type)


def test_keys_are_found_from_the_real_schema_alone(hasura, real_schema):
    server = hasura(chinook(), schema=real_schema, has_metadata_api=False)
    models = Endpoint.parse(server.endpoint).open().schema.models
    assert {name: model.key for name, model in models.items()} == {t.name: t.key for t in chinook()}


@pytest.mark.parametrize("folder", EXPECTATIONS)
def test_the_stand_in_answers_as_hasuras_own_tests_expect(hasura, folder):
    path = shared_file(f"data/hasura-expectations/graphql_{folder}")
    server = hasura("create table t (id int)", stringifies_numbers="insert/basic" in folder)
    steps = [step for file in sorted(path.glob("*setup.yaml")) for step in _load(file)["args"]]
    for name in EXPECTATIONS[folder].split():
        _set_up(server, steps)
        cases = _load(path / f"{name}.yaml")
        for case in cases if isinstance(cases, list) else [cases]:
            reply, expected = server.graphql(**case["query"]), decode(encode(case["response"]))
            if "errors" in expected:
                assert _gist(reply["errors"][0]) == _gist(expected["errors"][0]), name
            else:
                assert reply == expected, name


def _load(file):
    return yaml.safe_load(file.read_text())


def _gist(error):
    """The code, and the words before a violation's details, which vary with PostgreSQL."""
    return error["extensions"]["code"], error["message"].partition(" violation.")[0] * (
        " violation." in error["message"]
    )


def _set_up(server, steps):
    database = server.database
    database.clear()
    server.entries = {}
    for step in steps:
        given = {"table": step["args"]} if isinstance(step["args"], str) else step["args"]
        name = given.get("table") or given.get("name")
        name = name["name"] if isinstance(name, dict) else name
        if step["type"] == "run_sql":
            # No case that runs here needs PostGIS.
            sql = re.sub(r"(?i)create extension.*|do \$\$[^$]*\$\$;", "select;", given["sql"])
            database.execute(re.sub(r"(?i)geo(graphy|metry)(\(.*\))?", "text", sql))
        elif step["type"] == "insert":
            database.seed(name, given["objects"])
        elif step["type"] == "track_table":
            server.entries[name] = dict(given)
        elif step["type"].endswith("_relationship"):
            using = given["using"]["foreign_key_constraint_on"]
            using = using if isinstance(using, str) else using | {"table": {"name": using["table"]}}
            found = server.entries[name].setdefault(f"{step['type'].removeprefix('create_')}s", [])
            found.append({"name": given["name"], "using": {"foreign_key_constraint_on": using}})
    server.reload()
