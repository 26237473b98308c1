from decimal import Decimal

import pytest

from graph_core.model.schema import Field, Model, Reference, Schema
from graphferry.local_graph.storage.graph_file import create

AWKWARD_TEXT = [
    "",
    "null",
    "NULL",
    "a\u2028b",
    "\"'\\ %s {0} |",
    "\x01\n\t",
    "😀é",
    "\\u0000",
    "007",
]
LONG = Decimal("0.1234567890123456789012345678901234567890")
NOT_FINITE = ["NaN", "Infinity", "-Infinity"]
UNCHANGED = {
    "text": AWKWARD_TEXT,
    "flag": [True, False],
    "small": [-32768],
    "int": [2**31 - 1],
    "big": [2**63 - 1, -(2**63), 2**53 + 1],
    "float": [Decimal("0.1"), 3, *NOT_FINITE],
    "double": [*map(Decimal, ["0.30000000000000004", "5e-324", "1.7976931348623157e308", "-0.0"])],
    "decimal": [LONG, Decimal("1.500"), 10**40, *NOT_FINITE],
    "at": [
        "2024-02-29T01:02:03.000001+00:00",
        "0001-01-01T00:00:00+00:00",
        "12345-01-01T00:00:00+00:00",
        "0044-03-15T12:00:00+00:00 BC",
        "infinity",
        "-infinity",
    ],
    "status": [{"a-b": LONG, "": [None, 10**30], '"': {}}, "5", 5, False, [], *AWKWARD_TEXT],
    "uuid": ["0b9e3a5c", {"any": LONG}],
    "size": ["L"],
    "tags": [[], AWKWARD_TEXT],
    "times": [[None, "2024-01-01T00:00:00.000001+00:00"]],
}


@pytest.mark.parametrize("field", UNCHANGED)
def test_values_come_back_unchanged(api, field):
    rows = [{"uid": f"{i:02}", field: value} for i, value in enumerate([*UNCHANGED[field], None])]
    api.insert("Thing", rows)
    # Compared as text, since True equals 1 and 1.500 equals 1.5.
    assert repr(api.rows("Thing", f"uid {field}", order={"uid": "asc"})) == repr(rows)
    for row in rows[:-1]:
        assert api.column("Thing", "uid", {field: {"_eq": row[field]}}) == [row["uid"]]
        assert api.column("Thing", "uid", {field: {"_in": [row[field]]}}) == [row["uid"]]


def test_literals_in_the_query_keep_their_digits(api):
    api.data(f"""mutation {{ insert_Thing_one(object: {{
        big: 9223372036854775807, decimal: {LONG}, float: "NaN", size: S, status: {{n: [{LONG}]}}
    }}) {{ id }} }}""")
    assert api.rows("Thing", "big decimal float size status") == [
        {"big": 2**63 - 1, "decimal": LONG, "float": "NaN", "size": "S", "status": {"n": [LONG]}}
    ]


def test_array_literals_are_read_as_lists(api):
    rows = [
        {"uid": "a", "words": r'{"a\"b","c\\d", e f ,NULL,"NULL","","{,}"}', "counts": "{1,NULL}"},
        {"uid": "b", "words": "{}", "counts": '{"-2"}'},
    ]
    assert api.insert("Thing", rows, returning="words counts") == [
        {"words": ['a"b', "c\\d", "e f", None, "NULL", "", "{,}"], "counts": [1, None]},
        {"words": [], "counts": [-2]},
    ]


def test_bad_values_are_refused(api):
    cases = [
        ("text", "a\0", "data-exception"),
        ("text", 5, "parse-failed"),
        ("flag", 1, "parse-failed"),
        ("int", 2**31, "parse-failed"),
        ("int", "1", "data-exception"),
        ("int", Decimal("1.5"), "parse-failed"),
        ("big", str(2**63), "data-exception"),
        ("double", Decimal("1e400"), "parse-failed"),
        ("at", "yesterday", "data-exception"),
        ("at", "0044-13-15T12:00:00+00:00 BC", "data-exception"),
        ("at", 1700000000000, "parse-failed"),
        ("status", "\0", "data-exception"),
        ("size", "XL", "validation-failed"),
        ("tags", [None], "validation-failed"),
        ("words", ["a"], "parse-failed"),
        *(("words", text, "data-exception") for text in ['{"a"b"}', "{a", "{a,}", "{{a}}", "{a}b"]),
        *((name, "x", "validation-failed") for name in ["id", "statusCategory", "nope"]),
    ]
    for field, value, code in cases:
        assert api.refusal("Thing", [{field: value}])[0] == code, (field, value)
    assert api.rows("Thing", "id") == []


def test_generated_fields_show_members_of_json(api):
    statuses = [{"category": '"Done"', "code": 7}, {"category": LONG}, {"category": None}, "bare"]
    rows = [{"uid": str(i), "status": status} for i, status in enumerate(statuses)]
    assert api.insert("Thing", rows, returning="c: statusCategory n: statusCode m: mystery") == [
        {"c": '"Done"', "n": 7, "m": None},
        {"c": str(LONG), "n": None, "m": None},
        *[{"c": None, "n": None, "m": None}] * 2,
    ]
    assert api.column("Thing", "uid", {"statusCategory": {"_eq": '"Done"'}}) == ["0"]


def test_null_empty_and_the_word_null_are_three_keys(api):
    api.insert("Org", [{"uid": None}, {"uid": ""}, {"uid": "null"}, {"source": ""}])
    assert len(set(api.column("Org", "id"))) == 4


def test_two_spellings_of_a_key_are_one_row(api):
    first = {"at": "2024-01-01T00:00:00Z", "value": 1, "labels": {"a": 1, "b": 2}}
    second = {"at": "2024-01-01T01:00:00.0+01:00", "value": "1.0", "labels": {"b": 2.0, "a": 1}}
    ids = api.insert("Reading", [first])
    assert api.insert("Reading", [second], update=["at"]) == ids
    key = {name: {"_eq": value} for name, value in second.items()}
    assert api.rows("Reading", "id", key) == api.rows("Reading", "id", {"_or": [key]}) == ids


def test_awkward_names_and_wide_models(tmp_path, open_graph):
    names = ["select", "Select", "ID", "rowid", "value", "Origin", *(f"f{i}" for i in range(400))]
    fields = {name: Field(name, "Int") for name in names}
    models = ["order", "Order", "sqlite_master", "excluded", "json_each", "wanted"]
    references = {"to": Reference("to", "order", "toId")}
    schema = Schema({name: Model(name, ("select",), fields, references) for name in models})
    create(tmp_path / "odd.db", schema)
    api = open_graph(tmp_path / "odd.db")
    for offset, model in enumerate(models):
        row = {name: offset + i for i, name in enumerate(names)}
        api.insert(model, [{"select": offset}])
        api.insert(model, [row], update=names)
        api.data(
            f"mutation {{ update_{model}(where: {{}}, _set: {{select: -1}}) {{ __typename }} }}"
        )
        assert api.rows(model, " ".join(names), {"ID": {"_in": [row["ID"]]}}) == [
            row | {"select": -1}
        ]


def test_a_list_of_json_keys_matches_by_value(tmp_path, open_graph):
    create(tmp_path / "g.db", Schema({"M": Model("M", ("k",), {"k": Field("k", "jsonb")})}))
    api = open_graph(tmp_path / "g.db")
    api.insert("M", [{"k": {"a": 1, "b": 2}}, {"k": "other"}, {"k": None}])
    where = {"k": {"_in": [{"b": 2.0, "a": 1}]}}
    assert api.column("M", "k", where) == [{"a": 1, "b": 2}]
    assert api.column("M", "k", {"_not": where}) == ["other"]
