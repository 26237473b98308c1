"""What a value looks like, whatever its field is called."""

import re
from collections.abc import Callable, Collection
from datetime import UTC, datetime

from destination_graph.privacy.suggest import vocabulary as words

EMAIL = re.compile(r"[^@\s/]+@[^@\s/]+\.\w+")
ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d[\d:.Z+-]*)?")
PHONE = re.compile(r"(?=.*[ +()-])(?!\d{4}-\d\d-\d\d)\+?[ (]*(\d[ ./()-]{0,3}){7,15}(x ?\d+)?")
DIGITS = re.compile(r"[\d -]*\d")
LONG_NUMBER = re.compile(r"\d{5,}(\.\d+)?")
COORDINATE = re.compile(r"-?(1[0-7]\d|[1-9]\d?)\.\d{4,}")
HEX = re.compile(r"[0-9a-f]{7,64}")
VERSION = re.compile(r"v?\d{1,2}\.\d{1,2}(\.\d{1,3})?([-.]?(rc|alpha|beta)[-.]?\d*)?", re.I)
NO_LABEL = re.compile(r"@|://|www\.|\d([ ./()-]?\d){4}|\d+ \w+ \w|(\S+\s+){6}|\n")
UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)
_ADULT_YEARS, _SPREAD_YEARS = 16, 10
_WORDS_IN_A_NAME, _CODE_LETTERS = 3, 2


def is_plain_english(text: str) -> bool:
    """Whether all of it is ordinary words, or a code of one character."""
    parts = words.words_of(text)
    is_ordinary = all(len(it) > 1 and words.is_ordinary(it) for it in parts)
    is_short = len(text) == 1 and text.isascii()
    return is_short or words.is_country_or_language(text) or (bool(parts) and is_ordinary)


def has_a_name(text: str) -> bool:
    """Whether some word of it can hardly be anything but a name, as in `Dr. Smith`."""
    names = (it for it in words.words_of(text) if words.is_name(it) and not words.is_ordinary(it))
    return any(names) and not words.is_country_or_language(text)


def may_be_a_full_name(text: str) -> bool:
    """Whether it is several capitalized words of which none is ordinary, in any script."""
    parts = text.split()
    is_unknown = not any(map(words.is_ordinary, words.words_of(text)))
    is_titled = len(parts) > 1 and all(map(str.istitle, parts))
    return is_titled and is_unknown and not words.is_country_or_language(text)


def may_be_a_login(text: str, *, in_any_case: bool) -> bool:
    """Whether it is like `jdoe`, `ask-jdoe`, `user123` or `mark.brown`, and so no plain label."""
    if words.is_country_or_language(text):
        return False
    pieces = [it for it in re.findall(r"[^\W_]+", text) if in_any_case or not it[0].isupper()]
    parts = [word for word in words.words_of(" ".join(pieces)) if len(word) > _CODE_LETTERS]
    is_numbered = bool(parts) and any(re.search(r"\D\d\d", piece) for piece in pieces)
    is_full_name = len(parts) > 1 and all(map(words.is_name, parts))
    return is_numbered or is_full_name or not all(map(words.is_ordinary, parts))


def is_like_a_name(text: str) -> bool:
    parts = text.split()
    is_capitalized = 0 < len(parts) <= _WORDS_IN_A_NAME and all(part[0].isupper() for part in parts)
    return is_capitalized and words.is_name(parts[0].casefold())


def is_no_label(text: str) -> bool:
    if words.is_country_or_language(text):
        return False
    is_full_name = " " in text and is_like_a_name(text) and not is_plain_english(text)
    return is_full_name or bool(NO_LABEL.search(text))


def are_birthdays(texts: Collection[str]) -> bool:
    """Whether these are days with no time, mostly long ago and many years apart."""
    if not texts or not all(re.fullmatch(r"\d{4}-\d\d-\d\d([T ]00:00.*)?", it) for it in texts):
        return False
    years = sorted(int(text[:4]) for text in texts)
    is_old = years[len(years) // 2] <= datetime.now(UTC).year - _ADULT_YEARS
    return is_old and years[-1] - years[0] >= _SPREAD_YEARS


def share(test: Callable[[str], object], texts: Collection[str]) -> float:
    filled = [text for text in texts if text]
    return sum(bool(test(text)) for text in filled) / max(len(filled), 1)
