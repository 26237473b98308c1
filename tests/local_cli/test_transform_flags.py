"""The flags of `copy` that select, transform and skip."""

from pathlib import Path

from tests.support.graphs import decode
from tests.support.programs import dst_flags, graphferry

RENAME = "data ~> |org_Team|{'name': 'Team ' & uid}|"


def test_a_dry_run_shows_the_fields_that_change(src, dst):
    src.insert("org_Team", {"uid": "a", "name": "Zoë"})
    Path("rename.jsonata").write_text(f"{RENAME}\r\n", encoding="utf-8-sig")
    done = graphferry(
        "copy", src.address, dst.address, "--transform", "rename.jsonata", "--dry-run"
    )
    assert done.stdout.startswith('org_Team {"uid":"a"}\n  name: "Zoë" -> "Team a"\n\n')
    assert "Dry run, nothing written" in done.stderr
    assert (dst.dump(), list(Path().iterdir())) == ({}, [Path("rename.jsonata")])


def test_a_syntax_error_is_shown_before_anything_is_read(src, dst, proxy_to):
    proxy = proxy_to(src)
    Path("broken.jsonata").write_text("data ~>\n  |org_Team|{'name' uid}|")
    done = graphferry(
        "copy", proxy.graph.address, dst.address, "--transform", "broken.jsonata", expect=1
    )
    assert "invalid at line 2, column 23" in done.stderr
    assert proxy.sent("org_Team") == []


def test_a_graph_is_transformed_in_place(src):
    src.insert("org_Team", {"uid": "a"}, {"uid": "b"}, {"uid": "c", "name": "Kept"})
    Path("q.graphql").write_text("{ org_Team(where: {name: {_is_null: true}}) { uid } }")
    Path("delete.jsonata").write_text("{'org_Team__Deletion': {'where': {'name': null}}}")
    flags = ["--query", "q.graphql", "--transform", "delete.jsonata", "--max-delete", 2]
    done = graphferry("copy", src.path, src.path, *flags)
    assert src.column("org_Team", "uid") == ["c"]
    assert "2 deleted" in done.stderr


def test_skipped_rows_are_reported_and_replayed(src, dst):
    src.insert("org_Team", {"uid": "a"}, {"uid": "b"}, {"uid": "c"})
    Path("t.jsonata").write_text("data ~> |org_Team[uid = 'b']|{'name': 'B', 'colour': 'red'}|")
    flags = ["--transform", "t.jsonata", "--origin", "mine", "--skip-invalid", "--report", "r.json"]
    graphferry("copy", src.address, dst.address, *flags, expect=3)
    report = decode(Path("r.json").read_text())
    assert (report["totals"]["written"], report["totals"]["rejected"]) == (2, 1)
    assert "Field colour" in report["rejections"][0]
    assert dst.column("org_Team", "uid") == ["a", "c"]

    for replay in (
        ["copy", report["rejects_file"], dst.address],
        ["--dst-only", report["rejects_file"], *dst_flags(dst)],
    ):
        dst.delete("org_Team")
        graphferry(*replay, "--dst.unknown_fields", "drop")
        assert dst.rows("org_Team", "uid name origin") == [
            {"uid": "b", "name": "B", "origin": "mine"}
        ]
