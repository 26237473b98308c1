"""Values that Hasura's GraphQL shows inexactly."""

from decimal import Decimal
from pathlib import Path

import pytest

from graph_core.errors import ConfigError, GraphferryError
from tests.support.comparing import totals
from tests.support.hasura.copying import MASK_KEY, command, copy
from tests.support.hasura.random_types import SETUP, VALUES
from tests.support.hasura.samples import COMMUNITY
from tests.support.migrations import migrate
from tests.support.programs import read, write

DOCUMENTS = "create table doc (id int primary key, needed jsonb not null, maybe jsonb)"
NULLS = "insert into doc values (1, 'null', 'null'), (2, '1', null)"
PLACES = """create table place (id int primary key, at geometry, near geography);
create function same() returns trigger language plpgsql as 'begin return new; end';
create trigger same before insert on place for each row execute function same()"""


def test_every_value_of_every_type_goes_through_a_backup(pair):
    tables, rows = [SETUP], []
    for n, (kind, texts) in enumerate(VALUES.items()):
        tables.append(f"create table t{n} (id serial primary key, v {kind})")
        rows += (f"insert into t{n} (v) values ($v${text}$v$), (null)" for text in texts)
    source, target = pair(";".join(tables), ";".join(rows))
    command("copy", source, "backup.db", "--verify")
    command("copy", "backup.db", target, "--verify")
    assert target.dump() == source.dump()
    assert len(target.dump()) == len(VALUES)


def test_json_null_and_sql_null_stay_apart(pair):
    source, target = pair(DOCUMENTS, NULLS)
    command("copy", source, "backup.db")
    command("copy", "backup.db", target)
    assert target.dump() == {"doc": [("(1,null,null)",), ("(2,1,)",)]}
    target.database.execute("update doc set maybe = case when maybe is null then 'null'::jsonb end")
    assert totals(source, target) == (0, 0, 2)


@pytest.mark.parametrize(
    ("shape", "as_graphql_shows_it"),
    [
        ("SRID=4326;POINT(0.12345678901234568 51.5)", "SRID=4326;POINT(0.123456789012346 51.5)"),
        ("POINT(1 2)", "SRID=4326;POINT(1 2)"),
        ("SRID=4326;LINESTRING M (0 0 1, 1 1 2)", "SRID=4326;LINESTRING(0 0, 1 1)"),
    ],
)
def test_a_shape_arrives_exactly_and_diff_sees_the_difference(pair, shape, as_graphql_shows_it):
    rows = "insert into place values (1, '{0}', '{0}')"
    source, target = pair(PLACES, rows.format(shape), rows.format(as_graphql_shows_it))
    assert totals(source, target) == (0, 0, 1)
    copy(source, target)
    assert target.dump() == source.dump()


def test_a_value_that_json_can_hold_is_plain_json_in_a_record(hasura):
    source = hasura(
        """create table t (id int primary key, at geometry, doc json, grid int[], ratio real);
        insert into t values (1, 'SRID=4326;POINT(1 2)', '{"b":1,"a":2}', '{{1},{2}}', 0.1)"""
    )
    [row] = (data["t"] for data in read(source).records)
    assert row.pop("at")["coordinates"] == [1, 2]
    assert row == {"id": 1, "doc": {"b": 1, "a": 2}, "grid": [[1], [2]], "ratio": Decimal("0.1")}


def test_a_transform_sees_into_a_literal_and_changes_only_what_it_names(pair):
    source, target = pair(
        "create table t (id int primary key, a json, b json, name text, at geometry, z jsonb)",
        """insert into t values (1, '{"name":  "x"}', null, null, 'POINT M (1 2 3)', 'null')""",
    )
    moved = '{"t": $merge([data.t, {"b": data.t.a, "a": {"n": 1}, "name": data.t.a.name}])}'
    copy(source, target, jsonata_expression=moved, jsonata_mode="OVERRIDE")
    assert target.database.query(
        "select a::text, b::text, name, st_asewkt(at), z::text from t"
    ) == [('{"n":1}', '{"name":  "x"}', "x", "POINTM(1 2 3)", "null")]


def test_a_mask_reaches_into_a_literal(pair):
    source, target = pair(
        "create table t (id int primary key, doc json, mails text[])",
        """insert into t values (1, '{"mail": "ann@x", "n": 1}', '[0:0][1:1]={{ann@x}}'),
          (2, '{"mail": "ann@x", "mail": null}', null), (3, 'null', null)""",
    )
    copy(source, target, mask="t: {doc.mail: email, mails: email}", mask_key=MASK_KEY)
    assert "ann" not in str(target.dump())
    assert target.database.query("select doc ->> 'n', doc is null from t order by id") == [
        ("1", False), (None, False), (None, False)
    ]  # fmt: skip


def test_a_query_reads_its_own_rows_exactly_and_refuses_to_change_nested_ones(pair):
    tables = f"{DOCUMENTS}; create table note (id int primary key, about int references doc)"
    source, target = pair(tables, f"{NULLS}; insert into note values (1, 1)")
    copy(
        source,
        target,
        reading={"query": "{ doc { id needed ...More } } fragment More on doc { maybe }"},
    )
    assert target.dump()["doc"] == source.dump()["doc"]
    with pytest.raises(ConfigError, match=r"selects doc\.maybe inside another row"):
        read(source, query="{ note { id doc { maybe } } }")
    assert read(source, query="{ note { doc { id } } }").records == [{"note": {"doc": {"id": 1}}}]


def test_a_key_that_graphql_cannot_show_is_refused(hasura):
    source = hasura("create table t (id jsonb primary key); insert into t values ('1'), ('null')")
    with pytest.raises(ConfigError, match=r"t\.id is part of the key"):
        read(source)


def test_keys_that_the_database_rounds_as_it_shows_them_stop_the_run(hasura):
    rows = "create table t (id float8 primary key); insert into t values (0.30000000000000004), (1)"
    with pytest.raises(GraphferryError, match="extra_float_digits"):
        read(hasura(rows, session="set extra_float_digits = 0"))


@pytest.mark.parametrize(
    ("kind", "value"),
    [("jsonb", "null"), ("json", "{}"), ("geometry", "POINT(1 2)"), ("int[]", "[0:0]={1}"),
     ("jsonb[]", "{1}"), ("hstore", "a=>b")],
)  # fmt: skip
def test_without_sql_they_are_refused_by_name(hasura, kind, value):
    table = f"create table t (id int primary key, v {kind}, fine jsonb, list int[])"
    source = hasura(
        f"{table}; insert into t values (1, null, '[null]', '{{{{1}},{{2}}}}')",
        has_metadata_api=False,
    )
    assert len(read(source).records) == 1
    source.database.execute(f"update t set v = '{value}'")
    with pytest.raises(ConfigError, match=r"values of t\.v, "):
        read(source)


def test_a_json_null_of_a_faros_model_arrives_or_is_refused(hasura, reference):
    source, target = hasura(COMMUNITY), hasura(COMMUNITY)
    source.database.execute("""insert into "vcs_Organization" (uid, type) values ('a', 'null')""")
    copy(source, target)
    assert target.database.query('select type::text from "vcs_Organization"') == [("null",)]
    with pytest.raises(GraphferryError, match=r"Field type: .* such as a JSON null"):
        copy(source, reference.graph())


@pytest.mark.parametrize(
    ("kind", "value"),
    [("real", Decimal("0.123456789")), ("real[]", [Decimal("0.123456789")]), ("varchar(2)", "ab "),
     ("time(0)", "01:02:03.4"), ("date", "2024-01-02T03:00:00"),
     ("timestamp", "2024-01-02T03:00:00+01:00"), ("numeric(3,1)[]", [Decimal("1.25")]),
     ("float8", 2**53 + 1), ("float8", Decimal("0.12345678901234567890")), ("time", "01:02+03"),
     ("money", Decimal("1.239")), ("date[]", ["2024-01-02T03:00:00+00:00"])],
)  # fmt: skip
def test_a_column_that_would_change_a_value_gets_none(hasura, kind, value):
    target = hasura(f"create table t (id int primary key, v {kind})")
    with pytest.raises(GraphferryError, match=r"t\.v is .* would change the value"):
        write(target, {"t": {"id": 1, "v": value}})
    assert target.dump() == {}


ROLES = """create table role (value text primary key); insert into role values ('admin');
create table held (who int, role text references role, also text references role,
  primary key (role, who));
create function same() returns trigger language plpgsql as 'begin return new; end';
create trigger same before insert on held for each row execute function same()"""


def test_an_enum_table_under_graphql_default_keeps_its_own_spelling(pair):
    rows = """insert into role values ('read_only');
        insert into held values (1, 'admin', 'read_only'), (2, 'read_only', null)"""
    options = {"is_camel_case": True, "settings": {"role": {"is_enum": True}}}
    source, target = pair(ROLES, rows, "insert into held values (3, 'admin', null)", **options)
    assert source.graphql("{ held(limit: 1) { role } }")["data"] == {"held": [{"role": "ADMIN"}]}
    Path("subset.yaml").write_text("Held: {role: {_eq: admin}}")
    command("copy", source, target, "--subset", "subset.yaml")
    assert target.rows("held", "who", "also") == [(1, "read_only"), (3, None)]
    target.reload()
    command("copy", source, target, "--mirror", "--verify")
    assert target.dump() == source.dump()


def test_a_migration_through_a_file_keeps_literals(pair):
    source, target = pair(
        "create table t (id int primary key, a jsonb, b json, at geometry, tags hstore, n int[])",
        """insert into t values (1, 'null', '{"b":  1}', 'POINT M (1 2 3)', 'a=>b', null),
          (2, null, 'null', 'SRID=4326;POINT(1 2)', null, '{1}')""",
    )
    ends = [
        {"platform": "graph", "address": end.address, "api_key": end.secret, "model": "t"}
        for end in (source, target)
    ]
    file = {"platform": "filesystem", "path": "t", "fileformat": "parquet"}
    migrate(ends[0], file)
    migrate(file, ends[1], verifymigration=True)
    assert target.dump() == source.dump()
    source.database.execute("update t set n = '[0:0]={1}'")
    assert "The column n has an array" in migrate(ends[0], file | {"path": "u"}, fails=True).error


def test_text_keeps_its_leading_zeros_or_is_refused(hasura):
    with pytest.raises(GraphferryError, match="starts with a zero"):
        write(hasura("create table t (id int primary key)"), {"t": {"id": "00501"}})


def test_a_domain_with_no_scale_takes_the_sources_digits(pair):
    tables = "create domain amount as numeric; create table t (id int primary key, v amount)"
    source, target = pair(tables, "insert into t values (1, 1.50)", "insert into t values (1, 1.5)")
    copy(source, target)
    assert target.dump() == {"t": [("(1,1.50)",)]}


def test_a_transform_gives_no_column_the_literal_of_another(pair):
    source, target = pair(
        "create table t (id int primary key, a json, b json, c json, d text[])",
        """insert into t values (1, '{"a": 1}', '{"a":1}', '["x", "y"]', '{x,y}')""",
    )
    copy(source, target, jsonata_expression="data", jsonata_mode="OVERRIDE")
    assert target.dump() == source.dump()


def test_redaction_reaches_into_a_literal(pair):
    source, target = pair(
        "create table t (id int primary key, doc json, name citext)",
        r"""insert into t values (1, '{"to":  "ann\u0040x.example"}', 'ann@x.example')""",
    )
    copy(source, target, redact_fields_map={"t": ["doc", "name"]})
    assert target.rows("t", "doc", "name") == [({"to": "EMAIL_ADDRESS"}, "EMAIL_ADDRESS")]
