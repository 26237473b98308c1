"""Compiles a user's regular expression, unless that alone would take much time or memory."""

import re

import regex

MAX_PATTERN_PARTS = 100_000

_TOKEN = re.compile(
    r"(?P<blank>\s+|\(\?#[^)]*\))|(?P<repeat>\+|\{\s*(?P<least>\d+)\s*(?P<more>,[\s\d]*)?\})"
    r"|\\u....|\\.|\[\^?\]?(?:\\.|[^\]\\])*+\]|.",
    re.DOTALL,
)


def compiled(pattern: str, flags: int = 0) -> regex.Pattern[str]:
    """Compiles the pattern. Raises `regex.error` if it is invalid or too large."""
    if len(pattern) > 10 * MAX_PATTERN_PARTS or _is_too_large(pattern):
        raise regex.error(
            f"with its repeats written out, the pattern has over {MAX_PATTERN_PARTS:,} parts"
        )
    try:
        return regex.compile(pattern, flags, cache_pattern=False)
    except RecursionError:
        raise regex.error("the pattern is nested too deeply") from None


def _is_too_large(pattern: str) -> bool:
    """Estimates whether the compiled pattern would have too many parts.

    The compiler copies what is repeated: once for each required round, and once for the rest.
    """
    starts: list[int] = []
    total = last = 0
    for token in _TOKEN.finditer(pattern):
        if token["repeat"]:
            copies = int(token["least"][:9]) + bool(token["more"]) if token["least"] else 2
            total += last * max(copies - 1, 0)
            last *= copies
        elif token[0] == ")" and starts:
            last = total - starts.pop()
        elif not token["blank"]:
            if token[0] == "(":
                starts.append(total)
            total, last = total + 1, 1
        if total > MAX_PATTERN_PARTS:
            return True
    return False
