import pytest

from tests.support.faults import (
    ERRORS,
    PAGE,
    WRITE,
    add_old_users,
    failed_read,
    failed_write,
    user,
    user_record,
)
from tests.support.programs import read, state, write
from tests.support.proxy import Reply

OVERWRITE = {"overwrite": True, "origin": "feed"}
SUCCESS = state({}, sourceStatus={"status": "SUCCESS"})
REMOVE = "mutation remove"


def expression(text, models=("*",)):
    return {
        "jsonata_expression": text,
        "jsonata_mode": "OVERRIDE",
        "jsonata_destination_models": list(models),
    }


@pytest.fixture
def pair(src, dst):
    """A live user in both graphs, and a stale user and a stale team in the destination."""
    src.insert("vcs_User", user("live"))
    dst.insert("vcs_User", user("live"), user("stale"))
    dst.insert("org_Team", {"uid": "stale-team"})
    return src, dst


def left(graph):
    return graph.column("vcs_User", "uid") + graph.column("org_Team", "uid")


UNTOUCHED = ["live", "stale", "stale-team"]


def test_stale_rows_go_if_they_are_of_the_connections_origin(pair):
    src, dst = pair
    dst.insert("vcs_User", user("others"), origin="other")
    dst.insert("vcs_User", user("phantom"), origin=None)

    write(dst, *read(src, overwrite=True).messages, **OVERWRITE)

    assert left(dst) == ["live", "others", "phantom"]


def test_appending_deletes_nothing(pair):
    src, dst = pair

    write(dst, *read(src, overwrite=True).messages, origin="feed")

    assert left(dst) == UNTOUCHED


def test_only_the_models_that_were_read_are_cleaned(pair):
    src, dst = pair

    write(dst, *read(src, overwrite=True, models_filter=["vcs_User"]).messages, **OVERWRITE)

    assert left(dst) == ["live", "stale-team"]


def test_a_bucket_cleans_only_its_own_models(pair):
    src, dst = pair
    with_teams = read(src, overwrite=True, bucket_id=5, bucket_total=10)

    write(dst, *with_teams.messages, **OVERWRITE)

    assert left(dst) == ["live", "stale"]


@pytest.mark.parametrize("partial", [{"query": "{ vcs_User { source uid } }"}, {"backfill": True}])
def test_a_query_or_a_backfill_cleans_nothing(pair, partial):
    src, dst = pair

    write(dst, *read(src, overwrite=True, **partial).messages, **OVERWRITE)

    assert left(dst) == UNTOUCHED


def test_a_model_that_was_resumed_or_read_from_a_cursor_is_not_cleaned(src, dst):
    everyone = add_old_users(src, 4)
    first = read(src, page_size=2)
    write(dst, *first.messages)

    for stored in (first.states[1], first.states[-1]):
        write(dst, *read(src, stored=[stored]).messages, **OVERWRITE)
        assert left(dst) == everyone


@pytest.mark.parametrize("tolerant", [False, True])
@pytest.mark.parametrize("pages", [0, 1])
def test_a_source_that_fails_deletes_nothing(pair, proxy_to, pages, tolerant):
    src, dst = pair
    proxy = proxy_to(src)
    proxy.on(PAGE, ERRORS, after=pages)
    messages = failed_read(proxy.graph, "on fire", overwrite=True).messages

    if tolerant:
        lax = {"fail_on_source_error": False, "skip_source_success_check": True}
        write(dst, *messages, **OVERWRITE, **lax)
    else:
        failed_write(dst, "incomplete", *messages, **OVERWRITE)

    assert left(dst) == UNTOUCHED


def test_a_capture_with_records_taken_out_deletes_nothing(pair):
    src, dst = pair
    messages = [m for m in read(src, overwrite=True).messages if m["type"] != "RECORD"]

    write(dst, *messages, **OVERWRITE)

    assert left(dst) == UNTOUCHED


def test_a_skipped_row_gives_exit_3_and_deletes_nothing(pair):
    _, dst = pair
    rows = [user_record("a"), user_record("bad", name={"not": "text"}), user_record("c")]

    said = write(dst, *rows, SUCCESS, invalid_record_strategy="SKIP", **OVERWRITE)

    assert said.code == 3
    assert left(dst) == ["a", "c", *UNTOUCHED]


def test_a_deferred_operation_that_fails_deletes_nothing(pair, proxy_to):
    _, dst = pair
    proxy = proxy_to(dst)
    proxy.on(WRITE, ERRORS)
    deferred = {"vcs_User__Upsert": {"at": 1, "data": user("live")}}

    failed_write(proxy.graph, "on fire", deferred, SUCCESS, **OVERWRITE)

    assert left(dst) == UNTOUCHED


def test_a_dry_run_deletes_nothing(pair):
    src, dst = pair

    write(dst, *read(src, overwrite=True).messages, dry_run=True, **OVERWRITE)

    assert left(dst) == UNTOUCHED


def test_an_expression_that_drops_every_record_deletes_nothing(pair):
    src, dst = pair

    write(dst, *read(src, overwrite=True).messages, **expression("data.typo"), **OVERWRITE)

    assert left(dst) == UNTOUCHED


@pytest.mark.parametrize(
    ("selection", "named", "remaining"),
    [
        ([], ["*"], ["live", "stale-team"]),
        ([], ["org_Team"], UNTOUCHED),
        (["vcs_User"], ["*"], UNTOUCHED),
    ],
)
def test_an_expression_cleans_named_models_that_it_fed_after_a_read_of_all(
    pair, selection, named, remaining
):
    src, dst = pair
    messages = read(src, overwrite=True, models_filter=selection).messages

    write(dst, *messages, **expression("data", named), **OVERWRITE)

    assert left(dst) == remaining


def stream_status(status):
    body = {"stream_descriptor": {"name": "faros_graph"}, "status": status}
    return {"type": "TRACE", "trace": {"type": "STREAM_STATUS", "stream_status": body}}


@pytest.mark.parametrize(
    ("said", "is_cleaned"),
    [
        ([], False),
        ([SUCCESS], True),
        ([stream_status("COMPLETE")], True),
        ([stream_status("INCOMPLETE"), SUCCESS], False),
        ([state({}, streamStatus={"name": "faros_graph", "status": "ERROR"}), SUCCESS], False),
        ([{"type": "TRACE", "trace": {"type": "ERROR", "error": "text"}}, SUCCESS], False),
        ([state({}, redactedConfig={"query": "{ vcs_User { uid } }"}), SUCCESS], False),
    ],
)
def test_a_foreign_source_must_report_a_whole_and_faultless_read(pair, said, is_cleaned):
    _, dst = pair

    write(dst, user_record("live"), *said, fail_on_source_error=False, **OVERWRITE)

    assert left(dst) == (["live", "stale-team"] if is_cleaned else UNTOUCHED)


def test_many_stale_rows_go_in_pages_and_referrers_first(src, dst, proxy_to):
    def at_most_500(request):
        ids = request.variables["where"]["_and"][0]["id"]["_in"]
        return Reply(504) if len(ids) > 500 else request.forward()

    dst.insert("vcs_Organization", user("acme"))
    [organization] = dst.column("vcs_Organization", "id")
    rows = [{"name": f"r{n}", "organizationId": organization} for n in range(2000)]
    dst.insert_many("vcs_Repository", rows)
    proxy = proxy_to(dst)
    proxy.on(REMOVE, at_most_500)

    write(proxy.graph, *read(src, overwrite=True).messages, **OVERWRITE)

    assert dst.dump() == {}
    assert ["delete_vcs_Repository" in r.query for r in proxy.sent(REMOVE)] == [True] * 4 + [False]


def test_a_chain_of_stale_rows_goes_and_one_that_a_kept_row_refers_to_stays(src, dst):
    dst.insert("org_Team", {"uid": "t0"}, {"uid": "needed"})
    dst.insert(
        "org_Team", *({"uid": f"t{n + 1}", "parentTeam": {"uid": f"t{n}"}} for n in range(4))
    )
    dst.insert("org_Team", {"uid": "others", "parentTeam": {"uid": "needed"}}, origin="other")

    write(dst, *read(src, overwrite=True).messages, reset_page_size=1, **OVERWRITE)

    assert left(dst) == ["needed", "others"]


def test_a_row_that_another_feed_takes_over_during_the_clean_up_stays(pair, proxy_to):
    def take_over(request):
        dst.insert("vcs_User", user("stale"), origin="other")
        return request.forward()

    src, dst = pair
    proxy = proxy_to(dst)
    proxy.on(REMOVE, take_over)

    write(proxy.graph, *read(src, overwrite=True).messages, **OVERWRITE)

    assert left(dst) == ["live", "stale"]


def test_a_deferred_deletion_follows_the_clean_up(dst):
    dst.insert("org_Team", {"uid": "stale-team", "lead": {"uid": "gone"}})
    deletion = {"org_Employee__Deletion": {"at": 1, "where": {"uid": "gone"}}}

    write(dst, deletion, {"org_Team": {"uid": "live"}}, SUCCESS, **OVERWRITE)

    assert (dst.column("org_Team", "uid"), dst.rows("org_Employee")) == (["live"], [])
