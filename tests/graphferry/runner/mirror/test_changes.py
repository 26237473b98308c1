import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from graphferry import ConfigError, GraphferryError, VerificationError
from tests.support.faults import ERRORS, LONG_AGO, PAGE, add_old_users, user
from tests.support.mirroring import effects
from tests.support.schema import SCHEMA, schema_of

IN_FULL = "compares every row"
KEYS = Path("state.json.keys")
COUNT = "_aggregate"
HASHED = "vcs_User: {uid: hash, name: name}"
REPOSITORY = {"name": "api", "organization": user("acme")}
slow = pytest.mark.slow


@pytest.fixture
def new_graph(new_graph):
    names = ("vcs_Organization", "vcs_User", "vcs_Repository", "vcs_PullRequest")
    return lambda: new_graph(schema_of(*map(SCHEMA.models.get, names)))


@pytest.fixture
def mirrored(src, dst, mirror):
    """Forty users, u00 to u39, which a first mirror has copied."""
    add_old_users(src, 40)
    assert effects(mirror(src, dst)) == (40, 0, 0, 0)


def remove(graph, *uids):
    graph.delete("vcs_User", {"uid": {"_in": uids}})


def users(graph):
    return graph.column("vcs_User", "uid")


def test_changes_are_copied_and_an_insertion_hides_no_deletion(
    src, dst, mirror, mirrored, proxy_to
):
    remove(src, "u07", "u08")
    src.insert("vcs_User", user("new1"), user("new2"), user("u01", name="Ann"))
    proxy = proxy_to(src)

    report = mirror(proxy.graph, dst)

    assert (report.totals.read, effects(report)) == (3, (2, 1, 2, 0))
    assert dst.dump() == src.dump()
    pages = (r.forward().body for r in proxy.sent(PAGE))
    assert sum(page.count(b"_ferryId") for page in pages) < 20


def test_an_idle_mirror_counts_each_graph_once(src, dst, mirror, mirrored, proxy_to):
    proxies = proxy_to(src), proxy_to(dst)

    assert effects(mirror(*(proxy.graph for proxy in proxies))) == (0, 0, 0, 0)

    assert [(len(p.sent(COUNT)), len(p.sent(f"{PAGE}|^mutation"))) for p in proxies] == [(1, 0)] * 2


@slow
def test_rows_that_the_look_back_sends_again_are_not_written(src, dst, mirror, mirrored):
    src.insert("vcs_User", user("ann"), user("bob"))
    mirror(src, dst)
    src.insert("vcs_User", user("bob", name="Bob"))
    assert effects(mirror(src, dst)) == (0, 1, 0, 1)


def test_a_masked_key_is_deleted_and_its_id_is_never_stored(src, dst, mirror, caplog):
    add_old_users(src, 40)
    ids = src.column("vcs_User", "id")
    mirror(src, dst, mask=HASHED)
    remove(src, "u07")
    src.insert("vcs_User", user("new"))

    assert effects(mirror(src, dst, mask=HASHED, verify=True)) == (1, 0, 1, 0)

    assert IN_FULL not in caplog.text
    stored = KEYS.read_bytes()
    assert not [row_id for row_id in ids if row_id.encode() in stored]
    assert dst.column("vcs_User", "id")[0].encode() in stored
    assert KEYS.stat().st_mode & 0o077 == 0


@slow
def test_an_unmasked_value_that_someone_wrote_is_overwritten(src, dst, mirror):
    add_old_users(src, 5)
    mirror(src, dst, mask=HASHED)
    before = dst.dump()
    dst.insert("vcs_User", user(users(dst)[0], name="Ann Real"), user("ann"))

    assert effects(mirror(src, dst, mask=HASHED)) == (0, 1, 1, 4)
    assert dst.dump() == before


@slow
@pytest.mark.parametrize(
    ("damage", "repair"),
    [
        (lambda dst: remove(dst, "u03"), (1, 0, 0, 39)),
        (lambda dst: dst.insert("vcs_User", user("u03", name="wrong")), (0, 1, 0, 39)),
        (lambda dst: dst.insert("vcs_User", user("x", refreshedAt=LONG_AGO)), (0, 0, 1, 40)),
        (lambda dst: (remove(dst, "u03"), dst.insert("vcs_User", user("x"))), (1, 0, 1, 39)),
    ],
)
def test_damage_in_the_destination_is_repaired(src, dst, mirror, mirrored, caplog, damage, repair):
    damage(dst)

    assert effects(mirror(src, dst)) == repair

    assert "every row of vcs_User, because the destination has changed" in caplog.text
    assert dst.dump() == src.dump()
    assert mirror(src, dst).totals.read == 0


@slow
def test_a_new_row_with_an_old_time_arrives(src, dst, mirror, mirrored, caplog):
    src.insert("vcs_User", user("restored", refreshedAt=LONG_AGO))
    assert effects(mirror(src, dst)) == (1, 0, 0, 40)
    assert "rows with old times" in caplog.text


def backdate(graph, uid, time):
    graph.graphql(
        f'mutation {{ update_vcs_User(where: {{uid: {{_eq: "{uid}"}}}},'
        f' _set: {{refreshedAt: "{time}"}}) {{ affected_rows }} }}'
    )


@slow
@pytest.mark.parametrize("rows", [3, 40])
@pytest.mark.parametrize("is_busy", [False, True])
def test_a_source_that_is_restored_from_a_backup_is_followed(src, dst, mirror, rows, is_busy):
    add_old_users(src, rows)
    src.insert("vcs_User", user("u01", name="after the backup"), user("new"))
    backdate(src, "u01", "2025-01-01T00:00:00Z")
    backdate(src, "new", "2025-02-01T00:00:00Z")
    mirror(src, dst)
    src.insert("vcs_User", user("u01", name="restored"))
    backdate(src, "u01", LONG_AGO)
    if is_busy:
        remove(src, "new")
        src.insert("vcs_User", user("u02", name="after the restore"))
    else:
        backdate(src, "new", LONG_AGO)

    mirror(src, dst)

    assert dst.dump() == src.dump()
    assert mirror(src, dst).totals.read == 0


@slow
def test_a_failed_verification_makes_the_next_mirror_compare_all(src, dst, mirror, mirrored):
    src.insert("vcs_User", user("u03", name="unstamped"))
    backdate(src, "u03", LONG_AGO)
    with pytest.raises(VerificationError):
        mirror(src, dst, verify=True)
    assert effects(mirror(src, dst, verify=True)) == (0, 1, 0, 39)


@slow
def test_kept_rows_stay_and_a_spared_row_goes_once_it_is_free(src, dst, mirror, caplog):
    add_old_users(src, 10)
    kept = {"keep_origin": "fixtures"}
    mirror(src, dst, **kept)
    dst.insert("vcs_User", user("qa"), origin="fixtures")
    dst.graphql(
        "mutation($id: String) { insert_vcs_PullRequest_one("
        'object: {number: 1, authorId: $id, origin: "fixtures"}) { id } }',
        id=next(r["id"] for r in dst.rows("vcs_User", "id uid") if r["uid"] == "u01"),
    )
    remove(src, "u01", "u02")

    assert [mirror(src, dst, **kept).totals.deleted for _ in range(2)] == [1, 0]
    assert "1 stale rows of vcs_User stay" in caplog.text
    assert {"qa", "u01"} <= set(users(dst))

    dst.delete("vcs_PullRequest")
    assert effects(mirror(src, dst, **kept)) == (0, 0, 1, 0)
    assert IN_FULL not in caplog.text
    assert users(dst) == sorted(["qa", *users(src)])


@slow
def test_phantoms_come_and_go_with_the_rows_that_name_them(src, dst, mirror, mirrored, caplog):
    src.insert("vcs_PullRequest", {"number": 1, "repository": REPOSITORY, "author": user("ghost")})
    assert effects(mirror(src, dst)) == (4, 0, 0, 0)
    for model in ("vcs_PullRequest", "vcs_Repository", "vcs_Organization"):
        src.delete(model)
    remove(src, "ghost")

    assert effects(mirror(src, dst)) == (0, 0, 4, 0)
    assert IN_FULL not in caplog.text
    assert dst.dump() == src.dump()


@slow
def test_the_limit_holds_run_after_run_and_is_a_tenth_of_all_rows(src, dst, mirror):
    uids = add_old_users(src, 1200)
    mirror(src, dst)
    remove(src, *uids[:121])
    for _ in range(2):
        with pytest.raises(GraphferryError, match=r"121 rows are stale .* the limit is 120\."):
            mirror(src, dst)
    assert len(users(dst)) == 1200
    assert effects(mirror(src, dst, max_delete=121)) == (0, 0, 121, 0)


@slow
def test_a_failed_read_deletes_nothing_and_the_next_run_does(src, dst, mirror, mirrored, proxy_to):
    remove(src, "u07")
    src.insert("vcs_User", user("new"))
    proxy = proxy_to(src)
    proxy.on(f"(?s){PAGE}.*email", ERRORS)

    with pytest.raises(GraphferryError, match="on fire"):
        mirror(proxy.graph, dst)

    assert "u07" in users(dst)
    assert effects(mirror(src, dst)) == (1, 0, 1, 0)


@slow
def test_a_skipped_row_stops_deletions_in_later_runs_too(src, dst, mirror, mirrored, proxy_to):
    mirror(src, dst, skip_invalid=True)
    remove(src, "u07")
    src.insert("vcs_User", user("u01", name="bad"))
    proxy, refusal = proxy_to(dst), {"message": "no", "extensions": {"code": "data-exception"}}
    proxy.on(
        "^mutation write",
        lambda r: type(ERRORS)(body={"errors": [refusal]}) if r.variables["rows"] else r.forward(),
    )
    past = {"skip_invalid": True, "src_config": {"lookback_seconds": 0}}

    assert [mirror(src, proxy.graph, **past).exit_code for _ in range(2)] == [3, 3]
    assert "u07" in users(dst)


@slow
@pytest.mark.parametrize("moment", range(4))
def test_writes_between_any_two_counts_hide_no_deletion(
    src, dst, mirror, mirrored, proxy_to, moment
):
    def write(request):
        src.insert("vcs_User", user("late"), user("u20", name="late"))
        return request.forward()

    remove(src, "u07")
    proxy = proxy_to(src)
    proxy.on(COUNT, write, after=moment, times=1)

    mirror(proxy.graph, dst)

    assert "late" in users(src)
    assert dst.dump() == src.dump()


@slow
def test_a_row_that_lives_only_during_a_run_is_deleted_by_the_next(
    src, dst, mirror, mirrored, proxy_to
):
    def insert(request):
        src.insert("vcs_User", user("brief"))
        return request.forward()

    proxy = proxy_to(src)
    proxy.on("^query exists", insert, times=1)
    assert effects(mirror(proxy.graph, dst)) == (1, 0, 0, 0)
    remove(src, "brief")
    assert effects(mirror(src, dst)) == (0, 0, 1, 0)


@slow
def test_a_row_that_comes_back_during_the_run_stays(src, dst, mirror, mirrored, proxy_to):
    def restore(request):
        src.insert("vcs_User", user("u07", name="back"))
        return request.forward()

    remove(src, "u07")
    proxy = proxy_to(src)
    proxy.on("^query exists", restore, times=1)
    for _ in range(2):
        assert mirror(proxy.graph, dst).totals.deleted == 0
        assert dst.dump() == src.dump()


@slow
@pytest.mark.parametrize(
    ("option", "text", "reason"),
    [
        ("subset", "vcs_User: {uid: {_neq: nobody}}", "a row can join or leave a subset"),
        ("transform", "data", "a transform can change keys"),
    ],
)
def test_where_it_cannot_be_sure_it_compares_in_full(
    src, dst, mirror, caplog, option, text, reason
):
    add_old_users(src, 5)
    Path("given").write_text(text)
    mirror(src, dst, **{option: "given"})
    remove(src, "u01")

    assert effects(mirror(src, dst, **{option: "given"})) == (0, 0, 1, 4)
    assert f"{IN_FULL}, because {reason}" in caplog.text


@slow
def test_a_server_that_cannot_count_is_compared_in_full(
    src, dst, mirror, mirrored, proxy_to, caplog
):
    remove(src, "u01")
    proxy = proxy_to(src)
    proxy.on(COUNT, ERRORS)
    assert effects(mirror(proxy.graph, dst)) == (0, 0, 1, 39)
    assert "cannot count" in caplog.text


@slow
def test_the_state_of_a_plain_copy_starts_a_mirror(src, dst, mirror, caplog):
    add_old_users(src, 5)
    mirror(src, dst, mirror=False)
    remove(src, "u01")
    assert effects(mirror(src, dst)) == (0, 0, 1, 4)
    assert "no complete mirror has been made" in caplog.text
    assert mirror(src, dst).totals.read == 0


@slow
def test_new_settings_are_compared_in_full(src, dst, mirror, mirrored):
    assert effects(mirror(src, dst, origin="other")) == (0, 40, 0, 0)
    assert effects(mirror(src, dst, origin="other", full_refresh=True)) == (0, 0, 0, 40)


@slow
def test_a_key_file_that_cannot_be_read_is_refused_and_left(src, dst, mirror, mirrored):
    with closing(sqlite3.connect(KEYS)) as db:
        db.execute("pragma user_version = 2")
    with pytest.raises(ConfigError, match="format version 2"):
        mirror(src, dst)
    KEYS.write_text("my notes " * 100)
    with pytest.raises(ConfigError, match=r"state\.json\.keys.*Delete it"):
        mirror(src, dst)
    assert KEYS.read_text().startswith("my notes")
    KEYS.unlink()
    assert effects(mirror(src, dst)) == (0, 0, 0, 40)


@slow
def test_files_at_both_ends(src, mirror, mirrored):
    def run():
        return effects(mirror(src.path, "copy.db", state="files.json", verify=True))

    assert run() == (40, 0, 0, 0)
    remove(src, "u07")
    src.insert("vcs_User", user("u01", name="Ann"))
    assert run() == (0, 1, 1, 0)


@slow
def test_a_concurrent_update_excuses_no_row_that_should_have_gone(
    src, dst, mirror, mirrored, proxy_to
):
    def update(request):
        src.insert("vcs_User", user("u01", name="busy"))
        return request.forward()

    # With its old time, the row that replaces it hides the deletion from every count.
    remove(src, "u07")
    src.insert("vcs_User", user("new", refreshedAt=LONG_AGO))
    proxy = proxy_to(src)
    proxy.on(f"(?s){PAGE}.*email", update, times=1)

    with pytest.raises(VerificationError) as failure:
        mirror(proxy.graph, dst, verify=True)

    assert failure.value.report.verify.extra == 1


@slow
@pytest.mark.parametrize("choice", [{}, {"mask": HASHED}, {"transform": "t"}, {"subset": "s"}])
def test_an_unchanged_row_that_is_deleted_meanwhile_passes_verification(
    src, dst, mirror, proxy_to, choice
):
    def delete(request):
        remove(src, "u03")
        return request.forward()

    Path("t").write_text('{"vcs_User": {"uid": data.vcs_User.uid & "x", "source": "GitHub"}}')
    Path("s").write_text("vcs_User: {uid: {_neq: nobody}}")
    add_old_users(src, 5)
    mirror(src, dst, state=None, **choice)
    src.insert("vcs_User", user("new"))
    proxy = proxy_to(dst)
    proxy.on("^mutation", delete, times=1)

    found = mirror(src, proxy.graph, state=None, verify=True, **choice).verify

    assert (found.changed, found.extra, len(users(dst))) == (1, 0, 6)


@slow
def test_a_row_of_the_source_with_a_kept_origin_is_repaired_too(src, dst, mirror):
    src.insert("vcs_User", user("qa", refreshedAt=LONG_AGO), origin="fixtures")
    mirror(src, dst, keep_origin="fixtures")
    remove(dst, "qa")
    assert effects(mirror(src, dst, keep_origin="fixtures")) == (1, 0, 0, 0)


@slow
def test_the_ids_of_an_unmasked_run_do_not_outlast_it(src, dst, mirror):
    add_old_users(src, 300)
    mirror(src, dst)
    ids = src.column("vcs_User", "id")
    src.delete("vcs_User", {"uid": {"_neq": "u01"}})
    mirror(src, dst, mask=HASHED, max_delete=300)
    stored = KEYS.read_bytes()
    assert not [row_id for row_id in ids if row_id.encode() in stored]
