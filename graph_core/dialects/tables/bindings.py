"""What one server calls each model's root field, columns and operators."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property

from graph_core.dialects.tables.row_ids import RowIds
from graph_core.model.schema import Field, Model


def folded(name: str) -> str:
    """Normalizes a name, so that it is the same under all of Hasura's naming conventions."""
    return name.replace("_", "").lower()


@dataclass(frozen=True, kw_only=True)
class Binding:
    """Ties a model to the root fields and types that a server has for it."""

    model: Model
    id_columns: tuple[Field, ...]
    """The columns by which this server tells rows apart, and sorts them into pages."""
    select: str
    where_type: str
    aggregate: str | None = None
    """The root field that counts rows, if the server has one for this role."""
    renamed: dict[str, str] = dataclasses.field(default_factory=dict)
    """The server's names for references and their columns, where they are not the model's."""
    words: dict[str, str] = dataclasses.field(default_factory=dict)
    """The server's names for Hasura's keywords, by their folded names."""
    uppercased: frozenset[str] = frozenset()
    """The enum columns that GraphQL shows in capitals, whatever the table holds."""
    has_ambiguous_ids: bool = False
    """Two keys may be given one id."""

    @classmethod
    def standard(cls, model: Model, id_column: str) -> "Binding":
        name, ids = model.name, (Field(id_column, "String"),)
        return cls(model=model, id_columns=ids, select=name, where_type=f"{name}_bool_exp")

    @cached_property
    def ids(self) -> RowIds:
        return RowIds(self.id_columns)

    def name(self, of: str) -> str:
        return self.renamed.get(of, of)

    def word(self, standard: str) -> str:
        """Returns a Hasura keyword, such as `order_by`, in the server's naming convention."""
        return self.words.get(folded(standard), standard) if self.words else standard

    def aliased(self, ours: str) -> str:
        """Selects a field so that the reply has it under the name that is used here."""
        theirs = self.name(ours)
        return ours if theirs == ours else f"{ours}: {theirs}"

    @property
    def order_by(self) -> str:
        keys = ", ".join(f"{{{name}: {self.word('asc')}}}" for name in self.ids.columns)
        return f"{self.word('order_by')}: {f'[{keys}]' if len(self.id_columns) > 1 else keys}"
