"""Notices that a spreadsheet has changed a whole column of an exported CSV, unasked.

No cell shows that `7` was once `007`. But the export has counted the cells that are at risk, and a
spreadsheet spares none of them.
"""

from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from graph_core.errors import GraphferryError
from graphferry.files.folder import Listed

_AT_RISK = r"^-?0\d+$|^-?[0.,]*[1-9]([.,]?\d){14}[\d.,]*[1-9]\d*$"
"""Digits with a zero in front, and numbers with more than the 15 digits that it keeps."""


class FragileCells:
    """Counts, by column, the cells that a spreadsheet would change."""

    def __init__(self) -> None:
        self.numbers, self.empty_texts = Counter[str](), Counter[str]()

    def add(self, batch: pa.RecordBatch) -> None:
        for name, column in zip(batch.schema.names, batch.columns, strict=True):
            self.numbers[name] += pc.match_substring_regex(column, _AT_RISK).true_count
            self.empty_texts[name] += pc.equal(column, "").true_count

    def check_against(self, exported: Listed, rows: int) -> None:
        """Compares a file of so many rows with its export. Deleting rows is not damage."""

        def lost(before: dict[str, int], now: Counter[str]) -> list[str]:
            gone = (name for name, count in now.items() if not count and name in before)
            return [name for name in gone if before[name] > exported.rows - rows]

        if names := lost(exported.long_or_padded, self.numbers):
            raise GraphferryError(
                f"As exported, the column {names[0]} had numbers with a zero in front or over 15 "
                "digits, and now it has none. A spreadsheet changes those unless it opens the "
                "column as text. If the change is meant, give --raw-csv."
            )
        if names := lost(exported.empty_texts, self.empty_texts):
            raise GraphferryError(
                f"As exported, the column {names[0]} had empty text, and now it has none. A "
                "spreadsheet saves that as a blank, which is null. To load it so, give --raw-csv."
            )
