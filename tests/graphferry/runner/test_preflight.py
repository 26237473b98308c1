import shlex

import pytest

from tests.support.programs import graphferry
from tests.support.schema import model, schema_of

TEXT = "String"
WIDE = schema_of(
    model("a_User", "uid", uid=TEXT, name=TEXT, nickname=TEXT, unused=TEXT, team=">a_Team"),
    model("a_Team", "uid", uid=TEXT),
    model("a_Empty", "uid", uid=TEXT),
)
NARROW = schema_of(model("a_User", "uid", uid=TEXT, name=TEXT))


@pytest.fixture
def src(new_graph):
    graph = new_graph(WIDE)
    graph.insert("a_User", {"uid": "u", "name": "U", "nickname": "N", "team": {"uid": "t"}})
    return graph


def test_one_error_lists_all_that_is_populated_and_has_no_place(src, new_graph):
    dst = new_graph(NARROW)
    error = graphferry("copy", src.address, dst.address, expect=1).stderr
    assert "--exclude-models a_Team\n" in error
    assert "Fields that it lacks: a_User.nickname, a_User.team." in error
    assert dst.dump() == {}

    graphferry("copy", src.address, dst.address, "--exclude-models", "a_Team", "--drop-unknown")
    assert dst.dump() == {"a_User": [{"uid": "u", "name": "U", "origin": "feed"}]}


def test_excluded_fields_need_no_place_but_must_be_spelt_right(src, new_graph):
    dst = new_graph(NARROW)
    copy = ["copy", src.address, dst.address, "--models", "a_User", "--dst.exclude_fields_map"]
    error = graphferry(*copy, '{"a_User": ["nickname", "team", "nmae"]}', expect=1).stderr
    assert "neither graph has a_User.nmae. Did you mean name?" in error

    graphferry(*copy, '{"a_User": ["nickname", "team"]}')
    assert dst.column("a_User", "name") == ["U"]


def test_a_narrower_key_is_refused_even_when_fields_may_be_dropped(new_graph):
    src = new_graph(schema_of(model("a_User", "source uid", source=TEXT, uid=TEXT)))
    src.insert("a_User", {"source": "Git", "uid": "u"}, {"source": "Jira", "uid": "u"})
    dst = new_graph(NARROW)
    error = graphferry("copy", src.address, dst.address, "--drop-unknown", expect=1).stderr
    assert "a_User is keyed by source, uid here and by uid there" in error
    assert dst.dump() == {}


def test_fields_of_another_shape_are_found_and_the_flags_can_be_pasted(src, new_graph):
    dst = new_graph(schema_of(model("a_User", "uid", uid=TEXT, name="[String]", team=TEXT)))
    error = graphferry("copy", src.address, dst.address, expect=1).stderr
    assert "a list or a reference: a_User.name, a_User.team." in error

    graphferry("copy", src.address, dst.address, *shlex.split(error.partition("add: ")[2]))
    assert dst.rows("a_User") == [{"uid": "u", "name": None, "team": None, "origin": "feed"}]
