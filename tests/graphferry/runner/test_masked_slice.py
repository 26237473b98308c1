"""A masked slice, mirrored and verified on an independent server, and judged by SQL."""

from pathlib import Path

import pytest

from graph_core.dialects.endpoint import Endpoint
from tests.support.programs import graphferry

pytestmark = pytest.mark.outside

SUBSET = """
vcs_PullRequestReview: {pullRequest: {repository: {name: {_in: [repo-1, repo-2]}}}}
tms_Task: {uid: {_eq: TASK-123}}
"""
MASK = """
vcs_User: {uid: hash, email: email, name: name, type.detail: null}
tms_User: {uid: email, emailAddress: email, name: name}
vcs_Commit: {message: redact}
"""
ORIGINALS = """
    select unnest(array[uid, email, name]) as text from "vcs_User"
    union select unnest(array[uid, "emailAddress", name]) from "tms_User"
"""
CHOSEN = """
    select count(*)::int from "vcs_PullRequestReview" v
    join "vcs_PullRequest" p on p.id = v."pullRequestId"
    join "vcs_Repository" r on r.id = p."repositoryId" where r.name in ('repo-1', 'repo-2')
"""
CHANGES = """
    delete from "vcs_PullRequestReview" where number in (3000000011, 3000000050);
    update "tms_Task" set "parentId" = null where uid = 'TASK-12';
    update "vcs_User" set email = 'moved.' || email;
    update "vcs_Commit" set message = 'Thanks to moved.dev3@example.com';
    insert into "vcs_User" (source, uid, name, email, origin)
      values ('GitHub', 'newcomer', 'New Comer', 'newcomer@example.com', 'github');
    update "vcs_PullRequest" set "authorId" = (select id from "vcs_User" where uid = 'newcomer');
"""


def test_a_masked_slice_follows_its_source_whole_and_with_no_original(reference):
    source, target = reference.graph(rows=3000), reference.graph()
    models = Endpoint.parse(source.endpoint).open().schema.models
    Path("subset.yaml").write_text(SUBSET)
    Path("mask.yaml").write_text(MASK)
    flags = "--subset subset.yaml --mask mask.yaml --mirror --verify --report report.json --debug"
    env = reference.env | {"GRAPHFERRY_MASK_KEY": "a-long-random-mask-key"}
    every_row = " union all ".join(
        f"""select '{name}' as model, to_jsonb(t) as row from "{name}" t""" for name in models
    )
    originals, reviews = set(), []

    def copy_and_judge():
        originals.update(row["text"] for row in reference.sql(source, ORIGINALS))
        done = graphferry("copy", source.address, target.address, *flags.split(), env=env)
        rows = reference.sql(target, every_row)
        shown = f"{rows} {done.stdout} {done.stderr} {Path('report.json').read_text()}"
        assert [text for text in originals if text in shown] == []

        by_id = {(row["model"], row["row"]["id"]): row["row"] for row in rows}
        referred_to = {
            (link.model, row[link.column])
            for (name, _), row in by_id.items()
            for link in models[name].references.values()
            if row[link.column]
        }
        assert referred_to <= by_id.keys()
        assert all(row["origin"] for row in by_id.values())  # None is a bare key.
        unreferenced = [name for name, _ in by_id.keys() - referred_to]
        reviews.append(reference.sql(source, CHOSEN)[0]["count"])
        assert sorted(unreferenced) == ["tms_Task", *["vcs_PullRequestReview"] * reviews[-1]]
        return {row["uid"] for (name, _), row in by_id.items() if name == "tms_Task"}

    assert copy_and_judge() == {"TASK-123", "TASK-12", "TASK-1"}
    reference.sql(source, CHANGES)
    reference.control("settings", rowCap=3)
    assert copy_and_judge() == {"TASK-123", "TASK-12"}
    assert reviews == [14, 12]
    assert reference.count(target, "vcs_Commit", "message = 'Thanks to EMAIL_ADDRESS'") == 12
