"""Writes to Snowflake: uploads Parquet files to a staging table, then inserts in one statement."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import model_validator
from snowflake.connector import errors

from graph_core.errors import GraphferryError
from graphferry.migrations import bad_rows
from graphferry.migrations.arrow import casting
from graphferry.migrations.platform_api import Batches, Load, MissingError, Scan
from graphferry.migrations.platforms.shared.save_modes import UpsertDestination
from graphferry.migrations.platforms.shared.sql.changes.merge import Merge
from graphferry.migrations.platforms.shared.sql.changes.statements import STATEMENTS
from graphferry.migrations.platforms.shared.sql.names import quoted
from graphferry.migrations.platforms.snowflake import reading
from graphferry.migrations.platforms.snowflake.account import Account, Session
from graphferry.migrations.platforms.snowflake.columns import Column

FILE_BYTES = 128 << 20
_CANCELLED = 604
_FORMATS = {f"{kind}_INPUT_FORMAT": "AUTO" for kind in ("DATE", "TIME", "TIMESTAMP")}
_PART = r'(?:[\w$]+|"(?:[^"]|"")+")'


class SnowflakeDestination(UpsertDestination, Account):
    """A table in Snowflake."""

    NESTS_AS_JSON = True

    @model_validator(mode="after")
    def _is_a_table(self) -> Self:
        if not re.fullmatch(rf"{_PART}(\.{_PART}){{0,2}}", self.table):
            raise ValueError("table must be a name, in double quotes if it has spaces or signs")
        return self

    def read_back(self) -> Scan:
        return reading.scan(self)

    def holdings(self) -> tuple[list[str], int]:
        with self.session() as session, suppress(MissingError):
            names = [column.name for column in session.columns(self.table)]
            return names, session.run(f"select count(*) from {self.table}").fetchall()[0][0]
        return [], 0

    def load(self, schema: pa.Schema, *, is_distributed: bool) -> Load | None:
        present = {}
        with self.session() as session:
            with suppress(MissingError):
                present = {c.name: Column.described(c) for c in session.columns(self.table)}
            if present and self.skips_existing("table"):
                return None
            for new in map(self._new, self.new_fields(schema, present) if present else ()):
                session.run(f"alter table {self.table} add column {quoted(new.name)} {new.sql}")
                present[new.name] = new
            table = present or {new.name: new for new in map(self._new, schema)}
            columns = [_writable(table[name]) for name in casting.matched(schema.names, table)]
            key = []
            if self.savemode == "Upsert":
                own_key = self._own_key(session) if present and not self.primarykey else []
                key = self.key_among([column.name for column in columns], own_key)
            load = _Staged(self, schema, columns, key, exists=bool(present))
            texts = ", ".join(f"{name} varchar" for name in load.schema.names)
            session.run(f"create transient table {load.staging} ({texts})")
        return load

    def _new(self, field: pa.Field) -> Column:
        is_folded = re.fullmatch(r"[A-Za-z_][A-Za-z_0-9]*", field.name)
        name = field.name.upper() if is_folded and not self.options.keep_column_case else field.name
        return Column.for_type(name, field.type)

    def _own_key(self, session: Session) -> list[str]:
        found = session.run(f"show primary keys in table {self.table}").fetchall()
        return [row[4] for row in found]

    def head(self, columns: list[Column], *, exists: bool) -> str:
        """The start of the statement that fills the table.

        It never uses `create or replace`, which would drop the table's masking and row access
        policies.
        """
        if exists:
            verb = "insert overwrite" if self.savemode == "Overwrite" else "insert"
            return f"{verb} into {self.table} ({', '.join(quoted(c.name) for c in columns)})"
        declared = ", ".join(f"{quoted(c.name)} {c.sql}" for c in columns)
        return f"create table {self.table} ({declared}) as"


def _writable(column: Column) -> Column:
    if not column.is_writable:
        raise GraphferryError(
            f"The column {column.name} is {column.kind}, which cannot be written. "
            "Load text into another table, and convert it in a post command."
        )
    return column


class _Staged(Load):
    """A load through a staging table.

    Each staged row is marked with its attempt, so that the commit can leave out the failed
    attempts.
    """

    def __init__(
        self,
        config: SnowflakeDestination,
        given: pa.Schema,
        columns: list[Column],
        key: list[str],
        *,
        exists: bool,
    ) -> None:
        self._config, self._given, self._columns = config, given, columns
        self._key, self._exists = key, exists
        self.staging = f"GRAPHFERRY_STAGING_{uuid4().hex.upper()}"
        names = [f"C{place}" for place in range(len(columns))]
        self.schema = pa.schema((name, pa.string()) for name in (*names, "ATTEMPT"))

    def write(self, batches: Batches) -> tuple[str, int]:
        attempt = uuid4().hex
        if not (sent := self._upload(batches, attempt)):
            return attempt, 0
        with self._config.session() as session:
            # By default, the text \N would become null.
            files = session.run(
                f"copy into {self.staging} from @%{self.staging}/{attempt}/ "
                "file_format = (type = parquet null_if = ()) match_by_column_name = case_sensitive "
                "on_error = abort_statement purge = true"
            ).fetchall()
        if (loaded := sum(file[3] for file in files if len(file) > 3)) != sent:
            raise GraphferryError(f"Snowflake staged {loaded:,} of {sent:,} rows.")
        return attempt, sent

    def _upload(self, batches: Batches, attempt: str) -> int:
        """Uploads the rows as files. Each gets a new session, since an idle one could time out."""
        sent, rest = 0, bad_rows.converted(batches, partial(self._as_text, attempt))
        for number, first in zip(count(), rest):
            with TemporaryDirectory() as folder:
                path = Path(folder, f"{number}.parquet")
                sent += self._fill(path, chain([first], rest))
                literal, stage = path.as_posix().replace("'", "\\'"), f"@%{self.staging}/{attempt}/"
                with self._config.session() as session:
                    session.run(f"put 'file://{literal}' {stage} auto_compress = false")
        return sent

    def _as_text(self, attempt: str, batch: pa.RecordBatch) -> pa.RecordBatch:
        texts = map(Column.to_text, self._columns, batch.columns, self._given)
        return pa.record_batch([*texts, pa.repeat(attempt, len(batch))], schema=self.schema)

    def _fill(self, path: Path, batches: Batches) -> int:
        rows = 0
        with pq.ParquetWriter(path, self.schema) as writer:
            for batch in batches:
                writer.write_batch(batch)
                rows += len(batch)
                if path.stat().st_size >= FILE_BYTES:
                    break
        return rows

    def commit(self, receipts: Sequence[tuple[str, int]]) -> None:
        attempts = ", ".join(f"'{attempt}'" for attempt, _ in receipts) or "''"
        texts = zip(self._columns, self.schema.names, strict=False)
        casts = ", ".join(f"{c.from_text(f'g.{text}')} as {quoted(c.name)}" for c, text in texts)
        select = f"select {casts} from {self.staging} g where g.ATTEMPT in ({attempts})"
        with self._config.session(**_FORMATS) as session:
            self.in_doubt = sum(rows for _, rows in receipts)
            try:
                self._store(session, select)
            except GraphferryError:
                self.in_doubt = 0
                raise
            except (errors.ProgrammingError, errors.IntegrityError) as refusal:
                self.in_doubt *= refusal.errno == _CANCELLED  # It may have ended just before.
                raise
            self.stored, self.in_doubt = self.in_doubt, 0

    def _store(self, session: Session, select: str) -> None:
        if self._key:  # Snowflake does not enforce keys, so a new table's rows are checked too.
            rows, types = f"({select})", {column.name: column.sql for column in self._columns}
            table = self._config.table if self._exists else rows
            own = STATEMENTS["snowflake"]
            merge = Merge(own, quoted, table, table, rows, types, self._key, is_unique=False)
            if self._exists:
                merge.run(session.run)
                return
            merge.check(session.run)
        session.run(f"{self._config.head(self._columns, exists=self._exists)} {select}")
        if key := ", ".join(map(quoted, self._key)):
            session.run(f"alter table {self._config.table} add primary key ({key})")

    def close(self) -> None:
        with self._config.session() as session:
            session.run(f"drop table if exists {self.staging}")
