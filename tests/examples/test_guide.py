"""The scripts in examples/, run against the reference graph."""

from threading import Barrier

import pytest

from tests.support.programs import ROOT, run

EXAMPLES = ROOT / "examples"
SCRIPTS = [
    "copy-graph.sh",
    "delete-organization.sh",
    "filter-models.sh",
    "one-origin.sh",
    "rename-organization.sh",
    "replace-origin.sh",
    "skip-null-assignees.sh",
    "three-buckets.sh",
]
ORGANIZATIONS = """insert into "vcs_Organization" (source, uid, name, type, origin) values
    ('GitHub', 'faros-ai', 'faros', '{"category": "Organization"}', 'originA'),
    ('GitHub', 'gone', 'Delete me, INC', null, 'originB'),
    ('GitLab', 'gone', 'Keep me', null, 'originC')"""


@pytest.fixture
def example(reference):
    def run_script(name, src, dst, **options):
        graphs = {"SRC_GRAPH": src.name, "DST_GRAPH": dst.name}
        return run(EXAMPLES / name, env=reference.env | graphs, **options)

    return run_script


@pytest.fixture(scope="module")
def sample(reference_server):
    return reference_server.graph(rows=300)


def with_organizations(reference):
    graph = reference.graph()
    reference.sql(graph, ORGANIZATIONS)
    return graph


def organizations(graph, field):
    rows = graph.rows("vcs_Organization", f"source uid {field}")
    return {f"{row['source']}/{row['uid']}": row[field] for row in rows}


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_does_not_start_without_an_address(name):
    # With no graphferry on the path, a script that lost its guard could reach no default address.
    env = {"FAROS_API_URL": None, "SRC_GRAPH": "a", "DST_GRAPH": "b", "PATH": "/nonexistent"}
    done = run(EXAMPLES / name, env=env, expect=None)
    assert done.returncode not in (0, 127)
    assert "FAROS_API_URL" in done.stderr


@pytest.mark.outside
def test_copy(reference, example, sample):
    dst = reference.graph()
    example("copy-graph.sh", sample, dst)
    assert reference.assert_equal(sample, dst) > 1000


@pytest.mark.outside
def test_filter(reference, example, sample):
    dst = reference.graph()
    example("filter-models.sh", sample, dst)
    for model, selection in {
        "org_Team": "uid name tags origin lead { uid }",
        "org_Employee": "uid title level origin manager { uid }",
    }.items():
        assert dst.rows(model, selection) == sample.rows(model, selection) != []
    assert reference.compare(dst, dst)["rows"] == 9 + 200


@pytest.mark.outside
def test_rename(reference, example):
    src, dst = with_organizations(reference), reference.graph()
    example("rename-organization.sh", src, dst)
    reference.assert_equal(src, dst, ignore=["name"])
    assert organizations(dst, "name") == organizations(src, "name") | {
        "GitHub/faros-ai": "Faros AI"
    }


@pytest.mark.outside
@pytest.mark.parametrize("is_one_graph", [False, True])
def test_deletion(reference, example, is_one_graph):
    src = with_organizations(reference)
    dst = src if is_one_graph else with_organizations(reference)
    done = example("delete-organization.sh", src, dst)
    assert organizations(dst, "name") == {"GitHub/faros-ai": "faros", "GitLab/gone": "Keep me"}
    assert "1 deleted" in done.stderr
    assert reference.count(src, "vcs_Organization") == (2 if is_one_graph else 3)


@pytest.mark.outside
def test_null_assignee(reference, example):
    src, dst = with_organizations(reference), reference.graph()
    reference.sql(
        src,
        """insert into "tms_User" (source, uid, origin)
            values ('Jira', 'ann', 'jira'), ('Jira', null, 'jira');
        insert into "tms_Task" (source, uid, origin) values ('Jira', 'T-1', 'jira');
        insert into "tms_TaskAssignment" ("taskId", "assigneeId", origin)
            select t.id, u.id, 'jira' from "tms_Task" t, "tms_User" u""",
    )
    example("skip-null-assignees.sh", src, dst)
    assert dst.rows("tms_TaskAssignment", "assignee { uid }") == [{"assignee": {"uid": "ann"}}]
    reference.sql(
        src,
        """delete from "tms_TaskAssignment"
        where "assigneeId" in (select id from "tms_User" where uid is null)""",
    )
    assert reference.assert_equal(src, dst) == 7


@pytest.mark.outside
def test_three_buckets_at_once(reference, sample, proxy_to, tmp_path):
    dst = reference.graph()
    proxy, all_writing = proxy_to(dst), Barrier(3, timeout=50)
    awaited = {"vcs_Commit_pkey", "vcs_PullRequest_pkey", "org_Team_pkey"}  # One for each bucket.

    def once_all_write(request):
        conflict = request.variables["conflict"]
        # With no columns to update, it is another bucket that makes the rows it refers to.
        if conflict["update_columns"] and conflict["constraint"] in awaited:
            awaited.remove(conflict["constraint"])
            all_writing.wait()
        return request.forward()

    proxy.on("insert_", once_all_write)
    graphs = {"SRC_GRAPH": sample.name, "DST_GRAPH": dst.name, "FAROS_API_URL": proxy.graph.url}
    run(EXAMPLES / "three-buckets.sh", env=reference.env | graphs)
    assert not awaited
    assert not all_writing.broken
    assert reference.assert_equal(sample, dst) > 1000
    assert len(list(tmp_path.glob("bucket-?-of-3.state.json"))) == 3


@pytest.mark.outside
def test_one_origin(reference, example):
    src, dst = with_organizations(reference), reference.graph()
    example("one-origin.sh", src, dst)
    reference.assert_equal(src, dst, ignore=["origin"])
    assert dst.column("vcs_Organization", "origin") == ["my-copy"] * 3


@pytest.mark.outside
def test_replaced_origin(reference, example):
    src, dst = with_organizations(reference), reference.graph()
    example("replace-origin.sh", src, dst)
    reference.assert_equal(src, dst, ignore=["origin"])
    assert dst.column("vcs_Organization", "origin") == ["originB", "originB", "originC"]
