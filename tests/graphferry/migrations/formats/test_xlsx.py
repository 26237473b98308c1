"""Calamine reads what we write, and XlsxWriter makes the sheets that we read."""

import random
import zipfile
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from python_calamine import CalamineWorkbook

import graphferry
from graphferry.migrations.formats.xlsx import workbook
from tests.support.migrations import AWKWARD, NESTED

pytestmark = pytest.mark.filterwarnings("ignore:The default load_merged_cells")
TEXTS = ["=1+1", "#N/A", "007", "1e5", "TRUE", "https://example.com", " a ", "a\r\nb\x00\x1b"]
TEXTS += ["_x000D_", "_x005F_x0041_", "<r>a</r>", "2024-01-31", "'a", "🚢" * 16_383]
PEOPLE = [["id", "name"], [1, "Ada"], [2, "Zoë"]]
MORNING = datetime.fromisoformat("2024-01-31T09:30:00.123")


def written(table):
    pq.write_table(pa.table(table), "in.parquet")
    graphferry.migrate("in.parquet", "out.xlsx", mode="overwrite", verify=True)
    return CalamineWorkbook.from_path("out.xlsx").get_sheet_by_index(0).to_python()


def read(name="in.xlsx"):
    graphferry.migrate(name, "out.parquet", mode="overwrite")
    return pq.read_table("out.parquet").to_pydict()


def make(rows, change=lambda book, sheet: None, **options):
    with xlsxwriter.Workbook("in.xlsx", options) as book:
        sheet = book.add_worksheet("People")
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
        change(book, sheet)


def test_text_stays_text():
    assert written({"=a": TEXTS}) == [["=a"], *([text] for text in TEXTS)]
    with zipfile.ZipFile("out.xlsx") as archive:
        sheet = archive.read("xl/worksheets/sheet1.xml")
    assert b"<f>" not in sheet
    assert b"hyperlink" not in sheet
    assert read("out.xlsx") == {"=a": TEXTS}


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        (999_999_999_999_999, 999_999_999_999_999),
        (2**53 + 1, "9007199254740993"),
        (Decimal("9.95"), 9.95),
        (Decimal("0.1234567890123456"), "0.1234567890123456"),
        (0.1 + 0.2, "0.30000000000000004"),
        (float("nan"), "NaN"),
        (-0.0, "-0"),
        (False, False),
        (date(2024, 2, 29), date(2024, 2, 29)),
        (date(1900, 2, 28), "1900-02-28"),
        (MORNING, MORNING),
        (MORNING.replace(microsecond=1), "2024-01-31T09:30:00.000001"),
        (datetime.fromisoformat("2024-01-31T09:30Z"), "2024-01-31T09:30:00.000000Z"),
    ],
)
def test_a_value_that_its_cell_would_change_is_text(value, cell):
    assert written({"v": [value]})[1] == [cell]


@pytest.mark.parametrize("table", [AWKWARD, NESTED, AWKWARD.slice(0, 0)])
def test_awkward_rows_read_back(table):
    assert len(written(table)) == len(table) + 1


def test_random_numbers_and_times_read_back():
    draw = random.Random(1).randrange
    table = {
        "n": [float(f"{draw(10**15)}e{draw(-30, 0)}") for _ in range(300)],
        "at": pa.array([draw(253_402_300_800_000) for _ in range(300)], pa.timestamp("ms")),
    }
    written(table)
    assert read("out.xlsx") == pa.table(table).to_pydict()


def test_null_differs_from_empty_text_and_a_row_of_nulls_stays():
    written(table := {"v": [None, "", "a", None]})
    assert read("out.xlsx") == table


@pytest.mark.parametrize(
    ("column", "reason"),
    [
        (["a", "🚢" * 16_384], "Row 2: A value of v is over a cell's 32,767 characters"),
        (pa.nulls(1_048_576, pa.int8()), "Row 1,048,576: A sheet holds at most 1,048,575 rows"),
    ],
    ids=["text", "rows"],
)
def test_what_does_not_fit_is_refused_and_the_old_file_stays(column, reason):
    Path("out.xlsx").write_text("old")
    with pytest.raises(graphferry.GraphferryError, match=reason):
        written({"v": column})
    assert Path("out.xlsx").read_text() == "old"


@pytest.mark.parametrize(
    "rows",
    [
        PEOPLE,
        [["Staff"], *PEOPLE],
        [[], ["Staff"], ["As of today"], [], *PEOPLE],
        [PEOPLE[0], [], PEOPLE[1], [], [], PEOPLE[2], [None, None]],
        [[], *([None, *row] for row in PEOPLE)],
    ],
)
@pytest.mark.parametrize("constant_memory", [False, True])
def test_titles_margins_and_empty_rows_are_skipped(rows, constant_memory):
    make(rows, constant_memory=constant_memory)
    assert read() == {"id": [1, 2], "name": ["Ada", "Zoë"]}


@pytest.mark.parametrize("date_1904", [False, True])
def test_cells_are_read_as_they_show(date_1904):
    def fill(book, sheet):
        shown = [(date(2024, 1, 31), "dd/mm/yy"), (MORNING, "d/m/y h:mm"), (time(9, 30), "h:mm")]
        for column, (value, pattern) in enumerate([*shown, (501, "00000"), (1.5, "[h]:mm")]):
            sheet.write(1, column, value, book.add_format({"num_format": pattern}))
        sheet.write_formula("F2", "=1+1", None, 2)
        sheet.write_rich_string("G2", "a", book.add_format({"bold": True}), "b", "c")
        sheet.write("H2", "_x000D_\r")

    make([list("abcdefgh")], fill, date_1904=date_1904)
    found = [column[0] for column in read().values()]
    assert found == [
        date(2024, 1, 31),
        MORNING,
        time(9, 30),
        "00501",
        "PT129600S",
        2,
        "abc",
        "_x000D_\r",
    ]


def test_a_column_of_several_types_is_text():
    make([["n", "mixed"], [1, 1], [2.5, "n/a"]])
    assert read() == {"n": [1, 2.5], "mixed": ["1", "n/a"]}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda _, s: s.write_formula("A3", "=1/0", None, "#DIV/0!"), "A3: it shows the error"),
        (lambda _, s: s.write_formula("A3", "=1+1", None, ""), "A3: its formula has no result"),
        (lambda _, s: s.write_formula("A4", "=SUM(A2:A3)", None, 3), "A4: it totals its column"),
        (lambda _, s: s.write("C3", "note"), "C3 has a value, and the header in row 1 has no name"),
        (lambda _, s: s.write("B1", "id"), "more than one column named id"),
        (lambda _, s: s.merge_range("B2:B3", "Ada"), "B2:B3 are merged"),
        (lambda b, _: b.add_worksheet("More").write("A1", 1), "sheets People, More. Choose one"),
    ],
)
def test_a_doubtful_sheet_is_refused_with_the_cause(change, reason):
    make(PEOPLE, change)
    with pytest.raises(graphferry.GraphferryError, match=reason):
        read()


@pytest.mark.parametrize(
    "rows", [[["Staff"], [], ["name"], ["Ada"]], [["Report:", "Staff"], [], *PEOPLE]]
)
def test_a_title_as_wide_as_the_table_is_not_taken_for_its_header(rows):
    make(rows)
    with pytest.raises(graphferry.GraphferryError, match="Row 1 may be the header, or a title"):
        read()


def test_a_sheet_is_chosen_by_name_or_as_the_only_visible_one_with_cells():
    def add(book, _):
        book.add_worksheet("Empty")
        (hidden := book.add_worksheet("Old rows")).write_column("A1", ["x", 7])
        hidden.hide()

    make(PEOPLE, add)
    assert (list(read()), read("in.xlsx#old rows")) == (["id", "name"], {"x": [7]})
    with pytest.raises(graphferry.GraphferryError, match="Did you mean People"):
        read("in.xlsx#Peple")


def test_a_damaged_or_huge_workbook_is_refused(monkeypatch):
    make(PEOPLE)
    monkeypatch.setattr(workbook, "MAX_CELL_BYTES", 100)
    with pytest.raises(graphferry.GraphferryError, match=r"sheet1\.xml is over the limit"):
        read()
    Path("in.xlsx").write_bytes(Path("in.xlsx").read_bytes()[:-100])
    with pytest.raises(graphferry.GraphferryError, match="damaged or has a password"):
        read()


@pytest.mark.parametrize(
    ("stored", "expected"),
    [(2**53 + 1, [1, 2**53 + 1]), (10**20 + 1, ["1", str(10**20 + 1)])],
)
def test_a_long_whole_number_keeps_the_digits_that_a_program_stored(stored, expected):
    make([["id"], [1], [777]])
    with zipfile.ZipFile("in.xlsx") as old, zipfile.ZipFile("long.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"<v>777<", b"<v>%d<" % stored))
    assert read("long.xlsx") == {"id": expected}


def test_a_header_that_lacks_its_first_name_is_no_title():
    make([[None, "city"], ["Ada", "London"], ["Zoë", "Paris"]])
    with pytest.raises(graphferry.GraphferryError, match="A2 has a value"):
        read()
