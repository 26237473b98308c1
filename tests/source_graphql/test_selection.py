from concurrent.futures import ThreadPoolExecutor

import pytest

from graph_core.errors import ConfigError
from source_graphql.plan import bucket_of
from tests.support.programs import read, write


@pytest.fixture
def company(src):
    people = [{"uid": f"e{n}", "team": {"uid": f"t{n % 3}"}, "level": n} for n in range(9)]
    src.insert("org_Employee", *people, origin="hr")
    teams = [{"uid": f"t{n}", "name": f"Team {n}", "lead": {"uid": f"e{n}"}} for n in range(2)]
    src.insert("org_Team", *teams)
    repository = {"name": "api", "organization": {"source": "Git", "uid": "acme"}}
    src.insert("vcs_Repository", repository | {"size": 1})
    src.insert("vcs_PullRequest", {"number": 1, "repository": repository})
    return src


def models(output):
    return {model for record in output.records for model in record}


def test_models_are_chosen_by_name(company):
    chosen = ["org_Team", "vcs_Repository"]
    assert models(read(company, models_filter=chosen)) == set(chosen)
    assert models(read(company, models_filter=chosen, exclude_models=chosen[:1])) == {chosen[1]}


@pytest.mark.parametrize(
    ("model", "buckets"),
    [
        ("vcs_Commit", [2, 1, 10]),
        ("vcs_PullRequest", [1, 2, 3]),
        ("org_Team", [1, 3, 5]),
        ("org_Employee", [2, 1, 8]),
        ("tms_Task", [2, 1, 6]),
        ("cicd_Build", [1, 1, 9]),
    ],
)
def test_models_fall_in_the_buckets_that_faros_gives_them(model, buckets):
    assert [bucket_of(model, total) for total in (2, 3, 10)] == buckets


def test_buckets_written_in_any_order_or_at_once_make_the_same_copy(company, new_graph):
    buckets = [read(company, bucket_id=n, bucket_total=3).records for n in (1, 2, 3)]
    assert all(buckets)
    assert sum(map(len, buckets)) == len(read(company).records)
    for order, workers in ((buckets, 1), (buckets[::-1], 1), (buckets, 3)):
        dst = new_graph()
        with ThreadPoolExecutor(workers) as pool:
            runs = [pool.submit(write, dst, *records) for records in order]
        assert [run.result().code for run in runs] == [0, 0, 0]
        assert dst.dump() == company.dump()


def test_impossible_buckets_are_refused(src):
    with pytest.raises(ConfigError, match="bucket_id 4 is above bucket_total 3"):
        read(src, bucket_id=4, bucket_total=3)
    with pytest.raises(ConfigError, match="cannot be used with a query"):
        read(src, bucket_total=2, query="{ org_Team { uid } }")
