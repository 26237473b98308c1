"""A path of a mask that no value has is a slip, which would let the real member through."""

import pytest

from graph_core.errors import ConfigError
from tests.support.programs import state, write


def masked(graph, path, *values, **settings):
    rows = [{"number": n, "repository": None, "state": value} for n, value in enumerate(values)]
    records = [message for row in rows for message in ({"vcs_PullRequest": row}, state({"n": 1}))]
    mask = f"vcs_PullRequest:\n  {path}: null"
    return write(graph, *records, mask=mask, mask_key="a-long-random-mask-key", **settings)


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("state.raito", {"ratio": 1}),
        ("state.by[].Email", {"by": [None, {"email": "a"}]}),
        ("state.*.id", {"by": {"uid": "a"}}),
        ("state.ratio", '{"ratio": 1}'),
    ],
)
def test_a_path_that_no_value_has_fails_the_run_before_it_writes_one(dst, path, value):
    for settings in ({}, {"dry_run": True}, {"invalid_record_strategy": "SKIP"}):
        with pytest.raises(ConfigError, match=r"mask, line 2: no value .* put a \? after"):
            masked(dst, path, value, value, **settings)
    assert dst.dump() == {}


def test_rows_wait_for_the_first_value_that_has_the_path(dst):
    said = masked(dst, "state.ratio", {"other": 1}, {"ratio": 2}, {"other": 3})
    assert dst.column("vcs_PullRequest", "state") == [{"other": 1}, {"other": 3}, {"ratio": None}]
    assert said.states == [{"data": {"n": 1}}]


def test_a_later_run_may_bring_only_rows_that_lack_it(dst):
    masked(dst, "state.ratio", None, {"ratio": 2})
    masked(dst, "state.ratio", {"other": 1})
    assert dst.column("vcs_PullRequest", "state") == [{"other": 1}, {"ratio": None}]


def test_empty_values_say_nothing_of_a_path(dst):
    masked(dst, "state.by.id", None, {}, [], {"by": None}, {"by": []})
    assert len(dst.rows("vcs_PullRequest")) == 5


def test_an_optional_path_may_be_missing_and_masks_where_it_is_not(dst):
    masked(dst, "state.ratio?", {"other": 1})
    assert dst.column("vcs_PullRequest", "state") == [{"other": 1}]
    masked(dst, "state.ratio?", {"ratio": 1})
    assert dst.column("vcs_PullRequest", "state") == [{"ratio": None}]


def test_a_path_of_too_many_steps_is_refused_and_not_quoted(dst):
    with pytest.raises(ConfigError, match=r"^mask, line 2: this path has more than 50 steps"):
        masked(dst, f"? 'state{'[]' * 100_000}'\n  ", {"a": 1})
