"""Chooses a repeatable sample: the rows whose natural keys have the lowest hashes."""

import hashlib
import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from fractions import Fraction

from graph_core import exact_json, scratch
from graph_core.exact_json import JsonObject
from graph_core.model.rows import Key, token
from graph_core.model.schema import Model, Schema
from graph_core.model.values import key_converter

_RANKS = 1 << 63
_SHARE = re.compile(r"([0-9]{0,3}\.?[0-9]{1,9})\s?%")
_COUNT = re.compile(r"([1-9][0-9]{0,17}|[1-9][0-9]{0,2}(?:[,_\s][0-9]{3}){1,5})(?:\s?rows?)?")


@dataclass(frozen=True)
class Sample:
    """A share of a model's rows, or a number of them."""

    share: Fraction = Fraction(1)
    count: int | None = None

    @classmethod
    def parse(cls, text: str) -> "Sample":
        """Reads `10%` or `1000`. Raises ValueError for anything else, such as 0.1."""
        if (found := _SHARE.fullmatch(text)) and 0 < Fraction(found[1]) <= 100:
            return cls(share=Fraction(found[1]) / 100)
        if found := _COUNT.fullmatch(text):
            return cls(count=int(re.sub(r"\D", "", found[1])))
        raise ValueError("a share above 0 and up to 100%, as in 10%, or a number of rows")

    def keys(self, schema: Schema, model: Model, rows: Iterable[JsonObject]) -> Iterator[bytes]:
        """Yields the JSON of each chosen row's key, whatever the order of `rows`."""
        canonical, bound = _canonical(schema, model), int(self.share * _RANKS)
        with closing(scratch.database("create table candidate (rank integer, key blob)")) as db:
            candidates = (
                (rank, exact_json.encode_sorted({name: row[name] for name in model.key}))
                for row in rows
                if (rank := _rank(model, canonical(row))) < bound
            )
            db.executemany("insert into candidate values (?, ?)", candidates)
            lowest = "select key from candidate order by rank limit ?"
            # Keys in order share their first parts, which makes the conditions for them short.
            for (key,) in db.execute(
                f"select key from ({lowest}) order by key", [self.count or -1]
            ):
                yield key


def _rank(model: Model, key: Key) -> int:
    """Changing this would change every user's sample."""
    return int.from_bytes(hashlib.sha256(token(model.name, key)).digest()[:8]) >> 1


def _canonical(schema: Schema, model: Model) -> Callable[[JsonObject], Key]:
    """Returns a function from a row to its key, in the form that is the same in every graph."""
    parts: list[tuple[str, Callable[..., Hashable]]] = [
        (name, _canonical(schema, schema.models[model.references[name].model]))
        if name in model.references
        else (name, key_converter(model.fields[name]))
        for name in model.key
    ]
    return lambda row: tuple(None if row[n] is None else convert(row[n]) for n, convert in parts)
