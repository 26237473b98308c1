import pyarrow as pa

from graph_core import secrets
from graph_core.errors import GraphferryError
from tests.support.migrations import AWKWARD, NESTED, memory, migrate, spread_write

CONSOLE = {"platform": "console"}


def test_the_first_rows_are_shown_and_the_rest_are_counted(capsys):
    rows = [{"id": 1, "name": "船"}, {"id": 200, "name": None}, {"id": 3, "name": "c"}]
    result = migrate(memory(rows), CONSOLE | {"numrows": "2", "outputmode": "Complete"})
    assert result.rows == 3
    assert capsys.readouterr().out.splitlines() == [
        "|  id | name |",
        "| --- | ---- |",
        "|   1 | 船   |",
        "| 200 | NULL |",
        "3 rows, 1 not shown.",
    ]


def test_it_shows_the_result_and_not_the_source(capsys):
    source = memory([{"id": 1, "name": "a"}])
    migrate(source, CONSOLE, mappings=[{"source": "name", "destination": "n"}])
    assert capsys.readouterr().out == "| n |\n| - |\n| a |\n1 row.\n"


def test_an_empty_result_has_its_columns(capsys):
    migrate(memory(pa.table({"id": pa.array([], pa.int8())})), CONSOLE)
    assert capsys.readouterr().out == "| id |\n| -- |\n0 rows.\n"


def test_long_values_are_cut_unless_that_is_turned_off(capsys):
    migrate(memory([{"text": "x" * 21}, {"text": "y" * 20}]), CONSOLE)
    assert f"| {'x' * 19}… |\n| {'y' * 20} |" in capsys.readouterr().out
    migrate(memory(NESTED), CONSOLE | {"truncate": "false"})
    assert '{"name":"Zoë","ids":[9223372036854775807]}' in capsys.readouterr().out


def test_no_value_or_name_can_drive_the_terminal(capsys):
    migrate(memory([{"\x1b[2J": "a\r\n\x9b\u202e"}]), CONSOLE)
    name, _, value, _ = capsys.readouterr().out.splitlines()
    assert (name.strip("| "), value.strip("| ")) == (r"\x1b[2J", r"a\r\n\x9b\u202e")


def test_no_part_of_a_known_secret_is_shown(capsys):
    secrets.hide("a-password-that-is-longer-than-a-cell")
    migrate(memory([{"text": "a-password-that-is-longer-than-a-cell"}]), CONSOLE)
    assert "a-pass" not in capsys.readouterr().out


def test_a_source_that_fails_shows_nothing(capsys):
    migrate(memory(AWKWARD, then_raise=GraphferryError("Gone.")), CONSOLE, fails=True)
    assert capsys.readouterr().out == ""


def test_a_spread_load_prints_one_table(capsys):
    spread_write(CONSOLE | {"numrows": 6})
    _, _, *rows, summary = capsys.readouterr().out.splitlines()
    assert [row.split("|")[1].strip() for row in rows] == list("123456")
    assert summary == "8 rows, 2 not shown."
