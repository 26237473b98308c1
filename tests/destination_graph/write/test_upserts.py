import itertools
from decimal import Decimal

import pytest

from graph_core.dialects.tables import learned
from graph_core.errors import GraphferryError
from graph_core.http import client
from tests.support.graphs import decode
from tests.support.programs import state, write
from tests.support.proxy import Reply

ANN = {"source": "Git", "uid": "ann"}
ORGANIZATION = {"source": "Git", "uid": "acme"}
REPOSITORY = {"name": "api", "organization": ORGANIZATION}
PULL = {"number": 1, "repository": REPOSITORY}


def test_absent_null_and_empty_stay_distinct(dst):
    dst.insert("vcs_User", ANN | {"name": "x", "email": "e", "htmlUrl": "u"})
    dst.insert("vcs_PullRequest", PULL | {"title": "t", "author": ANN})
    write(
        dst,
        {"vcs_User": ANN | {"name": None, "htmlUrl": ""}},
        {"vcs_User": {"source": "Git", "uid": "bob", "email": "b"}},
        {"vcs_PullRequest": PULL | {"author": None}},
    )
    assert dst.rows("vcs_User", "uid name email htmlUrl") == [
        {"uid": "ann", "name": None, "email": "e", "htmlUrl": ""},
        {"uid": "bob", "name": None, "email": "b", "htmlUrl": None},
    ]
    assert dst.rows("vcs_PullRequest", "title author { uid }") == [{"title": "t", "author": None}]


@pytest.mark.parametrize("batch_size", [0, 2, 1000])
def test_rows_with_one_key_merge_and_the_last_value_wins(dst, batch_size):
    versions = [{"vcs_User": ANN | {"name": f"v{n}"}} for n in range(20)]
    first = {"vcs_User": ANN | {"email": "e"}}
    write(dst, first, *versions, endpoint={"cloud_graphql_upsert_batch_size": batch_size})
    assert dst.rows("vcs_User", "name email") == [{"name": "v19", "email": "e"}]


def test_null_empty_and_the_word_null_are_three_keys(dst):
    sources = [None, "", "null"]
    write(dst, *({"vcs_User": {"source": s, "uid": "a", "name": repr(s)}} for s in sources))
    assert {row["source"]: row["name"] for row in dst.rows("vcs_User")} == {
        s: repr(s) for s in sources
    }


def test_a_row_that_is_referred_to_is_left_untouched(dst):
    dst.insert("vcs_Repository", REPOSITORY | {"description": "d"}, origin="theirs")
    before = dst.rows("vcs_Repository", "id description origin refreshedAt")
    pull = PULL | {"repository": REPOSITORY | {"description": "other"}}
    write(dst, {"vcs_PullRequest": pull}, unknown_fields="drop")
    assert dst.rows("vcs_Repository", "id description origin refreshedAt") == before
    assert dst.column("vcs_PullRequest", "repositoryId") == [before[0]["id"]]


def test_a_missing_target_is_made_with_its_key_alone(dst):
    write(dst, {"vcs_PullRequest": PULL | {"author": ANN}})
    assert dst.rows("vcs_User", "uid name origin isPhantom") == [
        {"uid": "ann", "name": None, "origin": None, "isPhantom": True}
    ]


CYCLE = [
    {"org_Team": {"uid": "t", "lead": {"uid": "a"}, "parentTeam": {"uid": "t"}}},
    {"org_Employee": {"uid": "a", "team": {"uid": "t"}, "manager": {"uid": "b"}}},
    {"org_Employee": {"uid": "b", "team": None, "manager": {"uid": "a"}}},
]


@pytest.mark.parametrize("records", list(itertools.permutations(CYCLE)))
@pytest.mark.parametrize("batch_size", [1, 1000])
def test_cycles_resolve_in_any_order(dst, records, batch_size):
    write(dst, *records, origin="o", endpoint={"cloud_graphql_upsert_batch_size": batch_size})
    assert dst.rows("org_Team", "uid lead { uid } parentTeam { uid } origin") == [
        CYCLE[0]["org_Team"] | {"origin": "o"}
    ]
    assert dst.rows("org_Employee", "uid team { uid } manager { uid } origin") == [
        record["org_Employee"] | {"origin": "o"} for record in CYCLE[1:]
    ]


def test_references_resolve_when_the_id_cache_is_tiny(dst, monkeypatch):
    monkeypatch.setattr(learned, "MAX_CACHED", 4)
    chain = [{"uid": f"e{n:02}", "manager": {"uid": f"e{n * 7 % 30:02}"}} for n in range(30)]
    write(dst, {"org_Employee": chain}, endpoint={"cloud_graphql_upsert_batch_size": 4})
    assert dst.rows("org_Employee", "uid manager { uid }") == chain


PHANTOM = ANN | {"name": "ghost", "email": None, "origin": None, "isPhantom": True}
REAL = ANN | {"email": "e", "origin": "feed"}


def test_a_phantom_is_written_without_an_origin(dst):
    write(dst, {"vcs_User": PHANTOM}, origin="mine", accept_input_records_origin=False)
    assert dst.rows("vcs_User", "name origin") == [{"name": "ghost", "origin": None}]


@pytest.mark.parametrize("inputs", [[PHANTOM], [REAL, PHANTOM], [PHANTOM, REAL]])
def test_a_phantom_never_overwrites_a_row_with_an_origin(dst, inputs):
    dst.insert("vcs_User", REAL | {"name": "Ann"})
    write(dst, {"vcs_User": inputs})
    assert dst.rows("vcs_User", "name email origin") == [
        {"name": "Ann", "email": "e", "origin": "feed"}
    ]


def test_list_items_survive_both_kinds_of_list(dst):
    items = ["a,b", 'x"y', "c\\d", "", "NULL", "{}", " pad "]
    write(
        dst,
        {"vcs_Repository": REPOSITORY | {"topics": items}},
        {"vcs_PullRequest": PULL | {"labels": [*items, None]}},
    )
    assert dst.column("vcs_Repository", "topics") == [items]
    assert dst.column("vcs_PullRequest", "labels") == [[*items, None]]


@pytest.mark.parametrize("spell", [lambda number: number, str], ids=["numbers", "strings"])
def test_every_digit_is_kept(dst, spell):
    serial, amount = 384622082018771969, Decimal("123456789012345678.123456")
    key = {
        "takenAt": "2024-01-31T09:30:00.000001+00:00",
        "probe": {"a-b": None},
        "serial": serial,
        "lat": Decimal("0.30000000000000004"),
    }
    raw = {"": [amount, 10**30], "$x y": "\u2028"}
    given = key | {"serial": spell(serial), "amount": spell(amount), "raw": raw}
    write(dst, {"lab_Note": {"text": "n", "reading": key}}, {"lab_Reading": given})
    assert dst.rows("lab_Note", "reading { takenAt probe serial lat amount raw }") == [
        {"reading": key | {"amount": amount, "raw": raw}}
    ]
    assert len(dst.rows("lab_Reading")) == 1


def test_ids_and_bookkeeping_are_passed_over(dst):
    bookkeeping = {"id": "theirs", "refreshedAt": "1999-01-01T00:00:00Z", "metadata": {"x": 1}}
    kind = {"type": {"category": "Org"}, "typeCategory": "Org"}
    write(dst, {"id": "1", "record": {"vcs_Organization": ORGANIZATION | bookkeeping | kind}})
    [row] = dst.rows("vcs_Organization", "id refreshedAt typeCategory")
    assert row["id"] != "theirs"
    assert row["refreshedAt"] > "2000"
    assert row["typeCategory"] == "Org"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"vcs_User": ANN | {"emial": "e"}}, r"emial.*Did you mean email\?.*--drop-unknown"),
        ({"vcs_Usr": ANN}, r"no model vcs_Usr\. Did you mean vcs_User\?"),
        ({"vcs_User": {"uid": "ann"}}, r"Field source: it is missing"),
        ({"vcs_PullRequest": PULL | {"author": {"id": "x"}}}, r"Field author\.source"),
        ({"vcs_PullRequest": PULL | {"authorId": "x"}}, r"Select `author \{ source uid \}`"),
        ({"vcs_PullRequest": PULL | {"createdAt": "soon"}}, r'"number":1.*line 1.*createdAt'),
        ({"vcs_Repository": REPOSITORY | {"topics": [None]}}, "holds a null"),
        ({"vcs_User": ANN, "org_Team": {"uid": "t"}}, "one key"),
    ],
)
def test_a_bad_record_stops_the_run_and_is_named(dst, data, message):
    with pytest.raises(GraphferryError, match=message):
        write(dst, data, state({"n": 1}))
    assert dst.dump() == {}


def test_an_unknown_field_passes_if_it_is_null_or_dropped(dst):
    write(dst, {"vcs_User": ANN | {"nickname": None}})
    write(dst, {"vcs_User": ANN | {"nickname": "A", "name": "Ann"}}, unknown_fields="drop")
    assert dst.column("vcs_User", "name") == ["Ann"]


def test_a_value_inside_a_reference_is_refused_unless_it_may_be_dropped(dst):
    record = {"vcs_PullRequest": PULL | {"author": ANN | {"name": "Ann", "email": None}}}
    with pytest.raises(GraphferryError, match=r"author\.name: a reference writes only a key"):
        write(dst, record)
    assert dst.dump() == {}
    write(dst, record, unknown_fields="drop")
    write(dst, record, exclude_fields_map={"vcs_User": ["name"]})
    assert dst.rows("vcs_User", "uid name") == [{"uid": "ann", "name": None}]


def test_rows_travel_as_variables_and_each_is_sent_once(dst, proxy_to):
    proxy = proxy_to(dst)
    pulls = [PULL | {"number": n, "title": 'say "hi"'} for n in range(50)]
    write(
        proxy.graph,
        {"vcs_PullRequest": pulls},
        {"vcs_Repository": REPOSITORY},
        {"vcs_Organization": ORGANIZATION},
    )
    mutations = proxy.sent("^mutation")
    assert [len(request.variables["rows"]) for request in mutations] == [1, 1, 50]
    assert not any("hi" in request.query for request in mutations)
    assert dst.column("vcs_PullRequest", "title") == ['say "hi"'] * 50


def test_returned_rows_may_come_in_any_order(dst, proxy_to):
    def reverse(request):
        body = decode(request.forward().body)
        body["data"]["insert_org_Employee"]["returning"].reverse()
        return Reply(body=body)

    proxy = proxy_to(dst)
    proxy.on("insert_org_Employee", reverse)
    teams = [{"uid": uid, "lead": {"uid": uid}} for uid in "abc"]
    write(proxy.graph, {"org_Employee": [{"uid": uid} for uid in "abc"]}, {"org_Team": teams})
    assert dst.rows("org_Team", "uid lead { uid }") == teams


@pytest.mark.parametrize(
    "data",
    [
        {"vcs_User": {"source": None, "uid": "a"}},
        {"vcs_PullRequest": PULL | {"author": {"source": None, "uid": "a"}}},
    ],
    ids=["written", "referred to"],
)
def test_two_keys_that_get_one_id_stop_the_run(dst, proxy_to, data):
    def take_null_for_empty(request):
        for row in request.variables["rows"]:
            row["source"] = row["source"] or ""
        return request.forward()

    dst.insert("vcs_User", {"source": "", "uid": "a"})
    proxy = proxy_to(dst)
    proxy.on("insert_vcs_User", take_null_for_empty)
    with pytest.raises(GraphferryError, match="two different keys one id"):
        write(proxy.graph, data, invalid_record_strategy="SKIP")


@pytest.mark.parametrize(("loopback", "encoding"), [((), "gzip"), (client.LOOPBACK, None)])
def test_a_large_batch_is_compressed_for_another_machine(
    dst, proxy_to, monkeypatch, loopback, encoding
):
    monkeypatch.setattr(client, "LOOPBACK", loopback)
    proxy = proxy_to(dst)
    write(proxy.graph, {"vcs_User": ANN | {"name": "x" * 20_000}})
    assert [r.headers["content-encoding"] for r in proxy.sent("^mutation")] == [encoding]
    assert dst.column("vcs_User", "name") == ["x" * 20_000]
