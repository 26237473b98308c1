"""Masks and subsets on the demo's graph: what a run proves, and what it refuses to call proof."""

import json
from functools import partial
from pathlib import Path

import pytest

from graphferry import demo_graph
from local_cli.commands import copy as copy_command
from tests.support.comparing import diff, invoke
from tests.support.programs import read, write

pytestmark = pytest.mark.slow

copy = partial(invoke, copy_command.command)
FILES = {
    "u.yaml": "vcs_User: {uid: hash, email: email, name: name}",
    "c.yaml": "vcs_Commit: {message: null, diffStats.ratio: null}",
    "typo.yaml": "vcs_Commit: {diffStats.raito: null}",
    "none.yaml": "vcs_Repository: {name: {_eq: apl}}",
    "none.graphql": '{ vcs_User(where: {uid: {_eq: "nobody"}}) { source uid } }',
    "none.jsonata": 'vcs_User.{"vcs_User": $}',
}


@pytest.fixture
def src(new_graph, monkeypatch):
    """All 40 users, a phantom, and the first 41 commits and pull requests."""
    monkeypatch.setenv("GRAPHFERRY_MASK_KEY", "a-long-random-mask-key")
    for name, text in FILES.items():
        Path(name).write_text(text)
    write(graph := new_graph(demo_graph.SCHEMA), *list(demo_graph.records())[:126])
    return graph


@pytest.fixture
def dst(new_graph):
    return new_graph(demo_graph.SCHEMA)


def report():
    return json.loads(Path("report.json").read_text())


def test_masks_merge_and_the_report_counts_what_each_rule_changed(src, dst):
    copy(src, dst, "--mask=u.yaml", "--mask=c.yaml", "--verify", "--report=report.json", expect=0)
    assert [
        word for word in ("dev1", "Developer", "retry", "0.123") if word in str(dst.dump())
    ] == []
    assert report()["masked"] == {
        "vcs_User.uid": 3 * 41,
        "vcs_User.email": 40,
        "vcs_User.name": 40,
        "vcs_Commit.message": 41,
        "vcs_Commit.diffStats.ratio": 41,
    }
    assert report()["originals"] == {}


def test_masks_that_clash_are_refused_with_both_places(src, dst):
    for one, other in [
        ("message: null", "message: keep"),
        ("message: {constant: a}", "message: {constant: b}"),
        ("diffStats: hash", "diffStats.ratio: keep"),
        ("diffStats.ratio: keep", "diffStats.*: null"),
    ]:
        Path("a.yaml").write_text(f"vcs_Commit: {{{one}}}")
        Path("b.yaml").write_text(f"vcs_Commit: {{{other}}}")
        said = diff(src, dst, "--mask=a.yaml", "--mask=b.yaml", expect=2).stderr
        assert all(words in said for words in ("a.yaml, line 1", "b.yaml, line 1", "another mask"))
    Path("a.yaml").write_text("vcs_Commit: {message: null, diffStats: keep}")
    diff(src, dst, "--mask=a.yaml", "--mask=c.yaml", expect=1)


def test_subsets_merge_unless_they_differ_on_a_model(src, dst):
    Path("api.yaml").write_text("vcs_Repository: {name: {_eq: api}}")
    Path("dev.yaml").write_text("vcs_User: {uid: {_eq: dev1}}")
    said = copy(src, dst, "--subset=api.yaml", "--subset=none.yaml", expect=1).stderr
    assert "none.yaml, line 1: vcs_Repository has another condition in api.yaml" in said
    copy(src, dst, "--subset=api.yaml", "--subset=dev.yaml", expect=0)
    assert dst.column("vcs_Repository", "name") + dst.column("vcs_User", "uid") == ["api", "dev1"]


def test_a_report_cannot_overwrite_any_of_the_masks(src, dst):
    copy(src, dst, "--mask=u.yaml", "--mask=c.yaml", "--report=u.yaml", expect=2)
    assert Path("u.yaml").read_text() == FILES["u.yaml"]


def test_real_users_that_a_mirror_spares_are_a_failure_until_it_may_remove_them(src, dst):
    write(dst, *read(src).messages)
    flags = ["--mask=u.yaml", "--mirror", "--verify", "--report=report.json"]
    said = copy(src, dst, "--models=vcs_User", *flags, expect=1).output
    assert "in 41 rows: vcs_User.uid (41). To remove them, copy with --mirror, and select" in said
    assert "dev1" not in said + str(report())
    assert report()["originals"] == {"vcs_User.uid": 41}

    compared = diff(src, dst, "--models=vcs_User", "--mask=u.yaml", "--mirror", expect=1).output
    assert "vcs_User.uid (41)" in compared
    assert "equal" not in compared

    copy(src, dst, *flags, expect=0)
    assert "dev1" not in str(dst.dump())


def test_verify_fails_for_an_original_that_the_source_no_longer_has(src, dst):
    dst.insert("vcs_User", {"source": "GitHub", "uid": "leaver"}, origin="staging")
    said = copy(src, dst, "--mask=u.yaml", "--verify", expect=1).output
    assert "in 1 row: vcs_User.uid (1)" in said
    assert "leaver" not in said
    diff(src, dst, "--mask=u.yaml", "--keep-origin=staging", expect=0)


def test_a_graph_is_not_masked_into_itself(src):
    before = src.dump()
    assert "masked into itself" in copy(src.path, src.path, "--mask=u.yaml", expect=1).stderr
    assert src.dump() == before


def test_a_misspelt_path_is_refused_before_the_destination_is_made(src, dst):
    said = copy(src, "new.db", "--mask=typo.yaml", expect=1).stderr
    assert "typo.yaml, line 1: no value of vcs_Commit.diffStats has the path" in said
    assert not Path("new.db").exists()
    diff(src, dst, "--mask=typo.yaml", expect=2)


def test_a_path_that_the_source_has_outside_the_subset_is_no_slip(src, dst):
    src.insert("vcs_Commit", {"sha": "odd", "repository": None, "diffStats": {"files": 1}})
    Path("odd.yaml").write_text("vcs_Commit: {sha: {_eq: odd}}")
    copy(src, dst, "--mask=c.yaml", "--subset=odd.yaml", "--verify", expect=0)
    assert dst.column("vcs_Commit", "diffStats") == [{"files": 1}]


def test_a_short_key_is_refused(src, dst, monkeypatch):
    monkeypatch.setenv("GRAPHFERRY_MASK_KEY", "only-15-letters")
    assert "under 16 characters" in copy(src, dst, "--mask=u.yaml", expect=1).stderr
    assert dst.dump() == {}


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--subset=none.yaml", "the subset matches no row"),
        ("--query=none.graphql", "the query matches no row"),
        ("--transform=none.jsonata", "the expression made nothing of any record"),
    ],
)
def test_nothing_is_not_proof(src, dst, flag, cause):
    said = diff(src, dst, flag, expect=2).output
    assert f"Nothing was compared, because {cause}" in said
    assert "equal" not in said
    diff(src, dst, flag, "--allow-empty", expect=0)


def test_verify_fails_for_an_empty_result_unless_it_is_allowed(src, dst):
    done = copy(src, dst, "--transform=none.jsonata", "--verify", "--allow-empty", expect=0)
    assert "made nothing of any record, out of 127" in done.stderr
    said = copy(src, dst, "--subset=none.yaml", "--verify", expect=1).output
    assert "add --allow-empty" in said
    assert "equal" not in said


def test_an_incremental_run_with_no_changes_is_proved(dst, new_graph):
    src = new_graph(demo_graph.SCHEMA)
    src.insert("vcs_User", {"source": "Git", "uid": "a", "refreshedAt": "2020-01-01T00:00:00Z"})
    Path("same.jsonata").write_text("data")
    flags = ["--transform=same.jsonata", "--state=state.json", "--verify", "--report=report.json"]
    copy(src, dst, *flags, expect=0)
    assert "nothing" not in copy(src, dst, *flags, expect=0).output
    assert (report()["totals"]["read"], report()["verify"]["matching"]) == (0, 1)


def test_an_origin_that_is_never_mapped_and_an_overwrite_that_spares_origins_say_so(src, dst):
    src.insert("vcs_User", {"source": "GitHub", "uid": "ann"}, origin="github")
    flags = ["--map-origin=gihtub=x", "--map-origin=graphferry=y", "--full-refresh"]
    said = copy(src, dst, *flags, expect=0).stderr
    assert said.count("nothing was mapped") == 1
    assert "Did you mean github? The origins that were seen: github, graphferry." in said
    assert "Copied rows keep their origins" in said
    assert "use --mirror" in said
    assert "Removing stale rows" not in said
