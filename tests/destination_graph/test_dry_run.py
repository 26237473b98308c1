from pathlib import Path

import pytest

from graph_core.errors import GraphferryError
from tests.support.programs import state, write


def test_a_dry_run_shows_converted_records_and_changes_nothing(dst):
    dst.insert("org_Team", {"uid": "old"})
    before, deletion = dst.dump(), {"org_Team__Deletion": {"where": {"uid": "old"}}}
    inputs = [{"org_Team": {"uid": "new"}}, deletion, state({}, sourceStatus={"status": "SUCCESS"})]
    output = write(dst, *inputs, dry_run=True, overwrite=True, origin="feed")
    assert output.records == [{"org_Team": {"uid": "new", "origin": "feed"}}, deletion]
    assert (output.code, output.states, dst.dump()) == (0, [], before)
    assert write(dst, *inputs, dry_run=True, log_records=False).records == []


def test_a_dry_run_checks_rows_but_saves_no_rejects(dst):
    bad = {"org_Team": {"uid": 1}}
    with pytest.raises(GraphferryError, match="Field uid: expected text"):
        write(dst, bad, dry_run=True)
    assert write(dst, bad, dry_run=True, invalid_record_strategy="SKIP").code == 3
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize("otherwise", ["[]", "data"])
def test_a_rare_change_is_among_the_examples(dst, otherwise):
    expression = f"data.org_Team.uid = 't30' ? {{'org_Team': {{'uid': 'rare'}}}} : {otherwise}"
    teams = [{"org_Team": [{"uid": f"t{n}"}]} for n in range(40)]
    output = write(
        dst, *teams, dry_run=True, jsonata_expression=expression, jsonata_mode="OVERRIDE"
    )
    examples = [message["example"] for message in output.messages if "example" in message]
    assert len(examples) <= 3
    assert examples[-1] == {
        "before": teams[30],
        "after": [{"org_Team": {"uid": "rare", "origin": "graphferry"}}],
    }
