"""Builds the Faros V2 schema document, with the keys and references introspection lacks."""

from typing import Any

from graph_core.model.schema import Model, Schema
from graphferry.local_graph.storage.stored_schema import PLAIN_ID, dump_plain
from graphferry.local_graph.storage.tables import Table


def schema_document(schema: Schema, tables: dict[str, Table]) -> dict[str, Any]:
    plain = {name: _plain_table(model) for name, model in schema.models.items() if model.is_plain}
    columns = (column for table in tables.values() for column in table.columns.values())
    absent = [f"{column.model}.{column.field.name}" for column in columns if column.is_absent]
    return {
        "tableNames": list(tables),
        "primaryKeys": {name: table.key for name, table in tables.items()},
        "scalars": {name: _scalars(table) for name, table in tables.items()},
        "references": {name: _references(table) for name, table in tables.items()},
        "backReferences": {name: _back_references(table) for name, table in tables.items()},
        "sortedModelDependencies": sorted(tables, key=schema.order.__getitem__, reverse=True),
        "keepsLiterals": True,
        **({"plainTables": plain} if plain else {}),
        **({"absentFields": absent} if absent else {}),
    }


def _plain_table(model: Model) -> dict[str, Any]:
    """Describes a plain table. Faros has no such tables, so this part is graphferry's own."""
    foldings = {field.name: field.folding for field in model.fields.values() if field.folding}
    return dump_plain(model) | {"idColumn": PLAIN_ID, "foldings": foldings}


def _scalars(table: Table) -> dict[str, str]:
    return {name: c.field.array_type or c.field.type for name, c in table.writable.items()}


def _references(table: Table) -> dict[str, dict[str, str]]:
    references = {}
    for name, link in table.references.items():
        column = link.near.field.name
        entry = {"field": name, "model": link.target.name, "foreignKey": column}
        references[name] = references[column] = entry
    return references


def _back_references(table: Table) -> list[dict[str, str]]:
    links = table.links.items()
    return [{"field": name, "model": link.target.name} for name, link in links if link.to_many]
