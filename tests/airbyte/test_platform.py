"""Both connectors as processes, under the stand-in for Airbyte's platform."""

import io
import shlex
import sys
from contextlib import closing
from decimal import Decimal

import pytest

from destination_graph import destination
from destination_graph.config import DestinationConfig
from graph_core.airbyte import messages
from graph_core.errors import ConfigError
from source_graphql import source
from source_graphql.config import SourceConfig
from tests.support.airbyte_platform import Connection
from tests.support.blog_api import BlogApi
from tests.support.faults import ERRORS, LONG_AGO, PAGE, add_old_users, user
from tests.support.graphs import encode
from tests.support.hasura.server import serve
from tests.support.hasura.tables import table
from tests.support.programs import catalog, read, record, src_flags
from tests.support.toys import TOY
from tests.support.v1.sample import fill
from tests.support.v1.server import V1Server

pytestmark = pytest.mark.slow

SOURCE = (sys.executable, "-m", "source_graphql")
DESTINATION = (sys.executable, "-m", "destination_graph")
OVERWRITE = ("full_refresh", "overwrite")
OWN_ORIGIN = {"origin": "feed", "accept_input_records_origin": False}
AS_USERS = {
    "jsonata_expression": 'data.login.{"vcs_User": {"source": "Git", "uid": $}}',
    "jsonata_destination_models": ["vcs_User"],
    "origin": "feed",
}
EITHER_DEFINITION = pytest.mark.parametrize("refreshes", [False, True])


def connect(src, dst, reading=None, writing=None, **options):
    """Discovers in this process, which spares a test the seconds that the CDK takes to load."""
    config = src.endpoint | {"result_model": "Flat"} | (reading or {})
    writing = {"edition_configs": dst.endpoint} | (writing or {})
    connection = Connection(SOURCE, config, DESTINATION, writing, **options)
    connection.streams = source.discover(SourceConfig.parse(config))["streams"]
    return connection


def connect_foreign(dst, *uids, code=0, writing=None, **options):
    """Someone else's source, which sends users, says that it is complete, and exits with `code`."""
    described = {"stream_descriptor": {"name": "a"}}
    said = [
        *(record({"login": uid}, "a") for uid in uids),
        {
            "type": "STATE",
            "state": {"type": "STREAM", "stream": described | {"stream_state": {"n": 1}}},
        },
        {"type": "TRACE", "trace": {"stream_status": described | {"status": "COMPLETE"}}},
    ]
    writing = {"edition_configs": dst.endpoint} | AS_USERS | (writing or {})
    toy = shlex.split(TOY.removeprefix("exec:"))
    connection = Connection(toy, {"say": said, "exit": code}, DESTINATION, writing, **options)
    connection.streams = [{"name": "a", "json_schema": {"properties": {"login": {}}}}]
    return connection


def succeeded(job):
    assert job.failures == []
    return job


def why(job):
    return " ".join(job.failures)


def users(graph):
    return graph.column("vcs_User", "uid")


@pytest.fixture
def v1(stack):
    return stack.enter_context(closing(V1Server()))


@pytest.fixture
def stale(dst):
    """A row that an earlier sync wrote, and one of another feed."""
    dst.insert("vcs_User", user("stale"))
    dst.insert("vcs_User", user("others"), origin="other")
    return dst


@pytest.mark.parametrize("shape", ["Flat", "Nested"])
def test_records_pass_whole_and_the_next_sync_brings_only_the_news(src, dst, shape):
    repository = {"name": "é✓\u2028", "organization": user("acme"), "size": 2**63 - 1}
    src.insert("vcs_Repository", repository | {"refreshedAt": LONG_AGO})
    src.insert("vcs_User", user("ada", name=None))
    dst.insert("vcs_User", user("ada", name="to be cleared"))
    options = {"prefix": "prod_", "namespace": "raw"}
    connection = connect(src, dst, {"result_model": shape}, **options).discover()

    succeeded(connection.sync())
    assert dst.dump() == src.dump()

    src.insert("org_Team", {"uid": "new"})
    assert [list(r["data"]) for r in succeeded(connection.sync()).records] == [["org_Team"]]
    assert dst.dump() == src.dump()


@pytest.mark.outside
def test_plain_tables_pass_nested_beside_an_empty_one_with_no_key(stack):
    tables = [table("item", "id", id="int4", name="text"), table("log", "", line="text")]
    src, dst = (serve(stack, tables) for _ in range(2))
    src.seed(item=[{"id": 1, "name": "a"}, {"id": 2, "name": None}])

    succeeded(connect(src, dst, {"result_model": "Nested"}).sync())

    assert dst.dump() == src.dump()


@pytest.mark.parametrize("shape", ["Flat", "Nested"])
def test_any_api_passes_whole_on_every_sync(stack, shape):
    dst = serve(stack, [table("Tag", "id", id="int4", label="text")])
    tags = [{"id": n, "label": f"l{n}"} for n in range(5)]
    api = stack.enter_context(
        closing(BlogApi("tags(limit: Int, offset: Int): [Tag]", {"tags": tags}))
    )
    api.endpoint = {"graphql_url": api.url, "page_size": 2}
    connection = connect(api, dst, {"result_model": shape})

    for label in ("first", "second"):
        tags[0]["label"] = label
        succeeded(connection.sync())
        assert dst.dump() == {"Tag": [(f"({t['id']},{t['label']})",) for t in tags]}


def test_numbers_keep_their_value_and_a_respelt_key_is_not_stale(src, dst):
    numbers = [Decimal(n) for n in ("1.10", "100.0", "1E+30", "0." + "1234567890" * 9)]
    key = {"takenAt": LONG_AGO, "probe": {"n": numbers, "none": None}, "serial": -(2**63)}
    src.insert("lab_Reading", key | {"lat": 1e300, "amount": numbers[-1], "raw": numbers})
    dst.insert("lab_Reading", key | {"lat": 1e300})

    succeeded(connect(src, dst, writing=OWN_ORIGIN, modes=OVERWRITE).sync())

    assert dst.dump() == src.dump()


def test_a_record_that_the_platform_drops_fails_the_sync_and_every_retry(src, dst):
    src.insert("vcs_Organization", user("acme", type={"n": Decimal("0." + "1" * 1001)}))
    src.insert("vcs_User", user("ada"))
    connection = connect(src, dst)

    for _ in range(2):
        assert "records arrived. Airbyte drops a record" in why(connection.sync())


def test_a_model_is_read_only_while_its_field_is_selected(src, dst):
    add_old_users(src, 1)
    src.insert("org_Team", {"uid": "core"})
    dst.insert("vcs_User", user("kept"))
    connection = connect(src, dst, writing=OWN_ORIGIN, modes=OVERWRITE)
    fields = connection.streams[0]["json_schema"]["properties"]
    deselected = fields.pop("vcs_User")

    assert "no field for them: vcs_User." in " ".join(succeeded(connection.sync()).logs)
    assert (users(dst), dst.column("org_Team", "uid")) == (["kept"], ["core"])

    fields["vcs_User"], connection.modes = deselected, ("incremental", "append")
    succeeded(connection.sync())
    assert users(dst) == ["kept", "u00"]


@pytest.mark.parametrize("fields", [{}, {"renamed": {}}])
def test_an_outdated_schema_fails_the_sync_even_under_a_filter(src, dst, fields):
    src.insert("vcs_User", user("ada"))
    only_users = {"jsonata_expression": "data[vcs_User]", "jsonata_mode": "OVERRIDE"}
    connection = connect(src, dst, writing=only_users)
    connection.streams[0]["json_schema"]["properties"] = fields

    assert "efresh the source's schema" in why(connection.sync())


def test_the_catalog_of_faross_source_selects_every_model(src):
    src.insert("vcs_User", user("ada"))
    faros = catalog()
    faros["streams"][0]["stream"]["json_schema"] = {"properties": {"message": {"type": "string"}}}

    pages = source.read(SourceConfig.parse(src.endpoint), faros, None)

    assert [m["type"] for page in pages for m in page].count("RECORD") == 1


def test_a_query_declares_the_name_that_its_records_have(src, dst):
    src.insert("vcs_User", user("ada"))
    query = {"query": "{ people: vcs_User { source uid } }", "result_model": "Nested"}
    renamed = {"jsonata_expression": '{"vcs_User": data.people}', "jsonata_mode": "OVERRIDE"}

    succeeded(connect(src, dst, query, renamed).sync())

    assert users(dst) == ["ada"]


@EITHER_DEFINITION
def test_an_overwrite_from_our_source_removes_stale_rows(src, stale, refreshes):
    src.insert("vcs_User", user("live"))
    options = {"modes": OVERWRITE, "supports_refreshes": refreshes}

    succeeded(connect(src, stale, writing=OWN_ORIGIN, **options).sync())

    assert users(stale) == ["live", "others"]


def test_an_overwrite_from_a_query_fails_and_says_why(src, stale):
    query = {"query": "{ vcs_User { source uid } }"}

    job = connect(src, stale, query, OWN_ORIGIN, modes=OVERWRITE).sync()

    assert "the source read no model whole" in why(job)
    assert users(stale) == ["others", "stale"]


@EITHER_DEFINITION
def test_our_source_failing_midway_deletes_nothing(src, stale, proxy_to, refreshes):
    add_old_users(src, 3)
    proxy = proxy_to(src)
    proxy.on(PAGE, ERRORS, after=1)
    options = {"modes": OVERWRITE, "supports_refreshes": refreshes}

    job = connect(proxy.graph, stale, {"page_size": 1}, OWN_ORIGIN, **options).sync()

    assert "the input ended before the source had finished" in why(job)
    assert users(stale) == ["others", "stale", job.records[0]["data"]["vcs_User"]["uid"]]


def test_the_retry_of_a_refresh_reads_everything_again(src, stale, proxy_to):
    everyone = add_old_users(src, 3)
    proxy = proxy_to(src)
    proxy.on(PAGE, ERRORS, after=1)
    connection = connect(proxy.graph, stale, {"page_size": 1}, OWN_ORIGIN, supports_refreshes=True)
    assert "on fire" in why(connection.refresh())

    proxy.clear()
    succeeded(connection.refresh(is_retry=True))

    assert users(stale) == ["others", *everyone]


@pytest.mark.parametrize("shape", ["Flat", "Nested"])
def test_a_v1_graph_is_read_and_committed(v1, shape):
    src, dst = fill(v1.graph()), v1.graph()
    connection = connect(src, dst, {"result_model": shape})

    succeeded(connection.sync())

    assert dst.dump() == src.dump()
    assert list(connection.states) == ["faros_graph"]


def test_v1_commits_nothing_after_our_source_fails(v1):
    src, dst = fill(v1.graph()), v1.graph()
    connection = connect(src, dst)
    v1.on("graphs/g0/graphql.*topics", 400, times=99)

    job = connection.sync()

    assert job.records
    assert "the input ended before the source had finished" in why(job)
    assert (dst.committed, connection.states) == ([], {})


def test_a_foreign_source_appends_and_its_state_is_kept(stale):
    connection = connect_foreign(stale, "live")

    succeeded(connection.sync())

    assert (users(stale), list(connection.states)) == (["live", "others", "stale"], ["a"])


def test_a_foreign_source_overwrites_once_the_platform_reports_its_success(stale):
    options = {"modes": OVERWRITE, "supports_refreshes": True, "prefix": "p_"}

    succeeded(connect_foreign(stale, "live", **options).sync())

    assert users(stale) == ["live", "others"]


@pytest.mark.parametrize(
    ("refreshes", "code", "writing"),
    [(False, 0, {}), (True, 1, {}), (False, 1, {"skip_source_success_check": True})],
)
def test_a_foreign_overwrite_without_that_report_fails(stale, refreshes, code, writing):
    options = {"modes": OVERWRITE, "supports_refreshes": refreshes}

    job = connect_foreign(stale, "live", code=code, writing=writing, **options).sync()

    assert "removed no stale rows, because the source did not report success" in why(job)
    assert users(stale) == ["live", "others", "stale"]


@EITHER_DEFINITION
def test_v1_commits_a_foreign_source_only_with_that_report(v1, refreshes):
    dst = v1.graph()

    job = connect_foreign(dst, "live", supports_refreshes=refreshes).sync()

    assert len(dst.of("vcs_User")) == refreshes
    assert (job.failures == []) if refreshes else ("has supportsRefreshes" in why(job))


def test_clear_data_removes_the_connections_rows(src, stale):
    stale.insert("vcs_Organization", user("acme"))
    stale.insert("vcs_Repository", {"name": "api", "organization": user("acme")})

    succeeded(connect(src, stale, writing=OWN_ORIGIN, supports_refreshes=True).clear())

    assert (list(stale.dump()), users(stale)) == (["vcs_User"], ["others"])


def test_clear_data_commits_to_v1(src, v1):
    dst = v1.graph()
    dst.put("vcs_User", user("stale"))
    dst.put("vcs_User", user("others"), origin="other")

    succeeded(connect(src, dst, writing=OWN_ORIGIN, supports_refreshes=True).clear())

    assert dst.rows("vcs_User", "uid") == [("others",)]


@pytest.mark.parametrize(
    ("refreshes", "writing", "reason"),
    [
        (False, OWN_ORIGIN, "has supportsRefreshes"),
        (False, OWN_ORIGIN | {"skip_source_success_check": True}, "has supportsRefreshes"),
        (True, {"origin": "feed"}, "nothing tells which rows this connection wrote"),
        (True, OWN_ORIGIN | {"mirror": True}, "the source read no model whole"),
    ],
)
def test_clear_data_fails_and_says_why(src, stale, refreshes, writing, reason):
    job = connect(src, stale, writing=writing, supports_refreshes=refreshes).clear()

    assert reason in why(job)
    assert users(stale) == ["others", "stale"]


def test_clearing_one_stream_of_a_foreign_source_is_refused(stale):
    job = connect_foreign(stale, writing=OWN_ORIGIN, supports_refreshes=True).clear()

    assert "the stream a cannot be told from other streams" in why(job)
    assert users(stale) == ["others", "stale"]


def test_the_ids_that_pyairbyte_makes_up_ask_for_no_overwrite(src, stale):
    [entry] = catalog()["streams"]
    ids = dict.fromkeys(("generation_id", "minimum_generation_id", "sync_id"), 1)
    config = DestinationConfig.parse({"edition_configs": stale.endpoint} | OWN_ORIGIN)
    lines = enumerate(map(encode, read(src, overwrite=True).messages))

    destination.write_messages(
        config, {"streams": [entry | ids]}, lines, messages.Output(io.BytesIO())
    )

    assert users(stale) == ["others", "stale"]


def test_streams_of_one_name_must_agree_on_overwriting(dst):
    streams = [*catalog("users", overwrite=True)["streams"], *catalog("users")["streams"]]
    config = DestinationConfig.parse({"edition_configs": dst.endpoint} | AS_USERS)

    with pytest.raises(ConfigError, match="two streams named users"):
        destination.write_messages(config, {"streams": streams}, [], None)


def test_our_runner_declares_the_fields_to_someone_elses_destination(cli, src):
    [entry] = cli(*src_flags(src), "--dst", TOY).told["catalog"]["streams"]

    assert entry["stream"]["json_schema"]["properties"].keys() == src.schema.models.keys()
