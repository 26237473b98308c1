import json
import os
import re
import resource
from datetime import date
from decimal import Decimal
from random import Random

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

from graph_core.errors import ConfigError
from graphferry.migrations.platform_api import MissingError, RetryableError
from graphferry.migrations.platforms.filesystem import Disk
from graphferry.migrations.platforms.shared.files import group_rows
from graphferry.migrations.rows import LocalRows, scan_of
from tests.support.migrations import (
    AWKWARD,
    assert_holds,
    end,
    memory,
    migrate,
    round_trip,
    spread_write,
    table_of,
)

ROWS = [{"id": 1, "g": "a"}, {"id": 2, "g": "b"}]
NONE = pa.Table.from_pylist(ROWS).slice(0, 0)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path_factory, monkeypatch):
    """Not in tmp_path, since Overwrite refuses the working directory."""
    monkeypatch.chdir(tmp_path_factory.mktemp("work"))


def at(path, fileformat="json", **keys):
    return {"platform": "filesystem", "path": str(path), "fileformat": fileformat, **keys}


def fill(folder, *names):
    for number, name in enumerate(names, 1):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(json.dumps({"id": number}) + "\n")


def rows(source):
    return sorted(table_of(source).to_pylist(), key=lambda row: row["id"])


def ids(source):
    return [row["id"] for row in rows(source)]


def tree(folder):
    return {str(p.relative_to(folder)): p.is_file() and p.read_bytes() for p in folder.rglob("*")}


def refusal(source, destination=None, **keys):
    return migrate(source, destination or memory(NONE), fails=True, **keys).error


def test_hidden_names_are_skipped_as_in_spark(tmp_path):
    fill(tmp_path, "a.json", "_id=7/b.json", "_SUCCESS", ".a.json.crc", "_temporary/0/c.json")
    (tmp_path / "_id=7_$folder$").touch()
    assert rows(at(tmp_path)) == [{"id": 1, "_id": None}, {"id": 2, "_id": 7}]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*.json", [1]),
        ("2024-*", [2, 3]),
        ("2024-0[2-9]/*", [3]),
        ("{2024-01,x/y}", [2, 4]),
        ("**/*.json", [1, 2, 3, 4, 5]),
        ("x/**", [4]),
        ("[old]/*", [5]),
    ],
)
def test_a_pattern_chooses_files_and_folders(tmp_path, pattern, expected):
    fill(tmp_path, "a.json", "2024-01/a.json", "2024-02/a.json", "x/y/a.json", "[old]/a.json")
    fill(tmp_path, "notes.md", "x/_tmp/a.json")
    assert ids(at(tmp_path / pattern)) == expected


@pytest.mark.parametrize("stray", ["old/b.json", "b.csv", "b.csv.gz", "README", "_delta_log/0"])
def test_a_file_that_may_not_belong_is_named_and_not_passed_over(tmp_path, stray):
    fill(tmp_path, "a.json", stray)
    assert stray.removesuffix("/0") in refusal(at(tmp_path))


def test_a_file_that_is_asked_for_is_read_whatever_its_name(tmp_path):
    fill(tmp_path, "_a.export", "b.export")
    assert ids(at(tmp_path / "_a.export")) + ids(at(tmp_path / "*.export")) == [1, 2]


def test_links_are_followed_but_a_loop_or_a_pipe_is_refused(tmp_path):
    fill(tmp_path, "other/a.json", "in/b.json")
    (tmp_path / "in/k=1").symlink_to(tmp_path / "other")
    assert ids(at(tmp_path / "in")) == [1, 2]
    os.mkfifo(tmp_path / "other/pipe.json")
    assert "pipe.json: The path is a pipe" in refusal(at(tmp_path / "other"))
    (tmp_path / "in/k=2").symlink_to(tmp_path / "in")
    assert "k=2 is a link to a folder that holds it" in refusal(at(tmp_path / "in"))


@pytest.mark.parametrize("path", ["none", "none/*.json", "."])
def test_a_path_with_no_files_is_missing(tmp_path, path):
    with pytest.raises(MissingError):
        scan_of(end("source", at(tmp_path / path)))


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["1", "-20", "__HIVE_DEFAULT_PARTITION__"], [1, -20, None]),
        (["007", "8"], ["007", "8"]),
        (["1e3", "+1", "1.0"], ["1e3", "+1", "1.0"]),
        ([str(2**63)], [str(2**63)]),
        (["2024-02-29"], [date(2024, 2, 29)]),
        (["a%2Fb%3A", "100%", "%E9", ""], ["a/b:", "100%", "%E9", ""]),
    ],
)
def test_a_folder_gives_a_type_only_if_nothing_is_lost(tmp_path, names, expected):
    fill(tmp_path, *(f"k={name}/a.json" for name in names))
    assert [row["k"] for row in rows(at(tmp_path))] == expected


def test_a_schema_gives_a_folders_column_its_type(tmp_path):
    fill(tmp_path, "k=1/a.json")
    assert rows(at(tmp_path, schema="k STRING, id INT")) == [{"k": "1", "id": 1}]


def test_rows_appended_with_and_without_groups_keep_their_values(tmp_path):
    migrate(memory(ROWS[:1]), at(tmp_path, "parquet"))
    migrate(memory(ROWS[1:]), at(tmp_path, "parquet", groupbyfields="G"))
    assert rows(at(tmp_path, "parquet")) == ROWS


def test_a_file_that_changes_while_it_is_read_is_an_error(tmp_path):
    pq.write_table(pa.table({"id": range(40_000)}), tmp_path / "a.parquet")
    (partition,) = scan_of(end("source", at(tmp_path, "parquet"))).partitions
    batches = iter(partition())
    next(batches)
    with (tmp_path / "a.parquet").open("ab") as file:
        file.write(b"more")
    with pytest.raises(RetryableError, match=r"a\.parquet was changed"):
        list(batches)


def test_one_place_has_one_location(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "link").symlink_to("out")
    spellings = [at("out/"), at("./x/../out"), at("link"), at(f"file://{tmp_path}/out")]
    spellings.append(at(tmp_path / "out", fileprefix="file://"))
    assert {end("source", keys).location for keys in spellings} == {str(tmp_path / "out")}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"isstream": "true"}, "isstream.*Schedule"),
        ({"fileprefix": "hdfs://"}, "hdfs:// is not supported"),
        ({"path": "s3a://bucket/x"}, "Use the platform s3"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(keys, message):
    with pytest.raises(ConfigError, match=message):
        migrate(at("in") | keys, at("out"))


def test_groups_are_folders_that_other_readers_understand(tmp_path):
    table = pa.table({"id": [1, 2, 3], "a": [1, 1, None], "b": ["x/y", "z", "z"]})
    migrate(memory(table), at(tmp_path, "parquet", groupbyfields="a, b"))
    found = ds.dataset(tmp_path, partitioning="hive").to_table()
    assert found.sort_by("id").to_pylist() == table.to_pylist()
    assert (tmp_path / "a=1/b=x%2Fy").is_dir()
    assert (tmp_path / "_SUCCESS").is_file()


def test_empty_text_is_in_a_folder_that_spark_reads_and_is_not_null(tmp_path):
    table = pa.table({"id": range(4), "a": ["", "", None, None], "b": ["", None, "", None]})
    round_trip(at(tmp_path, groupbyfields="a,b"), table=table)
    (folder,) = tmp_path.glob("a=*")
    assert folder.name == "a=__HIVE_DEFAULT_PARTITION__"
    assert [row["b"] for row in rows(at(folder))] == table["b"].to_pylist()


def test_no_value_leads_out_of_the_folder_or_is_changed(tmp_path):
    random, pieces = Random(1), ["..", "/", "\\", "%", "2F", "=", ".", "_", "\0", " ", "é", "*"]
    texts = ["".join(random.choices(pieces, k=random.randrange(5))) for _ in range(60)]
    texts += [None, "../../x", "__HIVE_DEFAULT_PARTITION__"]
    table = pa.table({"id": range(len(texts)), "../.k=": texts})
    round_trip(at(tmp_path / "out", groupbyfields=["../.k="]), table=table)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


@pytest.mark.parametrize("column", ["big", "money", "ratio", "flag", "day", "at", "local"])
def test_a_column_of_any_plain_type_can_be_grouped_by(tmp_path, column):
    round_trip(at(tmp_path, "parquet", groupbyfields=column))


def test_columns_of_rare_types_pass_through_groups(tmp_path):
    columns = {"id": [1, 2], "g": pa.array(["x", "y"]).dictionary_encode(), "none": [None, None]}
    columns["coded"] = columns["g"]
    columns |= {"view": pa.array(["a", None], pa.string_view()), "d": [Decimal("1.5"), None]}
    migrate(memory(pa.table(columns)), at(tmp_path, groupbyfields="g"), verifymigration=True)


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ("txt", "no column txt. Did you mean text?"),
        ("list", "list is list"),
        ("text", "text has a value that is too long"),
    ],
)
def test_a_group_that_cannot_be_a_folder_is_refused(tmp_path, groups, message):
    source = memory([{"text": "é" * 130, "list": [1]}])
    assert message in refusal(source, at(tmp_path / "out", groupbyfields=groups))
    assert tree(tmp_path) == {}


def test_a_disk_that_ignores_case_cannot_merge_two_values(tmp_path, monkeypatch):
    publish = Disk.publish
    monkeypatch.setattr(Disk, "publish", lambda d, a, b: publish(d, a, b.replace("g=A", "g=a")))
    source = memory([{"id": 1, "g": "a"}, {"id": 2, "g": "A"}])
    assert "letter case" in refusal(source, at(tmp_path, groupbyfields="g"))


def test_many_groups_need_few_descriptors_and_get_one_file_each(tmp_path, monkeypatch):
    monkeypatch.setattr(group_rows, "BATCH_BYTES", 2000)
    table = pa.table({"id": range(900), "g": [n % 300 for n in range(900)]})
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/dev/fd")) + 50, limits[1]))  # noqa: PTH208
    try:
        migrate(
            memory(pa.Table.from_batches(table.to_batches(100))), at(tmp_path, groupbyfields="g")
        )
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert len(list(tmp_path.glob("g=*/part-*"))) == 300
    assert_holds(at(tmp_path), table)


@pytest.mark.parametrize(("count", "sizes"), [(1, [8]), (3, [3, 3, 2]), (20, [1] * 8)])
def test_coalescefilecount_gives_that_many_even_files_even_from_a_cluster(tmp_path, count, sizes):
    spread_write(at(tmp_path, "parquet", coalescefilecount=count))
    parts = [pq.read_table(path) for path in sorted(tmp_path.glob("part-*"))]
    assert list(map(len, parts)) == sizes
    assert pa.concat_tables(parts) == AWKWARD


@pytest.mark.parametrize("groups", ["", "g"])
def test_no_rows_leave_the_columns_once(tmp_path, groups):
    keys = at(tmp_path / "out", "parquet", groupbyfields=groups)
    migrate(memory(NONE), keys)
    before = tree(tmp_path)
    migrate(memory(NONE), keys)
    assert tree(tmp_path) == before
    assert table_of(keys) == NONE


def test_append_does_not_mix_formats(tmp_path):
    migrate(memory(ROWS), at(tmp_path, "parquet"))
    assert "could not be read" in refusal(memory(ROWS), at(tmp_path))
    migrate(memory(ROWS[:1]), at(tmp_path, savemode="overwrite"))
    assert ids(at(tmp_path)) == [1]


@pytest.mark.parametrize("fileformat", ["parquet", "avro", "orc"])
def test_append_does_not_add_a_type_that_would_make_the_folder_unreadable(tmp_path, fileformat):
    migrate(memory(ROWS), at(tmp_path, fileformat))
    error = refusal(memory([{"id": "3"}]), at(tmp_path, fileformat))
    assert "and string in the new rows, so the folder could not be read" in error
    migrate(memory([{"id": 2.5, "late": True}]), at(tmp_path, fileformat))
    assert ids(at(tmp_path, fileformat)) == [1, 2, 2.5]


def test_csv_that_is_added_to_sparks_has_its_backslashes(tmp_path):
    sparks = tmp_path / "part-00000-4d4172d1-6ef6-483e-b0fb-990114816a96-c000.csv"
    sparks.write_text('id,t\n1,"\\"a\\""\n')
    new = [{"id": "2", "t": '"b\\'}, {"id": "3", "t": ""}]
    migrate(memory(new), at(tmp_path, "csv"), verifymigration=True)
    (ours,) = set(tmp_path.glob("*.csv")) - {sparks}
    assert ours.read_text() == 'id,t\n2,"\\"b\\\\"\n3,""\n'
    assert rows(at(tmp_path, "csv")) == [{"id": "1", "t": '"a"'}, *new]


@pytest.mark.parametrize("key", ["fileformat", "delimiter", "charset", "savemode"])
def test_a_choice_from_a_variable_that_is_not_set_names_the_variable(key):
    destination = at("${ALSO_UNSET}", "csv") | {key: "${UNSET_CHOICE}"}
    with pytest.raises(ConfigError, match=r"\$\{UNSET_CHOICE\} is not set"):
        migrate(at("in"), destination)


def test_overwrite_swaps_the_folder_in_one_step_and_keeps_its_permissions(tmp_path, monkeypatch):
    fill(tmp_path, "out/g=z/part-0.json", "out/g=z/.part-0.json.crc", "out/_metadata")
    fill(tmp_path, ".out.graphferry-v1-killed/part-0.json")
    (tmp_path / "out").chmod(0o750)
    monkeypatch.setattr(Disk, "remove", lambda *_: None)
    migrate(memory(ROWS), at(tmp_path / "out", savemode="Overwrite"))
    assert [name[:8] for name in sorted(tree(tmp_path))] == ["out", "out/_SUC", "out/part"]
    assert (tmp_path / "out").stat().st_mode & 0o777 == 0o750


def test_overwrite_keeps_hidden_files_that_are_not_about_the_data(tmp_path):
    fill(tmp_path, "g=z/part-0.json", "g=z/.part-0.json.crc", ".gitkeep")
    migrate(memory(ROWS), at(tmp_path, savemode="Overwrite"))
    assert [name[:8] for name in sorted(tree(tmp_path))] == [".gitkeep", "_SUCCESS", "part-000"]


@pytest.mark.parametrize(
    "stray", ["thesis.docx", "orders/part-0.json", "Makefile", "k=link/a.json"]
)
def test_overwrite_refuses_a_folder_with_other_things_in_it(tmp_path, stray):
    fill(tmp_path, "out/part-0.json", "elsewhere/keep.json")
    if "link" in stray:
        (tmp_path / "out/k=link").symlink_to(tmp_path / "elsewhere")
    fill(tmp_path / "out", stray)
    before = tree(tmp_path)
    error = refusal(memory(ROWS), at(tmp_path / "out", savemode="Overwrite"))
    assert f"would remove {stray}" in error
    assert tree(tmp_path) == before


@pytest.mark.parametrize("path", [".", "..", "~"])
def test_overwrite_refuses_the_working_directory_and_a_home(tmp_path, monkeypatch, path):
    fill(tmp_path, "a/k=1/job.json", "home/a.json")
    monkeypatch.chdir(tmp_path / "a/k=1")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert "does not empty" in refusal(memory(ROWS), at(path, savemode="Overwrite"))


@pytest.mark.parametrize("is_verified", [False, True])
@pytest.mark.parametrize("source", ["k=1", "k=1/a.json", "k=*/a.json"])
def test_overwrite_spares_a_source_inside_it(tmp_path, source, is_verified):
    fill(tmp_path, "k=1/a.json", "k=2/b.json")
    destination = at(tmp_path, savemode="Overwrite")
    error = refusal(at(tmp_path / source), destination, verifymigration=is_verified)
    assert "would remove the source" in error
    assert ids(at(tmp_path)) == [1, 2]


@pytest.mark.outside
def test_a_delta_against_the_destination_adds_only_new_rows(tmp_path):
    sql = {"query": "select a.* from a left join b on a.id = b.id where b.id is null"}
    out = at(tmp_path / "out", "parquet", groupbyfields="g")
    for given in (ROWS[:1], ROWS):
        assert migrate([memory(given, alias="a"), out | {"alias": "b"}], out, sql=sql).rows == 1
    assert rows(out) == ROWS


def test_a_file_is_overwritten_as_a_file_and_never_appended_to(tmp_path):
    fill(tmp_path, "a.json", "a.docx")
    (tmp_path / "a.json").chmod(0o600)
    assert "need a folder" in refusal(memory(ROWS), at(tmp_path / "a.json"))
    assert "no json extension" in refusal(
        memory(ROWS), at(tmp_path / "a.docx", savemode="Overwrite")
    )
    migrate(memory(ROWS), at(tmp_path / "a.json", savemode="Overwrite"))
    assert list(map(json.loads, (tmp_path / "a.json").read_text().splitlines())) == ROWS
    assert (tmp_path / "a.json").stat().st_mode & 0o777 == 0o600


def test_json_passes_to_json_as_it_is_written(tmp_path):
    lines = '{"id":1,"a":null}\n{"id":2,"b":1.50}\n{"id":3,"b":"x"}\n'
    (tmp_path / "in.json").write_text(lines)
    migrate(at(tmp_path / "in.json"), at(tmp_path / "out"), verifymigration=True)
    assert [path.read_text() for path in tmp_path.glob("out/part-*")] == [lines]


def test_json_to_json_keeps_the_columns_of_folders(tmp_path):
    fill(tmp_path, "in/k=5/a.json")
    migrate(at(tmp_path / "in"), at(tmp_path / "out"))
    assert rows(at(tmp_path / "out")) == [{"id": 1, "k": 5}]


def test_files_are_read_in_the_order_of_their_names(tmp_path):
    fill(tmp_path, "b.json", "c.json", "a.json")
    batches = LocalRows(scan_of(end("source", at(tmp_path)))).batches()
    assert [batch["id"][0].as_py() for batch in batches] == [3, 1, 2]


@pytest.mark.parametrize("schema", [None, "id INT, g STRING"])
@pytest.mark.parametrize(
    ("fileformat", "content", "options"),
    [
        ("csv", b"", {}),
        ("csv", b"\xef\xbb\xbf\r\n", {}),
        ("csv", b"", {"header": False}),
        ("json", b"", {}),
    ],
)
def test_a_blank_file_replaces_nothing(tmp_path, fileformat, content, options, schema):
    migrate(memory(ROWS), out := at("out", "parquet", savemode="Overwrite"))
    (path := tmp_path / f"in.{fileformat}").write_bytes(content)
    source = at(path, fileformat, schema=schema, sparkoptions=options)
    assert "no rows and no columns" in migrate(source, out, fails=True).error
    assert rows(out) == ROWS


def test_a_source_that_shows_that_it_has_no_rows_empties_the_destination(tmp_path):
    (tmp_path / "in.csv").write_text("id,g\n")
    migrate(memory(NONE), at("finished"))
    for source in (at(tmp_path / "in.csv", "csv"), at("finished")):
        migrate(memory(ROWS), out := at("out", "parquet", savemode="Overwrite"))
        migrate(source | {"schema": "id BIGINT, g STRING"}, out)
        assert rows(out) == []


@pytest.mark.parametrize("fileformat", ["csv", "json", "parquet", "avro", "orc"])
def test_a_column_of_schema_must_be_in_some_file_or_folder(fileformat):
    migrate(memory([{"id": 1, "name": "a"}]), at("in/g=x", fileformat))
    migrate(memory([{"id": 2, "late": "b"}]), at("in/g=y", fileformat))
    source = at("in", fileformat, schema="ID BIGINT, name STRING, late STRING, g STRING")
    assert table_of(source)["late"].to_pylist() == [None, "b"]
    source["schema"] += ", email STRING"
    assert "column email, and no file has it" in migrate(source, memory(), fails=True).error
    assert table_of(source | {"mergeschema": True})["email"].to_pylist() == [None, None]


@pytest.mark.parametrize(
    ("row", "keys"),
    [
        ({"g": "c", "id": 3}, {}),
        ({"id": 3, "group": "c"}, {}),
        ({"id": 3}, {}),
        ({"id": 3, "g": "c"}, {"delimiter": ";"}),
        ({"id": 3}, {"sparkoptions": {"header": False}}),
    ],
)
def test_an_append_with_another_header_is_refused(row, keys):
    migrate(memory(ROWS), out := at("out", "csv"))
    error = migrate(memory([row]), out | keys, fails=True).error
    assert f"and the new rows have {', '.join(row)}." in error
    migrate(memory([{"id": 3, "g": "c"}]), out)
    assert [row["g"] for row in rows(out)] == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("keys", "bad"),
    [
        ({"fileformat": "csv", "sparkoptions": {"quote": ""}}, "a,b"),
        ({"fileformat": "orc"}, date(1, 1, 1)),
        ({"groupbyfields": "v"}, "x" * 255),
    ],
)
@pytest.mark.parametrize("layout", [{}, {"groupbyfields": "g"}, {"coalescefilecount": 2}])
def test_a_value_that_a_format_cannot_hold_is_named_by_row_and_column(keys, bad, layout):
    table = pa.table({"g": [1, 2] * 4, "v": [None] * 6 + [bad, None]})
    source = memory(pa.Table.from_batches(table.to_batches(4)))
    error = migrate(source, at("out") | layout | keys, fails=True).error
    assert re.search(r"Row 7: .*\bv\b", error)
