"""Says what a field holds, going first by its type."""

import re

from destination_graph.privacy.mask_rules import INTEGER_TYPES, TEXT_TYPES
from destination_graph.privacy.shift import TIME_TYPES
from destination_graph.privacy.suggest import findings, vocabulary
from destination_graph.privacy.suggest.findings import Finding, Subject
from destination_graph.privacy.suggest.known_people import KnownPeople
from graph_core.model.schema import Field
from graph_core.model.values import JSON_TYPES

NUMBER_TYPES = (*INTEGER_TYPES, "Float", "float8", "numeric")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_HOLDS_NO_WORDS = re.compile(r"uuid|interval|time(tz)?|money|oid|(var)?bit|\w+range|boolean", re.I)
_OPAQUE = {
    "tsvector": "a search index, which repeats the words of other fields",
    "bytea": "binary data, such as a picture",
    **dict.fromkeys(("inet", "cidr", "macaddr", "macaddr8"), "network addresses"),
    **dict.fromkeys(("point", "geometry", "geography"), "locations"),
    **dict.fromkeys(("xml", "hstore", "ltree"), "may hold any text"),
}


def finding(field: Field, subject: Subject, people: KnownPeople) -> Finding:
    sample = subject.sample
    if field.type in (*TEXT_TYPES, *JSON_TYPES) and not field.choices:
        return findings.of_texts(subject, people)
    if field.type in _OPAQUE:
        return Finding("opaque", _OPAQUE[field.type])
    if field.choices:
        return Finding("keep", "the schema lists its values")
    named = findings.personal(subject) or Finding("keep", "")
    if field.type in TIME_TYPES:
        return named if named.kind == "birth" else Finding("keep", "dates")
    if _HOLDS_NO_WORDS.fullmatch(field.type):
        # `token_id` refers to a secret, and is none.
        is_hidden = named.kind in ("secret", "trait") and field.type != "Boolean"
        is_id = vocabulary.words_of(field.name)[-1:] == ["id"]
        return named if is_hidden and not is_id else Finding("keep", f"of type {field.type}")
    # An API's own scalars, such as BigInt, often come as text.
    are_numbers = (sample.numbers or sample.texts) and all(map(_NUMBER.fullmatch, sample.texts))
    if field.type in NUMBER_TYPES or (are_numbers and not sample.objects):
        return findings.of_numbers(subject)
    return findings.of_texts(subject, people)
