"""Finds the secrets that a job spells out. The service would have to store them."""

import re
from collections.abc import Iterator
from typing import Any

from graph_core.errors import ConfigError
from graphferry.migrations.syntax import placeholders
from graphferry.migrations.syntax.section import is_comment

_FILLED = "\0"
_FILLERS = dict.fromkeys(("$", "inlinesecret"), lambda _: _FILLED)
_NAME = (
    r"(?:password|passwd|pwd|passphrase|passcode|auth[._-]?pass|secret|token|authorization"
    r"|(?:secret|secret[._-]?access|api|private|mask)[._-]?key|key[._-]pem|user[._-]?info)"
)
_SECRET_KEY = re.compile(rf"(?i){_NAME}$")
_SCHEME = re.compile(r"(?i)^(?:basic|bearer|apikey|token) +")
# The lengths are bounded so that a long text costs linear time.
_IN_URL = (
    r"://[^\s/:@\[]*:(?!\d+[/;?,])([^\s@]{1,500}(?=@)|[^\s@]{501})",
    r"(?i)\bjdbc:oracle:\w+:[^\s/@]{1,200}/([^\s@]{1,500})@",
)
_IN_SETTINGS = (
    r"""(?:^|\s)["']?(?!jdbc:)[\w.%-]{1,200}:(?!//)([^\s@"']{1,500})@""",
    rf"""(?i){_NAME} ?= ?(?:"([^"]+)|'([^']+)|\{{([^}}]+)|([^\s"';&,]+))""",
    r"""(?:^|\s)(?:-[sSfgivkL]{0,8}[uU] *|--(?:proxy-)?user[ =]+)[^:]{0,200}:([^\s"']+)""",
    r"""(?i)(?:authorization|api-?key|token|cookie): *(?:\w+ +(?=[^\s-]))?([^\s"']+)""",
    r"""--(?:oauth2-bearer|pass)[ =]+["']?([^\s"']+)""",
)
# In a statement, `token = other.token` is no secret.
_STATEMENT_KEY = re.compile(r"query$|^table$|_command$")
_IN_STATEMENTS = (r"(?i)\b(?:identified +by|(?<!where )password) +'([^']+)'",)


def refuse(document: Any, name: str) -> None:
    if places := list(_places(document, ())):
        raise ConfigError(
            f"{name} spells out a secret, in {', '.join(places[:5])}. The service takes none. "
            "Write ${NAME}, for a variable that it allows, or inlinesecret{{…}}, or leave the "
            "password to a secretstore."
        )


def is_secret_key(key: str) -> bool:
    """EMR takes the value of a property with its mark as the ARN of a secret."""
    return bool(_SECRET_KEY.search(key)) and not key.startswith("EMR.secret@")


def _places(value: Any, path: tuple[str, ...]) -> Iterator[str]:
    if isinstance(value, dict | list):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _places(member, (*path, str(key)))
    elif value is not None and not isinstance(value, bool) and _has_secret(path, str(value)):
        yield ".".join(path)


def _has_secret(path: tuple[str, ...], given: str) -> bool:
    key = next((part for part in reversed(path) if not part.isdigit()), "")
    patterns: tuple[str, ...] = _IN_URL
    text = given
    if not any(map(is_comment, path)):
        text = placeholders.fill(given, _FILLERS)
        if is_secret_key(key):
            return bool(_SCHEME.sub("", text).strip(_FILLED + ":"))
        is_statement = _STATEMENT_KEY.search(key) and not text.lstrip().startswith("curl")
        patterns += _IN_STATEMENTS if is_statement else _IN_SETTINGS
    matches = (found for pattern in patterns for found in re.finditer(pattern, text))
    return any(found[found.lastindex or 0].strip(_FILLED) for found in matches)
