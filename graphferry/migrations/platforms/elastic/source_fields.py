"""Works out, from an index's mapping, which fields its documents' `_source` keeps."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import accumulate

from graph_core.exact_json import JsonObject

_VECTORS = ("dense_vector", "sparse_vector", "rank_vectors")


def left_out(indices: JsonObject) -> list[str]:
    """The paths of fields that can be searched, but that a mapping's `_source` does not keep."""
    found = []
    for index in indices.values():
        rule = index["mappings"].get("_source", {})
        found += [
            path
            for path, _ in _fields(index["mappings"])
            if not is_picked(path, rule.get("includes", ()), rule.get("excludes", ()))
        ]
    return found


def has_vectors(indices: JsonObject) -> bool:
    mappings = (index["mappings"] for index in indices.values())
    return any(kind in _VECTORS for mapping in mappings for _, kind in _fields(mapping))


def is_picked(path: str, includes: Sequence[str], excludes: Sequence[str]) -> bool:
    """Whether the patterns select this path. One that matches an object covers all its fields."""
    steps = list(accumulate(path.split("."), "{}.{}".format))
    is_included = not includes or any(matches(step, includes) for step in steps)
    return is_included and not any(matches(step, excludes) for step in steps)


def matches(path: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(path, pattern) for pattern in patterns)


def _fields(mapping: JsonObject, prefix: str = "") -> Iterator[tuple[str, str]]:
    """The path and type of each field that holds values of its own."""
    for name, field in mapping.get("properties", {}).items():
        if "properties" in field:
            yield from _fields(field, f"{prefix}{name}.")
        elif field.get("type") != "alias":
            yield prefix + name, field.get("type")
