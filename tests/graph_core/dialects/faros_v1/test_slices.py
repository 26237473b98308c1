import re
from pathlib import Path

import pytest

import graphferry
from graph_core.errors import GraphferryError
from tests.support.graphs import decode
from tests.support.programs import read, write
from tests.support.v1.sample import GHOST, commit, copy, fill

MASK = {"mask": "vcs_User: {uid: hash}", "mask_key": "a-long-random-mask-key"}


def test_a_row_that_is_refused_at_the_commit_is_not_masked_again(v1, v2):
    phantom = {"vcs_User": GHOST | {"isPhantom": True, "origin": None}}
    commit(v1, phantom, **MASK, invalid_record_strategy="SKIP", rejects_file="rejects.jsonl")
    write(v2, phantom, decode(Path("rejects.jsonl").read_text()), **MASK)
    assert len(v2.rows("vcs_User", "uid")) == 1


def test_a_subset_of_a_v1_graph_is_refused_with_the_way_out(v1):
    fill(v1)
    with pytest.raises(GraphferryError, match="Copy it to a local file"):
        read(v1, subset="vcs_Repository: {}")


def test_a_masked_mirror_clears_a_spared_row_and_counts_the_phantoms_that_v1_does_not_list(v1, v2):
    fill(v1)
    mirror = {"reading": {"models_filter": ["vcs_User"]}, "overwrite": True, "mirror": True}
    with pytest.raises(GraphferryError, match=r"in 2 rows: vcs_User.uid \(2\)"):
        copy(v2, v1, **mirror, **MASK | {"mask": "vcs_User: {uid: hash, name: name}"})
    assert [row["vcs_User"]["name"] for row in read(v1, **mirror["reading"]).records] == [None]


@pytest.mark.parametrize("rows", [1, 100])
def test_a_suggested_mask_covers_the_people_in_references(v1, v2, rows):
    fill(v1)
    mask = graphferry.suggest_mask(v1.address, api_key=v1.endpoint["api_key"], rows=rows)
    copy(v1, v2, **MASK | {"mask": mask, "mask_strict": True})
    assert len(v2.rows("vcs_User", "uid")) > 1
    assert re.findall(r"\b(?:ann|ghost)\b", str(v2.dump()) + mask, re.IGNORECASE) == []
