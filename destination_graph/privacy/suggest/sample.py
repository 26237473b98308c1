"""Reads the first rows of each model, and then looks for the values that those did not show."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from decimal import Decimal
from itertools import chain, compress, islice
from typing import Any

from destination_graph.privacy.linked_columns import Column
from destination_graph.privacy.mask_rules import TEXT_TYPES, needs_entry
from graph_core.dialects.interface import Condition, Graph, Span
from graph_core.errors import GraphferryError
from graph_core.exact_json import JsonObject
from graph_core.model import literals
from graph_core.model.schema import Model

log = logging.getLogger(__name__)

MOST_LABELS = 300
"""A field with more different values than this is no category."""
LONGEST_LABEL = 60
_LONGEST_TEXT, _MOST_MEMBERS, _DEEPEST = 300, 60, 8
_LOOKS = 4


class Sample:
    """The values found in a field, or at one path in its JSON. A list counts as its items."""

    def __init__(self) -> None:
        self.texts = Counter[str]()
        self.numbers = set[int | Decimal]()
        self.members = defaultdict[str, Sample](Sample)
        self.values = self.objects = 0
        self.has_lists = self.has_booleans = False
        self.is_partial = False
        """The graph may have values of another kind than these."""

    def add(self, value: Any, depth: int = 0) -> None:
        self.values += 1
        if type(value) is str:
            self.texts[value[:_LONGEST_TEXT].rstrip(" ")] += 1
        elif type(value) is bool:
            self.has_booleans = True
        elif type(value) in (int, Decimal):
            self.numbers.add(value)
        elif type(value) in (list, dict) and (depth > _DEEPEST or literals.is_literal(value)):
            self.is_partial = True
        elif type(value) is list:
            self.has_lists = True
            for item in value:
                self.add(item, depth + 1)
        elif type(value) is dict:
            self.objects += 1
            for name, member in value.items():
                if name in self.members or len(self.members) < _MOST_MEMBERS:
                    self.members[name].add(member, depth + 1)
                else:
                    self.is_partial = True

    @property
    def has_few_short_texts(self) -> bool:
        is_short = all(len(text) <= LONGEST_LABEL for text in self.texts)
        return is_short and 0 < len(self.texts) <= MOST_LABELS and not self.is_partial


class Samples(dict[Column, Sample]):
    """A sample of each field that has values. One that could not be read has an empty sample."""

    def __init__(self, graph: Graph, rows: int) -> None:
        super().__init__()
        self._graph, self._rows = graph, rows
        names = [name for name, model in graph.schema.models.items() if model.key]
        unfinished: list[Model] = []
        for name in compress(names, graph.exists([(name, {}) for name in names])):
            model = graph.schema.models[name]
            read = 0
            for row in self._read(model, None):
                read += 1
                self._add_row(model, row)
            log.info("%s: read %s row%s.", name, f"{read:,}", "s" * (read != 1))
            unfinished += [model] * (read == rows)
        for model in unfinished:
            self._fill_gaps(model)
            for field in model.fields.values():
                # No condition finds the lists that have some other item.
                if field.is_list and (sample := self.get((model.name, field.name))):
                    sample.is_partial = True
        if unsearched := [it.name for it in unfinished if not self._complete_categories(it)]:
            log.warning(
                "Rows past the sample could not be searched for other values of the categories in "
                "%s. To read more rows, raise --rows.",
                ", ".join(unsearched),
            )

    def _read(self, model: Model, where: Condition | None) -> Iterator[JsonObject]:
        pages = self._graph.scan(model, where=where).pages(Span())
        return islice(chain.from_iterable(page.rows for page in pages), self._rows)

    def _add_row(self, model: Model, row: JsonObject, *, is_reference: bool = False) -> None:
        for name, value in row.items():
            if name in model.references and type(value) is dict:
                # Some graphs show a phantom only in the rows that refer to it.
                target = self._graph.schema.models[model.references[name].model]
                self._add_row(target, value, is_reference=True)
            elif name in model.fields and value is not None:
                sample = self.setdefault((model.name, name), Sample())
                if not (is_reference and type(value) is str and value in sample.texts):
                    sample.add(literals.shown(value))

    def _fill_gaps(self, model: Model) -> None:
        """Reads the rows that have a field, or refer to a model, of which no value was seen."""
        sampled = {name for name, _ in self}
        columns = {r.name: r.column for r in model.references.values() if r.model not in sampled}
        empty = [n for n in model.fields if (model.name, n) not in self]
        columns |= {name: name for name in empty if name in model.data_names()}
        try:
            self._search(model, {name: {it: {"_is_null": False}} for name, it in columns.items()})
        except GraphferryError as error:
            log.warning("%s: fields that the sample lacks are masked unseen. %s", model.name, error)
            for name in (name for name in empty if needs_entry(model, name)):
                self.setdefault((model.name, name), Sample())

    def _complete_categories(self, model: Model) -> bool:
        """Reads the rows that add a value to a text field that has few. False if it cannot."""
        names = [
            field.name
            for field in model.fields.values()
            if field.type in TEXT_TYPES and not (field.is_list or field.constraints.is_enum)
            if (model.name, field.name) in self and needs_entry(model, field.name)
        ]
        try:
            for _ in range(_LOOKS):
                samples = {name: self[model.name, name] for name in names}
                few = {name: [*it.texts] for name, it in samples.items() if it.has_few_short_texts}
                tests = {n: {n: {"_is_null": False, "_nin": texts}} for n, texts in few.items()}
                names = self._search(model, tests)
        except GraphferryError:  # Its words could quote the values in the condition.
            return False
        for name in names:
            self[model.name, name].is_partial = True
        return True

    def _search(self, model: Model, tests: dict[str, Condition]) -> list[str]:
        """Adds each field's values in the rows that meet its test. Lists those that had any."""
        probes = [(model.name, test) for test in tests.values()]
        found = list(compress(tests, self._graph.exists(probes))) if tests else []
        for name in found:
            for row in self._read(model, tests[name]):
                self._add_row(model, {name: row.get(name)})
        return found
