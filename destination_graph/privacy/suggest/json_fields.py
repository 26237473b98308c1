"""Suggests masks inside a JSON field. A member's name is shown only if it cannot be a value."""

import re
from collections.abc import Collection, Iterator

from destination_graph.privacy.mask_functions import Path
from destination_graph.privacy.suggest import findings, vocabulary
from destination_graph.privacy.suggest.choice import Choice, pseudonym
from destination_graph.privacy.suggest.findings import Finding, Subject
from destination_graph.privacy.suggest.known_people import KnownPeople

_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z_-]{0,40}\d?")
_LEAST_PRESENCE = 0.3


def members_of(subject: Subject) -> Iterator[Subject]:
    members = subject.sample.members
    return (
        Subject(name, sample, subject.name, members, is_member=True)
        for name, sample in members.items()
    )


class JsonMasks:
    """Lists the members of objects that have a fixed form, and replaces other objects whole."""

    def __init__(self, people: KnownPeople, schema_words: Collection[str]) -> None:
        self._people, self._schema_words = people, schema_words

    def choose(self, subject: Subject, *, is_distinct: bool) -> dict[Path, Choice]:
        rest = Choice("hash", "any member that is not listed below")
        return {(): rest} | dict(self._choices(subject, (), is_distinct))

    def _choices(
        self, subject: Subject, path: Path, is_distinct: bool
    ) -> Iterator[tuple[Path, Choice]]:
        sample = subject.sample
        if not (sample.objects or sample.is_partial):
            found = self._of_scalars(subject)
            mask = (
                "keep"
                if found.kind == "keep"
                else pseudonym(found, sample.texts, is_distinct=is_distinct)
            )
            yield path, Choice(mask, found.reason)
        elif reason := self._why_whole(subject):
            is_object = not (is_distinct or sample.has_lists or sample.texts)
            yield path, Choice("{constant: {}}" if is_object else "hash", reason)
        else:
            for member in members_of(subject):
                yield from self._choices(member, (*path, member.name), is_distinct)

    def _of_scalars(self, subject: Subject) -> Finding:
        sample = subject.sample
        if sample.texts or not (sample.numbers or sample.has_booleans):
            found = findings.of_texts(subject, self._people)
            if found.kind != "keep" or not sample.numbers:
                return found
        return findings.of_numbers(subject) if sample.numbers else Finding("keep", "booleans")

    def _why_whole(self, subject: Subject) -> str | None:
        sample = subject.sample
        if found := findings.personal(subject):
            return found.reason
        if not sample.members:
            return "no member in the sample to judge by"
        present = sum(member.values for member in sample.members.values())
        is_sparse = present < _LEAST_PRESENCE * sample.objects * len(sample.members)
        if sample.is_partial or is_sparse or not all(map(self._is_label, sample.members)):
            return "the names of its members may be data"
        return None

    def _is_label(self, name: str) -> bool:
        is_known = all(
            word in self._schema_words
            or (vocabulary.is_ordinary(word) and not vocabulary.is_name(word))
            for word in vocabulary.words_of(name)
        )
        return is_known and bool(_IDENTIFIER.fullmatch(name)) and not self._people.has(name)
