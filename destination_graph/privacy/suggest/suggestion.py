"""Works out the mask of each sampled field."""

from collections.abc import Iterator, Mapping

from destination_graph.privacy import shift
from destination_graph.privacy.linked_columns import Column, foreign_key_columns, made_from
from destination_graph.privacy.mask_functions import Path
from destination_graph.privacy.mask_rules import TEXT_TYPES, needs_entry
from destination_graph.privacy.suggest import by_type, findings, joins, vocabulary
from destination_graph.privacy.suggest.choice import Choice, Target, blank, choose
from destination_graph.privacy.suggest.findings import Finding, Subject
from destination_graph.privacy.suggest.json_fields import JsonMasks, members_of
from destination_graph.privacy.suggest.known_people import KnownPeople
from destination_graph.privacy.suggest.sample import Sample
from graph_core.model.schema import ORIGIN, Field, Schema
from graph_core.model.values import JSON_TYPES

_LONGEST_SERIAL = 6


class Suggestion:
    """The masks for a graph's sampled fields."""

    def __init__(self, schema: Schema, samples: Mapping[Column, Sample]) -> None:
        self._schema = schema
        self._keys, self._distinct = joins.key_columns(schema), joins.distinct_columns(schema)
        self._children = {child for child, _ in foreign_key_columns(schema)}
        self._subjects = {
            (model, name): Subject(name, sample, model, schema.models[model].fields)
            for (model, name), sample in samples.items()
            if name in schema.models[model].data_names()
        }
        self._people = self._known_people()
        self.origins = sorted(
            model
            for (model, name), subject in self._subjects.items()
            if self._is_origin((model, name)) and self._people.places_of(subject.sample.texts)
        )
        """The models whose origins, which take no mask, hold a personal value."""
        self._findings = {c: self._finding(c) for c in self._subjects if not self._is_origin(c)}
        self._groups = joins.groups_of(schema, samples, self._findings)
        names = (name for model in schema.models.values() for name in (model.name, *model.fields))
        self._json = JsonMasks(self._people, set(vocabulary.words_of(" ".join(names))))

    def choices(self) -> Iterator[tuple[Column, Path, Choice]]:
        """In the schema's order, for all that a strict mask must list, and all that is masked."""
        for model_name, model in sorted(self._schema.models.items()):
            for name in (name for name in model.fields if (model_name, name) in self._findings):
                for path, choice in self._choose((model_name, name)).items():
                    if needs_entry(model, name) or choice.mask != "keep" or choice.is_unmasked:
                        yield (model_name, name), path, choice

    def _field(self, column: Column) -> Field:
        return self._schema.models[column[0]].fields[column[1]]

    def _is_origin(self, column: Column) -> bool:
        return column[1] == ORIGIN and not self._schema.is_plain(column[0])

    def _known_people(self) -> KnownPeople:
        people, unsure, personal_models = KnownPeople(), [], set()
        for column, field in self._subjects.items():
            for subject in _with_members(field) if not self._is_origin(column) else ():
                found = findings.of_texts(subject, KnownPeople())
                if found.kind in ("name", "login", "email"):
                    people.add(".".join(column), found.kind, subject.sample.texts)
                    personal_models.add(column[0])
                elif subject is field and found.kind in ("unsure", "label"):
                    unsure.append(column)
        # Beside a name or an address, a value that few rows share may well be a login.
        for column in (column for column in unsure if column[0] in personal_models):
            texts = self._subjects[column].sample.texts
            rare = (text for text, count in texts.items() if count == 1 and " " not in text)
            people.add(".".join(column), "login", rare)
        return people

    def _finding(self, column: Column) -> Finding:
        field, subject = self._field(column), self._subjects[column]
        found = by_type.finding(field, subject, self._people)
        if found.kind != "digits" or field.type in TEXT_TYPES or column not in self._keys:
            return found
        # A foreign key follows its parent. A whole key as long as a phone number may be one.
        key = self._schema.models[column[0]].key
        is_part = len(key) > 1 and column[1] in key
        numbers = [*map(str, subject.sample.numbers), *subject.sample.texts]
        is_id = is_part or column in self._children or max(map(len, numbers)) <= _LONGEST_SERIAL
        return Finding("keep", "ids") if is_id else found

    def _choose(self, column: Column) -> dict[Path, Choice]:
        group = self._groups[column]
        is_distinct = not self._distinct.isdisjoint(group)
        if self._field(column).type in JSON_TYPES:
            first = next(it for it in group if it in self._findings)
            return self._json.choose(self._subjects[first], is_distinct=is_distinct)
        if self._field(group[0]).generated:
            return {(): self._for_generated(column, group[0])}
        found = joins.shared_finding([self._findings[it] for it in group if it in self._findings])
        choice = choose(found, self._target(group), self._people)
        if column != group[0] and not choice.is_unmasked:
            return {(): Choice(choice.mask, f"joins {'.'.join(group[0])}")}
        return {(): choice}

    def _for_generated(self, column: Column, parent: Column) -> Choice:
        """No mask can follow a masked value into a generated one."""
        sources = (it for it in made_from(self._schema, parent) if it in self._findings)
        reason = f"joins {'.'.join(parent)}, which is generated"
        if all(c.mask == "keep" for it in sources for c in self._choose(it).values()):
            return Choice("keep", reason)
        is_key = column[1] in self._schema.models[column[0]].key
        found = Finding("inside", f"{reason} from masked fields")
        return blank(found, self._target([column])._replace(is_key=is_key))

    def _target(self, group: list[Column]) -> Target:
        models = self._schema.models
        samples = [self._subjects[column].sample for column in group if column in self._subjects]
        return Target(
            [self._field(column) for column in group],
            {text for sample in samples for text in sample.texts},
            is_key=not self._keys.isdisjoint(group),
            is_distinct=not self._distinct.isdisjoint(group),
            may_shift=not any(shift.obstacle(self._schema, models[m], name) for m, name in group),
        )


def _with_members(subject: Subject) -> Iterator[Subject]:
    yield subject
    for member in members_of(subject):
        yield from _with_members(member)
