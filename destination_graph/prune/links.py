"""Lists a row's references and foreign keys in one form, as links that keep their targets."""

from collections.abc import Iterator

from destination_graph.prune.stale_index import Link
from destination_graph.records.entries import is_phantom
from destination_graph.records.references import ReferencedRows
from destination_graph.records.row_parser import RowParser
from graph_core import exact_json
from graph_core.exact_json import JsonObject
from graph_core.model.foreign_keys import Parents
from graph_core.model.rows import Key, Row, token
from graph_core.model.schema import ForeignKey, Model, Schema


class Links:
    """Finds the links of rows. Each is named after its reference, or its foreign key's columns."""

    def __init__(self, schema: Schema) -> None:
        self.targets, self._parents = ReferencedRows(schema), Parents(schema)
        self._keys = RowParser(schema, drop_unknown=False)
        self._models = schema.models

    def token(self, model: Model, found: JsonObject) -> bytes:
        key: Key = self._keys.key(model.name, {n: found[n] for n in model.key}) if model.key else ()
        return token(model.name, key)

    def set_by(self, row: Row) -> list[str]:
        """The names of the links that writing this row sets."""
        model = self._models[row.model]
        return [name for name in model.references if name in row.values] + [
            _name(link)
            for link in model.foreign_keys
            if all(column in row.values or column in model.key for column in link.columns)
        ]

    def parents_of(self, row: Row) -> list[bytes]:
        """Aliases of the rows that its foreign keys name."""
        has_any = self._models[row.model].foreign_keys
        return [*map(exact_json.encode, self._parents.needed_by(row))] if has_any else []

    def aliases_of(self, row: Row) -> Iterator[bytes]:
        """The names by which foreign keys can refer to it."""
        return map(exact_json.encode, self._parents.provided_by(row))

    def from_row(self, model: Model, found: JsonObject) -> Iterator[Link]:
        """The links of a row that was read from the graph."""
        referrer, phantom = self.token(model, found), is_phantom(found)
        for name, reference in model.references.items():
            if found.get(name) is not None:
                key = self._keys.key(reference.model, found[name])
                for target in self.targets.behind(reference.model, key):
                    yield Link(referrer, phantom, name, target)
        for link in model.foreign_keys:
            if None not in (values := [found.get(column) for column in link.columns]):
                parent = self._parents.named(link.model, link.target_columns, values)
                yield Link(referrer, phantom, _name(link), exact_json.encode(parent))


def _name(link: ForeignKey) -> str:
    return ",".join(link.columns)
