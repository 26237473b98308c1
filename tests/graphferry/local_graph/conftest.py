from contextlib import ExitStack

import pytest
import requests

from graph_core import exact_json
from graph_core.model.schema import Field, Model, Reference, Schema
from graphferry.local_graph.server import serve
from graphferry.local_graph.storage.graph_file import create

KEY = "test-key"


def model(name, key, *fields, references=(), **rest):
    by_name = {reference.name: reference for reference in references}
    return Model(name, key, {field.name: field for field in fields}, by_name, **rest)


MODELS = [
    model(
        "Org",
        ("uid", "source"),
        Field("uid", "String"),
        Field("source", "String"),
        Field("name", "String"),
        references=[Reference("parent", "Org", "parentId")],
        back_references={"repos": "Repo", "children": "Org"},
    ),
    model(
        "Repo",
        ("org", "name"),
        Field("name", "String", required=True),
        Field("stars", "Int"),
        references=[Reference("org", "Org", "orgId")],
    ),
    model(
        "Thing",
        ("uid",),
        Field("uid", "String"),
        Field("text", "String"),
        Field("flag", "Boolean"),
        Field("small", "smallint"),
        Field("int", "Int"),
        Field("big", "bigint"),
        Field("float", "Float"),
        Field("double", "float8"),
        Field("decimal", "numeric"),
        Field("at", "timestamptz"),
        Field("status", "jsonb"),
        Field("uuid", "uuid"),
        Field("size", "size", choices=("S", "L")),
        Field("tags", "String", is_list=True),
        Field("times", "timestamptz", is_list=True, null_items=True),
        Field("words", "String", is_list=True, null_items=True, array_type="_text"),
        Field("counts", "Int", is_list=True, null_items=True, array_type="_int4"),
        Field("statusCategory", "String", generated=True),
        Field("statusCode", "Int", generated=True),
        Field("mystery", "String", generated=True),
    ),
    model(
        "Reading",
        ("at", "value", "labels"),
        Field("at", "timestamptz"),
        Field("value", "float8"),
        Field("labels", "jsonb"),
    ),
]


class Api:
    """A client that shares nothing with the product's own."""

    def __init__(self, url):
        self.url = url
        self.session = requests.Session()
        self.session.trust_env = False
        self.session.headers["authorization"] = KEY

    def request(self, method, path, **options):
        return self.session.request(method, self.url + path, **options)

    def post(self, query, phantoms="include", **variables):
        body = exact_json.encode({"query": query, "variables": variables})
        params = {"phantoms": phantoms}
        return self.request("POST", "/graphs/default/graphql", data=body, params=params)

    def data(self, query, **variables):
        reply = exact_json.decode(self.post(query, **variables).content)
        assert list(reply) == ["data"], reply
        return reply["data"]

    def error(self, query, **variables):
        """The code and the message."""
        response = self.post(query, **variables)
        assert response.status_code == 200
        assert list(response.json()) == ["errors"]
        [error] = response.json()["errors"]
        assert error["extensions"]["path"].startswith("$")
        return error["extensions"]["code"], error["message"]

    def insert(self, model, rows, *, update=None, where=None, returning="id", send=None):
        conflict = {"constraint": f"{model}_pkey", "update_columns": update, "where": where}
        reply = (send or self.data)(
            f"mutation($rows: [{model}_insert_input!]!, $conflict: {model}_on_conflict) {{"
            f"r: insert_{model}(objects: $rows, on_conflict: $conflict)"
            f"{{ returning {{ {returning} }} }} }}",
            rows=rows,
            conflict=None if update is None else conflict,
        )
        return reply if send else reply["r"]["returning"]

    def refusal(self, model, rows, **options):
        return self.insert(model, rows, send=self.error, **options)

    def rows(self, model, fields, where=None, order=None, **options):
        return self.data(
            f"query($where: {model}_bool_exp, $order: [{model}_order_by!]) {{"
            f"r: {model}(where: $where, order_by: $order) {{ {fields} }} }}",
            where=where,
            order=order,
            **options,
        )["r"]

    def column(self, model, field, where=None, **options):
        """One field of the matching rows, in its own order."""
        return [row[field] for row in self.rows(model, field, where, {field: "asc"}, **options)]


@pytest.fixture
def schema():
    return Schema({model.name: model for model in MODELS})


@pytest.fixture
def path(tmp_path, schema):
    create(tmp_path / "backup.db", schema)
    return tmp_path / "backup.db"


@pytest.fixture
def client():
    return Api


@pytest.fixture
def open_graph():
    with ExitStack() as stack:
        yield lambda path: Api(stack.enter_context(serve(path, key=KEY)).url)


@pytest.fixture
def api(path, open_graph):
    return open_graph(path)
