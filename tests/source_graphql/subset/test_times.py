from datetime import UTC, datetime, timedelta

import pytest

from graph_core.errors import ConfigError
from graph_core.model.schema import Field, Model
from source_graphql.subset.file import choices_in
from tests.support.hasura.server import serve as serve_hasura
from tests.support.programs import read
from tests.support.schema import schema_of

NOW = datetime(2024, 3, 31, 9, 30, tzinfo=UTC)
API = {"name": "api", "organization": {"source": "Git", "uid": "acme"}}


def table(name, **types):
    return Model(name, ("id",), {n: Field(n, kind) for n, kind in types.items()}, is_plain=True)


TABLES = schema_of(
    table("sale", at="timestamptz", local="timestamp", day="date", note="String", due="date"),
    table("shop", note="String", due="String"),
)


def where(text):
    [choice] = choices_in({"s.yaml": text}, TABLES, NOW)
    return choice.where


# As PostgreSQL gives timestamptz '2024-03-31 09:30Z' - interval '1 month', and so on.
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("now", "2024-03-31T09:30:00"),
        ("now-30d", "2024-03-01T09:30:00"),
        ("NOW - 30 days", "2024-03-01T09:30:00"),
        ("now+90s", "2024-03-31T09:31:30"),
        ("now-45m", "2024-03-31T08:45:00"),
        ("now-12h", "2024-03-30T21:30:00"),
        ("now-2w", "2024-03-17T09:30:00"),
        ("now-1mo", "2024-02-29T09:30:00"),
        ("now-13 months", "2023-02-28T09:30:00"),
        ("now-1y", "2023-03-31T09:30:00"),
        ("today", "2024-03-31T00:00:00"),
        ("today-7d", "2024-03-24T00:00:00"),
    ],
)
def test_a_relative_time_takes_the_form_of_its_field(text, expected):
    test = f"{{_gte: {text}}}"
    assert where(f"sale: {{at: {test}, local: {test}, day: {test}, note: {test}}}") == {
        "at": {"_gte": f"{expected}+00:00"},
        "local": {"_gte": expected},
        "day": {"_gte": expected[:10]},
        "note": {"_gte": text},
    }


@pytest.mark.parametrize(
    "text", ["now-30", "now-1M", "now-1.5d", "now30d", "now-5ms", "now()", "now-99999y", "now-d"]
)
def test_what_is_not_quite_a_relative_time_is_refused_with_its_line(text):
    with pytest.raises(ConfigError, match=r"s.yaml, line 2: now.* is (not a relative|outside)"):
        where(f"sale:\n  at: {{_gte: {text}}}")


def test_behind_a_plain_relationship_the_fields_name_tells_a_time_from_a_text():
    found = where("shop: {sales: {_or: [{at: {_in: [today]}}, {note: {_eq: now-30d}}]}}")
    times, texts = {"at": {"_in": ["2024-03-31T00:00:00+00:00"]}}, {"note": {"_eq": "now-30d"}}
    assert found == {"sales": {"_or": [times, texts]}}
    with pytest.raises(ConfigError, match="due is a time in some tables and not in others"):
        where("shop: {sales: {due: {_lt: now}}}")


def test_times_choose_rows_and_a_text_that_looks_like_one_stays_text(src):
    now = datetime.now(UTC)
    for days, title in ((29, "new"), (31, "now-30d"), (40, "old")):
        created = (now - timedelta(days)).isoformat()
        row = {"number": days, "repository": API, "title": title, "createdAt": created}
        src.insert("vcs_PullRequest", row)

    def ages(condition, **config):
        config |= {"subset": f"vcs_PullRequest: {condition}", "models_filter": ["vcs_PullRequest"]}
        return {record["vcs_PullRequest"]["number"] for record in read(src, **config).records}

    assert ages("{createdAt: {_gte: now-30d}}") == {29}
    assert ages("{title: {_eq: now-30d}}") == {31}
    last_week = (now - timedelta(7)).isoformat()
    assert ages("{createdAt: {_gte: now-30d}}", subset_now=last_week) == {29, 31}


@pytest.mark.outside
def test_each_type_of_postgresql_takes_a_relative_time_and_a_table_a_sample(stack):
    hasura = serve_hasura(
        stack,
        """
        create table sale (id int primary key, at timestamptz, local timestamp, day date);
        insert into sale select n, t, t at time zone 'UTC', t at time zone 'UTC'
        from generate_series(0, 99) n,
            lateral (select timestamptz '2024-03-31 09:30Z' - n * interval '12 hours') x (t);
        """,
    )
    for column in ("at", "local", "day"):
        subset = f"sale: {{{column}: {{_gte: now-1mo}}}}"
        said = read(hasura, subset=subset, subset_now=NOW.isoformat())
        assert {record["sale"]["id"] for record in said.records} == set(range(63))
    assert len(read(hasura, subset="sale: {_sample: 9}").records) == 9
