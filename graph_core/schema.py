"""The shape of a graph: its models, their natural keys and the references between them."""

from dataclasses import dataclass, field
from functools import cached_property

from graph_core.errors import GraphferryError, suggestion

ORIGIN = "origin"
REFRESHED_AT = "refreshedAt"
IS_PHANTOM = "isPhantom"


@dataclass(frozen=True)
class Field:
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


@dataclass(frozen=True)
class Reference:
    name: str
    model: str
    column: str
    """Holds the target's id, which means nothing in another graph."""


@dataclass(frozen=True)
class Model:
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

    def data_names(self) -> list[str]:
        """The fields and references that a copy carries."""
        carried = (f for f in self.fields.values() if not f.generated and f.name != REFRESHED_AT)
        return [*(f.name for f in carried), *self.references]


@dataclass(frozen=True)
class Schema:
    models: dict[str, Model]

    def model(self, name: str, error: type[GraphferryError] = GraphferryError) -> Model:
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

    @cached_property
    def order(self) -> dict[str, int]:
        """Every model with its rank: referenced models first, as far as cycles allow."""
        ranks: dict[str, int] = {}
        entered: set[str] = set()

        def visit(name: str) -> None:
            if name not in entered:
                entered.add(name)
                for reference in self.models[name].references.values():
                    visit(reference.model)
                ranks[name] = len(ranks)

        for name in sorted(self.models):
            visit(name)
        return ranks


def expanded_member(name: str, column: str) -> str | None:
    """The member of a JSON column that a generated field shows: `statusDetail` shows `detail`."""
    rest = name[len(column) :]
    return rest[0].lower() + rest[1:] if name.startswith(column) and rest[:1].isupper() else None
