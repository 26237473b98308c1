import re
from random import Random

import pyarrow as pa
import pytest

from graph_core.errors import ConfigError, GraphferryError
from graphferry.migrations.arrow import casting, values
from tests.support.formats import HeldFile, keys_of, read, written
from tests.support.migrations import AWKWARD, NESTED, memory, migrate, round_trip
from tests.support.random_columns import present, random_table, spelt

FORMATS = ["csv", "json", "parquet", "avro", "orc", "sequencefile", "sequencefilesnappy"]
CODECS = {
    "csv": "gzip bzip2 zstd lz4 brotli",
    "json": "gzip",
    "parquet": "uncompressed gzip zstd lz4 brotli",
    "avro": "uncompressed deflate bzip2 xz zstandard",
    "orc": "none zlib zstd",
}


def assert_returns(keys, table, reader=None):
    back = read(reader or keys, written(keys, table))
    assert sorted(back.schema.names) == sorted(table.schema.names)
    is_json = keys.format.suffix in (".json", ".seq")
    for field in table.schema:
        found = back[field.name].combine_chunks()
        if values.is_json(field.type) and is_json:
            # Its values are the file's own, so text among them is not JSON to be parsed again.
            found = casting.from_values(values.to_values(found), field.type, field.name)
        both = [spelt(casting.cast(found, field.type, field.name)), spelt(table[field.name])]
        both = list(map(present, both)) if is_json else both  # A map returns as a struct.
        assert both[0] == both[1]


@pytest.mark.parametrize("fileformat", FORMATS)
def test_random_tables_come_back_as_they_were(fileformat):
    keys = keys_of(fileformat)
    for seed in range(50):
        table, is_orc = random_table(Random(f"{fileformat}{seed}")), fileformat == "orc"
        try:
            assert_returns(keys, table)
        except GraphferryError as error:
            if not (is_orc and re.search("before (1582|1970)", str(error))):
                raise


def test_random_tables_come_back_in_any_dialect_of_csv():
    choices = {
        "delimiter": [",", ";", "\\t", "-", " ", "^"],
        "quote": ['"', "'"],
        "escape": ["", "\\", '"'],
        "nullValue": ["", "NULL", "\\N", "1"],
        "lineSep": ["\n", "\r\n", "\r"],
        "charset": ["utf-8", "utf-16", "utf-16-be"],
        "quoteAll": [False, False, True],
        "spreadsheet": [False, True],
        "ignoreLeadingWhiteSpace": [None, True],
    }
    for random in map(Random, range(80)):
        keys = keys_of("csv", **{key: random.choice(among) for key, among in choices.items()})
        assert_returns(keys, random_table(random), keys.as_read_back())


@pytest.mark.parametrize("fileformat", [*FORMATS, "sequencefiledeflate"])
def test_a_job_verifies_what_it_wrote(fileformat, tmp_path):
    awkward = AWKWARD.take([2, 3, 5, 6, 7]) if fileformat == "orc" else AWKWARD
    for name, table in (("awkward", awkward), ("nested", NESTED)):
        folder = {"platform": "filesystem", "path": str(tmp_path / name), "fileformat": fileformat}
        round_trip(folder, table=table)


@pytest.mark.parametrize(
    ("rows", "keys"),
    [
        ([{"b": 1, "a": "x"}], {"fileformat": "csv", "sparkoptions": {"header": False}}),
        ([{"a": "=1"}], {"fileformat": "csv", "sparkoptions": {"spreadsheet": True}}),
        ([{"document": '{"a": 1.50}'}], {"fileformat": "json", "rowfromjsonstring": True}),
    ],
)
def test_a_job_verifies_files_that_lack_its_names_or_its_spelling(rows, keys, tmp_path):
    folder = {"platform": "filesystem", "path": str(tmp_path / "out"), **keys}
    for _ in range(2):
        assert migrate(memory(rows), folder, verifymigration=True).verification == "passed"


@pytest.mark.parametrize("fileformat", CODECS)
def test_each_codec_is_used_and_read_without_being_named(fileformat):
    table, codecs = pa.table({"text": ["a" * 9000, None]}), CODECS[fileformat].split()
    files = [written(keys_of(fileformat, compression=codec), table) for codec in codecs]
    assert all(read(keys_of(fileformat), file).equals(table) for file in files)
    assert [b"a" * 9000 in f.data for f in files] == [c in ("none", "uncompressed") for c in codecs]


@pytest.mark.parametrize("fileformat", ["csv", "parquet", "avro", "orc"])
def test_a_file_with_no_rows_keeps_its_columns(fileformat):
    keys = keys_of(fileformat)
    back = read(keys, written(keys, NESTED.schema.empty_table()))
    assert (back.schema.names, len(back)) == (NESTED.schema.names, 0)


@pytest.mark.parametrize("fileformat", FORMATS)
def test_a_file_that_is_cut_short_is_named(fileformat):
    keys = keys_of(fileformat, compression="gzip" if fileformat in ("csv", "json") else "")
    whole = written(keys, AWKWARD.slice(5))
    for size in (whole.size // 2, whole.size - 20, whole.size - 3):
        with pytest.raises(GraphferryError, match=f"^{whole.name}: "):
            read(keys, HeldFile(whole.name, whole.data[:size]))


@pytest.mark.parametrize(
    ("fileformat", "keys", "message"),
    [
        ("parquett", {}, "Did you mean parquet?"),
        ("csv", {"compression": "snappy"}, "compression of csv is one of none, bzip2, gzip"),
        ("sequencefile", {"compression": "gzip"}, "goes by its fileformat"),
        ("csv", {"mode": "DROPMALFORMED"}, "mode: .* FAILFAST"),
        ("csv", {"comment": "#"}, "comment is not supported"),
        ("csv", {"IgnoreTrailingWhitespace": True}, "trim text in sql"),
        ("csv", {"nulValue": ""}, "Did you mean nullValue"),
        ("csv", {"delimiter": "||"}, "one ASCII character"),
        ("csv", {"delimiter": ";", "sep": ","}, "differ"),
        ("csv", {"charset": "hex"}, "no charset hex"),
        ("csv", {"dateFormat": "YYYY-MM-dd"}, "YYYY is not supported"),
        ("csv", {"timestampFormat": "yyyy-MM-dd hh:mm"}, "both hh and a"),
        ("csv", {"schema": "a INT, b WORD, c INT"}, "schema"),
        ("csv", {"schema": "a INT, b, c INT"}, "the type of b is missing"),
        ("csv", {"schema": "a STRUCT<x: INT, y: WORD, z: INT>"}, "schema"),
        ("csv", {"schema": "a INT, a INT"}, "has a twice"),
        ("csv", {"schema": "a INT) b (c INT"}, "schema"),
        ("parquet", {"rowfromjsonstring": True}, "goes with the fileformat json"),
    ],
)
def test_a_key_that_cannot_be_honoured_is_refused(fileformat, keys, message):
    with pytest.raises(ConfigError, match=message):
        keys_of(fileformat, **keys)
