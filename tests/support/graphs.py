"""A graph as a test sees it: through plain HTTP, and none of the client code under test."""

import json
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import msgspec
import requests

from graph_core.model.schema import Schema

KEY = "test-key-5f1c0e"
encode = msgspec.json.Encoder(decimal_format="number").encode
_in_order = msgspec.json.Encoder(decimal_format="number", order="sorted").encode


def decode(text):
    return json.loads(text, parse_float=Decimal)


@dataclass
class Graph:
    url: str
    name: str
    key: str = KEY
    schema: Schema | None = None
    path: Path | None = None

    @property
    def address(self):
        return f"{self.url}/graphs/{self.name}"

    @property
    def endpoint(self):
        return {"api_url": self.url, "api_key": self.key, "graph": self.name}

    def graphql(self, query, **variables):
        reply = requests.post(
            f"{self.address}/graphql?phantoms=include",
            data=encode({"query": query, "variables": variables}),
            headers={"authorization": self.key, "content-type": "application/json"},
            timeout=60,
        )
        body = decode(reply.content)
        assert "data" in body, body
        return body["data"]

    def insert(self, model, *rows, origin="feed"):
        """Upserts rows. References are nested keys; `origin=None` makes phantoms."""
        for row in rows:
            given = self._input(model, {"origin": origin} | row)
            self.graphql(
                f"mutation($row: {model}_insert_input!, $conflict: {model}_on_conflict) {{"
                f" insert_{model}_one(object: $row, on_conflict: $conflict) {{ id }} }}",
                row=given,
                conflict=self._conflict(model, [*row, "origin", "refreshedAt"]),
            )

    def insert_many(self, model, rows, origin="feed"):
        """Inserts new rows in one request."""
        self.graphql(
            f"mutation($rows: [{model}_insert_input!]!) {{"
            f" insert_{model}(objects: $rows) {{ affected_rows }} }}",
            rows=[self._input(model, {"origin": origin} | row) for row in rows],
        )

    def delete(self, model, where=None):
        self.graphql(
            f"mutation($where: {model}_bool_exp!) {{"
            f" delete_{model}(where: $where) {{ affected_rows }} }}",
            where=where or {},
        )

    def rows(self, model, selection=None):
        """Sorted rows. By default with every stored field, and references as nested keys."""
        selection = selection or self._selection(model, self._stored_names(model))
        return sorted(self.graphql(f"{{ {model} {{ {selection} }} }}")[model], key=encode)

    def column(self, model, field):
        return [row[field] for row in self.rows(model, field)]

    def dump(self):
        found = {model: sorted(self.rows(model), key=_in_order) for model in self.schema.models}
        return {model: rows for model, rows in found.items() if rows}

    def _stored_names(self, model):
        described = self.schema.models[model]
        fields = [f.name for f in described.fields.values() if not f.generated]
        return [*fields, *described.references, "origin"]

    def _selection(self, model, names):
        references = self.schema.models[model].references

        def one(name):
            if name not in references:
                return name
            target = self.schema.models[references[name].model]
            return f"{name} {{ {self._selection(target.name, target.key)} }}"

        return " ".join(map(one, names))

    def _input(self, model, row):
        references, given = self.schema.models[model].references, {}
        for name, value in row.items():
            if name not in references:
                given[name] = value
            elif value is None:
                given[references[name].column] = None
            else:
                target = references[name].model
                conflict = self._conflict(target, self.schema.models[target].key)
                given[name] = {"data": self._input(target, value), "on_conflict": conflict}
        return given

    def _conflict(self, model, names):
        references = self.schema.models[model].references
        columns = {references[name].column if name in references else name for name in names}
        return {"constraint": f"{model}_pkey", "update_columns": sorted(columns)}
