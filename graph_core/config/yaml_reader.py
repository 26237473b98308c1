"""Reads YAML 1.2 as a stream of documents: trees whose nodes know their line.

libyaml finds the structure. Scalars are interpreted here, by the core schema, because PyYAML's own
rules are those of YAML 1.1, in which `no` is false and `12:30` is 750.
"""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import IO, Any

from yaml import MappingNode, MarkedYAMLError, Node, ScalarNode, SequenceNode
from yaml._yaml import CParser
from yaml.reader import ReaderError

from graph_core.config.files import FileError

MAX_DEPTH, MAX_VALUES, MAX_LINE = 100, 1_000_000, 100_000_000

# The tags of a scalar without quotes, and of any other node that was given none.
_PLAIN, _UNTAGGED = "?", "!"
_STANDARD = "tag:yaml.org,2002:"
UNQUOTED = {_PLAIN, *(_STANDARD + kind for kind in ("null", "bool", "int", "float"))}
"""The tags of scalars that may be something other than text."""
_TAGS = {_UNTAGGED, *UNQUOTED, *(_STANDARD + kind for kind in ("str", "timestamp", "seq", "map"))}
_NULLS = {"", "~", "null", "Null", "NULL"}
_BOOLEANS = dict.fromkeys(("true", "True", "TRUE"), True)
_BOOLEANS |= dict.fromkeys(("false", "False", "FALSE"), False)
_NUMBER = re.compile(
    r"(?P<whole>[-+]?[0-9]{1,4000})|(?P<based>0x[0-9a-fA-F]{1,3000}|0o[0-7]{1,3000})"
    r"|[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]{1,9})?"
    r"|(?P<not_finite>[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))"
)
_LEADING_ZERO = re.compile(r"[-+]?0[0-9]")

# libyaml takes these for line breaks, as YAML 1.1 did, so it is shown noncharacters instead.
_BREAKS, _STAND_INS = "\x85\u2028\u2029", "\ufdd0\ufdd1\ufdd2"
_HIDE, _SHOW = str.maketrans(_BREAKS, _STAND_INS), str.maketrans(_STAND_INS, _BREAKS)
_JSON_PAIR = re.compile(r"\\\\|(\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})", re.IGNORECASE)
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufdd0-\ufdd2\ufffe\uffff]")
_BYTE_ORDER_MARK = re.compile("^\ufeff", re.MULTILINE)
_HINTS = {
    "any token|a tab": " Indent with spaces, not tabs. Quote text that starts with @, % or `.",
    "mapping values|unexpected ':'": " Put an ordinary space after a key's colon, or use quotes.",
    "alphabetic": " An anchor's name takes only A-Z, a-z, 0-9, _ and -. Quote text with & or *.",
}
_CONTROL_HINT = "YAML takes this character only as an escape in double quotes"


class YamlReader:
    """Parses one file, and interprets its nodes. Each error names the file and the line."""

    repeated_key_hint = "Join the two entries."
    merges = True
    """Whether the key `<<` brings in the members of other mappings."""

    def __init__(self, name: str, max_depth: int = MAX_DEPTH, max_values: int = MAX_VALUES) -> None:
        self.name, self._max_values, self._values_left = name, max_values, max_values
        self._max_depth, self._too_deep = max_depth, f"is nested more than {max_depth} levels deep"

    def documents(self, file: IO[str]) -> Iterator[Node]:
        """Yields each document, except empty ones, such as a last `---` makes."""
        text, line = _Input(file, self.name), 1
        composer: Any = _Composer(text)
        try:
            while composer.check_node():
                composer.values = 0
                node = composer.get_node()
                line = node.end_mark.line + 1
                if text.has_stand_ins:
                    _restore_breaks(node, set())
                if node.value or node.tag != _PLAIN:
                    yield node
        except OverflowError as error:
            fault = str(error) or self._too_deep
            raise FileError(f"{self.name}, the document from line {line}: it {fault}.") from None
        except (UnicodeError, ReaderError):
            raise FileError(f"{self.name} is not Unicode text. Save it as UTF-8.") from None
        except MarkedYAMLError as error:
            at, began = error.problem_mark, error.context_mark
            context = f" ({error.context}, from line {began.line + 1})" if began else ""
            hint = "".join(h for cause, h in _HINTS.items() if re.search(cause, str(error.problem)))
            raise FileError(
                f"{self.name}, line {at.line + 1 if at else 1}: this is not valid YAML: "
                f"{error.problem}{context}.{hint}"
            ) from None

    def place(self, node: Node) -> str:
        return f"{self.name}, line {node.start_mark.line + 1}"

    def error(self, node: Node, fault: str) -> FileError:
        return FileError(f"{self.place(node)}: {fault}")

    def is_null(self, node: Node) -> bool:
        """Whether the node is null. Ask this first: it also refuses a tag that is not standard."""
        if node.tag not in _TAGS:
            raise self.error(node, f"{node.tag} is a YAML tag. If it is text, put it in quotes.")
        return type(node) is ScalarNode and node.value in _NULLS and node.tag in UNQUOTED

    def scalar(self, node: Node, *, wants_number: bool = False) -> Any:
        """The value of a scalar that is not null. `007` is text, unless a number is wanted."""
        text = node.value
        if node.tag not in UNQUOTED:
            return text
        number = _NUMBER.fullmatch(text)
        if not number or (not wants_number and _LEADING_ZERO.match(text)):
            return _BOOLEANS.get(text, text)
        if number["not_finite"]:
            raise self.error(node, f"JSON has no {text}. If it is text, put it in quotes.")
        if number["based"]:
            return int(text, 0)
        return int(text) if number["whole"] else Decimal(text)

    def children(self, node: Node, depth: int) -> list[Any]:
        """A list's items, or a mapping's pairs, counted against the limits."""
        # An alias repeats what it names, and may name what holds it.
        self._values_left -= len(node.value)
        if self._values_left < 0:
            fault = f"with its aliases, it holds more than {self._max_values:,} values."
            raise self.error(node, fault)
        if depth > self._max_depth:
            raise self.error(node, f"with its aliases, it {self._too_deep}.")
        children: list[Any] = node.value
        return children

    def members(self, node: Node, depth: int = 0) -> dict[str, tuple[Node, Node]]:
        """A mapping's key and value nodes by name, including those that `<<` merges in."""
        members: dict[str, tuple[Node, Node]] = {}
        merged: dict[str, tuple[Node, Node]] = {}
        for pair in self.children(node, depth):
            key, value = pair
            if type(key) is not ScalarNode:
                raise self.error(key, "expected a name before the colon.")
            if key.value in members:
                raise self.error(key, f"{key.value} is given twice. {self.repeated_key_hint}")
            if key.value != "<<" or key.tag != _PLAIN or not self.merges:
                members[key.value] = pair
                continue
            for part in value.value if type(value) is SequenceNode else [value]:
                if type(part) is not MappingNode:
                    raise self.error(key, "expected a mapping after `<<`.")
                merged = self.members(part, depth + 1) | merged
        return merged | members if merged else members


class _Input:
    """Feeds libyaml whole lines, without the characters that it would misread."""

    def __init__(self, file: IO[str], name: str) -> None:
        self._file, self._name, self._lines, self.has_stand_ins = file, name, 0, False

    def read(self, size: int = 1 << 14) -> str:
        text = self._file.read(size) + self._file.readline(MAX_LINE)
        if len(text) >= size + MAX_LINE:
            raise FileError(f"{self._name} has a line of over {MAX_LINE:,} characters.")
        text = _BYTE_ORDER_MARK.sub("", text)  # Files that were joined each keep theirs.
        if found := _CONTROL.search(text):
            line = self._lines + text.count("\n", 0, found.start()) + 1
            raise FileError(f"{self._name}, line {line}: {_CONTROL_HINT}: {found[0]!a}.")
        self._lines += text.count("\n")
        if self._name.lower().endswith(".json"):  # libyaml refuses JSON's way to escape an emoji.
            text = _JSON_PAIR.sub(lambda m: json.loads(f'"{m[1]}"') if m[1] else m[0], text)
        if any(character in text for character in _BREAKS):
            text, self.has_stand_ins = text.translate(_HIDE), True
        return text


class _Composer(CParser):
    """Builds nodes within the limits. The parser calls these three methods for each node."""

    depth = values = 0

    def descend_resolver(self, _parent: Any, _index: Any) -> None:
        self.depth += 1
        self.values += 1
        if self.depth > MAX_DEPTH:
            raise OverflowError
        if self.values > MAX_VALUES:
            raise OverflowError(
                f"holds more than {MAX_VALUES:,} values. Make each record a document, with `---` "
                "between"
            )

    def ascend_resolver(self) -> None:
        self.depth -= 1

    def resolve(self, kind: type, _: Any, implicit: Any) -> str:
        return _PLAIN if kind is ScalarNode and implicit[0] else _UNTAGGED


def _restore_breaks(node: Node, seen: set[Node]) -> None:
    if type(node) is ScalarNode:
        node.value = node.value.translate(_SHOW)
    elif node not in seen:
        seen.add(node)
        for item in node.value:
            for part in item if type(item) is tuple else (item,):
                _restore_breaks(part, seen)
