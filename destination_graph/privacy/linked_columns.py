"""The columns that repeat other columns' values, and so must be masked along with them."""

from collections.abc import Iterator

from graph_core.model.schema import Field, Schema

Column = tuple[str, str]
"""A model and one of its fields."""


def foreign_key_columns(schema: Schema) -> Iterator[tuple[Column, Column]]:
    """Each column of a foreign key, with the column whose value it repeats."""
    for model in schema.models.values():
        for link in model.foreign_keys:
            for own, theirs in zip(link.columns, link.target_columns, strict=True):
                yield (model.name, own), (link.model, theirs)


def inherited_columns(schema: Schema) -> Iterator[tuple[Column, Column]]:
    """Each column that a table inherits, with the column in which GraphQL shows it too."""
    for model in schema.models.values():
        for ancestor in filter(None, map(schema.models.get, model.inherits)):
            for name in ancestor.fields:
                if name in model.fields:
                    yield (model.name, name), (ancestor.name, name)


def folded_keys(schema: Schema) -> dict[Column, Field]:
    """The columns compared loosely (`Bob` names the row `bob`), each with the key that says how."""
    pairs = [*foreign_key_columns(schema), *inherited_columns(schema)]
    keys = {(m.name, name) for m in schema.models.values() for name in m.key}
    keys |= {parent for _, parent in foreign_key_columns(schema)}
    fields = {(model, name): schema.models[model].fields.get(name) for model, name in keys}
    folded = {column: field for column, field in fields.items() if field and field.folding}
    while more := {own: folded[far] for own, far in pairs if far in folded and own not in folded}:
        folded |= more
    return folded


def made_from(schema: Schema, column: Column) -> Iterator[Column]:
    """What a generated column may depend on. A Faros model's id holds its key, and nothing else."""
    model, name = schema.models[column[0]], column[1]
    if name not in model.fields or not model.fields[name].generated:
        return
    for part in model.key if name == "id" and not model.is_plain else model.data_names():
        if part in model.references:
            yield from made_from(schema, (model.references[part].model, "id"))
        else:
            yield model.name, part
