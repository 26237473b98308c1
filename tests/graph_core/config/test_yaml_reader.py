"""The answers are those of YAML 1.2.2, section 10.3.2, and of yaml.org/type/merge.html."""

from decimal import Decimal
from pathlib import Path

import pytest

from graph_core.config import yaml_text
from graphferry.imports.read.typed_values import RecordReader


def as_config(text):
    return yaml_text.parse(text, "a.yaml", merges=True).plain()


def as_record(text):
    Path("a.yaml").write_text(text)
    reader = RecordReader(Path("a.yaml"))
    [node] = reader.nodes()
    return reader.read(node)


NOT_IN_THE_CORE_SCHEMA = "no On y tRUE nULL 1_000 0b11 0X1F -0x1F 0o8 12:30 2024-01-31 . e3 1e ="
SCALARS = {
    **dict.fromkeys(["null", "Null", "NULL", "~", ""]),
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
    **{"0": 0, "-19": -19, "-0.0": Decimal("-0.0"), "-2E+05": Decimal("-2E+05")},
    **{text: text for text in NOT_IN_THE_CORE_SCHEMA.split()},
    **{'""': "", "'1'": "1", '"true"': "true", "!!str 1": "1", '!!int "5"': 5},
    "a\x85b\u2028c": "a\x85b\u2028c",
    "007": "007",  # On purpose not 7: it is a code more often than a number.
}
NOT_IN_JSON = {"0o7": 7, "0x3A": 58, "+1": 1} | {t: Decimal(t) for t in ["0.", ".5", "+12e03"]}


@pytest.mark.parametrize(("text", "number"), NOT_IN_JSON.items())
def test_a_number_that_json_lacks_is_a_number_only_in_a_record(text, number):
    assert (repr(as_record(text)), as_config(text)) == (repr(number), text)


@pytest.mark.parametrize("read", [as_config, as_record])
def test_scalars_follow_the_core_schema(read):
    assert {text: repr(read(f"a: {text}")["a"]) for text in SCALARS} == {
        text: repr(value) for text, value in SCALARS.items()
    }


@pytest.mark.parametrize("read", [as_config, as_record])
def test_own_keys_win_over_merged_ones_and_earlier_merges_over_later(read):
    text = "[&a {x: 1, y: 1}, &b {y: 2, z: 2}, {x: 3, <<: [*a, *b]}, {'<<': *a}]"
    assert read(text)[2:] == [{"x": 3, "y": 1, "z": 2}, {"<<": {"x": 1, "y": 1}}]


def test_infinity_stays_text_in_a_config_since_json_has_none():
    assert as_config("[.inf, -.Inf, .NAN]") == [".inf", "-.Inf", ".NAN"]
