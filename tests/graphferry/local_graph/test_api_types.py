from dataclasses import replace

import graphql

from graph_core.dialects.endpoint import Endpoint
from graph_core.model.schema import Field, Model, Reference, Schema
from graphferry.local_graph.storage.graph_file import create


def document(api):
    return api.request("GET", "/graphs/default/graphql/schema").json()


def test_the_full_introspection_is_that_of_a_valid_schema(api):
    introspection = api.data(graphql.get_introspection_query())
    schema = graphql.build_client_schema(introspection)
    assert graphql.validate_schema(schema) == []
    assert graphql.graphql_sync(schema, graphql.get_introspection_query()).data == introspection


def test_a_type_by_name(api):
    query = "query($name: String!) { __type(name: $name) { description } }"
    assert api.data(query, name="Org") == {"__type": {"description": "farosModel"}}
    assert api.data(query, name="Nope") == {"__type": None}


def test_a_client_gets_back_the_schema_that_was_stored(api, schema):
    bookkeeping = [
        Field("id", "String", required=True, generated=True),
        Field("origin", "String"),
        Field("refreshedAt", "timestamptz", required=True),
        Field("isPhantom", "Boolean", generated=True),
    ]
    added = {field.name: field for field in bookkeeping}
    expected = {name: replace(m, fields=m.fields | added) for name, m in schema.models.items()}
    endpoint = Endpoint(api_url=api.url, api_key=api.session.headers["authorization"])
    assert endpoint.open().schema.models == expected


def test_the_document_puts_referrers_first(api):
    found = document(api)
    order = found["sortedModelDependencies"]
    assert sorted(order) == ["Org", "Reading", "Repo", "Thing"]
    assert order.index("Repo") < order.index("Org")
    assert found["primaryKeys"]["Repo"] == ["orgId", "name"]
    assert list(found["references"]["Repo"]) == ["org", "orgId"]


def test_what_cannot_be_identified_is_left_out(tmp_path, open_graph):
    uid = {"uid": Field("uid", "String")}
    log = {"log": Reference("log", "Log", "logId")}
    ends = {end: Reference(end, "Node", f"{end}Id") for end in "ab"}
    models = [
        Model("Log", (), uid),
        Model("Line", ("log",), {}, log),
        Model("Node", ("uid",), uid, log, {"edges": "Edge", "logs": "Log"}),
        Model("Edge", ("a", "b"), {}, ends),
    ]
    create(tmp_path / "g.db", Schema({model.name: model for model in models}))
    found = document(open_graph(tmp_path / "g.db"))
    assert found["tableNames"] == ["Edge", "Node"]
    assert (found["references"]["Node"], found["backReferences"]["Node"]) == ({}, [])
