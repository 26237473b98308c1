import json
import ssl
from base64 import b64encode
from datetime import time
from decimal import Decimal

import pyarrow as pa
import pytest

from graph_core import secrets
from graph_core.errors import ConfigError, GraphferryError
from graphferry.migrations.arrow import values
from graphferry.migrations.job import job_file
from graphferry.migrations.platforms.elastic import reading, writing
from tests.support import servers
from tests.support.certificates import mutual_tls
from tests.support.elastic_server import elastic  # noqa: F401
from tests.support.migrations import (
    AWKWARD,
    NESTED,
    as_role,
    assert_holds,
    end,
    memory,
    migrate,
    round_trip,
    spread_write,
    table_of,
)
from tests.support.relay import relay  # noqa: F401

# ruff: noqa: F811
outside = pytest.mark.outside
KEYS = {"platform": "elastic", "clustername": "127.0.0.1", "index": "i"}
LOGIN = {"login": "zoë", "password": "p@ss:wörd"}
BASIC = "Basic " + b64encode("zoë:p@ss:wörd".encode()).decode()
THREE = pa.table({"id": [1, 2, 3]})


def check(keys):
    ends = {role: as_role(role, keys) for role in ("source", "destination")}
    return job_file.check({"migrations": [ends]}, "job")


def command(line, **keys):
    target = end("destination", KEYS | keys | {"pre_migrate_command": line})
    with target.explaining_errors():
        target.commands("pre")[0]()


def holding(elastic, *documents, index=None, name=None, **more):
    keys = elastic.keys(**more) | ({"index": name} if name else {})
    elastic.call("PUT", keys["index"], index)
    lines = (f'{{"index": {{"_id": "{n}"}}}}\n{text}\n' for n, text in enumerate(documents))
    assert not elastic.call("POST", f"{keys['index']}/_bulk", "".join(lines)).json()["errors"]
    return keys


def fields_of(elastic, keys):
    return elastic.call("GET", keys["index"]).json()[keys["index"]]["mappings"]["properties"]


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"pre_migrate_command": "curl -k https://a"}, "curl's -k is not supported"),
        ({"pre_migrate_command": {"shell": "rm -r x"}}, "only a curl line"),
        ({"post_migrate_commands": [{"shell": "curl a | tee x"}]}, "No shell is used"),
        ({"pre_migrate_command": "curl a -d @body.json"}, "not as a file"),
        ({"pre_migrate_command": 'curl "a/logs-$(date)"'}, "Use inlineexpr"),
        ({"pre_migrate_command": "curl file:///x"}, "starts with https://"),
        ({"savemode": "Overwrite"}, "move an alias"),
        ({"overwriteflag": "true"}, "overwriteflag is not supported"),
        ({"index": "logs-{day}"}, "cannot come from a column"),
        ({"clustername": "https://me:secret@a"}, "with no login"),
        ({"clustername": "http://a", "sslenabled": True}, "TLS is asked for"),
        ({"esoptions": {"es.query": '{"query": {}, "size": 5}'}}, "no other key"),
        ({"esoptions": {"es.query": "?q=a&size=5"}}, "nothing else"),
        ({"esoptions": {"es.net.ssl.cert.allow.self.signed": True}}, "Give sslcafile"),
    ],
)
def test_a_check_names_what_is_wrong(keys, reason):
    with pytest.raises(ConfigError, match=reason):
        check(KEYS | keys)


def test_options_win_over_keys_and_variables_pass_a_check():
    options = {
        "es.nodes": "b,a:1",
        "es.resource": "j/t",
        "es.mapping.id": "id",
        "es.query": "${X_}",
    }
    keys = {"node": "a", "overwriteflag": "false", "pre_migrate_command": "${X_}", "port": "9201"}
    written = check(KEYS | keys | {"esoptions": options}).migrations[0].destination
    assert (written.location, written.type, written.mappingid) == ("a:1,b:9201/j", "t", "id")


@pytest.mark.parametrize(
    ("keys", "url"),
    [
        ({"clustername": "es.example"}, "http://es.example:9200"),
        ({"clustername": "es.example"} | LOGIN, "https://es.example:9200"),
        ({"clustername": "es.example", "sslenabled": "false"} | LOGIN, "http://es.example:9200"),
        ({"clustername": "http://es.example:80/"} | LOGIN, "http://es.example:80"),
        ({"clustername": "[::1]"} | LOGIN, "http://[::1]:9200"),
    ],
)
def test_a_password_leaves_the_machine_in_the_clear_only_on_request(keys, url):
    assert end("source", KEYS | keys).urls == [url]


def test_a_command_takes_the_login_to_the_jobs_own_server_only(relay):
    own, other = relay(lambda _: (200, {})), relay(lambda _: (200, {}))
    line = """curl -sS -XPUT '127.0.0.1:%d/i?a=b' \\\n -H 'X-One: 1' -d '{"a": "$(b) é"}'"""
    for server in (own, other):
        command(line % server.port, port=own.port, **LOGIN)
    (call,) = own.calls
    assert (call.method, call.path, call.body.decode()) == ("PUT", "/i?a=b", '{"a": "$(b) é"}')
    assert (call.headers["authorization"], call.headers["x-one"]) == (BASIC, "1")
    assert "authorization" not in other.calls[0].headers
    command(f"curl http://me:in%20a%20url@127.0.0.1:{other.port}")
    assert other.calls[1].headers["authorization"] == f"Basic {b64encode(b'me:in a url').decode()}"
    assert secrets.scrub("in a url") == secrets.HIDDEN


@pytest.mark.parametrize(
    "reply", [(200, {"error": "no"}), (200, {"failures": [1]}), (404, b""), (307, b"")]
)
def test_a_command_fails_with_its_reply(relay, reply):
    with pytest.raises(GraphferryError, match=f"The reply is {reply[0]}"):
        command(f"curl 127.0.0.1:{relay(lambda _: reply).port}")


def test_certificates_are_checked(relay, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tls = mutual_tls()
    tls.verify_mode = ssl.CERT_NONE
    secure, plain = relay(lambda _: (401, b""), tls), relay(lambda _: (401, b""))

    def error(server, **more):
        return migrate(KEYS | LOGIN | more | {"port": server.port}, memory(), fails=True).error

    assert "Name the server's authority in sslcafile" in error(secure, sslenabled=True)
    assert "set sslenabled to false" in error(plain, sslenabled=True)
    assert secure.calls == plain.calls == []
    assert "401: Unauthorized" in error(secure, sslcafile="store.pem")
    with pytest.raises(GraphferryError, match="401"):
        command(f"curl 127.0.0.1:{secure.port}", port=secure.port, sslcafile="store.pem", **LOGIN)
    assert [call.headers["authorization"] for call in secure.calls] == [BASIC, BASIC]


def test_version_6_is_sent_its_types(relay):
    shards = {"_shards": {"total": 1, "successful": 1, "failed": 0}, "timed_out": False}
    found = {"hits": {"total": 1, "hits": [{"_id": "a", "_source": {"id": 1}}]}}
    replies = {
        "/": {"version": {"number": "6.3.0"}},
        "/i": {"i": {"mappings": {"t": {"properties": {}}}}},
        "/i/_mapping/t": {},
        "/i/_bulk": {"items": [{"index": {"status": 201}}]},
        "/i/_refresh": shards,
        "/i/t/_count": shards | {"count": 1},
        "/i/t/_count?expand_wildcards=open%2Cclosed": shards | {"count": 1},
        "/i/t/_search?scroll=10m": shards | found | {"_scroll_id": "s"},
        "/_search/scroll": shards | {"hits": {"total": 1, "hits": []}},
    }
    server = relay(lambda call: (200, replies[call.path]))
    migrate(
        KEYS | {"port": server.port, "type": "t"}, KEYS | {"port": server.port}, mappings=["id"]
    )
    sent = {call.path: call.body for call in server.calls}
    assert sent["/i/_bulk"] == b'{"index":{"_type":"t"}}\n{"id":1}\n'
    assert json.loads(sent["/i/_mapping/t"]) == {"properties": {"id": {"type": "long"}}}


@outside
def test_awkward_values_survive(elastic):
    keys = elastic.keys(mappingid="id", type="ignored", version="6.3.0")
    round_trip(keys, keeps_types=("big", "ratio", "flag", "text", "bytes", "day", "at"))
    round_trip(elastic.keys(), table=NESTED, keeps_types=("tags",))
    text = elastic.call("GET", f"{keys['index']}/_source/1").text
    assert '"big":9223372036854775807,"money":1234567890123456789012.0123456789,' in text


@outside
def test_values_that_a_guessed_mapping_would_refuse_survive(elastic):
    table = pa.table(
        {
            "id": [1, 2],
            "text": ["2024-01-01", "no date"],
            "real": [1.0, float("nan")],
            "unsigned": pa.array([1, 2**64 - 1], pa.uint64()),
            "json": pa.array(["1", '{"a": [0.12345678901234567890, {"": 1}]}'], values.JSON),
            "map": pa.array([[("a", 1)], [("a.b", 2)]], pa.map_(pa.string(), pa.int8())),
            "nanos": pa.array([-1, 1], pa.timestamp("ns", "UTC")),
            "clock": [time(1, 2, 3), None],
            "inner": [{"nothing": None}, None],
            "_id": [{"oid": "a" * 24}, {"oid": "b" * 24}],
        }
    )
    keys = elastic.keys()
    assert migrate(memory(table), keys, verifymigration=True).verification == "passed"
    second = elastic.documents(keys)["b" * 24]
    assert (second["real"], second["nanos"]) == ("NaN", "1970-01-01T00:00:00.000000001Z")
    assert table_of(keys).schema.field("nanos").type == table["nanos"].type


@outside
def test_a_template_keeps_its_say(elastic):
    keys = elastic.keys()
    template = {"mappings": {"properties": {"id": {"type": "keyword"}}}}
    body = {"index_patterns": [keys["index"]], "template": template}
    elastic.call("PUT", f"_index_template/{keys['index']}", body)
    migrate(memory([{"id": 1, "n": 1.5}]), keys)
    kinds = {name: field["type"] for name, field in fields_of(elastic, keys).items()}
    assert kinds == {"id": "keyword", "n": "double"}


@outside
def test_an_index_is_copied_with_its_ids_routes_and_mapping(elastic):
    index = {
        "settings": {"analysis": {"analyzer": {"own": {"tokenizer": "keyword"}}}},
        "mappings": {"properties": {"a": {"type": "text", "analyzer": "own"}}},
    }
    text = '{"a":null,"n":[1.10,0.12345678901234567890123],"o":{}}'
    source, keys = holding(elastic, text, '{"a":5}', "{}", index=index), elastic.keys()
    elastic.call("PUT", f"{source['index']}/_doc/r?routing=far", {"a": "x"})
    for _ in range(2):
        migrate(source, keys, verifymigration=True)
    assert elastic.documents(keys) == elastic.documents(source)
    assert elastic.call("GET", f"{keys['index']}/_source/0").text == text
    assert elastic.call("GET", f"{keys['index']}/_doc/r?routing=far").json()["_routing"] == "far"
    assert fields_of(elastic, keys) == fields_of(elastic, source)


@outside
def test_save_modes(elastic):
    keys = holding(elastic, '{"id": 0, "old": 1}', mappingid="id")

    def write(savemode, row, **more):
        return migrate(memory([row]), keys | {"savemode": savemode}, **more).error

    assert "version_conflict" in write("create", {"id": 0}, fails=True)
    assert "document_missing" in write("update", {"id": 1}, fails=True)
    long = {"id": 0, "n": [Decimal("0.12345678901234567890")]}
    assert "The column n has a number that an update" in write("upsert", long, fails=True)
    assert "The column old has a null where" in write("update", {"id": 0, "old": None}, fails=True)
    keys["esoptions"] = {"es.spark.dataframe.write.null": False}
    write("update", {"id": 0, "old": None, "new": 2})
    write("upsert", {"id": 1, "new": 3})
    write("create", {"id": 2, "new": 4}, verifymigration=True)
    write("index", {"id": 2})
    expected = {"0": {"id": 0, "old": 1, "new": 2}, "1": {"id": 1, "new": 3}, "2": {"id": 2}}
    assert elastic.documents(keys) == expected


@outside
@pytest.mark.parametrize(
    ("ids", "more", "reason"),
    [
        (["a", "a"], {"mappingid": "key"}, "Two rows have the same key"),
        (["a", None], {"mappingid": "key"}, "The column key has an id that is null"),
        (["a"], {"mappingid": "keys"}, "Did you mean key?"),
        (["a"], {"savemode": "upsert"}, "needs mappingid"),
        (["a"], {"esoptions": {"es.index.auto.create": "no"}}, "no such index"),
    ],
)
def test_bad_ids_are_refused(elastic, ids, more, reason):
    error = migrate(memory(pa.table({"key": ids})), elastic.keys(**more), fails=True).error
    assert reason in error
    assert error.endswith("No rows were written.")


@outside
def test_a_refused_document_fails_the_run_and_is_not_quoted(elastic):
    keys = holding(elastic, '{"n": 1}')
    result = migrate(memory(pa.table({"n": ["2", "private", "3"]})), keys, fails=True)
    assert result.error.endswith("mapper_parsing_exception in the field n. 2 rows were written.")
    assert "private" not in result.error
    assert "in the field _version" in migrate(memory([{"_version": 1}]), keys, fails=True).error


@outside
def test_only_what_a_busy_server_turned_away_is_sent_again(elastic, relay, monkeypatch):
    def one_at_a_time(call):
        if "_bulk" not in call.path:
            return call.forward(elastic.port)
        if sum("_bulk" in one.path for one in server.calls) == 1:
            return 429, b""
        lines = call.body.splitlines(keepends=True)
        reply = json.loads(call._replace(body=b"".join(lines[:2])).forward(elastic.port)[1])
        reply["items"] += [{"index": {"status": 429}}] * (len(lines) // 2 - 1)
        return 200, reply

    monkeypatch.setattr(writing, "WAITS", (0, 0, 0))
    server = relay(one_at_a_time)
    keys = elastic.keys(port=server.port)
    migrate(memory(THREE), keys)
    assert sorted(document["id"] for document in elastic.documents(keys).values()) == [1, 2, 3]
    error = migrate(memory(AWKWARD), keys, fails=True).error
    assert error.endswith("too busy to take documents. 4 rows were written.")


@outside
def test_rows_whose_reply_is_lost_are_in_doubt_and_not_sent_again(elastic, relay):
    server = relay(lambda call: None if "_bulk" in call.path else call.forward(elastic.port))
    result = migrate(memory(THREE), elastic.keys(port=server.port), fails=True, no_of_retries=2)
    assert (result.rows, result.rows_in_doubt) == (0, 3)
    assert sum("_bulk" in call.path for call in server.calls) == 1


@outside
@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"timed_out": True}, "timed out"),
        ({"_shards": {"total": 3, "successful": 2, "skipped": 1, "failed": 0}}, "A shard failed"),
        ({"hits": {"hits": []}}, "gave 1 of its 2 documents"),
    ],
)
def test_a_scroll_that_leaves_documents_out_is_an_error(elastic, relay, change, reason):
    def answer(call):
        status, content = call.forward(elastic.port)
        return status, json.loads(content) | (change if call.path == "/_search/scroll" else {})

    server = relay(answer)
    keys = holding(elastic, '{"a": 1}', '{"a": 2}', port=server.port)
    assert (
        reason in migrate(keys | {"esoptions": {"es.scroll.size": 1}}, memory(), fails=True).error
    )
    assert server.calls[-1].method == "DELETE"


@outside
def test_a_skipped_shard_does_not_hide_one_that_is_unassigned(elastic):
    keys = elastic.keys()
    for name, year in (("new", 2024), ("old", 2000)):
        holding(elastic, f'{{"at": "{year}-01-01"}}', name=f"{keys['index']}-{name}")
    elastic.call("POST", f"{keys['index']}-*/_refresh")
    # With a read-only index among them, the server first asks which shards can match.
    elastic.call("PUT", f"{keys['index']}-old/_settings", {"index.blocks.write": True})
    keys["esoptions"] = {"es.query": {"range": {"at": {"gte": "2020-01-01"}}}}
    pattern = keys | {"index": f"{keys['index']}-*"}
    assert len(table_of(pattern)) == 1
    nowhere = {"settings": {"index.routing.allocation.require._name": "no-such-node"}}
    elastic.call("PUT", f"{keys['index']}-lost?wait_for_active_shards=0", nowhere)
    try:
        assert "A shard failed" in migrate(pattern, memory(), fails=True).error
    finally:
        elastic.call("DELETE", f"{keys['index']}-lost")
    elastic.call("POST", f"{keys['index']}-new/_close")
    assert "index_closed_exception" in migrate(pattern, memory(), fails=True).error


@outside
@pytest.mark.parametrize("rule", [{"excludes": ["o.s*"]}, {"includes": ["id", "o.x"]}])
def test_a_field_that_the_source_does_not_keep_is_refused_by_name(elastic, rule):
    document = '{"id": 0, "o": {"x": 1, "secret": 2}}'
    keys = holding(elastic, document, index={"mappings": {"_source": rule}})
    assert "does not keep o.secret, so" in migrate(keys, elastic.keys(), fails=True).error
    allowed = keys | {"esoptions": {"es.read.field.exclude": "o.secret"}}
    assert table_of(allowed).to_pylist() == [{"id": 0, "o": {"x": 1}}]
    update = keys | {"savemode": "update", "mappingid": "id"}
    assert "would erase it" in migrate(memory([{"id": 0}]), update, fails=True).error


@outside
def test_objects_gain_no_members_in_a_json_column(elastic):
    copy = {"platform": "sqlite", "path": "copy.db", "table": "t"}
    migrate(holding(elastic, '{"o": {"a": 1}}', '{"o": {"b": null}}'), copy, verifymigration=True)
    assert sorted(table_of(copy)["o"].to_pylist()) == ['{"a":1}', '{"b":null}']


@outside
def test_jsons_null_is_refused_until_the_job_says_what_a_null_is(elastic):
    rows = memory(pa.table({"id": [1], "j": pa.array(["null"], values.JSON)}))
    assert "The column j has JSON's null" in migrate(rows, elastic.keys(), fails=True).error
    assert migrate(rows, elastic.keys(esoptions={"es.spark.dataframe.write.null": True})).rows == 1


@outside
def test_an_update_rounds_no_number_that_it_does_not_name(elastic):
    text = '{"id":0,"o":{"long":0.12345678901234567890,"n":1}}'
    keys = holding(elastic, text, mappingid="id", savemode="upsert")
    for row in ({"id": 0, "new": 1}, {"id": 0, "o": {"n": 2}}):
        assert "a number in o that an update" in migrate(memory([row]), keys, fails=True).error
    assert elastic.call("GET", f"{keys['index']}/_source/0").text == text
    migrate(memory([{"id": 0, "o": {"long": 0.5}}]), keys)
    assert elastic.documents(keys) == {"0": {"id": 0, "o": {"long": 0.5, "n": 1}}}


@pytest.mark.parametrize(
    ("version", "hides"),
    [
        ({"number": "9.2.0"}, True),
        ({"number": "8.11.0", "build_flavor": "serverless"}, True),
        ({"number": "8.19.1"}, False),
    ],
)
def test_vectors_are_asked_for_where_the_server_would_leave_them_out(relay, version, hides):
    """As Elasticsearch's reference has it, under dense_vector and `_source.exclude_vectors`."""
    shards = {"_shards": {"total": 1, "successful": 1, "failed": 0}, "timed_out": False}

    def answer(call):
        if call.path == "/":
            return 200, {"version": version}
        if call.path == "/i":
            return 200, {"i": {"mappings": {"properties": {"v": {"type": "dense_vector"}}}}}
        hits = []
        if call.path.startswith("/i/_search"):
            is_asked = json.loads(call.body).get("_source") == {"exclude_vectors": False}
            if is_asked and not hides:
                return 400, {"error": {"type": "parsing_exception"}}
            hits = [{"_id": "a", "_source": {"n": 1} | ({"v": [2]} if is_asked == hides else {})}]
        return 200, shards | {"count": 1, "_scroll_id": "s", "hits": {"total": 1, "hits": hits}}

    assert table_of(KEYS | {"port": relay(answer).port}).to_pylist() == [{"n": 1, "v": [2]}]


@outside
def test_slices_hold_every_document_and_late_fields(elastic, monkeypatch):
    monkeypatch.setattr(reading, "SLICE_ROWS", 10)
    rows = [{"id": n, "late": None} for n in range(49)] + [{"id": 49, "late": "x"}]
    documents = [json.dumps({"id": n}) for n in range(49)] + [json.dumps(rows[-1])]
    keys = holding(elastic, *documents, index={"settings": {"number_of_shards": 3}})
    keys |= {"esoptions": {"es.scroll.size": 9}}
    keys["clustername"] = f"127.0.0.1:{servers.free_port()},127.0.0.1"
    assert len(end("source", keys).scan().partitions) == 3
    assert_holds(keys, pa.Table.from_pylist(rows))


@outside
def test_options_pick_documents_and_fields(elastic):
    first = (
        '{"n": 1, "tags": "a", "o": {"x": 0.12345678901234567890, "y": 2, "z": 3}, "p": {"q": 1}}'
    )
    keys = holding(elastic, first, '{"n": 2}')
    for query in ("?q=n:2", '{"query": {"term": {"n": 2}}}', {"term": {"n": 2}}):
        assert table_of(keys | {"esoptions": {"es.query": query}}).to_pylist() == [{"n": 2}]
    options = {"es.read.field.include": "tags,o.*", "es.read.field.exclude": "o.y,*.z"}
    options |= {"es.read.field.as.array.include": "tags", "es.read.metadata": "true"}
    row = table_of(keys | {"esoptions": options}).to_pylist()[0]
    assert row.pop("_metadata")["_id"] == "0"
    assert row == {"tags": ["a"], "o": {"x": Decimal("0.12345678901234567890")}}


@outside
@pytest.mark.parametrize("mappingid", ["id", None])
def test_a_spread_load_writes_each_row_once(elastic, mappingid):
    keys = elastic.keys(mappingid=mappingid)
    spread_write(keys)
    assert len(elastic.documents(keys)) == len(AWKWARD)
    assert_holds(keys, AWKWARD)


@outside
def test_commands_reach_the_server(elastic):
    keys = holding(elastic, '{"old": 1}', mappingid="id")
    delete = {"shell": f"curl -X DELETE {elastic.url}/{keys['index']}"}
    migrate(memory([{"id": 1}]), keys | {"pre_migrate_commands": [delete]})
    assert elastic.documents(keys) == {"1": {"id": 1}}
    twice = {"post_migrate_commands": [delete], "post_migrate_command": delete}
    error = migrate(memory([{"id": 1}]), keys | twice, fails=True).error
    assert error.startswith("In post command 2")
    assert "index_not_found_exception" in error
