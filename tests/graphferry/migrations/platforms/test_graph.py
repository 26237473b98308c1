import pickle
import random
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from itertools import product
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from graph_core.dialects.endpoint import Endpoint
from graph_core.errors import ConfigError, GraphferryError
from graphferry.migrations.arrow import values
from graphferry.migrations.job import job_file
from graphferry.migrations.rows import LocalRows, scan_of
from tests.support import migrations
from tests.support.comparing import compared
from tests.support.faults import ERRORS, LONG_AGO, WRITE, user
from tests.support.graphs import KEY, decode
from tests.support.hasura import samples
from tests.support.hasura.server import serve as serve_hasura
from tests.support.hasura.tables import table as plain_table
from tests.support.migrations import AWKWARD, NESTED, end, memory, migrate, table_of
from tests.support.random_graphs import random_row, random_schema
from tests.support.schema import model, schema_of
from tests.support.v1 import sample
from tests.support.v1.server import V1Server

ACME = {"source": "Git", "uid": "acme"}
API = {"name": "api", "organization": ACME}
TEXT, INSTANT = pa.string(), pa.timestamp("us", "UTC")
USER_KEY = pa.struct({"source": TEXT, "uid": TEXT})
REPOSITORY_KEY = pa.struct({"name": TEXT, "organization": USER_KEY})


def at(graph, model="", **keys):
    key = graph.endpoint.get("api_key") or graph.endpoint["hasura_admin_secret"]
    keys.setdefault("max_retries", 0)  # Or a failed read's last request would outlive its test.
    return {"platform": "graph", "address": graph.address, "api_key": key, "model": model, **keys}


def files(path, fileformat="parquet"):
    return {"platform": "filesystem", "path": path, "fileformat": fileformat}


def through_files(source, target, models, fileformat="parquet", **keys):
    for name in models:
        migrate(at(source, name), files(name, fileformat))
        migrate(files(name, fileformat), at(target, name), **keys)


def pull(number, **more):
    return {"number": number, "repository": API, **more}


def refusal(rows, destination):
    return migrate(memory(rows), destination, fails=True).error


@pytest.fixture
def v1_server(stack):
    return stack.enter_context(closing(V1Server()))


@pytest.fixture
def hasura(stack):
    return lambda tables: serve_hasura(stack, tables)


def test_an_empty_model_has_the_columns_of_its_schema(src):
    assert table_of(at(src, "vcs_PullRequest")).schema == pa.schema(
        {
            "number": pa.int32(),
            "repository": REPOSITORY_KEY,
            "title": TEXT,
            "labels": pa.list_(TEXT),
            "state": values.JSON,
            "createdAt": INSTANT,
            "author": USER_KEY,
            "origin": TEXT,
            "isPhantom": pa.bool_(),
        }
    )


@pytest.mark.parametrize(("seed", "fileformat"), [(2, "parquet"), (3, "csv")])
def test_a_random_graph_comes_back_equal_from_files(new_graph, seed, fileformat):
    rng, known = random.Random(seed), {}
    schema = random_schema(rng)
    source, target = new_graph(schema), new_graph(schema)
    for name in schema.models:
        for origin in ("a", "b", None):
            rows = (random_row(rng, schema, name, known) for _ in range(3))
            source.insert(name, *rows, origin=origin)
    through_files(source, target, schema.models, fileformat, verifymigration=True)
    assert compared(source, target)["equal"]


@pytest.mark.parametrize(
    ("amounts", "kind"),
    [
        (["1.50", "-12345678901234567890.000001"], pa.decimal128(38, 6)),
        (["1" * 40, "0.5"], pa.decimal256(41, 1)),
        (["1" * 80], TEXT),
        (["NaN", "0.1"], TEXT),
    ],
)
def test_a_numeric_is_the_decimal_that_holds_all_its_values(src, amounts, kind):
    for serial, amount in enumerate(amounts):
        given = amount if amount == "NaN" else Decimal(amount)
        src.insert("lab_Reading", {"serial": serial, "amount": given})
    found = table_of(at(src, "lab_Reading", page_size=1)).sort_by("serial")["amount"]
    assert found.type == kind
    assert found.to_pylist() == (amounts if kind == TEXT else list(map(Decimal, amounts)))


def test_a_query_has_typed_columns_whether_or_not_it_has_rows(src):
    query = """{ vcs_Organization { org: uid refreshedAt ...Rest } }
        fragment Rest on vcs_Organization { __typename repositories { size topics } }"""
    schema = pa.schema(
        {
            "org": TEXT,
            "refreshedAt": INSTANT,
            "__typename": TEXT,
            "repositories": pa.list_(pa.struct({"size": pa.int64(), "topics": pa.list_(TEXT)})),
        }
    )
    assert table_of(at(src, query=query)).schema == schema
    src.insert("vcs_Organization", ACME)
    src.insert("vcs_Repository", API | {"size": 2**63 - 1, "topics": [""]})
    found = table_of(at(src, query=query))
    assert found.schema == schema
    assert found["repositories"].to_pylist() == [[{"size": 2**63 - 1, "topics": [""]}]]


def awkward_graph(new_graph):
    owner = {"owner": "jsonb", "tags": "_text", "ratio": "float8", "money": "numeric"}
    texts = dict.fromkeys(("text", "bytes", "odd"), "String")
    times = {"day": "date", "at": "timestamptz", "local": "timestamp"}
    plain = model("Row", "id", id="bigint", big="bigint", flag="Boolean", **owner, **texts, **times)
    return new_graph(schema_of(replace(plain, is_plain=True)))


@pytest.mark.parametrize("table", [AWKWARD.rename_columns({"Odd name": "odd"}), NESTED])
def test_the_awkward_rows_survive(new_graph, table):
    migrations.round_trip(at(awkward_graph(new_graph), "Row"), table=table)


def test_a_spread_load_writes_each_row_once(dst):
    users = pa.Table.from_pylist([user(n) for n in range(6)])
    migrations.spread_write(at(dst, "vcs_User"), users)
    assert dst.column("vcs_User", "uid") == list("012345")


def test_csv_text_becomes_records_with_references(dst):
    Path("pulls.csv").write_text(
        "NUMBER,repository_name,repository_organization_source,repository_organization_uid,"
        "author.source,author.uid,labels,state,createdat,origin\n"
        '1,api,Git,acme,Git,007,"[""a""]","{""n"": 1.10}",2024-01-31 10:00:00+01,feed\n'
        "2,api,Git,acme,,,,,,\n"
    )
    target = at(dst, "vcs_PullRequest", origin="sheet")
    migrate(files("pulls.csv", "csv"), target, verifymigration=True)
    blank = dict.fromkeys(("title", "labels", "state", "createdAt", "author"))
    first = {"labels": ["a"], "state": {"n": Decimal("1.10")}, "author": user("007")}
    assert dst.rows("vcs_PullRequest") == [
        pull(1, **blank | first | {"createdAt": "2024-01-31T09:00:00+00:00"}, origin="feed"),
        pull(2, **blank, origin="sheet"),
    ]
    assert dst.rows("vcs_User", "uid origin") == [{"uid": "007", "origin": None}]


@pytest.mark.outside
def test_a_sql_result_becomes_records_of_the_graph_that_it_came_from(src):
    reading = {"takenAt": LONG_AGO, "probe": "1", "serial": 1, "lat": 0.5}
    src.insert("lab_Note", *({"reading": reading, "text": text} for text in "ab"))
    query = "select reading, count(*) as text from notes group by reading"
    source = at(src, "lab_Note", alias="notes")
    migrate(source, at(src, "lab_Note"), sql={"query": query}, verifymigration=True)
    assert src.rows("lab_Note", "text origin reading { probe }") == [
        {"text": text, "origin": origin, "reading": {"probe": "1"}}
        for text, origin in (("2", "graphferry"), ("a", "feed"), ("b", "feed"))
    ]


def test_a_phantom_leaves_a_real_row_alone_and_is_verified(src, dst):
    src.insert("vcs_User", user(1), user(2), origin=None)
    dst.insert("vcs_User", user(1, name="Ann"))
    migrate(at(src, "vcs_User"), at(dst, "vcs_User"), verifymigration=True)
    assert dst.rows("vcs_User", "uid name origin") == [
        {"uid": "1", "name": "Ann", "origin": "feed"},
        {"uid": "2", "name": None, "origin": None},
    ]


def test_a_null_origin_or_phantom_flag_is_verified_as_its_default(dst):
    pairs = product(("feed", None), (False, None))
    rows = [user(n, origin=origin, isPhantom=flag) for n, (origin, flag) in enumerate(pairs)]
    migrate(memory(rows), at(dst, "vcs_User"), verifymigration=True)
    assert sorted(dst.column("vcs_User", "origin")) == ["feed"] * 2 + ["graphferry"] * 2


def test_verification_finds_a_value_that_the_server_changed(dst, proxy_to):
    def change(request):
        request.json = decode(request.body.replace(b"Annie", b"Other"))
        return request.forward()

    proxy = proxy_to(dst)
    proxy.on(WRITE, change)
    rows = memory([user(1, name="Annie")])
    result = migrate(rows, at(proxy.graph, "vcs_User"), verifymigration=True, fails=True)
    assert result.verification == "failed"


@pytest.mark.parametrize(
    ("row", "told"),
    [
        (pull(1, tittle="secret"), "no field for the column tittle. Did you mean title?"),
        (pull(1, id="secret"), "The graph makes its own id"),
        ({"number": 1}, "The key of vcs_PullRequest needs a column repository_name."),
        (pull(1, author_uid="secret"), "The key of author needs a column author_source."),
        (pull(1, author="secret"), "The column author is a reference"),
        (pull(1, author=user(1, name="secret")), "must hold a key and no more"),
        (pull(1, author=user(1), author_uid="1"), "author and author_uid are both for author"),
        (pull(1.5), "The column number has a value that int32 cannot hold"),
        (pull(1, createdAt=1700000000), "The column createdAt has a value"),
        (pull(1, createdAt="1700000000"), "The column createdAt has a value"),
        (pull(1, state="secret"), "The column state has a value"),
        (pull(1, labels="secret"), "The column labels has a value"),
        (pull(b"1"), "The column number is binary"),
        (pull(1, title="secret\0"), "Row 1: Field title: the text holds a NUL"),
    ],
)
def test_what_would_be_lost_is_refused_by_name(dst, row, told):
    error = refusal([row], at(dst, "vcs_PullRequest"))
    assert told in error
    assert "secret" not in error
    assert error.endswith("No rows were written.")


@pytest.mark.parametrize("bad", [{"number": "2.5"}, {"createdAt": "soon"}])
def test_a_refused_value_is_named_by_its_row(dst, bad):
    rows = [pull(str(n), createdAt=None) | (bad if n == 3 else {}) for n in range(1, 6)]
    assert f"Row 3: The column {next(iter(bad))} " in refusal(rows, at(dst, "vcs_PullRequest"))


def test_a_generated_field_cannot_be_given_alone(dst):
    error = refusal([ACME | {"typeCategory": "Group"}], at(dst, "vcs_Organization"))
    assert "works typeCategory out from type" in error


def test_a_float_that_a_server_would_round_is_refused(new_graph):
    graph = new_graph(schema_of(model("a_Task", "uid", uid="String", points="Float")))
    assert "points" in refusal([{"uid": "a", "points": 1 / 3}], at(graph, "a_Task"))
    migrate(memory([{"uid": "a", "points": 0.1}]), at(graph, "a_Task"), verifymigration=True)


def test_a_time_that_arrow_cannot_hold_is_written_from_text_and_refused_on_reading(dst):
    target = at(dst, "vcs_PullRequest")
    migrate(memory([pull(1, createdAt="infinity")]), target)
    assert dst.column("vcs_PullRequest", "createdAt") == ["infinity"]
    assert "The column createdAt has a value" in migrate(target, memory([]), fails=True).error


def test_two_rows_with_one_key_are_refused(dst):
    assert "the same key (source, uid)" in refusal([user(1), user(1)], at(dst, "vcs_User"))


def test_a_source_that_fails_midway_leaves_an_exact_count(dst):
    source = memory([user(n) for n in range(1500)], then_raise=GraphferryError("Gone."))
    result = migrate(source, at(dst, "vcs_User"), fails=True)
    assert result.error == f"memory {source['key']}: Gone. 1,500 rows were written."
    assert len(dst.rows("vcs_User", "uid")) == 1500


def test_a_server_that_fails_midway_leaves_a_count_and_a_bound(dst, proxy_to):
    proxy = proxy_to(dst)
    proxy.on(WRITE, lambda request: ERRORS if b'"2000"' in request.body else request.forward())
    result = migrate(
        memory([user(n) for n in range(2001)]), at(proxy.graph, "vcs_User"), fails=True
    )
    assert (result.rows, result.rows_in_doubt) == (2000, 1)
    assert len(dst.rows("vcs_User", "uid")) == 2000


def test_save_modes_look_at_rows_that_are_not_phantoms(dst):
    dst.insert("vcs_User", user(1), origin=None)
    migrate(memory([user(2)]), at(dst, "vcs_User", savemode="ErrorIfExists"))
    assert "has rows" in refusal([user(3)], at(dst, "vcs_User", savemode="ErrorIfExists"))
    migrate(memory([user(3)]), at(dst, "vcs_User", savemode="ignore"))
    assert dst.column("vcs_User", "uid") == ["1", "2"]


@pytest.mark.parametrize(
    ("keys", "told"),
    [
        ({"savemode": "overwrite"}, "copy --mirror"),
        ({"address": "http://me:secret@HOST/graphs/a"}, "takes no user, password or query"),
        ({"address": "http://HOST/a"}, "is not the address of a graph"),
        ({"query": "{}"}, "query belongs in the source"),
    ],
)
def test_a_check_refuses_without_connecting(keys, told, dst, proxy_to):
    proxy = proxy_to(dst)
    host = proxy.graph.url.removeprefix("http://")
    keys = {key: value.replace("HOST", host) for key, value in keys.items()}
    good = {"platform": "graph", "address": "${GRAPH}", "model": "a", "api_key": "${KEY}"}
    assert job_file.check(job_file.as_document({"source": good, "destination": good}, ""), "")
    with pytest.raises(ConfigError, match=told) as caught:
        job_file.check(job_file.as_document({"source": good, "destination": good | keys}, ""), "")
    assert "secret" not in str(caught.value)
    assert proxy.requests == []


def test_keys_come_from_the_variables_of_copy_and_travel_to_workers(src, dst, monkeypatch):
    src.insert("vcs_User", user(1))
    source, target = (at(graph, "vcs_User", api_key=None) for graph in (src, dst))
    monkeypatch.delenv("FAROS_API_KEY", raising=False)
    monkeypatch.setenv("SRC_API_KEY", KEY)
    assert "Set DST_API_KEY or FAROS_API_KEY" in migrate(source, target, fails=True).error
    sent = pickle.dumps(scan_of(end("source", source).with_secrets()))
    monkeypatch.delenv("SRC_API_KEY")
    monkeypatch.setenv("DST_API_KEY", KEY)
    batches = list(LocalRows(pickle.loads(sent)).batches())
    migrate(memory(pa.Table.from_batches(batches)), target, verifymigration=True)
    assert dst.dump() == src.dump()


def test_local_files_are_read_and_written_but_not_made_or_shared(src, dst):
    src.insert("vcs_User", user(1))
    source, target, missing = (
        {"platform": "graph", "address": str(path), "model": "vcs_User"}
        for path in (src.path, dst.path, "new.db")
    )
    migrate(source, target, verifymigration=True)
    assert dst.dump() == src.dump()
    assert "There is no such file" in migrate(source, missing, fails=True).error
    assert not Path("new.db").exists()
    with pytest.raises(ConfigError, match="--engine local"):
        migrations.spread_write(target, pa.Table.from_pylist([user(2)]))


def test_a_local_file_is_no_source_between_a_failed_migration_and_its_rerun(dst):
    file = {"platform": "graph", "address": str(dst.path), "model": "vcs_User"}
    rows = [user(number) for number in range(3)]
    table = pa.concat_tables([pa.Table.from_pylist(rows), pa.Table.from_pylist(rows[:1])])
    refusal(table, file)
    assert len(dst.rows("vcs_User")) == 3
    assert "is unfinished" in migrate(file, files("users"), fails=True).error
    migrate(memory(rows), file)
    assert table_of(file).num_rows == 3


def test_a_misspelt_model_gets_a_suggestion(src):
    assert "Did you mean vcs_User?" in migrate(at(src, "vcs_Usr"), memory([]), fails=True).error
    assert "Did you mean vcs_User?" in refusal([user(1)], at(src, "vcs_Usr"))


def test_a_v1_graph_comes_back_equal_from_parquet(v1_server):
    source, target = sample.fill(v1_server.graph()), v1_server.graph()
    models = Endpoint.parse(source.endpoint).open().schema.order
    through_files(source, target, models, verifymigration=True)
    assert compared(source, target)["equal"]
    assert pq.read_table("vcs_Organization")["createdAt"].type == INSTANT
    assert "has rows" in refusal([user(1)], at(target, "vcs_User", savemode="ErrorIfExists"))


def test_a_v1_query_is_typed(v1_server):
    query = "{ vcs { organizations { nodes { createdAt type { category } } } } }"
    [row] = table_of(at(sample.fill(v1_server.graph()), query=query)).to_pylist()
    assert row["createdAt"] == datetime(2023, 11, 14, 22, 13, 20, 123000, UTC)
    assert row["type"] == {"category": "Group"}


def test_v1_takes_one_writer_and_keeps_nothing_of_a_failed_load(v1_server):
    graph = v1_server.graph()
    source = memory([user(1)], then_raise=GraphferryError("Gone."))
    assert migrate(source, at(graph, "vcs_User"), fails=True).error.endswith(
        "No rows were written."
    )
    assert graph.committed == []
    with pytest.raises(ConfigError, match="one writer at a time"):
        migrations.spread_write(at(graph, "vcs_User"), pa.Table.from_pylist([user(2)]))


@pytest.mark.outside
def test_plain_tables_come_back_equal_from_parquet(hasura):
    tables = samples.chinook()
    source, target = hasura(tables), hasura(tables)
    source.seed(**samples.random_rows(tables, 5))
    models = ("Employee", "Customer", "Invoice")
    through_files(source, target, models, verifymigration=True)
    assert compared(source, target, "--models", ",".join(models))["matching"] == 15
    schema = pq.read_table("Invoice").schema
    assert schema.field("Total").type == pa.decimal128(38, 2)
    assert schema.field("InvoiceDate").type == pa.timestamp("us")
    with pytest.raises(ConfigError, match="refer to one another"):
        migrations.spread_write(at(target, "Employee"), pq.read_table("Employee"))


@pytest.mark.outside
def test_a_value_that_a_table_rounds_fails_by_its_column(hasura):
    prices = at(hasura([plain_table("price", "id", id="int4", net="numeric(10,2)")]), "price")
    rows = migrations.memory([{"id": 1, "net": Decimal("1.005")}])
    assert "price.net" in migrations.migrate(rows, prices, fails=True).error


@pytest.mark.outside
def test_a_table_with_no_key_is_refused_at_either_end(hasura):
    log = at(hasura([plain_table("log", "", line="text")]), "log")
    assert "It has no key" in migrate(log, memory([]), fails=True).error
    assert "It has no key" in refusal([{"line": "a"}], log)


@pytest.mark.outside
def test_a_row_that_the_server_refuses_is_not_quoted(hasura):
    graph = hasura(samples.chinook())
    error = refusal([{"AlbumId": 987, "Title": "a", "ArtistId": 987}], at(graph, "Album"))
    assert "The graph refuses a row. It refers to" in error
    assert "987" not in error


@pytest.mark.outside
def test_community_edition_has_references_under_their_own_names(hasura):
    graph = hasura(samples.COMMUNITY)
    rows = [{"user": user(1), "followedUser": user(2)}]
    migrate(memory(rows), at(graph, "vcs_Follow"), verifymigration=True)
    query = "{ vcs_Follow { vcs_User__user { uid } } }"
    assert table_of(at(graph, query=query)).to_pylist() == [{"user": {"uid": "1"}}]
    assert table_of(at(graph, "vcs_User"))["isPhantom"].to_pylist() == [True, True]


@pytest.mark.outside
def test_the_reference_graph_comes_back_equal_from_parquet(reference):
    source, target = reference.graph(rows=300), reference.graph()
    graph = Endpoint.parse(source.endpoint).open()
    filled = graph.exists([(name, {}) for name in graph.schema.order])
    models = [name for name, has_rows in zip(graph.schema.order, filled, strict=True) if has_rows]
    through_files(source, target, models, verifymigration=True)
    assert reference.assert_equal(source, target) >= 300
    assert compared(source, target)["equal"]
