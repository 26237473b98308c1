"""A file's YAML documents, one at a time, as trees whose nodes know their line.

libyaml finds the structure, many times faster than ruamel.yaml does. What a scalar means is left
to values.py, so none of YAML 1.1's guesses is made.
"""

import json
import re
from collections.abc import Iterator
from io import BufferedReader, TextIOWrapper
from pathlib import Path
from typing import Any

from yaml import MarkedYAMLError, Node, ScalarNode
from yaml._yaml import CParser
from yaml.reader import ReaderError

from graph_core.errors import ConfigError

MAX_DEPTH, MAX_VALUES, MAX_LINE = 100, 1_000_000, 100_000_000
TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"
TOO_MANY = f"it holds more than {MAX_VALUES:,} values"
PLAIN, UNTAGGED = "?", "!"
"""The tags of a scalar without quotes, and of any other node that was given none."""

# libyaml takes these for line breaks, as YAML 1.1 did, so it is shown noncharacters instead.
_BREAKS, _STAND_INS = "\x85\u2028\u2029", "\ufdd0\ufdd1\ufdd2"
_HIDE, _SHOW = str.maketrans(_BREAKS, _STAND_INS), str.maketrans(_STAND_INS, _BREAKS)
_JSON_PAIR = re.compile(r"\\\\|(\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})", re.IGNORECASE)
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufdd0-\ufdd2\ufffe\uffff]")
_MARK = re.compile("^\ufeff", re.MULTILINE)
_START_HINT = " Indent with spaces, not tabs, and quote text that starts with @, % or `."
_CONTROL_HINT = "YAML takes this character only as an escape in double quotes"


class DataError(ConfigError):
    """A fault in a file of records, which the other files can go on without."""


class _Text:
    def __init__(self, file: BufferedReader, path: Path) -> None:
        self._file = TextIOWrapper(file, json.detect_encoding(file.peek(4)[:4]))
        self._path, self._lines, self.has_stand_ins = path, 0, False

    def read(self, size: int = 1 << 14) -> str:
        text = self._file.read(size) + self._file.readline(MAX_LINE)
        if len(text) >= size + MAX_LINE:
            raise DataError(f"{self._path} has a line of over {MAX_LINE:,} characters.")
        text = _MARK.sub("", text)  # Files that were joined keep their byte order marks.
        if found := _CONTROL.search(text):
            line = self._lines + text.count("\n", 0, found.start()) + 1
            raise DataError(f"{self._path}, line {line}: {_CONTROL_HINT}: {found[0]!a}.")
        self._lines += text.count("\n")
        if self._path.suffix.lower() == ".json":  # libyaml refuses JSON's way to escape an emoji.
            text = _JSON_PAIR.sub(lambda m: json.loads(f'"{m[1]}"') if m[1] else m[0], text)
        if any(character in text for character in _BREAKS):
            text, self.has_stand_ins = text.translate(_HIDE), True
        return text


class _Composer(CParser):
    """The parser calls these three for each node."""

    depth = values = 0

    def descend_resolver(self, *_: Any) -> None:
        self.depth += 1
        self.values += 1
        if self.depth > MAX_DEPTH:
            raise OverflowError(TOO_DEEP)
        if self.values > MAX_VALUES:
            raise OverflowError(f"{TOO_MANY}. Make each record a document, with `---` between")

    def ascend_resolver(self) -> None:
        self.depth -= 1

    def resolve(self, kind: type, _: Any, implicit: Any) -> str:
        return PLAIN if kind is ScalarNode and implicit[0] else UNTAGGED


def documents(path: Path) -> Iterator[Node]:
    """Leaves out empty ones, such as a last `---` makes."""
    try:
        with path.open("rb") as file:
            yield from _compose(_Text(file, path), path)
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from None
    except (UnicodeError, ReaderError):
        raise DataError(f"{path} is not Unicode text. Save it as UTF-8.") from None
    except MarkedYAMLError as error:
        at, began = error.problem_mark, error.context_mark
        context = f" ({error.context}, from line {began.line + 1})" if began else ""
        hint = _START_HINT * ("cannot start any" in (error.problem or ""))
        raise DataError(
            f"{path}, line {at.line + 1 if at else 1}: this is not valid YAML: "
            f"{error.problem}{context}.{hint}"
        ) from None


def _compose(text: _Text, path: Path) -> Iterator[Node]:
    composer: Any = _Composer(text)
    line = 1
    while composer.check_node():
        composer.values = 0
        try:
            node = composer.get_node()
        except OverflowError as error:
            raise DataError(f"{path}, the document from line {line}: {error}.") from None
        line = node.end_mark.line + 1
        if text.has_stand_ins:
            _restore(node, set())
        if node.value or node.tag != PLAIN:
            yield node


def _restore(node: Node, seen: set[Node]) -> None:
    if type(node) is ScalarNode:
        node.value = node.value.translate(_SHOW)
    elif node not in seen:
        seen.add(node)
        for item in node.value:
            for part in item if type(item) is tuple else (item,):
                _restore(part, seen)
