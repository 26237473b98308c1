import csv
import gzip
import io
from datetime import UTC, date, datetime
from decimal import Decimal
from random import Random

import pyarrow as pa
import pytest

from graph_core.errors import GraphferryError
from graphferry.migrations.formats import text
from graphferry.migrations.formats.csv import format as our_csv
from graphferry.migrations.formats.csv import syntax
from tests.support.formats import HeldFile, keys_of, read, written

CLEAN = 'id,name\n1,Zoë\n2,"a\nb"\n'
ROWS = [{"id": "1", "name": "Zoë"}, {"id": "2", "name": "a\nb"}]


def rows(*files, **keys):
    return read(keys_of("csv", **keys), *files).to_pylist()


def text_of(columns, **keys):
    return written(keys_of("csv", **keys), pa.table(columns)).data.decode()


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(our_csv, "_START_CHARACTERS", 5)
    monkeypatch.setattr(text, "PIECE_CHARACTERS", 7)


@pytest.mark.parametrize(
    ("saved", "keys"),
    [
        ("\ufeff" + CLEAN, {}),
        (CLEAN.encode("utf-16"), {"charset": "UTF-16"}),
        (("\ufeff" + CLEAN).encode("utf-16-le"), {"encoding": "UTF-16LE"}),
        (CLEAN.encode("utf-16"), {}),
        (("\ufeff" + CLEAN).encode("utf-16-be"), {}),
        ("\ufeff" + CLEAN, {"charset": "windows-1252"}),
        (CLEAN.replace(",", ", "), {}),
        ('"id", "name"\n1, "Zoë"\n,\n2, "a\nb"\n,\n', {"skipEmptyRows": True}),
        ("Report\n\n" + CLEAN, {}),
        ('"Sales; net";\r\nQ1;\r\n;\r\n' + CLEAN.replace(",", ";"), {}),
        ("# Exported today\n" + CLEAN, {"schema": "id STRING, name STRING"}),
        (CLEAN.encode("cp1252"), {"charset": "windows-1252"}),
        ('id,name\r\n1,Zoë\r\n2,"a\nb"', {}),
        ('id,name\r1,Zoë\r2,"a\nb"\r', {}),
        *((CLEAN.replace(",", delimiter), {}) for delimiter in ";\t|"),
        ("sep=:\r\n" + CLEAN.replace(",", ":"), {}),
        ('\n,\nid, name \n\n1,Zoë\n  \n2,"a\nb"\n\n', {}),
        ('id,name,,\n1,Zoë,,\n2,"a\nb","",\n', {}),
        (CLEAN.replace(",", ",  "), {"ignoreLeadingWhiteSpace": True}),
        (CLEAN + ",\n,\n", {"skipEmptyRows": True}),
        ('The "Q1" report\n\n' + CLEAN, {"skipRows": 1}),
        (
            'a,a\n1,Zoë\n2,"a\nb"',
            {"skipRows": 1, "header": False, "schema": "id STRING, name STRING"},
        ),
        (
            HeldFile(
                "a.CSV.GZ", b"".join(gzip.compress(p.encode()) for p in (CLEAN[:9], CLEAN[9:]))
            ),
            {},
        ),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_rows(saved, keys):
    assert rows(saved, **keys) == ROWS


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (CLEAN + "3\n", "line 5: Expected 2 fields .* found 1"),
        (CLEAN + "\r\n3,secret,c\n", "line 6: Expected 2 fields .* found 3"),
        (CLEAN + '3,"secret\n4,x\n', "line 5: A quote is not closed"),
        (CLEAN + '3,"secret\n4,"x"\n', "line 5: A quote is not closed"),
        (CLEAN + '3,"secret"x\n', "line 5: A quote"),
        (CLEAN + '3,5" secret\n', 'line 5: .* sparkoptions.quote to ""'),
        (CLEAN + '3,"a\\"secret"\n', "line 5: .* sparkoptions.escape"),
        ("id\n1\n\n", "line 3: .*skipEmptyRows"),
        ("Report\n" + CLEAN, "line 2: .*skipRows"),
        ("Report,\n" + CLEAN, "line 2: Field 2 .*skipRows"),
        ("name\nAda\n\nKing, Bob\n", "line 4: Expected 1 field"),
        (CLEAN + '3, "secret"\n', "line 5: .*ignoreLeadingWhiteSpace"),
        ("id,id\n1,2\n", "line 1: The header has id twice"),
        (CLEAN.encode("cp1252"), "Set charset"),
        ("id,name\n".encode("utf-16-be"), "Set charset"),
    ],
)
@pytest.mark.parametrize("in_small_pieces", [False, True])
def test_a_fault_is_named_with_its_line(saved, message, in_small_pieces, request, monkeypatch):
    monkeypatch.setattr(syntax, "_QUICK_FROM", 0)
    if in_small_pieces:
        request.getfixturevalue("small_pieces")
    with pytest.raises(GraphferryError, match=f"^a.csv: .*{message}") as caught:
        rows(saved)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize("saved", ["a;b,c\n1;2,5\n", "Report\nid;name\n1;a\n"])
def test_a_delimiter_in_doubt_is_asked_for(saved):
    with pytest.raises(GraphferryError, match=r"[Ss]et delimiter"):
        rows(saved)


def test_a_fault_below_a_title_has_its_line_in_the_file():
    with pytest.raises(GraphferryError, match="line 7: Expected 2"):
        rows("Report\r\n\r\n" + CLEAN + "3\n")


def test_an_empty_row_is_left_out_only_on_request():
    nulls = [{"a": None, "b": None}]
    assert rows("a,b\n,\n", skipEmptyRows=False) == nulls
    assert rows(HeldFile("part-0.csv", b"a,b\n,\n")) == nulls
    with pytest.raises(GraphferryError, match=r"line 2: .*skipEmptyRows"):
        rows("a,b\nNULL,NULL\n", nullValue="NULL")
    with pytest.raises(GraphferryError, match=r"line 3: .*skipEmptyRows"):
        rows("a,b\n1,2\n,\n")
    assert rows("a,b\n,\n,\n", skipEmptyRows=True) == []


def test_sparks_own_files_have_backslashes_and_two_quotes_are_not_guessed():
    name = "part-00000-4d4172d1-6ef6-483e-b0fb-990114816a96-c000.csv"
    file = HeldFile(name, b'a,b,c\n"\\"x\\"","y\\\\,z",""\n')
    with pytest.raises(GraphferryError, match=r'line 2: The column c has "", .*nullValue'):
        rows(file)
    assert rows(file, nullValue='""') == [{"a": '"x"', "b": "y\\,z", "c": None}]
    assert rows(file, schema="a STRING, b STRING, c INT")[0]["c"] is None
    assert rows(file, nullValue="")[0]["c"] == ""
    doubled = HeldFile(name, b'a\n"""x\\\\y"""\n')
    with pytest.raises(GraphferryError, match=r"line 2: .*If another quote goes before quotes"):
        rows(doubled)
    assert rows(doubled, escape='"') == [{"a": '"x\\\\y"'}]
    with pytest.raises(GraphferryError, match="empty text could not be told from null"):
        text_of({"a": [""]}, nullValue='""')


def test_commas_in_the_values_do_not_hide_semicolons():
    assert rows("a;net, EUR\n1;2,5\n2;3\n")[0] == {"a": "1", "net, EUR": "2,5"}


@pytest.mark.usefixtures("small_pieces")
def test_what_pythons_csv_writes_is_read_wherever_a_piece_ends():
    random = Random(1)
    for _ in range(40):
        scraps = ['"', ",", "\n", "\r\n", "\r", "a", "\ufeff", "\\", " "]
        cells = ["".join(random.choices(scraps, k=random.randint(1, 6))) for _ in range(16)]
        expected = [{"a": a, "b": b} for a, b in zip(cells[::2], cells[1::2], strict=True)]
        writer = csv.DictWriter(out := io.StringIO(), "ab")
        writer.writeheader()
        writer.writerows(expected)
        assert rows(out.getvalue(), delimiter=",") == expected


@pytest.mark.parametrize("delimiter", ",;\t| ^-]\\\x01")
def test_a_large_file_is_checked_as_strictly(delimiter):
    saved = f"a{delimiter}b\n" + f'"1\n"{delimiter}"2"""\r\n' * 200
    assert rows(saved, delimiter=delimiter) == [{"a": "1\n", "b": '2"'}] * 200
    with pytest.raises(GraphferryError, match="line 402: A quote"):
        rows(saved + f'"1"2{delimiter}3\n', delimiter=delimiter)


def test_a_row_has_a_limit(monkeypatch, small_pieces):
    monkeypatch.setattr(text, "MAX_ROW_CHARACTERS", 20)
    for saved in ('a\n"' + "b\n" * 30, "a\n" + "b" * 60):
        with pytest.raises(GraphferryError, match="the limit of"):
            rows(saved)


def test_null_is_an_empty_field_and_empty_text_is_quoted():
    columns = {"only": [None, "", "a", None]}
    assert text_of(columns) == 'only\n\n""\na\n\n'
    file = written(keys_of("csv"), pa.table(columns))
    assert read(keys_of("csv"), file).to_pydict() == columns
    assert rows('a,b\nNULL,"NULL"\n', nullValue="NULL") == [{"a": None, "b": "NULL"}]


def test_sparks_backslashes_are_undone_only_within_quotes():
    saved = 'a,b,c\n"say \\"hi\\", \\\\",C:\\new\\\\,"C:\\new"\n'
    assert rows(saved, escape="\\") == [{"a": 'say "hi", \\', "b": "C:\\new\\\\", "c": "C:\\new"}]


def test_without_quotes_a_quote_is_text_and_a_delimiter_is_refused():
    assert rows('a\tb\n"5\t5"\n', quote="") == [{"a": '"5', "b": '5"'}]
    with pytest.raises(GraphferryError, match="A value of a needs quotes"):
        text_of({"a": ["1,2"]}, quote="")


def test_files_are_matched_by_header_name():
    assert rows("a,b\n1,2\n", "", "c;a\n3;4\n") == [
        {"a": "1", "b": "2", "c": None},
        {"a": "4", "b": None, "c": "3"},
    ]


def test_for_a_spreadsheet_no_text_is_a_formula():
    columns = {"=a": ["=1+1", " @x", "'-1", "'a"], "n": [-1.5, None, 2, 3]}
    assert text_of(columns).startswith("=a,n\n=1+1,-1.5\n")
    keys = {"spreadsheet": True, "delimiter": ";"}
    saved = text_of(columns, **keys)
    assert saved == "\ufeff'=a;n\n'=1+1;-1.5\n' @x;\n''-1;2\n'a;3\n"
    assert rows(saved, schema="`=a` STRING, n DOUBLE", **keys) == pa.table(columns).to_pylist()


def test_for_a_spreadsheet_text_that_is_a_plain_number_has_no_guard():
    plain = ["-5.5", "-5", "+0.5", "-.5", "-1.234,50", "-1e-3"]
    guarded = ["-5+1", "-5\n=1", "-A1", "-", "+4930123456", "'-5.5", "-1e"]
    keys, columns = {"spreadsheet": True, "delimiter": ";"}, {"a": plain + guarded}
    saved = text_of(columns, **keys)
    assert [row["a"] for row in rows(saved, delimiter=";")] == plain + [f"'{t}" for t in guarded]
    assert rows(saved, **keys) == pa.table(columns).to_pylist()


def test_text_that_the_charset_lacks_is_refused():
    with pytest.raises(GraphferryError, match="charset cp1252 lacks"):
        text_of({"a": ["🚢"]}, charset="windows-1252")


@pytest.mark.parametrize(
    ("kind", "cell", "keys", "expected"),
    [
        ("INT", " +7 ", {}, 7),
        ("INT", "", {}, None),
        ("INT", "\N{MINUS SIGN}7", {}, -7),
        ("DATE", "2024/02/01", {}, date(2024, 2, 1)),
        ("BOOLEAN", "Yes", {}, True),
        ("DECIMAL(9,2)", "1.234,50", {"decimalSeparator": ","}, Decimal("1234.5")),
        ("LONG", "-1\xa0234,00", {"decimalSeparator": ","}, -1234),
        ("DOUBLE", "1,234.5", {"decimalSeparator": "."}, 1234.5),
        ("DATE", "2024-02-01 00:00:00", {}, date(2024, 2, 1)),
        ("DATE", "1/2/99", {"dateFormat": "d/M/yy"}, date(2099, 2, 1)),
        (
            "TIMESTAMP",
            "Feb 1, 2024 at 1:05 PM +02:00",
            {"timestampFormat": "MMM d, yyyy 'at' h:mm a XXX"},
            datetime(2024, 2, 1, 11, 5, tzinfo=UTC),
        ),
        ("ARRAY<INT>", "[1, null]", {}, [1, None]),
    ],
)
def test_a_schema_reads_the_spelling_that_it_is_told(kind, cell, keys, expected):
    assert rows(f'A\n"{cell}"\n', schema=f"a {kind}", **keys) == [{"a": expected}]


@pytest.mark.parametrize(
    ("kind", "cell", "keys", "hint"),
    [
        ("INT", "2147483648", {}, ""),
        ("INT", "1,234", {}, "decimalSeparator"),
        ("DOUBLE", "1.5", {"decimalSeparator": ","}, ""),
        ("DOUBLE", "0,125", {"decimalSeparator": "."}, ""),
        ("DECIMAL(9,2)", "0.125", {}, ""),
        ("DATE", "01/02/2024", {}, "dateFormat"),
        ("DATE", "30/02/2024", {"dateFormat": "dd/MM/yyyy"}, ""),
        ("DATE", "2024-02-01 10:00:00", {}, ""),
    ],
)
def test_a_value_that_does_not_fit_names_file_line_and_column(kind, cell, keys, hint):
    saved = f'a,b\n"1\n1",\n\n2,"{cell}"\n3,"{cell}"\n'
    with pytest.raises(GraphferryError, match=f"^a.csv: line 5: The column b .*{hint}"):
        rows(saved, schema=f"a STRING, b {kind}", **keys)


def test_a_schema_does_not_cut_columns():
    with pytest.raises(GraphferryError, match=r"lacks the column name\. Did you mean nam\?"):
        rows(CLEAN, schema="id INT, nam STRING")


def test_a_type_is_inferred_only_if_nothing_changes_in_any_file():
    header = "id,zip,price,ratio,version,flag,day,at,late\n"
    first = "1,123,1.50,1.0,1.1,true,2024-02-29,2024-01-01T10:00:00Z,1\n"
    second = "-2,007,2.25,0.125,1.10,FALSE,,2024-01-01 10:00:00.5Z,x\n"
    found = read(keys_of("csv", inferSchema=True), header + first, header + second)
    assert list(map(str, found.schema.types)) == [
        *("int64", "string", "decimal128(38, 2)", "double", "string", "bool"),
        *("date32[day]", "timestamp[us, tz=UTC]", "string"),
    ]
