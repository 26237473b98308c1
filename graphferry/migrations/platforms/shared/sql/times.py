"""Handles times that hold more than Arrow's do: a UTC offset, or over six fractional digits."""

import re
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from graph_core.errors import GraphferryError
from graphferry.migrations.arrow import values
from graphferry.migrations.platforms.shared.sql.columns import Column

_EXTRA_DIGITS = r"(\.\d{6})(\d+)"
_OFFSET = re.compile(r":[\d.]+([+-][\d:]+)$")
_REGION = r":[\d.]+ ?[A-Za-z][\w/+-]+$"
IN_UTC = r"(Z|[+-]00:?00)$"


@dataclass(frozen=True)
class ExactTime(Column):
    """A time column that is written as ISO 8601 text, to keep offsets and extra digits.

    The text is validated first, so that the server never has to guess its meaning.
    """

    with_offset: str = ""
    """If the column keeps offsets, the expression that reads it with them."""

    @classmethod
    def of(cls, column: Column, platform: str, with_offset: str) -> Self:
        """Converts a column, and notes its SQL type so that a new table can have the same one."""
        noted = replace(column, metadata={f"{platform}.type": column.declared})
        return cls(**vars(noted), with_offset=with_offset)

    def zoned(self) -> Column:
        if not self.with_offset:
            return self
        metadata = {**(self.metadata or {}), values.ZONED: ""}
        return replace(
            self, kind=pa.string(), select=self.with_offset, fallback=None, metadata=metadata
        )

    def fit(self, array: pa.Array) -> pa.Array:
        if not (values.is_text(array.type) or pa.types.is_temporal(array.type)):
            array = self._in_microseconds(array)
        text = values.as_text(array)
        if pc.match_substring_regex(text, _REGION).true_count:
            raise GraphferryError(
                f"The column {self.name} has a time whose zone is a name, and only offsets can be "
                "written. Convert it in the source's query, with AT TIME ZONE."
            )
        if any(pc.any(check(text)).as_py() for check in self.checks):
            raise self.refusal()
        coarse = self._in_microseconds(pc.replace_substring_regex(text, _EXTRA_DIGITS, r"\1"))
        try:
            return pa.array(map(self._formatted, text.to_pylist(), coarse.to_pylist()), pa.string())
        except (OverflowError, ValueError):  # Python's years end at 1 and at 9999.
            raise self.refusal() from None

    def _in_microseconds(self, array: pa.Array) -> pa.Array:
        return Column(self.name, self.declared, self.kind).fit(array)

    def _formatted(self, given: str, moment: datetime | None) -> str | None:
        if moment is None:
            return None
        if self.with_offset and (offset := _OFFSET.search(given)):
            moment = moment.astimezone(datetime.fromisoformat(f"2000-01-01T00{offset[1]}").tzinfo)
        extra = found[2].rstrip("0") if (found := re.search(_EXTRA_DIGITS, given)) else ""
        return re.sub(r"\.\d{6}", rf"\g<0>{extra}", moment.isoformat(timespec="microseconds"))


def offset_error(column: str, to_utc: str) -> GraphferryError:
    """The error for times whose UTC offsets the job would lose."""
    return GraphferryError(
        f"The column {column} has times with an offset from UTC, which this job would lose. In a "
        f"query in table, read it as text to keep the offsets, or as {to_utc} to drop them."
    )
