import json
from pathlib import Path

import jsonschema
import pytest

from graph_core.errors import ConfigError
from graphferry.migrations.job import job_file
from graphferry.migrations.platforms import registered
from graphferry.migrations.syntax import placeholders
from tests.support.programs import ROOT
from tests.support.reference import shared_file

SCHEMA = jsonschema.Draft202012Validator(
    json.loads((ROOT / "specs/migration-job.json").read_text())
)
CSV = {"platform": "filesystem", "path": "in.csv", "fileformat": "csv"}
OUT = {"platform": "filesystem", "path": "out", "fileformat": "json"}
A, B = CSV | {"alias": "a"}, CSV | {"alias": "b"}


def checked(**keys):
    return job_file.check(job_file.as_document({"destination": OUT} | keys, "job"), "job")


def with_sql(query):
    return {"sources": [A, B], "sql": {"query": query}}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"source": CSV, "verifymigrations": True}, "Did you mean verifymigration?"),
        ({"source": CSV | {"fileFormat": "csv"}}, "source: there is no key fileFormat. Did you"),
        ({"source": CSV | {"platform": "postgresql"}}, "Did you mean postgres?"),
        ({"source": CSV | {"platform": "neo4j"}}, "no platform neo4j. There are cassandra, "),
        ({"source": {"platform": "console"}}, "console cannot be a source"),
        ({"source": CSV | {"fileformat": "ods"}}, "ods is not supported"),
        ({"source": CSV, "destination": OUT | {"savemode": "Overwite"}}, "Did you mean Overwrite?"),
        ({}, "source or sources is required"),
        ({"sources": [A, B]}, "several sources need sql"),
        ({"source": CSV, "sql": {"query": "select 1"}}, "each source needs an alias"),
        (with_sql("select 1") | {"source": CSV | {"alias": "A"}}, "two sources have the alias a"),
        (with_sql("select * from a left join b on a.id=b.id\nwhere b.id=null"), "line 2.*IS NULL"),
        (with_sql("select * from a where NULL != id"), "Write IS NOT NULL"),
        (with_sql("select * from a where not id = null"), "Write IS NULL"),
        (with_sql("select 'a from a"), "never closed"),
        (with_sql("drop table a"), "must be a SELECT"),
        ({"source": CSV | {"path": "inlineexpr{{select 1"}}, "no }} to close it"),
        (
            {"source": CSV, "destination": {"platform": "console"}, "verifymigration": "true"},
            "cannot read console back",
        ),
    ],
)
def test_a_fault_is_named_before_anything_connects(keys, message):
    with pytest.raises(ConfigError, match=message.replace("?", r"\?")):
        checked(**keys)


@pytest.mark.parametrize("platform", sorted(registered().keys() - {"console", "email", "memory"}))
def test_savemode_on_any_source_is_refused(platform):
    with pytest.raises(ConfigError, match="savemode belongs in the destination"):
        checked(source={"platform": platform, "savemode": "Overwrite"})


@pytest.mark.parametrize(
    ("role", "platform", "keys"),
    [
        ("source", "s3", {"groupbyfields": "a"}),
        ("source", "elastic", {"mappingid": "id"}),
        ("source", "influxdb", {"fields": ["a"]}),
        ("source", "cassandra", {"sparkoptions": {"spark.cassandra.output.TTL": 5}}),
        ("destination", "filesystem", {"schema": "id INT"}),
        ("destination", "sftp", {"sparkoptions": {"skipRows": 1}}),
        ("destination", "postgres", {"primarykey": "id"}),
        ("destination", "sqlite", {"timeprecision": "ms"}),
        ("destination", "elastic", {"esoptions": {"es.query": "?q=a"}}),
    ],
)
def test_a_key_of_the_other_end_is_refused(role, platform, keys):
    (key,) = keys
    with pytest.raises(ConfigError, match=rf"{role}: {key}\S* belongs in the (?!{role})"):
        checked(**{"source": CSV, role: {"platform": platform} | keys})


@pytest.mark.parametrize(
    "query",
    [
        "select '= null' from a -- = null",
        "select * from a where id <=> null",
        "select * from a where (id is null) = flag or id is not null = flag;",
        "with c as (select * from a) select * from c",
    ],
)
def test_a_sound_query_passes(query):
    assert checked(**with_sql(query)).migrations[0].sql.query == query


def test_flags_and_numbers_may_be_text_and_comments_go_anywhere():
    job = checked(
        source=CSV | {"Comment_path": "${NOT_SET}", "delimiter": None},
        parallelmigrations="true",
        migration_failure_threshold="3",
        comment="inlineexpr{{",
    )
    assert (job.parallelmigrations, job.migration_failure_threshold) == (True, 3)


def test_a_key_given_twice_is_refused_unless_nothing_depends_on_it():
    Path("a.json").write_text('{"comment": "a", "comment": "b", "migrations": 1, "migrations": 1}')
    assert job_file.read("a.json") == {"comment": "b", "migrations": 1}
    Path("a.json").write_text('{"destination": {"savemode": "Append", "savemode": "Overwrite"}}')
    with pytest.raises(ConfigError, match="the key savemode twice"):
        job_file.read("a.json")


def test_the_schema_for_editors_takes_the_examples_and_notices_a_misspelt_key():
    for path in (ROOT / "examples/migrations").glob("*-*.json"):
        SCHEMA.validate(job_file.read(path))
    misspelt = {"migrations": [{"source": CSV | {"delimeter": ";"}, "destination": OUT}]}
    with pytest.raises(jsonschema.ValidationError, match="delimeter"):
        jsonschema.validate(misspelt, SCHEMA.schema)


def test_a_job_may_point_to_another_but_not_in_a_circle():
    Path("a.json").write_text(json.dumps({"jsoninputfile": {"path": "b.json"}, "no_of_retries": 5}))
    Path("b.json").write_text(json.dumps({"source": CSV, "destination": OUT}))
    pointer = {"jsoninputfile": {"path": "a.json"}}
    job = job_file.check(pointer, "job")
    assert (job.no_of_retries, job.migrations[0].source.path) == (5, "in.csv")
    Path("b.json").write_text(json.dumps(pointer))
    with pytest.raises(ConfigError, match=r"leads back to a\.json"):
        job_file.check(pointer, "job")


@pytest.mark.parametrize(
    ("text", "filled"),
    [
        ("inlineexpr{{a}}-inlineexpr{{b}}", "A-B"),
        ("inlineexpr{{x${v}}}", "X<V>"),
        ('{"n":inlineexpr{{a}}}', '{"n":A}'),
        ("$${v} ${v} $v {{v}}", "${v} <v> $v {{v}}"),
        ('inlineexprforjdbc{{"sql":"inlineexpr{{a}}"}}', 'inlineexprforjdbc{{"sql":"A"}}'),
        ('{"a":{"b":"${again}"}}', '{"a":{"b":"inlineexpr{{${v}}}"}}'),
    ],
)
def test_expressions_are_filled_once_from_the_inside_out(text, filled):
    def variable(name):
        return "inlineexpr{{${v}}}" if name == "again" else f"<{name}>"

    assert placeholders.fill(text, {"$": variable, "inlineexpr": str.upper}) == filled


@pytest.mark.outside
def test_every_sample_of_datapull_passes_the_check():
    samples = sorted(shared_file("data/datapull-samples").glob("*.json"))
    jobs = [job_file.check(job_file.read(path), path.name) for path in samples]
    assert sum(len(job.migrations) for job in jobs) == 22
    for path in samples:
        SCHEMA.validate(job_file.read(path))


@pytest.mark.outside
def test_the_delta_job_of_the_guide_is_refused_until_it_says_is_null():
    guide = shared_file("guides/datapull.txt").read_text()
    text = guide[guide.index("\n{") : guide.index("\n}") + 2]
    with pytest.raises(ConfigError, match="Write IS NULL"):
        job_file.check(json.loads(text), "delta")
    assert job_file.check(json.loads(text.replace("=null", " is null")), "delta")
