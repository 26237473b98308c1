"""Files as people type them and spreadsheets save them."""

import csv
import gzip
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

import graphferry
from graph_core import extras
from graphferry import ConfigError, GraphferryError
from tests.support.files import records_of, rows_of, write_files
from tests.support.programs import graphferry as command
from tests.support.programs import write
from tests.support.schema import model, schema_of

SCHEMA = schema_of(
    model("Team", "uid", uid="String", name="String"),
    model(
        "Person",
        "uid",
        **{"uid": "String", "name": "String", "age": "bigint", "pay": "numeric", "on": "Boolean"},
        **{"born": "date", "seen": "timestamptz", "tags": "[String]", "more": "jsonb"},
        team=">Team",
    ),
)


@pytest.fixture
def graph(new_graph):
    return new_graph(SCHEMA)


def people(graph, text, name="Person.csv", **options):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return rows_of(name, graph, **options)["Person"]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("uid,name,pay,on,team.uid\nä,,1234.5,true,x\n", {}),
        ("U ID,name,pay,on,Team Uid\nä,,1234.5,true,x\n", {}),
        ("\ufeffUID;Name;Pay;On;Team_uid\r\nä;;1234.5;TRUE;x\r\n;;;;\r\n", {}),
        ("Staff\n\nuid, name, pay, on, team.uid\nä, , 1234.5, yes, x", {}),
        ('"uid","name","pay","on","team.uid"\n"ä","","1234.5","1","x"\n', {}),
        ("uid\tname\tpay\ton\tteam.uid\nä\t\t1234.5\tY\tx\n".encode("utf-16"), {}),
        ("uid;name;pay;on;team.uid\nä;;1.234,5;true;x\n", {"decimal_separator": ","}),
        ("uid,name,pay,on,team.uid\nä,NULL,1234.5,true,x\n", {"null_value": "NULL"}),
        ("uid,name,pay,on,team.uid\nä,,1234.5,true,x\n".encode("cp1252"), {"charset": "cp1252"}),
    ],
)
def test_a_csv_gives_the_same_row_however_it_is_saved(graph, text, options):
    row = {"uid": "ä", "name": None, "pay": Decimal("1234.5"), "on": True, "team": {"uid": "x"}}
    assert people(graph, text, **options) == [row]


def test_one_clear_decimal_point_settles_its_column(graph):
    assert [str(row["pay"]) for row in people(graph, "uid;pay\na;1.125\nb;2.5")] == ["1.125", "2.5"]


def test_dates_go_by_the_given_pattern_or_by_iso(graph):
    text = "uid,born,seen\na,01/02/2024,01/02/2024 13:00\nb,2024-03-04,2024-03-04 05:06:07+02:00\n"
    patterns = {"date_format": "dd/MM/yyyy", "timestamp_format": "dd/MM/yyyy HH:mm"}
    assert [(row["born"], row["seen"]) for row in people(graph, text, **patterns)] == [
        ("2024-02-01", "2024-02-01T13:00:00"),
        ("2024-03-04", "2024-03-04T05:06:07+02:00"),
    ]


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("age", "old", "expected a number"),
        ("age", "1.5", "expected a whole number"),
        ("age", "1.000", "--decimal-separator"),
        ("pay", '"1,5"', "--decimal-separator"),
        ("age", "1.15292E+18", "shortened a long number"),
        ("name", "1.23457E+11", "shortened a long number"),
        ("on", "maybe", "expected true or false"),
        ("born", "01/02/2024", "--date-format"),
        ("born", "2024-02-30", "expected ISO 8601"),
        ("seen", "45322", "--timestamp-format"),
        ("tags", "a b", "expected JSON"),
        ("more", "Open", "expected JSON"),
        ("nmae", "Ada", "Did you mean name"),
    ],
)
def test_a_bad_cell_is_named_by_file_line_and_column(graph, column, cell, message):
    with pytest.raises(GraphferryError, match=f"^Person.csv, line 5: Column {column}: .*{message}"):
        people(graph, f'uid,{column}\n"two\nlines",\n\nb,{cell}\n')


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("Person.csv", "uid,name\na,b\nc,d\na,e\n", r"line 4: .*key \(uid\) as Person.csv, line 2"),
        ("Person.csv", "id,name\na,b\n", "needs a column uid"),
        ("Person.csv", "uid,name\na,b,c\n", r"line 2: Expected 2 fields.* set --skip-rows\.$"),
        ("Person.csv", 'uid,name\na,"b\n', r"line 2: A quote is not closed\.$"),
        ("Person.csv", b"uid\n\xe4\n", "Set --charset"),
        ("Person.csv", "uid,name,age\na,b,1\nTotal,,1\n", "line 3: .* a row of totals"),
        ("Person.csv", "uid;pay\na;1.125\n", "line 2: Column pay: .* --decimal-separator"),
        ("Person.csv", "", "The file is empty"),
        ("Person.jsonl", '{"uid": "a"}\n{"uid": "b", "age": true}', "line 2: Column age"),
        ("staff.csv", "uid\na\n", "no model staff. Give --model"),
        ("Person.xls", "PK", "Save it as one"),
        ("Person.xlsx", "PK", "not an .xlsx workbook"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(graph, name, text, message):
    with pytest.raises(GraphferryError, match=message):
        people(graph, text, name)


def test_other_programs_files_load(graph):
    rows = [{"uid": "a", "age": 2**60, "tags": ["x"], "team": {"uid": "t"}}]
    pq.write_table(pa.Table.from_pylist(rows), "Person.parquet")
    assert rows_of("Person.parquet", graph) == {"Person": rows}
    line = b'{"uid": "a", "age": 1152921504606846976, "tags": ["x"], "team": {"uid": "t"}}'
    assert people(graph, gzip.compress(line), "staff.jsonl.gz", model="Person") == rows


def test_a_sheet_loads(graph):
    with xlsxwriter.Workbook("Person.xlsx") as book:
        book.add_worksheet("Notes").write("A1", "None")
        sheet = book.add_worksheet("Staff")
        for number, row in enumerate([["Our staff"], [], ["uid", "age", "pay"], [7, 36, 9.95]]):
            sheet.write_row(number, 0, row)
    with pytest.raises(GraphferryError, match="Choose one, with --sheet"):
        rows_of("Person.xlsx", graph)
    rows = [{"uid": "7", "age": 36, "pay": Decimal("9.95")}]
    assert rows_of("Person.xlsx", graph, sheet="Staff") == {"Person": rows}


def saved_by_a_spreadsheet(path, edit):
    """With semicolons, CRLF, TRUE and FALSE, and no quotes around empty text."""
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        rows = [
            [edit(c.upper() if c in ("true", "false") else c) for c in r] for r in csv.reader(file)
        ]
    with Path(path).open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows(rows)


def test_an_export_that_was_edited_in_a_spreadsheet_loads(graph, new_graph):
    row = {"uid": "007", "name": "=A1\nB", "on": True, "tags": ["a;b"], "more": {"a": "b"}}
    graph.insert("Person", row | {"seen": "2024-01-31T09:30:00Z"}, {"uid": "b"})
    write_files(graph)
    saved_by_a_spreadsheet("out/Person.csv", lambda cell: cell.replace("A1", "A2"))

    write(target := new_graph(SCHEMA), *records_of("out", target))

    graph.insert("Person", {"uid": "007", "name": "=A2\nB"})
    assert target.dump() == graph.dump()


def test_empty_text_that_a_spreadsheet_has_blanked_becomes_null_only_on_request(graph):
    graph.insert("Person", {"uid": "a", "name": ""})
    write_files(graph)
    saved_by_a_spreadsheet("out/Person.csv", str)
    with pytest.raises(GraphferryError, match=r"Person\.csv.* the column name had empty text"):
        rows_of("out", graph)
    assert rows_of("out", graph, raw_csv=True)["Person"][0]["name"] is None


def test_a_fault_under_a_transform_or_a_strict_mask_stops_a_load_before_it_writes(graph):
    Path("Person.csv").write_text("uid,name\na,\nb,Bea\n")
    Path("t.jsonata").write_text('{"Person": {"uid": data.Person.uid, "age": data.Person.name}}')
    Path("mask.yaml").write_text("Person: {uid: hash}")
    with pytest.raises(GraphferryError, match=r"Person\.csv, line 3: .*age.*Nothing was written"):
        graphferry.load("Person.csv", graph.path, transform="t.jsonata", report="load.md")
    assert "Load failed" in Path("load.md").read_text()
    with pytest.raises(ConfigError, match=r"strict.*Person\.name"):
        records_of("Person.csv", graph, mask="mask.yaml", mask_strict=True, mask_key="k" * 32)
    assert graph.dump() == {}


@pytest.mark.parametrize(
    ("row", "before", "after"),
    [({"uid": "007"}, "007", "7"), ({"uid": "a", "age": 2**60}, "6846976", "6850000")],
)
def test_digits_that_a_spreadsheet_has_dropped_are_missed(graph, row, before, after):
    graph.insert("Person", row, {"uid": "b"})
    write_files(graph)
    saved_by_a_spreadsheet("out/Person.csv", lambda cell: cell.replace(before, after))
    with pytest.raises(GraphferryError, match=f"the column {[*row][-1]} had numbers with a zero"):
        records_of("out", graph)
    assert len(records_of("out", graph, raw_csv=True)) == 2

    lines = Path("out/Person.csv").read_text().splitlines()
    Path("out/Person.csv").write_text("\n".join(x for x in lines if after not in x))
    assert len(records_of("out", graph)) == 1


@pytest.mark.parametrize(
    ("src", "dst", "wanted"),
    [
        ("Person.csv", "a.db", "load"),
        ("Person.jsonl", "a.db", "load"),
        (".", "a.db", "load"),
        ("a.db", "Person.csv", "export"),
        ("a.db", "rows.jsonl", "export"),
        ("a.db", "new/", "export"),
    ],
)
def test_copy_points_to_load_and_export(src, dst, wanted):
    Path("Person.jsonl").write_text('{"uid": "a", "type": "user"}\n')
    with pytest.raises(GraphferryError, match=f"use `graphferry {wanted}"):
        graphferry.copy(src, dst)


def test_a_protected_graph_refuses_a_load(graph):
    Path("graphferry.yaml").write_text(f"graphs: {{prod: {{url: {graph.path}, protected: true}}}}")
    Path("Person.csv").write_text("uid\na\n")
    for address in ("prod", graph.path):
        with pytest.raises(ConfigError, match="protected"):
            graphferry.load("Person.csv", address)
    assert graph.dump() == {}


def test_a_missing_extra_gives_the_command_that_installs_it(monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    with pytest.raises(ConfigError, match=r"pip install .*\[migrate\]"):
        graphferry.load("Person.csv", "a.db")


@pytest.mark.slow
def test_a_load_plans_stops_skips_and_verifies_as_a_copy_does(graph):
    graph.insert("Person", {"uid": "a", "name": "Ada", "age": 1})
    Path("staff.csv").write_text("uid,age,team.uid\na,36,core\nb,old,\nc,,\n")
    load, before = ["load", "staff.csv", graph.path, "--model", "Person"], graph.dump()

    assert "staff.csv, line 3: Column age" in command(*load, expect=1).stderr
    plan = graphferry.load("staff.csv", graph.path, model="Person", dry_run=True, skip_invalid=True)
    assert plan.plan.models["Person"] == type(plan.plan.models["Person"])(insert=1, update=1)
    assert graph.dump() == before

    assert "staff.csv, line 3" in command(*load, "--skip-invalid", "--verify", expect=3).stderr
    assert graph.rows("Person", "uid name age team { uid }") == [
        {"uid": "a", "name": "Ada", "age": 36, "team": {"uid": "core"}},
        {"uid": "c", "name": None, "age": None, "team": None},
    ]
    [rejects] = Path().glob("rejects-*.jsonl")
    rejects.write_text(rejects.read_text().replace('"old"', "40"))
    graphferry.copy(rejects, graph.path)
    assert graph.column("Person", "age") == [36, 40, None]


@pytest.mark.slow
def test_a_transform_takes_any_columns_and_a_mask_follows_it(graph):
    Path("staff.csv").write_text("Login,Full name\nada,Ada Lovelace\n")
    Path("t.jsonata").write_text(
        '{"Person": {"uid": data.staff.Login, "name": data.staff.`Full name`}}'
    )
    Path("mask.yaml").write_text("Person: {name: hash}")
    options = {"transform": "t.jsonata", "mask": "mask.yaml", "mask_key": "k" * 32}

    assert graphferry.load("staff.csv", graph.path, verify=True, **options).verify.matching == 1

    [row] = graph.rows("Person", "uid name")
    assert row["uid"] == "ada"
    assert row["name"] not in (None, "Ada Lovelace")


@pytest.mark.slow
def test_verify_finds_a_value_that_the_server_did_not_store(graph, proxy_to):
    def spoil(request):
        reply = request.forward()
        graph.insert("Person", {"uid": "a", "name": "Eve"}, origin="graphferry")
        return reply

    (proxy := proxy_to(graph)).on("insert_Person", spoil)
    Path("Person.csv").write_text("uid,name\na,Ada\n")
    with pytest.raises(graphferry.VerificationError) as failure:
        graphferry.load("Person.csv", proxy.graph.address, verify=True, dst_api_key=graph.key)
    assert failure.value.report.verify.fields == {"Person.name": 1}
