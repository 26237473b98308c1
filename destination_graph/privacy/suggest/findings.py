"""Says what a field holds, from its name and its values. Only what looks harmless is `keep`."""

from collections.abc import Collection
from typing import NamedTuple

from destination_graph.privacy.suggest import shapes
from destination_graph.privacy.suggest import vocabulary as words
from destination_graph.privacy.suggest.known_people import KnownPeople
from destination_graph.privacy.suggest.sample import MOST_LABELS, Sample

_NAMED = {
    "secret": "a secret",
    "email": "an email address",
    "phone": "a phone number",
    "birth": "a date of birth",
    "login": "a login",
    "name": "a person's name",
    "number": "a postal code or an identifying number",
    "address": "part of an address",
    "place": "a location",
    "trait": "a sensitive trait",
}
_MOST, _REPEATS, _FEW = 0.8, 3, 20


class Finding(NamedTuple):
    """What a field holds: a kind of personal data, `keep`, or a doubt such as `unsure`.

    A `label` is masked like `unsure`, unless it joins a field that is kept. A `tag` is a category
    with some value that could be a login.
    """

    kind: str
    reason: str

    @property
    def is_personal(self) -> bool:
        return self.kind not in ("keep", "digits", "label", "tag", "unsure", "inside")


class Subject(NamedTuple):
    """A field or a JSON member, with what surrounds it."""

    name: str
    sample: Sample
    owner: str
    """The name of its model, or of the JSON object that it is a member of."""
    siblings: Collection[str]
    is_member: bool = False


def personal(subject: Subject) -> Finding | None:
    """Finds personal data by the field's name, and then by the shape of most of its values."""
    name, texts = subject.name, subject.sample.texts
    if kind := _kind_by_name(subject):
        return Finding(kind, f"named like {_NAMED[kind]}")
    for kind, shape in (("email", shapes.EMAIL), ("phone", shapes.PHONE)):
        if shapes.share(shape.fullmatch, texts) >= _MOST:
            return Finding(kind, f"looks like {_NAMED[kind]}")
    if shapes.share(shapes.is_like_a_name, texts) >= 1 / 2 and not _is_named_as_category(subject):
        return Finding("name", f"looks like {_NAMED['name']}")
    if {text.upper() for text in texts} >= {"M", "F"} and len(texts) <= _REPEATS:
        return Finding("trait", f"looks like {_NAMED['trait']}")
    if shapes.are_birthdays(texts) and not _explains(name):
        return Finding("birth", f"looks like {_NAMED['birth']}")
    return None


def of_texts(subject: Subject, people: KnownPeople) -> Finding:
    texts = [text for text in subject.sample.texts if text]
    if found := personal(subject):
        return found
    if not texts:
        return Finding("unsure", "no text in the sample to judge by")
    if all(map(shapes.ISO_TIME.fullmatch, texts)):
        return Finding("keep", "dates")
    if words.ends_in(subject.name, words.COMMITS) and all(map(shapes.HEX.fullmatch, texts)):
        return Finding("keep", "commit ids")
    if words.ends_in(subject.name, words.IDS) and all(map(shapes.UUID.fullmatch, texts)):
        return Finding("keep", "UUIDs")
    if all(map(shapes.VERSION.fullmatch, texts)):
        return Finding("keep", "version numbers")
    if all(map(shapes.DIGITS.fullmatch, texts)) and max(map(len, texts)) > _REPEATS:
        return Finding("digits", "numbers that may identify someone")
    found, some = _of_words(subject, texts), texts[:MOST_LABELS]
    is_tag = any(words.ends_in(it, words.TAGS) for it in (subject.name, subject.owner))
    if found.kind == "keep" and any(shapes.may_be_a_login(it, in_any_case=is_tag) for it in texts):
        found = Finding("tag", f"{found.reason}, but some value could be a login")
    # One match is enough not to keep a field, but too little to say what it holds.
    places = people.places_of(some, but=f"{subject.owner}.{subject.name}")
    for place, count in places.most_common(1):
        if found.kind in ("keep", "label", "tag") or count * 2 > len(some):
            return Finding("inside", f"holds values of {place}")
    return found


def of_numbers(subject: Subject) -> Finding:
    kind, sample = words.personal_kind(subject.name, at_end=True), subject.sample
    is_code = kind == "secret" and words.ends_in(subject.name, words.CODES)  # `tokens` is a count.
    if kind and (is_code or kind in ("phone", "number", "place", "trait", "birth")):
        return Finding(kind, f"named like {_NAMED[kind]}")
    if words.has_word(subject.name, words.MEASURES) or words.ends_in(subject.name, words.IDS):
        return Finding("keep", "numbers")
    numbers = [*map(str, sample.numbers), *sample.texts]
    if shapes.share(shapes.LONG_NUMBER.fullmatch, numbers) >= 1 / 2:
        return Finding("digits", "long numbers that may identify someone")
    if shapes.share(shapes.COORDINATE.fullmatch, numbers) >= _MOST and not _explains(subject.name):
        return Finding("place", f"looks like {_NAMED['place']}")
    return Finding("keep", "numbers")


def _of_words(subject: Subject, texts: list[str]) -> Finding:
    counts, is_few = subject.sample.texts, subject.sample.has_few_short_texts
    if shapes.share(lambda text: "://" in text, texts) >= _MOST:
        return Finding("unsure", "URLs, which often hold a login")
    are_countries = shapes.share(words.is_country_or_language, texts) >= _MOST
    if is_few and are_countries and not any(map(shapes.NO_LABEL.search, texts)):
        return Finding("keep", "countries or languages")
    if (
        not is_few
        or any(map(shapes.is_no_label, texts))
        or shapes.share(shapes.has_a_name, texts) >= 1 / 3
    ):
        is_prose = shapes.share(lambda text: " " in text, texts) > 1 / 2
        return Finding("unsure", "free text" if is_prose else "may identify someone")
    # What is rare and no ordinary word could be a login, whatever the field is called.
    odd = [text for text in texts if counts[text] < _REPEATS and not shapes.is_plain_english(text)]
    is_settled = len(odd) * 2 < counts.total() and len(texts) <= max(_FEW, counts.total() / 2)
    is_settled &= not any(map(shapes.may_be_a_full_name, texts))
    if _is_lookup(subject) or (_is_named_as_category(subject) and is_settled):
        return Finding("keep", "a category")
    is_repeated = len(texts) <= min(_FEW, counts.total() / _REPEATS)
    is_prose = words.ends_in(subject.name, words.PROSE | words.PEOPLE)
    if is_repeated and all(map(shapes.is_plain_english, texts)) and not is_prose:
        return Finding("keep", "a few ordinary words, repeated")
    return Finding("label", "may identify someone")


def _kind_by_name(subject: Subject) -> str | None:
    name, parts = subject.name, words.words_of(subject.name)
    if parts[-1:] == ["state"] and words.is_postal(subject.siblings):
        return "address"
    kind = words.personal_kind(name)
    if kind in ("address", "place") and words.ends_in(name, words.IDS):
        return None
    if kind and (kind == "trait" or not words.ends_in(name, words.CATEGORIES)):
        return kind
    owner = " ".join(parts[:-1]) if words.ends_in(" ".join(parts[:-1]), words.PEOPLE) else None
    if words.ends_in(owner or subject.owner, words.PEOPLE):
        if parts[-1:] in (["name"], ["nom"], ["nombre"], ["nome"]):
            return "name"
        if parts[-1:] == ["uid"]:
            return "login"
    return None


def _is_named_as_category(subject: Subject) -> bool:
    is_member = subject.is_member and words.ends_in(subject.owner, words.CATEGORIES)
    is_detail = is_member and subject.name in ("detail", "name", "code", "value")
    return is_detail or words.ends_in(subject.name, words.CATEGORIES) or _is_lookup(subject)


def _is_lookup(subject: Subject) -> bool:
    """Whether it names the rows of a table of categories, as `Genre.Name` does."""
    if subject.is_member or any(map(words.personal_kind, subject.siblings)):
        return False
    is_label = words.ends_in(subject.name, words.LABELS | words.CATEGORIES)
    is_bare = set(words.words_of(subject.name)[:-1]) <= set(words.words_of(subject.owner))
    return is_label and is_bare and words.ends_in(subject.owner, words.CATEGORIES)


def _explains(name: str) -> bool:
    """Whether a name says what its dates or numbers are, as `hiredAt` and `size` do."""
    is_vague = len(name) == 1 or words.ends_in(name, words.VAGUE | words.PEOPLE)
    return shapes.is_plain_english(name) and not is_vague
