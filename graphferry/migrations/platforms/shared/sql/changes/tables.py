"""Prepares many tables for an upsert and for new columns, before their transaction begins."""

from collections.abc import Callable, Sequence

from graph_core.errors import GraphferryError
from graphferry.migrations.platforms.shared.save_modes import NO_KEY
from graphferry.migrations.platforms.shared.sql.tables.transaction import Pair
from graphferry.migrations.rows import scan_of


def prepare_changes(pairs: Sequence[Pair], before_adding: Callable[[object], object]) -> None:
    """Refuses what a later run could not keep current, and runs DDL that would commit.

    `before_adding` is given each destination that is about to get a column, which stays if the
    run then fails.
    """
    cursor = pairs[0].source.cursor
    if cursor and not any(pair.source.has_cursor_column() for pair in pairs):
        raise GraphferryError(f"cursor: none of the source's tables has a column {cursor}.")
    for listed, source, destination in pairs:
        destination._source_key = listed.key
        lacks_key = destination.savemode == "Upsert" and not listed.key
        is_written = destination.savemode not in ("Ignore", "ErrorIfExists")
        adds_now = destination.addcolumns and is_written and not destination.HAS_DDL_ROLLBACK
        if not (lacks_key or adds_now):
            continue
        with destination.explaining_errors(), destination.connected() as connection:
            exists = destination.exists(connection, destination.table_name)
            if lacks_key and not exists:
                raise GraphferryError(NO_KEY)
            if adds_now and exists:
                schema = scan_of(source.for_destination(destination, is_transformed=False)).schema
                columns = destination.columns(connection, destination.table_name)
                if destination.new_fields(schema, [column.name for column in columns]):
                    before_adding(destination)
                    destination.add_columns(connection, schema)
