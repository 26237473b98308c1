"""Each database's statements for an upsert. `t` is the table, and `s` holds the staged rows.

None uses ON CONFLICT or ON DUPLICATE KEY. The first needs a unique index, and the second would
change a row that matches any unique index, whatever its key.
"""

from typing import NamedTuple

_NO_ROWS = "select {names} from {own_rows} where 1 = 0"
_INSERT = (
    "insert into {table} ({names}) select {staged} from {staging} s "
    "left join {own_rows} t on {match} where t.{first_key} is null"
)
_MERGE = (
    "merge into {table} t using {staging} s on ({match}) when matched then update set {changes} "
    "when not matched then insert ({names}) values ({staged})"
)


class Statements(NamedTuple):
    """Templates, which `Merge` fills in."""

    stage: str = ""
    """Creates the staging table."""
    merge: tuple[str, ...] = (_MERGE,)
    insert: str = _INSERT
    """Takes the place of `merge` if the rows have only key columns."""
    drop: str = "drop table {staging}"
    prefix: str | None = None
    """What starts the staging table's name, if it is not in the table's schema."""
    is_temporary: bool = True
    """Whether the staging table is created and dropped within the transaction."""
    unique_index: str = ""
    """Finds repeated keys among the staged rows, in place of a query."""
    before: tuple[str, ...] = ()
    """These run once the rows are staged."""
    lock: tuple[str, ...] = ()
    """These keep out other writers, where no primary key would notice them."""
    exact: str = "{}"
    """Makes text compare by its characters, and not by its collation."""
    identities: str = ""
    """Given the table's name, lists the identity columns that cannot be updated."""


_OVERRIDING = _INSERT.replace(" select", " overriding system value select")
_POSTGRES = Statements(
    stage=f"create temporary table {{staging}} as {_NO_ROWS}",
    # In one statement, a foreign key is checked only when all rows are there. The count makes the
    # update run first, and free unique values. *<> compares the stored bytes, of any type.
    merge=(
        "with updated as (update {own_rows} t set {changes} from {staging} s where {match} "
        "and row({stored})::record *<> row({staged})::record returning 1) "
        f"{_OVERRIDING} and (select count(*) from updated) >= 0",
    ),
    insert=_OVERRIDING,
    prefix="",
    # It also lets both joins walk the two tables in order, which halves their time.
    unique_index="create unique index on {staging} ({key})",
    before=(
        "set local jit = off",  # Compiling these joins takes longer than it saves.
        "alter table {staging} alter {first_key} set statistics 10",
        "analyze {staging} ({key})",
    ),
    lock=("lock table {own_rows} in share row exclusive mode",),
    exact='{}::text collate "C"',
    identities="select attname from pg_attribute where attrelid = %s::regclass "
    "and attidentity = 'a'",
)
_OR_ABORT = _INSERT.replace("insert", "insert or abort")
_SQLITE = Statements(
    stage=f"create temporary table {{staging}} as {_NO_ROWS}",
    merge=("update or abort {table} as t set {changes} from {staging} s where {match}", _OR_ABORT),
    insert=_OR_ABORT,
    prefix="",
    exact="cast({} as blob)",
)
_MYSQL = Statements(
    stage=f"create temporary table {{staging}} (index ({{key_prefixes}})) {_NO_ROWS}",
    # The staging table's index serves both joins, should the table have none for this key.
    merge=(
        "update {table} t join {staging} s on {match} set {qualified_changes}",
        "delete s from {staging} s join {table} t on {match}",
        "insert into {table} ({names}) select {names} from {staging}",
    ),
    drop="drop temporary table {staging}",
    exact="cast({} as binary)",
)
_MSSQL = Statements(
    stage="create table {staging} ({types})",
    merge=(_MERGE.replace("{table} t", "{table} with (holdlock) as t") + ";",),
    prefix="#",
    exact="cast({} as varbinary(max))",
    identities="select name from sys.identity_columns where object_id = object_id(%s)",
)
_ORACLE = Statements(
    stage=f"create table {{staging}} as {_NO_ROWS}",
    is_temporary=False,
    lock=("lock table {table} in exclusive mode",),
    exact="utl_raw.cast_to_raw({})",
)
_TERADATA = Statements(
    stage=f"create multiset table {{staging}} as ({_NO_ROWS}) with no data no primary index",
    # Its MERGE works only by the primary index.
    merge=("update t from {table} t, {staging} s set {changes} where {match}", _INSERT),
    is_temporary=False,
    exact="(({} || '.') (casespecific))",
)
STATEMENTS = {
    "postgres": _POSTGRES,
    "sqlite": _SQLITE,
    "mysql": _MYSQL,
    "mssql": _MSSQL,
    "oracle": _ORACLE,
    "teradata": _TERADATA,
    "snowflake": Statements(exact="hex_encode({})"),
}
