"""What an export does to its folder, and what it leaves there when it fails."""

import json
from pathlib import Path

import pytest

import graphferry
from graphferry import ConfigError, GraphferryError, OptionError
from graphferry.files import folder, writing
from tests.support.files import rows_of, write_files
from tests.support.programs import graphferry as command

MASK_KEY = "a-long-enough-key-for-a-test-of-masks"
ADA = {"source": "GitHub", "uid": "ada-lovelace", "email": "ada@private.example"}


@pytest.fixture
def graph(src):
    src.insert("vcs_User", ADA)
    src.insert("org_Team", {"uid": "core"}, {"uid": "web"})
    return src


def listing():
    return sorted(path.name for path in Path("out").iterdir())


def test_a_second_export_removes_its_own_stale_files_and_no_others(graph):
    write_files(graph)
    Path("out/notes.csv").write_text("mine\n")
    write_files(graph, models=["org_Team"], format="jsonl")

    assert listing() == ["_graphferry.json", "notes.csv", "org_Team.jsonl"]
    assert list(rows_of("out", graph, exclude_models=["notes"])) == ["org_Team"]


def test_a_file_that_was_added_to_an_export_is_loaded_with_it(graph):
    write_files(graph, models=["org_Team"], raw_csv=True)
    Path("out/vcs_User.csv").write_text("source,uid\nGitHub,'=ada\n")
    found = rows_of("out", graph)
    assert sorted(row["uid"] for row in found["org_Team"]) == ["core", "web"]
    assert found["vcs_User"] == rows_of("out/vcs_User.csv", graph)["vcs_User"] != []


@pytest.mark.parametrize(
    ("name", "message"),
    [("notes.csv", "add --exclude-models notes"), ("org_Team.edited.csv", "has the same key")],
)
def test_an_added_file_of_no_model_or_of_the_same_rows_is_refused(graph, name, message):
    write_files(graph)
    Path("out", name).write_text("uid\ncore\n")
    with pytest.raises(GraphferryError, match=message):
        rows_of("out", graph)


def test_a_file_of_the_same_name_that_is_not_the_export_s_is_not_replaced(graph):
    Path("out").mkdir()
    Path("out/vcs_User.csv").write_text("mine\n")
    with pytest.raises(ConfigError, match=r"vcs_User\.csv was not written by an export"):
        write_files(graph)
    assert listing() == ["vcs_User.csv"]
    assert Path("out/vcs_User.csv").read_text() == "mine\n"


@pytest.mark.parametrize("renames", range(4))
def test_an_export_that_stops_at_any_step_leaves_the_last_one_or_a_refusal(
    graph, monkeypatch, renames
):
    write_files(graph, format="jsonl")
    before = rows_of("out", graph)
    graph.insert("org_Team", {"uid": "new"})
    left, rename = iter(range(renames)), Path.replace

    def failing(path, target):
        if next(left, None) is None:
            raise OSError(28, "No space left on device")
        return rename(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", failing)
        with pytest.raises(ConfigError, match="No space left"):
            write_files(graph)
    if renames:
        with pytest.raises(ConfigError, match="did not finish"):
            rows_of("out", graph)
    else:
        assert rows_of("out", graph) == before

    write_files(graph, format="parquet")
    assert listing() == ["_graphferry.json", "org_Team.parquet", "vcs_User.parquet"]


def test_a_folder_that_has_lost_a_file_is_refused(graph):
    write_files(graph)
    Path("out/vcs_User.csv").unlink()
    with pytest.raises(ConfigError, match="add --exclude-models vcs_User"):
        rows_of("out", graph)
    assert list(rows_of("out", graph, models=["org_Team"])) == ["org_Team"]


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_a_file_that_was_cut_short_in_a_row_is_refused(graph, kind):
    write_files(graph, format=kind)
    file = Path(f"out/org_Team.{kind}")
    file.write_bytes(file.read_bytes()[:-12])
    with pytest.raises(GraphferryError, match=r"org_Team\.\w+: line [23]"):
        rows_of("out", graph)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"version": 2}, "Upgrade"), ({"files": {"../a.csv": {"rows": 0, "sha256": ""}}}, "damaged")],
)
def test_a_manifest_that_is_newer_or_names_a_file_elsewhere_is_refused(graph, change, message):
    write_files(graph)
    manifest = Path("out", folder.MANIFEST)
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    with pytest.raises(ConfigError, match=message):
        write_files(graph)


def test_an_export_does_not_replace_files_that_are_being_loaded(graph):
    write_files(graph)
    with folder.locked(Path("out")), pytest.raises(ConfigError, match="Another export or load"):
        write_files(graph)


def test_what_only_a_copy_can_do_is_refused():
    with pytest.raises(OptionError, match="mirror is an option of copy alone"):
        graphferry.load("out", "a.db", mirror=True)
    with pytest.raises(ConfigError, match="needs a local folder"):
        graphferry.export("a.db", "users.csv")


@pytest.mark.slow
def test_an_export_takes_a_subset_and_nothing_unmasked_reaches_the_folder(graph, monkeypatch):
    repository = {"name": "api", "organization": None}
    pulls = [
        {"number": n, "repository": repository, "author": ADA | {"uid": n * "b"}} for n in (1, 2)
    ]
    pulls[0]["author"] = ADA
    graph.insert("vcs_PullRequest", *pulls)
    Path("subset.yaml").write_text("vcs_PullRequest: {number: {_eq: 1}}")
    Path("mask.yaml").write_text("vcs_User: {uid: hash, email: email}")
    options = {"subset": "subset.yaml", "mask": "mask.yaml", "mask_key": MASK_KEY}

    staged, write = [], writing.write_folder

    def looking_first(run, *rest):
        staged.append(place := run.destination.file.parent)
        stored = b"".join(path.read_bytes() for path in place.rglob("*") if path.is_file())
        assert b"@masked.example" in stored
        assert b"lovelace" not in stored
        assert place.stat().st_mode & 0o077 == 0
        write(run, *rest)

    monkeypatch.setattr(writing, "write_folder", looking_first)
    graphferry.export(graph.path, "out", report="export.md", **options)

    assert [place.exists() for place in staged] == [False]
    assert "Export succeeded" in Path("export.md").read_text()
    assert [p for p in Path("out").iterdir() if b"lovelace" in p.read_bytes()] == []
    assert b"private" not in Path("out/vcs_User.csv").read_bytes()
    assert graphferry.load("out", "slice.db").totals.written == 3
    assert graphferry.diff(graph.path, "slice.db", **options).equal


@pytest.mark.slow
def test_a_failed_read_leaves_no_folder(graph):
    Path("t.jsonata").write_text('data.vcs_User ? {"vcs_User": {"uid": 1}} : data')
    with pytest.raises(GraphferryError, match="expected text"):
        graphferry.export(graph.path, "out", transform="t.jsonata")
    assert not Path("out").exists()


@pytest.mark.slow
def test_an_export_that_skipped_rows_loads_only_on_request_and_exits_3(graph):
    Path("t.jsonata").write_text('data.org_Team ? {"org_Team": {"uid": 1}} : data')
    command("export", graph.path, "out", "--transform", "t.jsonata", "--skip-invalid", expect=3)

    for path in ("out", "out/vcs_User.csv"):
        refusal = command("load", path, "new.db", expect=1).stderr
        assert "--skip-invalid left 2 rows out" in refusal
    assert not Path("new.db").exists()

    report = graphferry.load("out", "new.db", skip_invalid=True, verify=True)
    assert (report.exit_code, report.totals.written, report.totals.rejected) == (3, 1, 2)
    assert graphferry.diff(graph.path, "new.db", models=["vcs_User"]).equal
    with pytest.raises(ConfigError, match="lacks rows"):
        graphferry.copy("new.db", graph.path, mirror=True)


@pytest.mark.slow
def test_fields_that_a_query_leaves_out_have_no_column(graph):
    Path("q.gql").write_text("{ vcs_User { source uid } }")
    graphferry.export(graph.path, "out", query="q.gql")
    assert "email" not in rows_of("out", graph)["vcs_User"][0]
