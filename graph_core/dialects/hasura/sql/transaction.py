"""Runs a write as one transaction, with the triggers of its tables off for just that long.

They are turned off by name. `session_replication_role` would stop the checks of foreign keys too.
No other session ever sees them off, and a crash rolls the change back with the rows.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from graph_core.dialects.hasura.admin_api import AdminApi, json_literal
from graph_core.dialects.hasura.pg_catalog import DELETE, HOOKS, INSERT, ROW
from graph_core.dialects.hasura.sql.input_rows import InputRows
from graph_core.dialects.hasura.tables import HIDDEN_ROWS, Table
from graph_core.errors import ConfigError

_BLOCK = """
declare
  _given json[] := array(select json_array_elements({given}));
  _tables oid[]; _undo text[] := '{{}}'; _found record; _step text;
begin
  _tables := array(
    with recursive parts (part) as (
      select unnest(array[{oids}]::oid[]) union select inhrelid
      from parts join pg_inherits on inhparent = part join pg_class c on c.oid = inhrelid
      where relispartition)
    select part from parts);
  {preparations}
  {statements}
  set constraints all immediate;
  foreach _step in array _undo loop execute _step; end loop;
end;
"""
# A deletion that cascades to no row still sets off the other table's rules and statement triggers.
_TRIGGERS_OFF = """
for _found in select *, format('alter table only %s', relation::regclass) as altering
  from ({hooks}) hooks where relation = any (_tables) and events & {events} <> 0
    or {events} & {delete} <> 0 and events & {row} = 0 and relation in (
      select conrelid from pg_constraint
      where confrelid = any (_tables) and confdeltype in ('c', 'n', 'd'))
  order by 1, 2, 3
loop
  execute format('%s disable %s %I', _found.altering, _found.kind, _found.name);
  _undo := _undo || format('%s enable %s %s %I', _found.altering,
    case _found.state when 'A' then 'always' end, _found.kind, _found.name);
end loop;
"""
# Adding a foreign key again checks every row against it. One that is NOT VALID would not be, so it
# stays in force, with no action.
_DELETE_ACTIONS_OFF = """
for _found in select conrelid::regclass as referrer, conname as name,
    convalidated as is_valid,
    pg_get_constraintdef(oid) as definition, obj_description(oid, 'pg_constraint') as comment
  from pg_constraint k where confrelid = any (_tables) and confdeltype <> 'a'
    and coalesce((to_jsonb(k) ->> 'conparentid')::oid, 0) = 0 order by oid
loop
  execute format('alter table %s drop constraint %I', _found.referrer, _found.name);
  if not _found.is_valid then
    execute format('alter table %s add constraint %I %s', _found.referrer, _found.name,
      regexp_replace(_found.definition, ' ON DELETE (SET )?[A-Z]+( [(][^)]*[)])?', ''));
    _undo := _undo || format('alter table %s drop constraint %I', _found.referrer, _found.name);
  end if;
  _undo := _undo
    || format(
      'alter table %s add constraint %I %s', _found.referrer, _found.name, _found.definition)
    || format('comment on constraint %I on %s is %L', _found.name, _found.referrer, _found.comment);
end loop;
"""


class Transactions:
    """Checks the rights for SQL writes, and runs each write as one transaction."""

    def __init__(self, admin: AdminApi, *, fire_triggers: bool) -> None:
        self.admin, self.fire_triggers = admin, fire_triggers

    def check(self, tables: Iterable[Table], events: int) -> None:
        """Raises ConfigError unless the tables can be changed, and without firing triggers."""
        stuck = []
        for table in tables:
            _check_rights(table, events)
            firing = (t for t in table.catalog.triggers if t.events & events and not t.is_ours)
            if names := dict.fromkeys(trigger.name for trigger in firing):
                stuck.append(f"{', '.join(names)} on {table.name}")
        if stuck and not self.fire_triggers:
            raise ConfigError(
                f"These triggers would fire for the copied rows: {'; '.join(stuck)}. Only a "
                "table's owner can turn them off, so make Hasura's database role the owner. To let "
                "them fire, add --fire-triggers (`fire_triggers: true`)."
            )

    def run(
        self, given: Sequence[InputRows], events: int, statements: str, *, can_shrink: bool = False
    ) -> Any:
        """Runs the statements, which read `given` from `_given` and return JSON in `_result`.

        If `events` has both DELETE and INSERT, they may delete a row and insert it again, so
        nothing cascades.
        """
        tables = [rows.table for rows in given]
        self.check(tables, events)
        preparations = _DELETE_ACTIONS_OFF if events & DELETE and events & INSERT else ""
        if not self.fire_triggers:
            triggers_off = _TRIGGERS_OFF.format(hooks=HOOKS, events=events, delete=DELETE, row=ROW)
            preparations = triggers_off + preparations
        block = _BLOCK.format(
            given=json_literal([rows.json for rows in given]),
            oids=", ".join(str(table.catalog.oid) for table in tables),
            preparations=preparations,
            statements=statements,
        )
        [source] = {table.source for table in tables}
        return self.admin.write(source, block, can_shrink=can_shrink)


def _check_rights(table: Table, events: int) -> None:
    if table.tracked is None:
        raise ConfigError(
            f"{table.name} can only be read. graphferry writes through SQL, which takes "
            "PostgreSQL, and `metadata` in HASURA_GRAPHQL_ENABLED_APIS."
        )
    catalog, deletes, writes = table.catalog, bool(events & DELETE), bool(events & INSERT)
    hiding = [link.name for link in catalog.referrers if deletes and link.hides_rows]
    if hiding or catalog.hides_rows:
        raise ConfigError(HIDDEN_ROWS.format(", ".join(hiding) or table.name))
    lacking = [f"INSERT and UPDATE on {table.name}"] * (writes and not catalog.may_write)
    lacking += [f"DELETE on {table.name}"] * (deletes and not catalog.may_delete)
    sequences = (c.sequence for c in catalog.columns if writes and not c.may_move_sequence)
    if lacking := lacking + [f"SELECT and UPDATE on the sequence {name}" for name in sequences]:
        raise ConfigError(f"Hasura's database role needs {'; '.join(lacking)}. Grant it that.")
