"""Cursor fields, which say when a row last changed and so make reads incremental."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from graph_core.dialects.interface import Condition
from graph_core.errors import ConfigError, suggestion
from graph_core.model.schema import Field, Model, Schema

_FURTHEST_BEHIND_UTC = timedelta(hours=12)


def is_time(field: Field) -> bool:
    return field.type in ("timestamptz", "timestamp") and not field.is_list


def with_cursor(schema: Schema, name: str | None) -> Schema:
    """Makes `name` the cursor of each plain model that has such a field."""
    if name is None:
        return schema
    plain = [model for model in schema.models.values() if model.is_plain]
    if not (chosen := [model for model in plain if name in model.fields]):
        times = {f.name for model in plain for f in model.fields.values() if is_time(f)}
        hint = suggestion(name, times) if plain else " Faros models go by refreshedAt."
        raise ConfigError(f"cursor_field: no plain table has a column {name}.{hint}")
    for model in chosen:
        if not is_time(model.fields[name]):
            raise ConfigError(
                f"cursor_field: {model.name}.{name} is not a timestamp. Name a column that is set "
                "to the present whenever its row changes."
            )
    models = {model.name: replace(model, cursor_field=name) for model in chosen}
    return replace(schema, models=schema.models | models)


def changed_since(model: Model, moment: datetime | None) -> Condition:
    """Builds a condition for rows changed at or after a time. Without a cursor, all rows match."""
    if moment is None or model.cursor is None:
        return {}
    field, bound = model.fields[model.cursor], moment.isoformat()
    if model.is_plain and field.type != "timestamptz":
        # The column holds the local time of some zone, and does not say which.
        bound = (moment.astimezone(UTC).replace(tzinfo=None) - _FURTHEST_BEHIND_UTC).isoformat()
    changed = {field.name: {"_gte": bound}}
    if field.required or not model.is_plain:
        return changed
    return {"_or": [changed, {field.name: {"_is_null": True}}]}
