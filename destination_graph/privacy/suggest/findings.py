"""Says what a field holds, from its name and its values. Only what looks harmless is `keep`."""

import re
from collections.abc import Callable, Collection
from datetime import UTC, datetime
from typing import NamedTuple

from destination_graph.privacy.suggest import vocabulary as words
from destination_graph.privacy.suggest.known_people import KnownPeople
from destination_graph.privacy.suggest.sample import MOST_LABELS, Sample

_EMAIL = re.compile(r"[^@\s/]+@[^@\s/]+\.\w+")
ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d[\d:.Z+-]*)?")
_PHONE = re.compile(r"(?=.*[ +()-])(?!\d{4}-\d\d-\d\d)\+?[ (]*(\d[ ./()-]{0,3}){7,15}(x ?\d+)?")
_DIGITS = re.compile(r"[\d -]*\d")
_LONG_NUMBER = re.compile(r"\d{9,16}")
_HEX = re.compile(r"[0-9a-f]{7,64}")
_VERSION = re.compile(r"v?\d{1,2}\.\d{1,2}(\.\d{1,3})?([-.]?(rc|alpha|beta)[-.]?\d*)?", re.I)
_NO_LABEL = re.compile(r"@|://|www\.|\d([ ./()-]?\d){4}|\d+ \w+ \w|(\S+\s+){6}|\n")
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
_ADULT_YEARS, _SPREAD_YEARS = 16, 10


class Finding(NamedTuple):
    """What a field holds: a kind of personal data, `keep`, `digits`, `label` or `unsure`.

    A `label` is masked like `unsure`, unless it joins a field that is kept.
    """

    kind: str
    reason: str

    @property
    def is_personal(self) -> bool:
        return self.kind not in ("keep", "digits", "label", "unsure")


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
    shapes: dict[str, Callable[[str], object]] = {
        "email": _EMAIL.fullmatch,
        "phone": _PHONE.fullmatch,
    }
    if not _is_named_as_category(subject):
        shapes["name"] = _is_like_a_name
    for kind, has_shape in shapes.items():
        if _share(has_shape, texts) >= (_MOST if kind != "name" else 1 / 2):
            return Finding(kind, f"looks like {_NAMED[kind]}")
    if _are_birthdays(texts) and not _explains(name):
        return Finding("birth", f"looks like {_NAMED['birth']}")
    return None


def of_texts(subject: Subject, people: KnownPeople) -> Finding:
    texts = [text for text in subject.sample.texts if text]
    if found := personal(subject):
        return found
    if not texts:
        return Finding("unsure", "no text in the sample to judge by")
    if all(map(ISO_TIME.fullmatch, texts)):
        return Finding("keep", "dates")
    if words.ends_in(subject.name, words.COMMITS) and all(map(_HEX.fullmatch, texts)):
        return Finding("keep", "commit ids")
    if all(map(_VERSION.fullmatch, texts)):
        return Finding("keep", "version numbers")
    if all(map(_DIGITS.fullmatch, texts)) and max(map(len, texts)) > _REPEATS:
        return Finding("digits", "numbers that may identify someone")
    found, some = _of_words(subject, texts), texts[:MOST_LABELS]
    # One match is enough not to keep a field, but too little to say what it holds.
    for place, count in people.places_of(some, but=f"{subject.owner}.{subject.name}").most_common(
        1
    ):
        if found.kind in ("keep", "label") or count * 2 > len(some):
            return Finding("inside", f"holds values of {place}")
    return found


def of_numbers(subject: Subject) -> Finding:
    kind, sample = words.personal_kind(subject.name, at_end=True), subject.sample
    is_code = kind == "secret" and words.ends_in(subject.name, words.CODES)  # `tokens` is a count.
    if kind and (is_code or kind in ("phone", "number", "place", "trait", "birth")):
        return Finding(kind, f"named like {_NAMED[kind]}")
    is_long = _share(_LONG_NUMBER.fullmatch, [*map(str, sample.numbers), *sample.texts])
    if is_long >= _MOST and not _explains(subject.name):
        return Finding("digits", "long numbers that may identify someone")
    return Finding("keep", "numbers")


def _of_words(subject: Subject, texts: list[str]) -> Finding:
    counts, is_few = subject.sample.texts, subject.sample.has_few_short_texts
    if _share(lambda text: "://" in text, texts) >= _MOST:
        return Finding("unsure", "URLs, which often hold a login")
    are_countries = _share(words.is_country_or_language, texts) >= _MOST
    if is_few and are_countries and not any(map(_NO_LABEL.search, texts)):
        return Finding("keep", "countries or languages")
    if not is_few or any(map(_is_no_label, texts)):
        is_prose = _share(lambda text: " " in text, texts) > 1 / 2
        return Finding("unsure", "free text" if is_prose else "may identify someone")
    # What is rare and no ordinary word could be a login, whatever the field is called.
    odd = [text for text in texts if counts[text] < _REPEATS and not _is_plain_english(text)]
    is_settled = len(odd) * 2 < counts.total() and len(texts) <= max(_FEW, counts.total() / 2)
    if _is_lookup(subject) or (_is_named_as_category(subject) and is_settled):
        return Finding("keep", "a category")
    is_repeated = len(texts) <= min(_FEW, counts.total() / _REPEATS)
    is_prose = words.ends_in(subject.name, words.PROSE | words.PEOPLE)
    if is_repeated and all(map(_is_plain_english, texts)) and not is_prose:
        return Finding("keep", "a few ordinary words, repeated")
    return Finding("label", "may identify someone")


def _kind_by_name(subject: Subject) -> str | None:
    name, parts = subject.name, words.words_of(subject.name)
    if parts[-1:] == ["state"] and words.is_postal(subject.siblings):
        return "address"
    kind = words.personal_kind(name)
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
    is_label = words.ends_in(subject.name, words.LABELS | words.CATEGORIES)
    is_bare = set(words.words_of(subject.name)[:-1]) <= set(words.words_of(subject.owner))
    return (
        is_label
        and is_bare
        and words.ends_in(subject.owner, words.CATEGORIES)
        and not subject.is_member
    )


def _is_plain_english(text: str) -> bool:
    """Whether all of it is ordinary words, or a code of one character."""
    parts = words.words_of(text)
    is_ordinary = all(len(it) > 1 and words.is_ordinary(it) for it in parts)
    is_short = len(text) == 1 and text.isascii()
    return is_short or words.is_country_or_language(text) or (bool(parts) and is_ordinary)


def _explains(name: str) -> bool:
    """Whether a name says what its dates or numbers are, as `hiredAt` and `size` do."""
    is_vague = len(name) == 1 or words.ends_in(name, words.VAGUE | words.PEOPLE)
    return _is_plain_english(name) and not is_vague


def _is_like_a_name(text: str) -> bool:
    parts = text.split()
    is_capitalized = 0 < len(parts) <= _REPEATS and all(part[0].isupper() for part in parts)
    return is_capitalized and words.is_name(parts[0].casefold())


def _is_no_label(text: str) -> bool:
    if words.is_country_or_language(text):
        return False
    is_full_name = " " in text and _is_like_a_name(text) and not _is_plain_english(text)
    return is_full_name or bool(_NO_LABEL.search(text))


def _are_birthdays(texts: Collection[str]) -> bool:
    """Whether these are days with no time, mostly long ago and many years apart."""
    if not texts or not all(re.fullmatch(r"\d{4}-\d\d-\d\d([T ]00:00.*)?", it) for it in texts):
        return False
    years = sorted(int(text[:4]) for text in texts)
    is_old = years[len(years) // 2] <= datetime.now(UTC).year - _ADULT_YEARS
    return is_old and years[-1] - years[0] >= _SPREAD_YEARS


def _share(test: Callable[[str], object], texts: Collection[str]) -> float:
    filled = [text for text in texts if text]
    return sum(bool(test(text)) for text in filled) / max(len(filled), 1)
