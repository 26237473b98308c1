"""The masks `scramble` and `phone`: a keyed permutation of the values that have one shape.

Since it is a permutation, two values never become one, however short they are.
"""

import hashlib
import re
import struct
from collections.abc import Callable, Collection

PHONE_WORDS = ("ext", "x")
_ROUNDS = 8
_TRIES, _SHORT = 1000, 100
_ALPHABETS = (
    range(ord("0"), ord("9") + 1),
    range(ord("a"), ord("z") + 1),
    range(0xC0, 0x300),  # Latin letters with marks.
    range(0x4E00, 0xA000),  # Han.
    range(0xAC00, 0xD800),  # Hangul.
)
_FIRST_DIGITS = range(ord("1"), ord("9") + 1)
_BLOCK = 0x100
_PUNCTUATION = (0, 0x2000)
"""The blocks that have nothing else, besides the alphabets above."""


def scramble(secret: bytes, text: str, kept: Collection[str] = ()) -> str:
    """Replaces digits with digits and letters with letters, outside the texts in `kept`."""
    pattern = "|".join(map(re.escape, sorted(kept, key=lambda word: (-len(word), word))))

    def kept_in(text: str) -> list[range]:
        return [range(*it.span()) for it in re.finditer(pattern, text, re.I)] if kept else []

    spans = kept_in(text)
    fixed = {place for span in spans for place in span}
    return _walk(secret, text, fixed, lambda new: len(text) > _SHORT or kept_in(new) == spans)


def scramble_number(secret: bytes, number: int) -> int:
    """Gives a number with as many digits, which fits every integer type that this one fits."""

    def fits(value: int) -> list[bool]:
        return [-(1 << bits) <= value < 1 << bits for bits in (15, 31, 63)]

    return int(_walk(secret, str(number), (), lambda new: fits(int(new)) == fits(number)))


def _walk(secret: bytes, text: str, fixed: Collection[int], suits: Callable[[str], bool]) -> str:
    """Permutes until the result suits, which is a permutation of the texts that suit."""
    for _ in range(_TRIES):
        if suits(text := _permute(secret, text, fixed)):
            break
    return text


def _permute(secret: bytes, text: str, fixed: Collection[int]) -> str:
    """Punctuation and case play no part, so `555-0100` gets the digits that `555 0100` does."""
    codes = [ord(it.lower() if it.isascii() else it) for it in text]
    found = {n: it for n, code in enumerate(codes) if n not in fixed and (it := _alphabet(code))}
    if found and found[first := min(found)] is _ALPHABETS[0]:
        # A number neither gains nor loses a leading zero.
        found[first] = _FIRST_DIGITS
        if text[first] == "0":
            del found[first]
    shape = secret + _packed([len(found), *(it.start for it in found.values())])
    digits = [codes[n] - alphabet.start for n, alphabet in found.items()]
    _advance(shape, digits, [*map(len, found.values())])
    for (n, alphabet), digit in zip(found.items(), digits, strict=True):
        codes[n] = alphabet[digit]
    pairs = zip(text, map(chr, codes), strict=True)
    return "".join(new.upper() if "A" <= old <= "Z" else new for old, new in pairs)


def _advance(secret: bytes, digits: list[int], bases: list[int]) -> None:
    """Enciphers a number with a Feistel network, adds one, and deciphers it. So it never stays."""

    def mix(turn: int, sign: int) -> None:
        moved = range(turn % 2, len(digits), 2)
        stream = hashlib.shake_256(secret + _packed([turn, *digits[1 - turn % 2 :: 2]]))
        steps = struct.unpack(f"<{len(moved)}I", stream.digest(4 * len(moved)))
        for n, step in zip(moved, steps, strict=True):
            digits[n] = (digits[n] + sign * step) % bases[n]

    if len(bases) == 1:  # The network could only add a constant, which deciphering takes off.
        digits[0] += int.from_bytes(hashlib.shake_256(secret).digest(4)) % (bases[0] - 1)
    for turn in range(_ROUNDS):
        mix(turn, 1)
    for n, base in enumerate(bases):
        digits[n] = (digits[n] + 1) % base
        if digits[n]:
            break
    for turn in reversed(range(_ROUNDS)):
        mix(turn, -1)


def _alphabet(code: int) -> range | None:
    """The characters that may take this one's place. None for punctuation."""
    for alphabet in _ALPHABETS:
        if code in alphabet:
            return alphabet
    start = code - code % _BLOCK
    return range(start, start + _BLOCK) if start not in _PUNCTUATION else None


def _packed(numbers: list[int]) -> bytes:
    return struct.pack(f"<{len(numbers)}I", *numbers)
