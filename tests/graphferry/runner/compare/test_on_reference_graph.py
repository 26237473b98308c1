"""Diff and mirror on an independent server, judged by that server's own comparison."""

import random

import pytest

from tests.support.comparing import compared
from tests.support.programs import graphferry

pytestmark = pytest.mark.outside

# A model, a column, and its new value in one row.
EDITS = [
    ("vcs_PullRequest", "commitCount", '"commitCount" + 1'),
    ("vcs_Commit", "diffStats", """"diffStats" || '{"filesChanged": 1.000000000000000000001}'"""),
    ("vcs_Commit", "createdAt", """"createdAt" + interval '1 microsecond'"""),
    ("vcs_Repository", "topics", "array[topics[1], topics[2] || ' ']"),
    ("vcs_Commit", "authorId", """(select max(id) from "vcs_User" where id != "authorId")"""),
    ("vcs_User", "origin", "null"),
]
TOTALS = ("missing", "extra", "different")


def test_each_planted_change_is_found_and_a_mirror_undoes_them_all(reference):
    source, target = reference.graph(rows=300), reference.graph(rows=300)
    rng = random.Random(8)

    def one_row(model):
        place = rng.randrange(reference.count(target, model))
        return f'id = (select id from "{model}" order by id offset {place} limit 1)'

    def agreed(model):
        ours, theirs = (
            compared(source, target, "--models", model),
            reference.compare(source, target),
        )
        assert [ours[what] for what in TOTALS] == [theirs[what] for what in TOTALS]
        assert sum(ours[what] for what in TOTALS) == 1
        return ours

    for model, column, value in EDITS:
        chosen = one_row(model)
        reference.sql(target, f'create table was as select * from "{model}" where {chosen}')
        reference.sql(target, f'update "{model}" set "{column}" = {value} where {chosen}')
        assert agreed(model)["fields"] == {f"{model}.{column.removesuffix('Id')}": 1}
        undo = f'update "{model}" set "{column}" = (select "{column}" from was) where {chosen}'
        reference.sql(target, f"{undo}; drop table was")
    reference.sql(target, f'delete from "tms_TaskAssignment" where {one_row("tms_TaskAssignment")}')
    assert agreed("tms_TaskAssignment")["missing"] == 1

    reference.sql(
        target,
        """insert into "org_Employee" (uid) values ('ghost');
           insert into "org_Team" (uid, origin, "leadId")
             select 'stale' || n, 'hr', id from "org_Employee", generate_series(1, 2) n
             where uid = 'ghost';
           update "org_Team" t set "parentTeamId" = o.id from "org_Team" o
             where t.uid like 'stale%' and o.uid like 'stale%' and o.id != t.id;
           update "vcs_User" set name = null where uid = 'dev1'""",
    )
    ours, theirs = compared(source, target), reference.compare(source, target)
    assert [ours[what] for what in TOTALS] == [theirs[what] for what in TOTALS] == [1, 3, 1]

    reference.control("settings", rowCap=70)
    graphferry("copy", source.address, target.address, "--mirror", "--verify", env=reference.env)
    reference.assert_equal(source, target)
