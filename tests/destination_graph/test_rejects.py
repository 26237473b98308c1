import random
from pathlib import Path

import pytest

from graph_core.errors import ConfigError, GraphferryError, ServerError
from tests.support.graphs import decode
from tests.support.programs import state, write
from tests.support.proxy import Reply

SKIP = {"invalid_record_strategy": "SKIP", "rejects_file": "rejects.jsonl"}


def team(uid, name="fine", **more):
    return {"org_Team": {"uid": uid, "name": name} | more}


def rejects():
    return [decode(line) for line in Path("rejects.jsonl").read_bytes().splitlines()]


def refusal(code):
    return Reply(body={"errors": [{"message": "no thanks", "extensions": {"code": code}}]})


@pytest.fixture
def picky(dst, proxy_to):
    """`dst`, behind a server that refuses any batch with a name that starts with "bad"."""

    def judge(request):
        is_bad = any(row.get("name", "").startswith("bad") for row in request.variables["rows"])
        return refusal("constraint-violation") if is_bad else request.forward()

    proxy = proxy_to(dst)
    proxy.on("insert_", judge)
    return proxy.graph


def test_by_default_a_bad_row_stops_the_run_and_is_named(dst, picky):
    with pytest.raises(
        GraphferryError, match=r'org_Team \{"uid":"2"\} \(input line 2\).*no thanks'
    ):
        write(picky, team("1"), team("2", "bad"), team("3"))
    assert "2" not in dst.column("org_Team", "uid")
    assert not list(Path().glob("rejects*"))


@pytest.mark.parametrize("seed", range(3))
def test_exactly_the_bad_rows_are_left_out_and_can_be_replayed(dst, picky, seed):
    uids = [f"{n:02}" for n in range(24)]
    bad = set(random.Random(seed).sample(uids, 1 + seed * 2))
    records = [team(uid, "bad" if uid in bad else "fine") for uid in uids]
    output = write(picky, *records, state({"n": 1}), **SKIP)
    assert (output.code, output.states) == (3, [{"data": {"n": 1}}])
    assert set(dst.column("org_Team", "uid")) == set(uids) - bad
    assert ["no thanks" in line["reason"] for line in rejects()] == [True] * len(bad)
    assert Path("rejects.jsonl").stat().st_mode & 0o077 == 0
    assert write(dst, *rejects()).code == 0
    assert dst.column("org_Team", "uid") == uids


def test_every_kind_of_bad_record_is_saved_with_its_reason(dst):
    bad = {
        "expected text": team("1", 5),
        "no such field": team("2", colour="red"),
        "it is missing": {"org_Team": {"name": "no key"}},
        "no model org_Club": {"org_Club": {"uid": "3"}},
        "one key": {"a": {}, "b": {}},
        "every row would match": {"org_Team__Deletion": {"where": {}}},
        "refer to it": {"org_Employee__Deletion": {"at": 1, "where": {"uid": "ann"}}},
    }
    assert write(dst, *bad.values(), team("ok", lead={"uid": "ann"}), **SKIP).code == 3
    assert dst.rows("org_Team", "uid lead { uid }") == [{"uid": "ok", "lead": {"uid": "ann"}}]
    for reason, line in zip(bad, rejects(), strict=True):
        assert reason in line["reason"]


def test_a_clean_run_exits_0_and_leaves_no_file(dst):
    assert write(dst, team("1"), **SKIP).code == 0
    assert (dst.column("org_Team", "uid"), list(Path().iterdir())) == (["1"], [])


@pytest.mark.parametrize(
    "fault",
    [Reply(503), Reply(401), refusal("unexpected"), refusal("validation-failed"), lambda _: None],
)
def test_an_outage_is_never_a_bad_row(dst, proxy_to, waits, fault):
    proxy = proxy_to(dst)
    proxy.on("insert_", fault)
    with pytest.raises((ServerError, ConfigError)):
        write(proxy.graph, team("1"), team("2"), **SKIP)
    assert (dst.dump(), list(Path().iterdir())) == ({}, [])


def test_a_row_that_cannot_be_saved_stops_the_run(dst):
    with pytest.raises(GraphferryError, match="Cannot save a rejected row"):
        write(dst, team("1", 5), **SKIP | {"rejects_file": "no/such/folder.jsonl"})


def test_a_replay_neither_transforms_nor_maps_a_row_again(dst, picky):
    settings = {
        "jsonata_expression": "data ~> |org_Team|{'name': name & '!'}|",
        "jsonata_mode": "OVERRIDE",
        "replace_origin_map": {"a": "b", "b": "c"},
    }
    write(picky, team("1", "bad", origin="a"), **SKIP | settings)
    write(dst, *rejects(), **settings)
    assert dst.rows("org_Team", "name origin") == [{"name": "bad!", "origin": "b"}]
    write(dst, *rejects(), origin="mine", accept_input_records_origin=False)
    assert dst.column("org_Team", "origin") == ["mine"]


def test_a_record_that_the_expression_failed_on_is_not_replayed_untransformed(dst):
    upper = "data ~> |org_Team|{'name': $uppercase(%s)}|"
    write(dst, team("1", None), jsonata_expression=upper % "name", jsonata_mode="OVERRIDE", **SKIP)
    with pytest.raises(ConfigError, match="Replay it with the corrected expression"):
        write(dst, *rejects())
    assert dst.dump() == {}
    write(dst, *rejects(), jsonata_expression=upper % "$string(name)", jsonata_mode="OVERRIDE")
    assert dst.column("org_Team", "name") == ["NULL"]


@pytest.mark.parametrize("expression", ["data", "$error(data.vcs_User.email)"])
def test_the_file_holds_nothing_that_the_field_rules_hide(dst, expression):
    user = {"source": "Git", "uid": 1, "email": "ann@example.com", "name": "secret"}
    rules = {
        "redact_fields_map": {"vcs_User": ["email"]},
        "exclude_fields_map": {"vcs_User": ["name"]},
    }
    transform = {"jsonata_expression": expression, "jsonata_mode": "OVERRIDE"}
    output = write(dst, {"vcs_User": user}, **SKIP | rules | transform)
    said = f"{rejects()} {output.messages}"
    assert "EMAIL_ADDRESS" in said
    assert "ann@" not in said
    assert "secret" not in said
