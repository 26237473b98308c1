import json
import shutil
from pathlib import Path

from local_cli.commands.copy import command
from tests.support.comparing import invoke
from tests.support.faults import WRITE, add_old_users, user
from tests.support.schema import model, schema_of


def copy(src, dst, *flags, expect=0):
    done = invoke(command, src, dst, *flags, "--report", "report.json", expect=expect)
    done.report = json.loads(Path("report.json").read_text())
    return done


def after_the_write(proxy, act):
    def answer(request):
        reply = request.forward()
        act()
        return reply

    proxy.on(WRITE, answer)
    return proxy.graph


def test_verify_fails_where_the_destination_did_not_keep_a_value(src, dst, proxy_to):
    # A stamp ahead of the clock is no sign of a change.
    src.insert("vcs_User", user("ann", name="Ann", refreshedAt="2999-01-01T00:00:00Z"))
    lossy = after_the_write(proxy_to(dst), lambda: dst.insert("vcs_User", user("ann", name="A")))

    done = copy(src, lossy, "--verify", expect=1)

    assert "Fields that differ: vcs_User.name (1)" in done.stdout
    assert (done.report["status"], done.report["verify"]["different"]) == ("failed", 1)


def test_verify_passes_extra_rows_and_lists_changes_in_the_source_apart(src, dst, proxy_to):
    src.insert("vcs_User", user("ann", name="Ann"))
    dst.insert("vcs_User", user("extra"))
    busy = after_the_write(
        proxy_to(dst), lambda: src.insert("vcs_User", user("ann", name="Anne"), user("new"))
    )

    found = copy(src, busy, "--verify").report["verify"]

    assert [found[what] for what in ("missing", "different", "extra", "changed")] == [0, 0, 1, 2]


def test_a_verified_mirror_ignores_its_cursor_and_a_row_deleted_meanwhile(src, dst, proxy_to):
    add_old_users(src, 3)
    copy(src, dst, "--state", "state.json")
    dst.delete("vcs_User", {"uid": {"_eq": "u00"}})
    dst.insert("vcs_User", user("stale"))
    busy = after_the_write(proxy_to(dst), lambda: src.delete("vcs_User", {"uid": {"_eq": "u02"}}))

    done = copy(src, busy, "--mirror", "--verify", "--state", "state.json")

    assert dst.column("vcs_User", "uid") == ["u00", "u01", "u02"]
    assert (done.report["totals"]["deleted"], done.report["verify"]["changed"]) == (1, 1)


def test_an_extra_row_fails_a_verified_mirror(src, dst, proxy_to):
    def intrude(request):
        dst.insert("vcs_User", user("intruder"))
        return request.forward()

    src.insert("vcs_User", user("ann"))
    proxy = proxy_to(dst)
    proxy.on("(?s)^query read.*email", intrude, times=1)  # The mirror itself asks for keys alone.

    done = copy(src, proxy.graph, "--mirror", "--verify", expect=1)

    assert done.report["verify"]["extra"] == 1


def test_a_plan_counts_what_a_mirror_would_do_and_foretells_its_refusal(src, dst):
    src.insert("org_Team", {"uid": "same"}, {"uid": "new"}, {"uid": "moved", "name": "n"})
    dst.insert("org_Team", {"uid": "same"}, {"uid": "moved", "parentTeam": {"uid": "old"}})
    before = dst.dump()

    done = copy(src, dst, "--dry-run", "--mirror", "--max-delete", 0, expect=1)

    assert done.report["plan"]["models"] == {
        "org_Team": {"insert": 1, "update": 1, "delete": 1, "unchanged": 1}
    }
    assert "Plan: 1 to insert, 1 to update, 1 to delete." in done.stdout
    assert "add --max-delete 1" in done.stderr
    assert dst.dump() == before


def test_a_plan_counts_the_deletions_of_an_overwrite(src, dst):
    dst.insert("vcs_User", user("stale"), origin="ours")
    dst.insert("vcs_User", user("others"))

    done = copy(src, dst, "--dry-run", "--full-refresh", "--origin", "ours")

    assert done.report["plan"]["delete"] == 1


def test_a_plan_names_the_fields_that_the_destination_lacks(src, new_graph):
    dst = new_graph(schema_of(model("org_Team", "uid", uid="String")))
    src.insert("org_Team", {"uid": "t", "name": "T"})
    dst.insert("org_Team", {"uid": "extra"})

    done = copy(src, dst, "--dry-run", expect=1)

    assert "The destination lacks: org_Team.name (1)" in done.stdout
    assert "Plan: 1 to insert, 0 to update, 0 to delete." in done.stdout


def test_a_plan_for_a_new_graph_makes_no_file(src):
    src.insert("vcs_User", user("ann"))

    assert copy(src, "new.db", "--dry-run").report["plan"]["insert"] == 1
    assert not Path("new.db").exists()


def test_a_mirror_of_a_query_is_refused_before_any_write(src, dst):
    src.insert("vcs_User", user("ann"))
    Path("q.graphql").write_text("{ vcs_User { source uid } }")

    assert "--subset" in copy(src, dst, "--mirror", "--query", "q.graphql", expect=1).stderr
    assert dst.dump() == {}


def test_a_graph_does_not_mirror_itself_but_a_duplicate_of_its_file_does(src):
    src.insert("vcs_User", user("ann"))
    copy(src, "one.db")
    shutil.copy("one.db", "two.db")
    before = Path("one.db").read_bytes()

    refused = copy("one.db", "./one.db", "--mirror", "--origin", "other", expect=1)

    assert "cannot mirror itself" in refused.report["error"]
    assert Path("one.db").read_bytes() == before
    copy("one.db", "two.db", "--mirror", "--verify")
