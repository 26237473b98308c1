"""Each database's catalog queries, which `catalog` reads alike."""

from typing import NamedTuple


class Queries(NamedTuple):
    columns: str
    """Schema, table, whether that is the default schema, column, NOT NULL, place in the key."""
    references: str
    """For each foreign key: its schema and table, and those that it refers to."""
    others: str
    """Schema and table, or nulls, then the kind and the name, of all that is no table or row."""


POSTGRES_OURS = """
{0}::regnamespace::text !~ '^(pg_|information_schema$|_?timescaledb_)' and not exists (
  select from pg_depend where (classid, objid, deptype) = ({1}.tableoid, {1}.oid, 'e'))
"""
"""Whether an object is a user's, and neither the system's nor an extension's."""
_POSTGRES = Queries(
    f"""
    select nspname as schema_name, relname as table_name, nspname = current_schema(), attname,
           attnotnull, array_position(conkey, attnum)
    from pg_class c join pg_namespace n on n.oid = relnamespace
    join pg_attribute on attrelid = c.oid and attnum > 0 and not attisdropped
    left join pg_constraint on conrelid = c.oid and contype = 'p'
    where relkind in ('r', 'p') and not relispartition
      and {POSTGRES_OURS.format("relnamespace", "c")}
    """,
    """
    select n.nspname, c.relname, pn.nspname, p.relname from pg_constraint
    join pg_class c on c.oid = coalesce(pg_partition_root(conrelid), conrelid)
    join pg_class p on p.oid = coalesce(pg_partition_root(confrelid), confrelid)
    join pg_namespace n on n.oid = c.relnamespace join pg_namespace pn on pn.oid = p.relnamespace
    """,
    f"""
    with parts (class, id, owner) as (
      select tableoid, oid, tgrelid from pg_trigger where not tgisinternal
      union all select tableoid, oid, ev_class from pg_rewrite where ev_type != '1'
      union all select tableoid, oid, polrelid from pg_policy
      union all select tableoid, oid, stxrelid from pg_statistic_ext
      union all select tableoid, oid, adrelid from pg_attrdef
      union all select tableoid, oid, conrelid from pg_constraint
        where contype in ('c', 'f', 'u', 'x') and conrelid != 0
      union all select 'pg_class'::regclass, indexrelid, indrelid from pg_index where not exists (
        select from pg_constraint where conindid = indexrelid and conrelid = indrelid)
      union all select tableoid, oid, null from pg_class c
        where (relkind in ('v', 'm', 'f', 'S') or relkind = 'r' and relnatts = 0)
        and not relispartition and {POSTGRES_OURS.format("relnamespace", "c")}
      union all select tableoid, oid, null from pg_proc p
        where {POSTGRES_OURS.format("pronamespace", "p")} and not exists (
          select from pg_depend where (classid, objid, deptype) = (p.tableoid, p.oid, 'i'))
      union all select tableoid, oid, null from pg_type t
        where (typtype in ('d', 'e', 'r') or typrelid in (
          select oid from pg_class where relkind = 'c'))
        and {POSTGRES_OURS.format("typnamespace", "t")}
      union all select tableoid, oid, null from pg_extension where extname != 'plpgsql'
      union all select tableoid, oid, null from pg_event_trigger
      union all select tableoid, oid, null from pg_publication
    ), named (owner, kind, name) as (
      select owner, type, identity from parts, pg_identify_object(class, id, 0)
      union all select oid, 'grant', 'on ' || oid::regclass from pg_class c where relacl is not null
        or exists (select from pg_attribute where attrelid = c.oid and attacl is not null)
      union all select null, 'large object', 'all' from pg_largeobject_metadata having count(*) > 0)
    select nspname, relname, kind, name from named
    left join pg_class c on c.oid = coalesce(pg_partition_root(owner), owner)
    left join pg_namespace n on n.oid = relnamespace
    """,
)
_SQLITE_TABLES = "pragma_table_list t, {} where t.schema = 'main' and t.type = 'table'"
_SQLITE = Queries(
    f"""
    select 'main' as schema_name, t.name as table_name, 1, c.name, c."notnull", c.pk
    from {_SQLITE_TABLES.format("pragma_table_xinfo(t.name) c")} and t.name not glob 'sqlite_*'
    """,
    f"""
    select 'main', t.name, 'main', p.name
    from {_SQLITE_TABLES.format("pragma_foreign_key_list(t.name) k, sqlite_master p")}
    and p.type = 'table' and p.name = k."table" collate nocase
    """,
    f"""
    select 'main', tbl_name, type, name from sqlite_master where type in ('index', 'trigger')
      and name not in (select i.name from pragma_index_list(tbl_name) i where origin = 'pk')
    union all select null, null, replace(type, 'virtual', 'virtual table'), name
      from pragma_table_list where type in ('view', 'virtual')
    union all select 'main', t.name, 'default value', t.name || '.' || c.name
      from {_SQLITE_TABLES.format("pragma_table_info(t.name) c")} and dflt_value is not null
    union all select 'main', t.name, 'foreign key', t.name || '.' || k."from"
      from {_SQLITE_TABLES.format("pragma_foreign_key_list(t.name) k")}
    union all select 'main', name, 'check', 'on ' || name from sqlite_master
      where type = 'table' and replace(sql, ' ', '') like '%check(%'
    """,
)
_MYSQL = Queries(
    """
    select c.table_schema as schema_name, c.table_name as table_name, c.table_schema = database(),
           c.column_name, is_nullable = 'NO', k.ordinal_position
    from information_schema.columns c
    join information_schema.tables t on t.table_schema = {schema} and table_type != 'VIEW'
      and t.table_name = cast(c.table_name as binary)
    left join information_schema.key_column_usage k on k.table_schema = {schema}
      and k.table_name = cast(c.table_name as binary) and k.column_name = c.column_name
      and constraint_name = 'PRIMARY'
    where c.table_schema = {schema} and table_type != 'SEQUENCE'
    """,
    """
    select table_schema, table_name, referenced_table_schema, referenced_table_name
    from information_schema.key_column_usage where referenced_table_schema = database()
    """,
    """
    select table_schema, table_name, 'index', concat(table_name, '.', index_name)
      from information_schema.statistics where table_schema = database() and index_name != 'PRIMARY'
    union select table_schema, table_name, lower(constraint_type), constraint_name
      from information_schema.table_constraints
      where table_schema = database() and constraint_type in ('FOREIGN KEY', 'CHECK')
    union select table_schema, table_name, 'default value', concat(table_name, '.', column_name)
      from information_schema.columns
      where table_schema = database() and (column_default != 'NULL' or extra != '')
    union select trigger_schema, event_object_table, 'trigger', trigger_name
      from information_schema.triggers where trigger_schema = database()
    union select null, null, lower(table_type), table_name from information_schema.tables
      where table_schema = database() and table_type in ('VIEW', 'SEQUENCE')
    union select table_schema, table_name, 'history log', table_name from information_schema.tables
      where table_schema = database() and table_type = 'SYSTEM VERSIONED'
    union select null, null, lower(routine_type), routine_name from information_schema.routines
      where routine_schema = database()
    """,
)
_MSSQL = Queries(
    """
    select schema_name(t.schema_id) as schema_name, t.name as table_name,
           iif(t.schema_id = schema_id(), 1, 0) as is_default, c.name,
           iif(c.is_nullable = 1, 0, 1) as is_required, k.key_ordinal
    from sys.tables t join sys.columns c on c.object_id = t.object_id
    left join sys.indexes i on i.object_id = t.object_id and i.is_primary_key = 1
    left join sys.index_columns k
      on k.object_id = i.object_id and k.index_id = i.index_id and k.column_id = c.column_id
    where t.is_ms_shipped = 0
    """,
    """
    select object_schema_name(parent_object_id), object_name(parent_object_id),
           object_schema_name(referenced_object_id), object_name(referenced_object_id)
    from sys.foreign_keys
    """,
    """
    select object_schema_name(parent_object_id), object_name(parent_object_id),
           lower(replace(type_desc, '_', ' ')) collate database_default, name
      from sys.objects where is_ms_shipped = 0 and type not in ('U', 'PK')
    union all select object_schema_name(object_id), object_name(object_id), 'index', name
      from sys.indexes where is_primary_key = 0 and name is not null
    """,
)
_ORACLE_SCHEMA = "sys_context('userenv', 'current_schema')"
_ORACLE = Queries(
    """
    select t.owner as schema_name, t.table_name, 1, c.column_name,
           decode(c.nullable, 'N', 1, 0), k.position
    from all_tables t join all_tab_columns c on c.owner = t.owner and c.table_name = t.table_name
    left join all_constraints p
      on p.owner = t.owner and p.table_name = t.table_name and p.constraint_type = 'P'
    left join all_cons_columns k
      on k.owner = p.owner and k.constraint_name = p.constraint_name
      and k.column_name = c.column_name
    where t.owner = {schema} and t.dropped = 'NO' and t.nested = 'NO' and t.secondary = 'N'
    """,
    f"""
    select c.owner, c.table_name, p.owner, p.table_name from all_constraints c
    join all_constraints p on p.owner = c.r_owner and p.constraint_name = c.r_constraint_name
    where p.owner = {_ORACLE_SCHEMA}
    """,
    f"""
    select null, null, lower(object_type), object_name from all_objects
      where owner = {_ORACLE_SCHEMA} and object_type != 'TABLE' and generated = 'N'
    union all select owner, table_name, 'constraint', constraint_name from all_constraints
      where owner = {_ORACLE_SCHEMA} and constraint_type in ('R', 'U')
    """,
)
_TERADATA = Queries(
    """
    select t.DataBaseName as schema_name, t.TableName as table_name, 1 as is_default, c.ColumnName,
           case c.Nullable when 'N' then 1 else 0 end as is_required, k.ColumnPosition
    from DBC.TablesV t
    join DBC.ColumnsV c on c.DatabaseName = t.DataBaseName and c.TableName = t.TableName
    left join DBC.IndicesV k on k.DatabaseName = c.DatabaseName and k.TableName = c.TableName
      and k.ColumnName = c.ColumnName and k.IndexType = 'K'
    where t.DataBaseName = {schema} (not casespecific) and t.TableKind in ('T', 'O')
    """,
    """
    select ChildDB, ChildTable, ParentDB, ParentTable from DBC.All_RI_ChildrenV
    where ParentDB = database (not casespecific)
    """,
    """
    select null, null, 'object', TableName from DBC.TablesV
    where DataBaseName = database (not casespecific) and TableKind not in ('T', 'O')
    """,
)
QUERIES = {
    "postgres": _POSTGRES,
    "sqlite": _SQLITE,
    "mysql": _MYSQL,
    "mssql": _MSSQL,
    "oracle": _ORACLE,
    "teradata": _TERADATA,
}
OWN_SCHEMA = {"mysql": "database()", "oracle": _ORACLE_SCHEMA, "teradata": "database"}
"""Where a schema is a whole database, only one is listed. This fills `{schema}` by default."""
