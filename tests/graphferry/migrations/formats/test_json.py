import json
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest

from graph_core.errors import GraphferryError
from graphferry.migrations.arrow import values
from graphferry.migrations.formats import text
from tests.support.formats import keys_of, read, written
from tests.support.migrations import memory, migrate

ROWS = [{"id": 1, "name": "Zoë\u2028\x85]}"}, {"id": 2**63 - 1, "name": None}]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def rows(*files, **keys):
    return read(keys_of("json", **keys), *files).to_pylist()


@pytest.fixture(params=[3, 1000], autouse=True)
def _pieces(request, monkeypatch):
    monkeypatch.setattr(text, "PIECE_CHARACTERS", request.param)


def test_any_layout_gives_the_same_rows():
    for saved in (
        LINES,
        "\ufeff\r\n" + LINES.replace("\n", "\r\n\r\n").rstrip(),
        json.dumps(ROWS),
        json.dumps(ROWS, indent=2) + " []",
        "".join(json.dumps(row, indent="\t") for row in ROWS),
    ):
        assert rows(saved) == ROWS
    assert rows(LINES.encode("utf-16")) == ROWS
    assert rows(LINES.encode("utf-16-le"), charset="utf-16-le") == ROWS


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"a": "secret', "Unterminated string starting on line 3"),
        ('{"a": "secret",\n{"a": 1}\n', "on line 4"),
        ('"secret"', "Expected a JSON object"),
        ('[{"a": 1}, 2]', "Expected a JSON object"),
        ('[{"a": 1},]', "and found ]"),
        ('[{"a": 1}', "closing bracket"),
        ('{"a": {"b": "secret", "b": 2}}', "key b twice"),
        ('{"a": "\\ud800"}', "The column a"),
        ('{"a":' + "[" * 300 + "]" * 300 + "}", "nested more than"),
        ('{"a":' + "[" * 9000 + "]" * 9000 + "}", "nested more than"),
    ],
    ids=range(10),
)
def test_a_fault_is_named_with_its_line(line, message):
    with pytest.raises(GraphferryError, match=f"^a.json: line 3: .*{message}") as caught:
        rows(LINES + line)
    assert "secret" not in str(caught.value)


def test_a_row_has_a_limit_and_an_array_has_none(monkeypatch):
    monkeypatch.setattr(text, "MAX_ROW_CHARACTERS", 100)
    assert len(rows(json.dumps(ROWS * 50))) == 100
    with pytest.raises(GraphferryError, match="over the limit"):
        rows(json.dumps({"data": ROWS * 50}))


def test_late_fields_and_every_digit_are_kept():
    assert rows('{"a": 1}', '{"a": 0.12345678901234567890123, "late": NaN}') == [
        {"a": 1, "late": None},
        {"a": Decimal("0.12345678901234567890123"), "late": "NaN"},
    ]


def test_a_schema_types_the_values_and_names_the_line_of_a_misfit():
    keys = {"schema": "n DOUBLE, d DATE, o STRUCT<x: INT>", "dateFormat": "d.M.yyyy"}
    saved = '{"n": 1.5, "d": "1.2.2024"}\n\n{"n": "2,5", "o": {"x": 1}}\n'
    assert rows(saved, decimalSeparator=",", **keys) == [
        {"n": 1.5, "d": date(2024, 2, 1), "o": None},
        {"n": 2.5, "d": None, "o": {"x": 1}},
    ]
    with pytest.raises(GraphferryError, match=r"^a.json: line 3: The column n"):
        rows(saved, **keys)
    with pytest.raises(GraphferryError, match="line 1: The column o"):
        rows('{"o": {"x": 1, "y": 2}}', **keys)


def test_json_goes_to_json_as_it_is_written(tmp_path):
    (tmp_path / "in.json").write_text('{"b": 1.50, "a": null}\r\n{"b": 1e2}\n{\n"c": NaN}')
    source, destination = (
        {"platform": "filesystem", "path": str(tmp_path / name), "fileformat": "json"}
        for name in ("in.json", "out")
    )
    migrate(source, destination, verifymigration=True)
    (file,) = tmp_path.glob("out/*.json")
    assert file.read_text() == '{"b": 1.50, "a": null}\n{"b": 1e2}\n{"c":"NaN"}\n'


def test_text_that_looks_like_json_is_verified_as_text(tmp_path):
    folder = {"platform": "filesystem", "path": str(tmp_path), "fileformat": "json"}
    for column in (pa.array(['"1"', '"[]"'], values.JSON), [2], ["3"]):
        result = migrate(memory(pa.table({"a": column})), folder, verifymigration=True)
        assert result.verification == "passed"


@pytest.mark.parametrize(
    "columns", [{"a": ["{"]}, {"a": ["[]"]}, {"a": [None]}, {"a": ["{}"], "b": [1]}]
)
def test_rowfromjsonstring_takes_one_column_of_objects(columns):
    with pytest.raises(GraphferryError, match=r"^rowfromjsonstring"):
        written(keys_of("json", rowfromjsonstring=True), pa.table(columns))
