"""The shape of a graph: its models, their natural keys and the references between them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from graph_core.errors import GraphferryError, suggestion

ORIGIN = "origin"
REFRESHED_AT = "refreshedAt"
IS_PHANTOM = "isPhantom"

Folding = Literal["", "case", "ascii", "spaces", "units"]
"""What the database ignores when it compares: letter case, that of A to Z alone, trailing spaces,
or the units in which an interval is given."""


@dataclass(frozen=True)
class Constraints:
    """What a database asks of a column's values beyond their type, where its catalog tells."""

    max_length: int | None = None
    checks: tuple[str, ...] = ()
    """The SQL of each check constraint on the column or its domain."""
    is_enum: bool = False
    is_partition_key: bool = False
    """It chooses among partitions by range or by list, so some values may have none."""


@dataclass(frozen=True)
class Field:
    """A model's scalar or list field."""

    name: str
    type: str
    """A GraphQL scalar or enum; for a list, that of its items."""
    is_list: bool = False
    null_items: bool = False
    array_type: str | None = None
    """For a list written as a PostgreSQL literal, the scalar that takes it, such as `_text`."""
    required: bool = False
    generated: bool = False
    choices: tuple[str, ...] = ()
    """An enum's values."""
    folding: Folding = ""
    normalize: Callable[[Any], Any] | None = field(default=None, compare=False, repr=False)
    """Replaces the type's usual converter, to give a value as this graph would read it back."""
    is_derived: bool = field(default=False, compare=False, repr=False)
    """An API makes it from other values, as it does a node's id or the key of a linked object."""
    constraints: Constraints = field(default=Constraints(), compare=False, repr=False)


@dataclass(frozen=True)
class Reference:
    """A to-one link to a row of another model, which records give as that row's natural key."""

    name: str
    model: str
    column: str
    """Holds the target's id, which means nothing in another graph."""


@dataclass(frozen=True)
class ForeignKey:
    """A plain link: columns that hold another row's values, which are the same in every graph."""

    columns: tuple[str, ...]
    model: str
    target_columns: tuple[str, ...]


@dataclass(frozen=True)
class Model:
    """A table or entity type: its key, its fields and its links to other models."""

    name: str
    key: tuple[str, ...]
    """The fields and references that identify a row in any graph."""
    fields: dict[str, Field]
    """Every scalar and list, generated ones included, but no reference's column."""
    references: dict[str, Reference] = field(default_factory=dict)
    back_references: dict[str, str] = field(default_factory=dict)
    """To-many fields, each with the model that refers to this one."""
    reverse_fields: tuple[str, ...] = ()
    """One-to-one fields that another model owns."""
    is_plain: bool = False
    """An ordinary table: no origins or phantoms, and a field called `id` or `origin` is data."""
    foreign_keys: tuple[ForeignKey, ...] = ()
    unique: tuple[tuple[str, ...], ...] = ()
    """Sets of fields, other than the key, in which no two rows have the same values."""
    inherits: tuple[str, ...] = ()
    """The models that show this one's rows too, as `vehicle` does if `truck` inherits from it."""
    cursor_field: str | None = None
    """What the user has named as a plain model's cursor."""

    @property
    def cursor(self) -> str | None:
        """The field that says when a row last changed."""
        has_stamps = not self.is_plain and REFRESHED_AT in self.fields
        return REFRESHED_AT if has_stamps else self.cursor_field

    def targets(self) -> list[str]:
        """The models that this one refers to."""
        links: list[Reference | ForeignKey] = [*self.references.values(), *self.foreign_keys]
        return [link.model for link in links]

    def computed_names(self) -> set[str]:
        """The fields that the server computes, apart from the key and `isPhantom`."""
        generated = {field.name for field in self.fields.values() if field.generated}
        return generated - {IS_PHANTOM, *self.key}

    def data_names(self) -> list[str]:
        """The fields and references that a copy carries."""
        stamp = None if self.is_plain else REFRESHED_AT
        carried = (f for f in self.fields.values() if not f.generated and f.name != stamp)
        return [*(f.name for f in carried), *self.references]


@dataclass(frozen=True)
class Schema:
    """All the models of a graph."""

    models: dict[str, Model]
    views: tuple[str, ...] = ()
    """The names of SQL views, which are not models because they have no rows of their own."""
    covered: dict[str, str] = field(default_factory=dict)
    """Tables such as partitions, copied under other models, each with a note for errors."""
    unreadable: dict[str, str] = field(default_factory=dict)
    """What an API lists in a way that cannot be read without a query, each with the reason."""
    left_out: tuple[str, ...] = ()
    """The types and fields of an API that no list at its root gives."""
    is_partial: bool = False
    """It describes one query's rows, so the graph may have other models and fields."""

    def is_plain(self, name: str) -> bool:
        return name in self.models and self.models[name].is_plain

    def model(self, name: str, error: type[GraphferryError] = GraphferryError) -> Model:
        """Looks up a model by a name that the user gave. Raises `error` if there is none."""
        if name in self.views:
            raise error(f"{name} is a view, with no rows of its own. Copy the tables behind it.")
        if name in self.unreadable:
            raise error(f"{name} cannot be read without a query: {self.unreadable[name]}.")
        if name in self.covered:
            raise error(f"The rows of {name} are copied as {self.covered[name]}.")
        if name not in self.models:
            raise error(f"The graph has no model {name}.{suggestion(name, self.models)}")
        return self.models[name]

    def referrers(self, name: str) -> list[tuple[Model, Reference]]:
        return [
            (model, reference)
            for model in self.models.values()
            for reference in model.references.values()
            if reference.model == name
        ]

    def foreign_keys_to(self, name: str) -> list[tuple[Model, ForeignKey]]:
        """Lists all links to a model. A reference counts as a foreign key to its `id`."""
        models = self.models.values()
        return [
            *((m, ForeignKey((r.column,), name, ("id",))) for m, r in self.referrers(name)),
            *((m, link) for m in models for link in m.foreign_keys if link.model == name),
        ]

    @cached_property
    def order(self) -> dict[str, int]:
        """Every model with its rank: referenced models first, as far as cycles allow."""
        ranks: dict[str, int] = {}
        entered: set[str] = set()

        def visit(name: str) -> None:
            if name not in entered:
                entered.add(name)
                for target in self.models[name].targets():
                    visit(target)
                ranks[name] = len(ranks)

        for name in sorted(self.models):
            visit(name)
        return ranks


def expanded_member(name: str, column: str) -> str | None:
    """The member of a JSON column that a generated field shows: `statusDetail` shows `detail`."""
    rest = name[len(column) :]
    return rest[0].lower() + rest[1:] if name.startswith(column) and rest[:1].isupper() else None
