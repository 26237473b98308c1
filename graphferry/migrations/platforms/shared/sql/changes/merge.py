"""Merges staged rows into a table by a key, after checking that no row would be lost."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from graph_core.errors import GraphferryError
from graphferry.migrations.platforms.shared.sql.changes.statements import Statements

_COUNT = "select count(*) from "
_JOINED = "{staging} s join {own_rows} t on {match}"
# The union gives the staged keys the table's collation.
_REPEATED = (
    "(select {key} from (select {key} from {own_rows} t where 1 = 0 union all "
    "select {key} from {staging} s) u group by {key} having count(*) > 1) g"
)
_AMBIGUOUS = f"(select 1 as one from {_JOINED} group by {{stored_key}} having count(*) > 1) g"
_UNIQUE_VIOLATION = "23505"
_TEXT = re.compile("char|text|clob|^$", re.IGNORECASE)


@dataclass(frozen=True)
class Merge:
    """The statements of one upsert. The tables are given as SQL."""

    statements: Statements
    quote: Callable[[str], str]
    table: str
    own_rows: str
    staging: str
    types: Mapping[str, str]
    """The SQL types of the columns that are written, by name."""
    key: Sequence[str]
    is_unique: bool
    """Whether the database keeps the key unique."""
    identities: Collection[str] = ()

    def run(self, run: Callable[[str], Any]) -> None:
        """Checks and merges. `run` executes a statement and gives its cursor."""
        own = self.statements
        try:
            if own.unique_index:
                run(self.fill(own.unique_index))
        except Exception as error:
            if getattr(error, "sqlstate", None) == _UNIQUE_VIOLATION:
                raise GraphferryError(self._repeated) from None
            raise
        for template in (*own.before, *own.lock * (not self.is_unique)):
            run(self.fill(template))
        self.check(run)
        for template in own.merge if self._changed else [own.insert]:
            run(self.fill(template))

    def check(self, run: Callable[[str], Any]) -> None:
        for rows, problem in self._problems():
            if count := run(_COUNT + rows).fetchall()[0][0]:
                raise GraphferryError(f"{problem} Found: {count:,}.")

    def _problems(self) -> Iterator[tuple[str, str]]:
        key, joined = ", ".join(self.key), self.fill(_JOINED)
        nulls = " or ".join(f"{self.quote(name)} is null" for name in self.key)
        yield f"{self.staging} s where {nulls}", f"A row whose key ({key}) is null matches no row."
        if not self.statements.unique_index:
            yield self.fill(_REPEATED), self._repeated
        if not self.is_unique:
            yield (
                self.fill(_AMBIGUOUS),
                f"Several of the table's rows have the same key ({key}), and one row would replace "
                "them all. Give a primarykey that tells them apart.",
            )
        for name, declared in self.types.items():
            stored, staged = (f"{alias}.{self.quote(name)}" for alias in "ts")
            if name in self.key and _TEXT.search(declared):
                exact = self.statements.exact.format
                yield (
                    f"{joined} where {exact(stored)} <> {exact(staged)}",
                    f"A row's {name} differs from a stored one only in case, accents or spaces, "
                    "which the column ignores, so it could replace another row. Spell them alike, "
                    "or give the column a binary collation.",
                )
            elif name not in self.key and name in self.identities:
                yield (
                    f"{joined} where {stored} <> {staged} or {staged} is null",
                    f"A row would change its {name}, which is an identity and cannot be updated. "
                    "Leave that column out with mappings.",
                )

    @property
    def _repeated(self) -> str:
        return (
            f"Two rows have the same key ({', '.join(self.key)}), as the table compares keys, so "
            "one would replace the other. Choose between them in a query, or give another "
            "primarykey."
        )

    @property
    def _changed(self) -> list[str]:
        return [name for name in self.types if name not in (*self.key, *self.identities)]

    def fill(self, template: str) -> str:
        def each(names: Collection[str], form: str = "{0}", between: str = ", ") -> str:
            return between.join(form.format(self.quote(name)) for name in names)

        is_long = re.compile("text|blob").search  # MySQL indexes only the start of these.
        return template.format(
            table=self.table,
            own_rows=self.own_rows,
            staging=self.staging,
            names=each(self.types),
            types=", ".join(f"{self.quote(name)} {kind}" for name, kind in self.types.items()),
            staged=each(self.types, "s.{0}"),
            stored=each(self.types, "t.{0}"),
            key=each(self.key),
            stored_key=each(self.key, "t.{0}"),
            first_key=self.quote(self.key[0]),
            key_prefixes=", ".join(
                self.quote(name) + "(100)" * bool(is_long(self.types[name].partition("(")[0]))
                for name in self.key
            ),
            match=each(self.key, "t.{0} = s.{0}", " and "),
            changes=each(self._changed, "{0} = s.{0}"),
            qualified_changes=each(self._changed, "t.{0} = s.{0}"),
        )
