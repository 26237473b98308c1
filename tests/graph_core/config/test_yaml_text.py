from decimal import Decimal

import pytest

from graph_core.config import yaml_text
from graph_core.errors import ConfigError
from graph_core.model.schema import Field


def test_values_keep_their_digits_and_words_stay_words():
    text = """%YAML 1.1
---
    [no, On, 007, 1_000, 12:30, 2024-01-31T09:30:00.123456789Z, "1", True, ~,
     123456789012345678901234567890, 0.123456789012345678901234567890]"""
    assert yaml_text.parse(text, "f").plain() == [
        *("no", "On", "007", "1_000", "12:30", "2024-01-31T09:30:00.123456789Z", "1", True, None),
        123456789012345678901234567890,
        Decimal("0.123456789012345678901234567890"),
    ]


def test_a_file_from_windows_reads_like_any_other():
    text = "\ufeff# People\r\n\r\na: &same\r\n  b: c  \r\nd: *same\r\n"
    assert yaml_text.parse(text, "f").plain() == {"a": {"b": "c"}, "d": {"b": "c"}}


@pytest.mark.parametrize("kind", ["String", "citext", "bpchar", "jsonb"])
def test_a_phone_number_keeps_its_plus(kind):
    assert yaml_text.parse("+15550100", "f").as_value_of(Field("phone", kind)) == "+15550100"


@pytest.mark.parametrize("text", ["2024", "+2024", "2024."])
def test_a_year_is_not_taken_for_milliseconds(text):
    with pytest.raises(ConfigError, match="expected a time"):
        yaml_text.parse(text, "f").as_value_of(Field("at", "timestamptz"))


def test_a_mask_or_subset_does_not_merge():
    assert yaml_text.parse("{<<: {a: hash}, a: keep}", "f").plain() == {
        "<<": {"a": "hash"},
        "a": "keep",
    }


LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("a: 1\nb: 2\na: 3", "f.yaml, line 3: a is given twice"),
        ("a:\n\tb: 1", "f.yaml, line 2: .*not tabs"),
        ("a: {b: 1\nc: 2", "f.yaml, line 2: this is not valid YAML.*from line 1"),
        ("a: 1\n---\nb: 2", "line 3: .*single document"),
        ("a: 1\nb: !hash x", "line 2: !hash is a YAML tag"),
        ("a: 1\nb: \0", "line 2: YAML takes this character only as an escape"),
        ("a:\xa0b\nc: d", "line 2: .*ordinary space"),
        ("a: {b:}", "line 1: .*ordinary space"),
        ("a: &x.y 1", "line 1: .*anchor's name takes only"),
        ("[a]: 1", "line 1: expected a name"),
        ("# nothing", "f.yaml is empty"),
        ("a: &a [*a]", "nested more than 50"),
        pytest.param("- " * 2000, "nested more than 50", id="deep"),
        pytest.param(LAUGHS, "more than 1,000 values", id="aliases"),
        pytest.param("#" * (1 << 21), "over the limit", id="long"),
    ],
)
def test_a_fault_is_named_with_its_line(text, reason, monkeypatch):
    monkeypatch.setattr(yaml_text, "MAX_VALUES", 1000)
    with pytest.raises(ConfigError, match=reason):
        yaml_text.parse(text, "f.yaml")
