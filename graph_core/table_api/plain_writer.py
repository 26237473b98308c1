"""Writes plain rows as they are, and finds those that have come before their parents."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from graph_core.exact_json import Object
from graph_core.parents import EarlyError, Parent, Parents, RowName, record
from graph_core.rows import Row, merged
from graph_core.schema import Model
from graph_core.table_api.api import Api
from graph_core.table_api.plain_table import PlainTable
from graph_core.table_api.refusals import DanglingError
from graph_core.table_api.row_ids import among


class Group(NamedTuple):
    """Records with the same fields, as one statement needs them."""

    model: Model
    records: list[Object]


class PlainWriter:
    def __init__(self, api: Api) -> None:
        self._api, self._parents = api, Parents(api.schema)
        self._tables = {
            name: PlainTable(api, name)
            for name, model in api.schema.models.items()
            if model.is_plain
        }

    def write(self, rows: Sequence[Row]) -> None:
        by_model = defaultdict[str, list[Row]](list)
        for row in rows:
            by_model[row.model].append(row)
        distinct = [row for alike in by_model.values() for part in merged(alike) for row in part]
        try:
            self._store(self._groups(distinct))
        except DanglingError:
            early = self._early(distinct)
            self._store(
                self._groups([row for row in distinct if (row.model, row.key) not in early])
            )
            if early:
                raise EarlyError(early) from None

    def _groups(self, rows: list[Row]) -> list[Group]:
        groups: dict[tuple[str, frozenset[str]], Group] = {}
        for row in rows:
            model, shape = self._api.schema.models[row.model], (row.model, frozenset(row.values))
            groups.setdefault(shape, Group(model, [])).records.append(record(model, row))
        return list(groups.values())

    def _store(self, groups: list[Group]) -> None:
        for model, records in groups:
            self._tables[model.name].upsert(records)

    def _early(self, rows: list[Row]) -> dict[RowName, Parent]:
        """The rows that need a parent which is neither stored nor can be stored with them."""
        children = defaultdict[Parent, list[Row]](list)
        for row in rows:
            for parent in self._parents.needed_by(row):
                children[parent].append(row)
        absent = children.keys() - self._stored(list(children))
        missing = list(absent.difference(*map(self._parents.provided_by, rows)))
        early: dict[RowName, Parent] = {}
        while missing:
            parent = missing.pop()
            for row in children[parent]:
                if (row.model, row.key) not in early:
                    early[row.model, row.key] = parent
                    missing += absent.intersection(self._parents.provided_by(row))
        return early

    def _stored(self, parents: list[Parent]) -> Iterator[Parent]:
        wanted = defaultdict[tuple[str, tuple[str, ...]], list[Parent]](list)
        for parent in parents:
            wanted[parent.model, parent.columns].append(parent)
        for (model, columns), alike in wanted.items():
            fields = [self._api.schema.models[model].fields[name] for name in columns]
            where = among(fields, [parent.values for parent in alike])
            for _, row in self._api.select(model, where, columns):
                yield self._parents.named(model, columns, [row[name] for name in columns])
