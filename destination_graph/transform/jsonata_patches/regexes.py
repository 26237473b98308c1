"""JavaScript's regular expressions, rewritten for the `regex` package, which can time out."""

import re
from functools import cache
from typing import Any, NamedTuple

import regex

from destination_graph import regex_limits

from . import limits
from .engine import NULL, Builtin, RefusedError
from .text import string
from .values import from_units, to_units

_WORD, _LINE_END = "0-9A-Z_a-z", r"\n\r\u2028\u2029"
_SPACE = r"\t-\r \xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"
_SETS = {r"\d": "[0-9]", r"\w": f"[{_WORD}]", r"\s": f"[{_SPACE}]"}
_SETS |= {name.upper(): f"[^{members[1:]}" for name, members in _SETS.items()}
_ANCHORS = {"^": r"\A", "$": r"\Z", r"\b": r"(?a:\b)", r"\B": r"(?!(?a:\b))"}
_LINE_ANCHORS = _ANCHORS | {"^": f"(?<![^{_LINE_END}])", "$": f"(?![^{_LINE_END}])"}
_CONTROLS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v", "0": "\0"}
_CHARACTER = r"\\(?:x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|c[a-zA-Z]|0[0-9]?|.)|."
_ATOM = re.compile(
    rf"\[(?:\\.|[^\]\\])*\]|\((?:\?(?::|<?[=!]|<\w+>))?|\\k<\w+>|\\[1-9][0-9]*|{_CHARACTER}", re.S
)
_MEMBER = re.compile(
    rf"(?!\\[dswDSW])({_CHARACTER})-(?!\\[dswDSW])({_CHARACTER})|{_CHARACTER}", re.S
)
# Empties group N, and puts any character at all in `setN`.
_FORGET = "(?P<g{n}>)(?s:(?>(?=(?P<set{n}>.))|(?<=(?P<set{n}>.))|))"
_REPEAT = re.compile(r"(?:([*+?])|\{([0-9]+)(,([0-9]*))?\})(\??)")


class Regex(Builtin):
    """The value of `/pattern/flags`: a function that gives the first match in a text."""

    def __init__(self, source: str, flags: Any) -> None:
        super().__init__("match", self._first)
        self._ignores_case = flags.case_insensitive
        translation = _Translation(to_units(source), flags)
        self._groups = range(1, len(translation.names) + 1)
        self._compiled = regex_limits.compiled(translation.text, regex.VERSION1)

    def _first(self, text: Any, start: Any) -> dict[str, Any] | None:
        if isinstance(text, dict | list):
            raise RefusedError("a regular expression is applied to a list or an object")
        units = to_units("undefined" if text is None else string(text))
        searched = units.translate(_capitals()) if self._ignores_case else units
        match = self._match(units, searched, max(int(start or 0), 0))
        if match and (text is None or text is NULL):
            raise RefusedError(
                "a regular expression matches the word for null or for a missing value. "
                "Test for the value first"
            )
        return match

    def _match(self, units: str, searched: str, start: int) -> dict[str, Any] | None:
        match = self._compiled.search(searched, start, timeout=limits.seconds_left())
        if not match or start > len(units):
            return None

        def following() -> dict[str, Any] | None:
            found = self._match(units, searched, match.end()) if match.end() < len(units) else None
            if found and not found["match"]:
                raise RefusedError("a regular expression matches empty text again and again")
            return found

        spans = [match.span(f"g{n}") if match[f"set{n}"] == "" else None for n in self._groups]
        limits.check_length(sum(span[1] - span[0] for span in spans if span))
        return {
            "match": from_units(units[slice(*match.span())]),
            "start": match.start(),
            "end": match.end(),
            "groups": [span and from_units(units[slice(*span)]) for span in spans],
            "next": Builtin("next", following),
        }


class _Piece(NamedTuple):
    text: str
    may_be_empty: bool = False
    may_repeat: bool = True


class _Translation:
    """Translates a JavaScript pattern to the syntax of the `regex` package.

    Group N becomes `gN`, and has matched if `setN` is empty. To ignore case, texts are searched in
    capitals, since the package's own way would take a Turkish dotless i for one of a to z.
    """

    def __init__(self, source: str, flags: Any) -> None:
        self.names: list[str] = []
        self._source, self._at, self._flags = source, 0, flags
        self._loops = self._lookbehinds = 0
        self.text = self._alternatives().text
        if self._at < len(source):
            raise regex.error("a ) closes nothing")

    def _alternatives(self) -> _Piece:
        options: list[list[_Piece]] = [[]]
        while (token := _ATOM.match(self._source, self._at)) and token[0] != ")":
            if _REPEAT.match(self._source, self._at):
                raise regex.error(f"{token[0]} has nothing to repeat, in JavaScript's syntax")
            limits.check()
            self._at, groups_before = token.end(), len(self.names)
            if token[0] == "|":
                options.append([])
            else:
                options[-1].append(self._repeated(self._atom(token[0]), groups_before))
        text = "|".join("".join(piece.text for piece in option) for option in options)
        return _Piece(text, any(all(piece.may_be_empty for piece in option) for option in options))

    def _atom(self, token: str) -> _Piece:
        if token[0] == "(":
            return self._group(token)
        if token[0] == "[":
            return _Piece(self._set(token))
        if reference := re.fullmatch(r"\\(?:k<(\w+)>|([1-9][0-9]*))", token):
            if reference[1] and reference[1] not in self.names:
                raise regex.error(f"{token} names no earlier group")
            number = reference[2] or self.names.index(reference[1]) + 1
            return _Piece(f"(?(g{number})(?P=g{number}))", may_be_empty=True)
        anchors = _LINE_ANCHORS if self._flags.multiline else _ANCHORS
        if token in anchors:
            return _Piece(anchors[token], may_be_empty=True, may_repeat=False)
        if token == "." or token in _SETS:
            return _Piece(_SETS.get(token, f"[^{_LINE_END}]"))
        capitals = _capitals() if self._flags.case_insensitive else {}
        return _Piece(_escaped(_character(token).translate(capitals)))

    def _group(self, opening: str) -> _Piece:
        is_lookbehind, number = opening in ("(?<=", "(?<!"), len(self.names) + 1
        if captures := opening[-1] in "(>":
            self.names.append(opening[3:-1])
        self._lookbehinds += is_lookbehind
        body = self._alternatives()
        self._lookbehinds -= is_lookbehind
        if self._at == len(self._source):
            raise regex.error("a ( is not closed")
        self._at += 1
        if captures:
            return _Piece(f"(?P<g{number}>(?:{body.text})(?P<set{number}>))", body.may_be_empty)
        is_test = opening != "(?:"
        return _Piece(f"{opening}{body.text})", body.may_be_empty or is_test, not is_test)

    def _set(self, token: str) -> str:
        if token == "[":
            raise regex.error("a [ is not closed")
        is_negated, members = token.startswith("[^"), ""
        for member in _MEMBER.finditer(token[1 + is_negated : -1]):
            ends = member.groups() if member[1] else [member[0]]
            members += _SETS.get(member[0]) or "-".join(_escaped(_character(end)) for end in ends)
        if not members:
            return "(?s:.)" if is_negated else "(?!)"
        if self._flags.case_insensitive:
            small = regex.findall(f"(?V1)[{members}]", "".join(map(chr, _capitals())))
            members += "".join(small).translate(_capitals())
        return f"[{'^' * is_negated}{members}]"

    def _repeated(self, atom: _Piece, groups_before: int) -> _Piece:
        if not atom.may_repeat or not (repeat := _REPEAT.match(self._source, self._at)):
            return atom
        self._at = repeat.end()
        sign, low, comma, high, lazy = repeat.groups()
        least = int(low or sign == "+")
        most = 1 if sign == "?" else int(high) if high else None if sign or comma else least
        inner = range(groups_before + 1, len(self.names) + 1) if most != 1 else ()
        if self._lookbehinds and (inner or atom.may_be_empty):
            raise regex.error("a group that captures or may be empty repeats in a lookbehind")
        # In JavaScript each round forgets the captures of the one before.
        body = "".join(_FORGET.format(n=n) for n in inner) + atom.text
        limits.check_length(len(body))
        if not atom.may_be_empty or least == most:
            text = f"(?:{body}){{{least},{'' if most is None else most}}}{lazy}"
            return _Piece(text, atom.may_be_empty or not least)
        # And an optional round that takes no text does not count.
        self._loops += 1
        rest, more = f"rest{self._loops}", "" if most is None else most - least
        optional = f"(?:(?=(?P<{rest}>(?s:.*))){body}(?!(?P={rest}))){{0,{more}}}{lazy}"
        return _Piece((f"(?:{body}){{{least}}}" if least else "") + optional, may_be_empty=True)


def _character(token: str) -> str:
    if len(token) > 2 and token[1] != "0":
        return chr(ord(token[2]) % 32 if token[1] == "c" else int(token[2:], 16))
    if token[1:] in _CONTROLS:
        return _CONTROLS[token[1:]]
    if token[1:].isascii() and token[1:].isalnum():  # JavaScript reads \p{L} as the text p{L}.
        raise regex.error(f"{token} is not an escape in JavaScript's syntax")
    return token[-1]


def _escaped(character: str) -> str:
    return f"\\u{ord(character):04x}"


@cache
def _capitals() -> dict[int, str]:
    """The capital of each small letter, by the rule of ECMAScript's Canonicalize."""
    pairs = ((code, chr(code).upper()) for code in range(0x10000))
    return {
        code: capital
        for code, capital in pairs
        if len(capital) == 1 and capital != chr(code) and capital.isascii() == (code < 128)
    }
