"""What is sent for typical queries is valid by GitHub's published schema."""

import graphql
import pytest

from graph_core.dialects.any_api.graph import AnyApi
from graph_core.dialects.any_api.plan.keys import Keys
from graph_core.dialects.any_api.plan.paging import fields_of
from graph_core.dialects.any_api.plan.whole_api import WholeApi
from graph_core.dialects.any_api.read.main_list import MainList
from graph_core.dialects.any_api.reading import Reading
from graph_core.dialects.interface import Span
from tests.support import github

pytestmark = pytest.mark.outside
REPOSITORY = 'repository(owner: "o", name: "n")'
QUERIES = {
    "Issue": """query($owner: String!, $since: DateTime, $endCursor: String) {
        rateLimit { cost }
        repository(owner: $owner, name: "n") { nameWithOwner
          issues(first: 50, after: $endCursor, filterBy: {since: $since}) {
            nodes { title updatedAt author { login ... on User { name } } ...Labelled
              comments { nodes { body reactions(first: 10) { nodes { content } } } } } } } }
        fragment Labelled on Labelable { labels(first: 5) { nodes { name } } }""",
    "PullRequest": f"""{{ {REPOSITORY} {{ open: pullRequests(states: OPEN) {{ edges {{ node {{
        commits(last: 1) {{ nodes {{ commit {{ statusCheckRollup {{ contexts {{ nodes {{
          ... on CheckRun {{ name }} ... on StatusContext {{ context }} }} }} }} }} }} }}
        files {{ nodes {{ path }} }}
        timelineItems {{ nodes {{ __typename
          ... on Reactable {{ reactions {{ nodes {{ id }} }} }} }} }}
        }} }} }} }} }}""",
    "SearchResultItem": """{ search(query: "is:open", type: ISSUE) { issueCount nodes {
        ... on Issue { title assignees { nodes { login } } }
        ... on PullRequest { title assignees { nodes { login } } } } } }""",
    "Commit": f"""{{ {REPOSITORY} {{ defaultBranchRef {{ target {{ ... on Commit {{
        history {{ nodes {{ oid authors {{ nodes {{ email }} }} }} }} }} }} }} }} }}""",
    "User": f"{{ {REPOSITORY} {{ stargazers {{ edges {{ starredAt node {{ login }} }} }} }} }}",
    "Repository": """{ repositoryOwner(login: "o") { repositories { nodes { name
        languages { edges { size node { name } } } } } } }""",
}
_SCALARS = {"Int": 2, "Float": 2, "Boolean": False}


class TwoPages:
    """Validates each request, and gives every connection two pages of one object."""

    def __init__(self, types):
        self.types, self.sent, self._numbers = types, [], iter(range(10**9))

    def query(self, text, variables, can_shrink):
        self.sent.append(text)
        reply = graphql.graphql_sync(
            self.types, text, {}, variable_values=variables, field_resolver=self._resolve
        )
        assert not reply.errors, text
        return reply.data

    def _resolve(self, parent, info, **given):
        kind = graphql.get_named_type(info.return_type)
        if info.field_name in parent:
            return parent[info.field_name]
        if "pageInfo" in fields_of(kind):
            if "last" not in given:
                assert 1 <= given["first"] <= 100
            is_first = "after" not in given
            return {"pageInfo": {"hasNextPage": is_first, "endCursor": f"cursor:v2:{is_first}"}}
        if graphql.is_enum_type(kind):
            return next(iter(kind.values.values())).value
        if graphql.is_leaf_type(kind):
            return (
                _SCALARS.get(kind.name)
                if kind.name in _SCALARS
                else f"{info.parent_type} {next(self._numbers)}"
            )
        value = {"__typename": given["id"].split()[0] if "id" in given else self._member(kind)}
        return [value] if "[" in str(info.return_type) else value

    def _member(self, kind):
        names = [member.name for member in Keys(self.types, {}).members(kind)]
        return next(
            (n for n in ("Commit", "IssueComment", "Issue") if n in names and len(names) < 9), None
        ) or ("IssueComment" if "IssueComment" in names else names[0])


@pytest.mark.parametrize("model", QUERIES)
def test_every_request_for_a_typical_query_is_valid(model):
    api, variables = TwoPages(github.schema()), {"owner": "o"} if model == "Issue" else {}
    graph = AnyApi(api, 100, Reading(QUERIES[model], variables))
    scan = graph.scan_query(QUERIES[model])
    rows = [row for page in scan.pages(Span()) for row in page.rows]
    assert (scan.model, len(rows)) == (model, 2)
    assert "_ferry" not in str(rows)
    assert any("node(id" in text for text in api.sent) == (model != "User")


def test_the_generated_queries_are_valid():
    types = github.schema()
    whole = WholeApi(Keys(types, {}))
    schema = whole.schema(lambda names: [True] * len(names))
    assert {"License", "SecurityAdvisory"} <= schema.models.keys()
    assert schema.unreadable["SearchResultItem"] == "search requires query and type"
    for name, queries in whole.queries.items():
        for rows in queries:
            text, _ = MainList(None, rows, 100, totals=True).request(100)
            assert not graphql.validate(types, graphql.parse(text)), name
