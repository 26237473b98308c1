"""Copies on an independent server, judged by that server's own comparison."""

import json
import random
import re
from pathlib import Path

import pytest

from graph_core.dialects.endpoint import Endpoint
from tests.support.programs import catalog, graphferry, run
from tests.support.random_graphs import random_row
from tests.support.reference import shared_file

pytestmark = pytest.mark.outside


def copy(reference, source, target, *flags):
    addresses = (getattr(end, "address", end) for end in (source, target))
    return graphferry("copy", *addresses, *flags, env=reference.env)


def test_the_guides_first_example_copies_the_sample(reference):
    guide = shared_file("guides/copying-graphs.txt").read_text()
    example = re.search(r"\./airbyte-local\.sh(.*?)\n\n", guide, re.DOTALL)[1]
    source = reference.graph("your-source-graph", rows=100_000)
    target = reference.graph("your-destination-graph")
    run("bash", "-c", f"graphferry {example}", env=reference.env)
    assert reference.assert_equal(source, target) > 99_000


def test_odd_rows_in_every_model_survive_a_copy_and_a_round_trip(reference):
    source, copied, restored = reference.graph(), reference.graph(), reference.graph(create=False)
    source.schema = schema = Endpoint.parse(source.endpoint).open().schema
    rng, known = random.Random(0), {}
    for name in schema.models:
        source.insert(name, random_row(rng, schema, name, known, nulls=0))
    source.insert("vcs_User", {"source": None, "uid": "unreferenced"}, origin=None)
    source.insert("tms_User", {"source": "null", "uid": None}, {"source": None, "uid": None})
    reference.sql(
        source,
        """update "vcs_Commit" set "createdAt" = 'infinity', "diffStats" = '{"n": 1e-400}';
           update "tms_Task" set points = 'NaN', "createdAt" = '0044-03-15 12:00:00+00 BC' """,
    )
    assert len(schema.models) == 162

    copy(reference, source, copied)
    assert reference.assert_equal(source, copied) > 162
    copy(reference, source, "backup.db")
    copy(reference, "backup.db", restored, "--create")
    reference.assert_equal(source, restored)


def test_a_server_that_caps_pages_loses_no_row(reference):
    source, target = reference.graph(rows=2000), reference.graph()
    reference.control("settings", rowCap=70)
    copy(reference, source, target, "--models", "vcs_Commit")
    copy(reference, source, target, "--exclude-models", "vcs_Commit")
    assert reference.assert_equal(source, target) > 2000


def test_real_records_are_written_and_then_copied(reference):
    loaded, copied = reference.graph(), reference.graph()
    config = {"edition_configs": loaded.endpoint, "unknown_fields": "drop"}
    Path("config.json").write_text(json.dumps(config))
    Path("catalog.json").write_text(json.dumps(catalog()))
    records = shared_file("data/real-records.jsonl").read_bytes()
    files = ["--config", "config.json", "--catalog", "catalog.json"]
    run("destination-graph", "write", *files, stdin=records)

    assert reference.count(loaded, "vcs_PullRequestReview") == 436
    for model, rows, with_origin in (("vcs_User", 438, 217), ("vcs_PullRequest", 246, 91)):
        assert reference.count(loaded, model) == rows
        assert reference.count(loaded, model, "origin is not null") == with_origin
    copy(reference, loaded, copied)
    reference.assert_equal(loaded, copied)
