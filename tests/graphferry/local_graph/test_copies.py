"""Which copies make up for one that did not finish."""

from dataclasses import replace

import pytest

from graphferry.local_graph.storage import copy_history
from graphferry.local_graph.storage.copy_history import CopyRecord

WHOLE = CopyRecord("production", "tenant", ("a", "b", "empty"), every_row=True)
SUBSET = replace(WHOLE, shaping=("--subset",), every_row=False)
OTHER = replace(WHOLE, source="another", identity="other tenant")


def only(*models, **more):
    return replace(WHOLE, models=models, **more)


def finished(held, *runs, is_mirror=False):
    for run in runs:
        done = replace(run, finished="now")
        held = copy_history.after(done, held, lambda model: model != "empty", is_mirror=is_mirror)
    return held


@pytest.mark.parametrize(
    ("killed", "later", "is_whole"),
    [
        (WHOLE, [WHOLE], True),
        (WHOLE, [replace(WHOLE, source="its new address")], True),
        (WHOLE, [only("a", "b")], True),
        (WHOLE, [only("a"), only("b")], True),
        (SUBSET, [SUBSET], True),
        (SUBSET, [WHOLE], True),
        (only(), [OTHER], True),
        (WHOLE, [only("a")], False),
        (WHOLE, [SUBSET], False),
        (WHOLE, [OTHER], False),
    ],
)
def test_a_killed_copy_is_made_up_for_by_reading_its_rows_again(killed, later, is_whole):
    assert (not copy_history.unfinished(finished([killed], *later))) == is_whole


def test_a_mirror_replaces_the_copies_from_any_source():
    held = finished([WHOLE, copy_history.edit("a client", WHOLE.models)], OTHER, is_mirror=True)
    assert [copy.source for copy in held] == ["another"]


def test_a_masked_copy_does_not_hide_an_unmasked_one():
    masked = replace(WHOLE, shaping=("--mask",))
    assert [c.shaping for c in finished([], WHOLE, masked, masked)] == [(), ("--mask",)]


def test_a_file_is_unfinished_until_every_bucket_has_finished():
    one, two, three = only("a", bucket=(1, 3)), only(bucket=(2, 3)), only("b", bucket=(3, 3))
    held = finished([], two, one)
    assert [copy.bucket for copy in copy_history.unfinished(held)] == [(3, 3)]
    assert not copy_history.unfinished(finished(held, three, one))
    assert len(finished(held, WHOLE)) == 1
