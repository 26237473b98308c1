"""Finds secrets that a job holds in plain text. The service would have to store them."""

import re
from typing import Any

from graph_core.config import headers
from graph_core.errors import ConfigError
from graphferry.migrations.syntax import placeholders
from graphferry.migrations.syntax.section import is_comment, last_key, leaves

_FILLED = "\0"
_FILLERS = dict.fromkeys(("$", "inlinesecret"), lambda _: _FILLED)
_NAME = (
    r"(?:password|passwd|pwd|passphrase|passcode|auth[._-]?pass|secret|token|authorization"
    r"|(?:secret|secret[._-]?access|api|private|mask)[._-]?key|key[._-]pem|user[._-]?info)"
)
_SECRET_KEY = re.compile(rf"(?i){_NAME}$")
_SCHEME = re.compile(r"(?i)^(?:basic|bearer|apikey|token) +")
_AROUND_HEADER_VALUES = re.compile(r"^[A-Za-z-]+ +(?=\0)|[\w.-]{1,200}=(?=\0)|[\0:; ]")
"""A scheme, as in `Bearer ${TOKEN}`, or the names of cookies."""
# The lengths are bounded so that a long text costs linear time.
_ANYWHERE = (
    r"://[^\s/:@\[]*:(?!\d+[/;?,])([^\s@]{1,500}(?=@)|[^\s@]{501})",
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----\s*([^\s-]+)",  # As in a bundle given as ca_file.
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
    """Raises ConfigError if the document holds a secret in plain text."""
    if places := [".".join(path) for path, value in leaves(document) if _has_secret(path, value)]:
        raise ConfigError(
            f"{name} has a secret in plain text, in {', '.join(places[:5])}. The service stores "
            "no secret. Write ${NAME}, for a variable that it allows, or inlinesecret{{…}}, or "
            "leave the password to a secretstore."
        )


def is_secret_key(key: str) -> bool:
    """Tells whether a key's value is a secret. After `EMR.secret@`, it is only a secret's ARN."""
    return bool(_SECRET_KEY.search(key)) and not key.startswith("EMR.secret@")


def _has_secret(path: tuple[str, ...], value: object) -> bool:
    if value is None or isinstance(value, bool):
        return False
    key, text = last_key(path), str(value)
    if "headers" in path[-2:] and not any(map(is_comment, path[:-1])):  # Any may be a credential.
        plain = _AROUND_HEADER_VALUES.sub("", placeholders.fill(text, _FILLERS))
        return bool(plain) and key.lower() not in headers.PUBLIC
    patterns: tuple[str, ...] = _ANYWHERE
    if not any(map(is_comment, path)):
        text = placeholders.fill(text, _FILLERS)
        if is_secret_key(key):
            return bool(_SCHEME.sub("", text).strip(_FILLED + ":"))
        is_statement = _STATEMENT_KEY.search(key) and not text.lstrip().startswith("curl")
        patterns += _IN_STATEMENTS if is_statement else _IN_SETTINGS
    matches = (found for pattern in patterns for found in re.finditer(pattern, text))
    return any(found[found.lastindex or 0].strip(_FILLED) for found in matches)
