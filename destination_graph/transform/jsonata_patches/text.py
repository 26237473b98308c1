"""JSONata's functions on text."""

import base64
import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any
from urllib.parse import unquote

from jsonata import Functions, JException, Jsonata, Utils

from . import limits
from .engine import NULL, RefusedError, builtin, call, corrects, sequence
from .numbers import number_text
from .values import from_units, in_js_order, is_number, joined, to_units, unwrapped

Match = dict[str, Any]
_encode = json.JSONEncoder(ensure_ascii=False).encode


@builtin("string")
def string(value: Any, pretty: bool | None = None) -> str:
    if type(value) is str:
        return value
    if not (value is NULL or isinstance(value, int | float | dict | list)):
        return ""  # A function.
    limits.check_size(value := unwrapped(value))
    return joined(_json(value, "\n" if pretty else ""))


def _json(value: Any, margin: str) -> Iterator[str]:
    """Yields a value's JSON in pieces. `margin` starts each line, or is empty for a single line."""
    if is_number(value):
        yield number_text(value)
    elif isinstance(value, dict | list):
        is_object, inner = isinstance(value, dict), margin and margin + "  "
        yield "{" if is_object else "["
        for place, item in enumerate(in_js_order(value)):
            yield f",{inner}" if place else inner
            if is_object:
                yield _encode(item) + (": " if margin else ":")
            yield from _json(value[item] if is_object else item, inner)
        yield (margin if value else "") + ("}" if is_object else "]")
    elif value is NULL or value is None:
        yield "null"
    else:
        yield _encode(value if isinstance(value, str | bool) else "")


@corrects(Jsonata, "evaluate_string_concat")
def _concatenation(_: Any, engine: Any, *sides: Any) -> str:
    return joined(string(side) for side in sides if side is not None)


@builtin("join")
def _join(texts: list[str], separator: str | None) -> str:
    limits.check_length(sum(map(len, texts)) + len(separator or "") * len(texts))
    return from_units((separator or "").join(texts))


@builtin("lowercase")
def _lowercase(text: str) -> str:
    return text.lower()


@builtin("substring")
def _substring(text: str, start: Any, length: Any) -> str:
    if start is None:
        return text if length is None else ""
    if start < -len(text):
        start = 0
    if length is None:
        return text[int(start) :]
    return text[int(start) : int(len(text) * (start < 0) + start + length)] if length > 0 else ""


@builtin("substringBefore")
def _substring_before(text: str, sought: str | None) -> Any:
    return Functions.substring_before(text, _unmistakable(sought, text))


@builtin("substringAfter")
def _substring_after(text: str, sought: str | None) -> Any:
    return Functions.substring_after(text, _unmistakable(sought, text))


def _unmistakable(sought: str | None, text: str) -> str | None:
    if sought is None and "undefined" in text:  # jsonata-js would cut the text at that word.
        raise RefusedError("$substringBefore or $substringAfter has no text to look for")
    return sought


@builtin("pad")
def _pad(text: str, width: Any, filler: str | None) -> Any:
    limits.check_length(abs(width or 0))
    return Functions.pad(text, width, filler)


@builtin("base64encode")
def _base64_encode(text: str) -> str:
    if max(text, default="") > "\xff":  # jsonata-js keeps the low byte of each character.
        raise RefusedError("$base64encode takes only characters up to U+00FF")
    limits.check_length(len(text) * 4 / 3)
    return base64.b64encode(text.encode("latin-1")).decode()


@builtin("base64decode")
def _base64_decode(text: str) -> str:
    digits = re.sub("[ \t\r\n]", "", text).rstrip("=")
    padded = digits + "=" * (-len(digits) % 4)
    return base64.b64decode(padded, altchars="-_", validate=True).decode("latin-1")


@builtin("encodeUrl")
def _encode_url(text: str) -> Any:
    limits.check_length(len(text.encode()) * 3)
    return Functions.encode_url(text)


@builtin("encodeUrlComponent")
def _encode_url_component(text: str) -> Any:
    limits.check_length(len(text.encode()) * 3)
    return Functions.encode_url_component(text)


@builtin("decodeUrlComponent")
def _decode_url_component(text: str) -> str:
    if re.search("%(?![0-9a-fA-F]{2})", text):
        raise JException("D3140", -1, "decodeUrl", text)
    return unquote(text, errors="strict")


@builtin("decodeUrl")
def _decode_url(text: str) -> str:
    """Decodes a URL, but leaves the characters that structure it escaped: #$&+,/:;=?@."""
    return _decode_url_component(re.sub("(?i)%(?=2[346bcf]|3[abdf]|40)", "%25", text))


def _matches(matcher: Any, text: str, limit: Any = None) -> Iterator[Match]:
    """Yields the matches of a regular expression, or of a function that answers as one does."""
    if limit is not None and limit < 0:
        raise RefusedError("the limit on matches is negative")
    match, count = call(matcher, text) if limit != 0 else None, 0
    while match is not None and (limit is None or count < limit):
        if not (isinstance(match, dict) and is_number(match.get("start"))):
            raise RefusedError("a matcher must give an object with match, start, end and next")
        limits.check()
        yield match
        match, count = call(match.get("next")), count + 1


@builtin("contains")
def _contains(text: str, sought: Any) -> bool | None:
    if sought is None:
        return None
    return sought in text if type(sought) is str else any(_matches(sought, text))


@builtin("match")
def _match(text: str, matcher: Any, limit: Any) -> list[Match]:
    return sequence(
        {"match": match["match"], "index": match["start"], "groups": match["groups"]}
        for match in _matches(matcher, text, limit)
    )


@builtin("split")
def _split(text: str, separator: Any, limit: Any) -> list[str]:
    most = limits.MAX_SEQUENCE_ITEMS + 1
    if limit is not None and limit < 0:
        raise JException("D3020", -1)
    if type(separator) is str:
        most = most if limit is None else min(int(limit), most)
        pieces = (text.split(separator, most) if separator else list(to_units(text[:most])))[:most]
    else:
        between = islice((piece for piece, _ in _cut(text, separator, limit)), most)
        pieces = [from_units(p) for n, p in enumerate(between) if limit is None or n < limit]
    Utils.check_sequence_length(len(pieces))
    return pieces


def _cut(text: str, matcher: Any, limit: Any) -> Iterator[tuple[str, Match | None]]:
    """Each match with the text before it, and then the rest of the text."""
    units, done = to_units(text), 0
    for match in _matches(matcher, text, limit):
        yield units[done : match["start"]], match
        done = match["end"]
    yield units[done:], None


@builtin("replace")
def _replace(text: str, sought: Any, replacement: Any, limit: Any) -> str:
    if type(sought) is not str:
        return joined(_replaced(text, sought, replacement, limit))
    if not sought or (limit or 0) < 0:
        raise JException("D3011" if sought else "D3010", -1)
    count = text.count(sought) if limit is None else min(text.count(sought), -int(-limit // 1))
    if not count:
        return text
    if type(replacement) is not str:
        raise RefusedError("$replace takes text to put in the place of text")
    limits.check_length(len(text) + count * (len(replacement) - len(sought)))
    return text.replace(sought, replacement, count)


def _replaced(text: str, matcher: Any, replacement: Any, limit: Any) -> Iterator[str]:
    for before, match in _cut(text, matcher, limit):
        yield before
        if match and type(replacement) is str:
            yield from _expanded(replacement, match)
        elif match:
            if type(given := call(replacement, match)) is not str:
                raise JException("D3012", -1)
            yield given


def _expanded(template: str, match: Match) -> Iterator[str]:
    """Fills in a replacement's groups. `$12` is group 12 if there is one, or else `$1` and `2`."""
    groups = [match["match"], *match["groups"]]
    for place, piece in enumerate(re.split(r"\$(\$|0|[1-9][0-9]?)", template)):
        if place % 2 == 0 or piece == "$":
            yield piece
        else:
            digits = piece if int(piece) < len(groups) else piece[0]
            number, rest = int(digits), piece[len(digits) :]
            yield (number < len(groups) and groups[number]) or ""
            yield rest
