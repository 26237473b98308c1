"""Reads the first rows of each model, and then looks for the values that those did not show."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from decimal import Decimal
from itertools import chain, compress, islice
from typing import Any

from destination_graph.privacy.mask_rules import TEXT_TYPES, needs_entry
from destination_graph.privacy.mask_syntax import Column
from graph_core.dialects.interface import Condition, Graph, Span
from graph_core.errors import ConfigError, ServerError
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
        """The graph is known to have values of another kind than these."""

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
        for name in compress(names, graph.exists([(name, {}) for name in names])):
            model = graph.schema.models[name]
            read = 0
            for row in self._read(model, None):
                read += 1
                self._add_row(model, row)
            log.info("%s: read %s row%s.", name, f"{read:,}", "s" * (read != 1))
            if read == rows:
                self._look_further(model)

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

    def _look_further(self, model: Model) -> None:
        """Asks for rows that fill a field that was empty, or add a value to a likely category."""
        names = [name for name in model.fields if needs_entry(model, name)]
        try:
            for _ in range(_LOOKS):
                tests = {name: test for name in names if (test := self._unseen(model, name))}
                found = self._graph.exists([(model.name, test) for test in tests.values()])
                if not (names := list(compress(tests, found))):
                    return
                for name in names:
                    for row in self._read(model, tests[name]):
                        self._add_row(model, {name: row.get(name)})
        except (ConfigError, ServerError):
            # The server's words could quote the values in the condition.
            log.warning("%s: could not search past the sample, so that alone decides.", model.name)
            for name in names:
                self.setdefault((model.name, name), Sample())
            return
        for name in names:
            self.setdefault((model.name, name), Sample()).is_partial = True

    def _unseen(self, model: Model, name: str) -> Condition | None:
        field, sample = model.fields[name], self.get((model.name, name))
        if sample is None:
            return {name: {"_is_null": False}}
        is_text = field.type in TEXT_TYPES and not (field.is_list or field.constraints.is_enum)
        if is_text and sample.has_few_short_texts:
            return {name: {"_is_null": False, "_nin": list(sample.texts)}}
        return None
