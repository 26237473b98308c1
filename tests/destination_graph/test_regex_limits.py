import pytest
import regex

from destination_graph.regex_limits import compiled
from graph_core.errors import ConfigError
from tests.support.programs import write


@pytest.mark.parametrize(
    "pattern",
    [
        "((a{1000}){1000}){1000}",
        "a{200000}",
        r"(?:[)]\){500,}){500}",
        "(?x)(a{1000}) (?#a comment) {1000}",
        "(" * 30 + "a" + ")+" * 30,
        "a" * 200_000,
    ],
    ids=lambda pattern: pattern[:30],
)
def test_a_pattern_that_would_be_vast_once_compiled_is_refused(pattern):
    with pytest.raises(regex.error, match="over 100,000 parts"):
        compiled(pattern)


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        (r"\d{4}-" * 20, "1234-" * 20),
        ("(a{0,1000}){0,1000}", "aaa"),
        ("[a{900}]{900}", "{" * 900),
    ],
    ids=range(3),
)
def test_many_or_long_repeats_are_no_reason_to_refuse(pattern, text):
    assert compiled(pattern).fullmatch(text)


def test_a_vast_redaction_pattern_is_refused_before_any_write(dst):
    rules = {"redact_fields_map": {"vcs_User": ["email"]}}
    with pytest.raises(ConfigError, match=r"redact_custom_regex.*over 100,000 parts"):
        write(dst, **rules, redact_custom_regex=["((a{1000}){1000}){1000}"])
