"""State must not make a run pass over rows that the destination lacks."""

import json
from pathlib import Path

import pytest

from tests.support.faults import LONG_AGO, add_old_users, user
from tests.support.programs import dst_flags, graphferry, src_flags
from tests.support.proxy import Reply

pytestmark = pytest.mark.slow

STATE = Path("state.json")


def copy(src, dst, *flags, expect=0):
    return graphferry("copy", src.address, dst.address, "--state", STATE, *flags, expect=expect)


@pytest.fixture
def copied(src, dst):
    add_old_users(src, 3)
    src.insert("org_Team", {"uid": "team", "refreshedAt": LONG_AGO})
    copy(src, dst)
    return src, dst


def test_a_second_run_writes_only_what_changed_unless_the_settings_have(copied):
    src, dst = copied
    before = dst.rows("vcs_User", "source uid name refreshedAt")
    src.insert("vcs_User", user("u01", name="new"))

    copy(src, dst)
    after = dst.rows("vcs_User", "source uid name refreshedAt")
    assert [row["name"] for row in after if row not in before] == ["new"]

    copy(src, dst, "--map-origin", "feed=renamed")
    assert dst.column("vcs_User", "origin") == ["renamed"] * 3


def test_a_destination_that_was_rolled_back_or_partly_refilled_is_noticed(copied):
    src, dst = copied
    dst.insert("vcs_User", *(user(f"u0{n}", name="older", refreshedAt=LONG_AGO) for n in range(3)))
    assert "no longer there" in copy(src, dst).stderr
    assert dst.dump() == src.dump()

    for model in ("vcs_User", "org_Team"):
        dst.delete(model)
        dst.insert(model, src.rows(model)[0])
    copy(src, dst)
    assert dst.dump() == src.dump()


def test_an_emptied_model_is_filled_again_even_if_the_run_that_notices_dies(copied, proxy_to):
    src, dst = copied
    dst.delete("vcs_User")
    reading = proxy_to(src)
    reading.on("/users/me", Reply(401), after=1)  # The runner gets in, and the source does not.
    copy(reading.graph, dst, expect=1)
    dst.insert("vcs_User", src.rows("vcs_User")[0])

    copy(src, dst)

    assert dst.dump() == src.dump()


def test_a_deleted_file_is_filled_again(src):
    add_old_users(src, 3)
    command = ("copy", src.address, "copy.db", "--state", STATE, "--report", "report")
    graphferry(*command)
    Path("copy.db").unlink()

    assert "destination is a new graph" in graphferry(*command).stderr
    assert json.loads(Path("report").read_text())["totals"]["written"] == 3


def test_other_graphs_are_refused_and_runs_that_write_nothing_save_nothing(copied, new_graph):
    (src, dst), other, before = copied, new_graph(), STATE.read_bytes()
    src.insert("vcs_User", user("new"))

    assert "its own --state file" in copy(src, other, expect=1).stderr
    copy(src, dst, "--dry-run", "--origin", "another")
    printed = graphferry(*src_flags(src), "--src-only", "--state", STATE).stdout

    assert printed.count('"RECORD"') == 1
    assert STATE.read_bytes() == before
    assert list(Path().iterdir()) == [STATE]
    assert other.dump() == {}


def test_each_tenant_and_bucket_has_its_own_default_file(src, dst, proxy_to):
    reading = proxy_to(src)

    def sync(tenant, *flags, expect=0):
        reading.clear()
        reading.on("/users/me", Reply(body={"tenantId": tenant}))
        return graphferry(*src_flags(reading.graph), *dst_flags(dst), *flags, expect=expect)

    sync("acme")
    [acme] = Path().iterdir()
    assert "(tenant acme), not" in sync("globex", "--state", acme, expect=1).stderr
    sync("globex")
    sync("acme", "--src.bucket_id", 1, "--src.bucket_total", 2)

    assert len(list(Path().glob("myfarosgraphqlsrc__*__state.json"))) == 3


@pytest.mark.parametrize("is_empty", [False, True])
def test_a_faros_state_is_trusted_unless_the_destination_is_empty(src, dst, is_empty):
    everyone = add_old_users(src, 2)
    src.insert("vcs_User", user("new"))
    if not is_empty:
        dst.insert("org_Team", {"uid": "copied-by-faros"})
    STATE.write_text('{"faros_graph": {"vcs_User": {"refreshedAtMillis": 1717200000000}}}')

    graphferry(*src_flags(src), *dst_flags(dst), "--state", STATE)

    assert dst.column("vcs_User", "uid") == ["new", *everyone * is_empty]
    assert json.loads(STATE.read_text())["format"] == "graphferry-state"
