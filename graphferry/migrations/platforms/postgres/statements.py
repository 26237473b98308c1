"""The query that spells a PostgreSQL database's objects as the statements which make them."""

_TYPE = """quote_ident(attname) || ' ' || format_type(atttypid, atttypmod) || (
  select case attcollation when typcollation then '' else ' collate ' || attcollation::regcollation
  end from pg_type where oid = atttypid)"""
_OPTIONS = """format('start %%s increment %%s minvalue %%s maxvalue %%s cache %%s %%s', seqstart,
  seqincrement, seqmin, seqmax, seqcache, case when seqcycle then 'cycle' end)"""

STATEMENTS = f"""
with wanted as (
  select * from unnest(%(classes)s::oid[], %(ids)s::oid[]) with ordinality as w (class, id, place)
), tables as (
  select c.tableoid, c.*, c.oid::regclass as name, (
    select string_agg(inhparent::regclass::text, ', ' order by inhseqno) from pg_inherits
    where inhrelid = c.oid and not relispartition having bool_and(inhparent = any(%(job)s::oid[]))
  ) as parents
  from pg_class c where oid = any(%(new)s::oid[])
), columns as (
  select t.tableoid as class, t.name, a.*, attislocal or parents is null as is_listed,
         pg_get_expr(adbin, adrelid) as expression, parents
  from tables t join pg_attribute a on attrelid = t.oid and attnum > 0 and not attisdropped
  left join pg_attrdef on (adrelid, adnum) = (attrelid, attnum)
), sequences as (
  select 'pg_class'::regclass::oid as class, s.*, seqrelid::regclass as name, deptype,
         c.name as owner, attname, attidentity
  from pg_sequence s
  left join pg_depend on (classid, objid, refclassid) = ('pg_class'::regclass, seqrelid, classid)
  left join columns c on (attrelid, attnum) = (refobjid, refobjsubid)
), made (class, id, stage, finder, name, statement) as (
  select tableoid, oid, 0, 'to_regnamespace', oid::regnamespace::text,
         'create schema ' || oid::regnamespace
  from pg_namespace where nspname is distinct from current_schema()
  union all
  select tableoid, oid, 0, null, null, format('create extension if not exists %%I', extname)
         || case extnamespace::regnamespace::text when quote_ident(current_schema()) then ''
            else ' schema ' || extnamespace::regnamespace end
  from pg_extension
  union all
  select c.tableoid, oid, 0, 'to_regcollation', oid::regcollation::text, format(
         'create collation %%s (provider = %%s, deterministic = %%s, %%s)', oid::regcollation,
         case collprovider when 'i' then 'icu' when 'b' then 'builtin' else 'libc' end,
         collisdeterministic::text, concat_ws(', ',
           'locale = ' || quote_literal(coalesce(j ->> 'colllocale', j ->> 'colliculocale')),
           'lc_collate = ' || quote_literal(collcollate), 'lc_ctype = ' || quote_literal(collctype),
           'rules = ' || quote_literal(j ->> 'collicurules')))
  from pg_collation c, to_jsonb(c) j where oid in (select id from wanted)
  union all
  select t.tableoid, t.oid, 0, 'to_regtype', t.oid::regtype::text, case typtype
    when 'e' then format('create type %%s as enum (%%s)', t.oid::regtype, (
      select string_agg(quote_literal(enumlabel), ', ' order by enumsortorder)
      from pg_enum where enumtypid = t.oid))
    when 'c' then format('create type %%s as (%%s)', t.oid::regtype, (
      select string_agg({_TYPE}, ', ' order by attnum)
      from pg_attribute where attrelid = typrelid and not attisdropped))
    when 'r' then (
      select format('create type %%s as range (%%s)', t.oid::regtype, concat_ws(', ',
        'subtype = ' || rngsubtype::regtype,
        'collation = ' || nullif(rngcollation, 0)::regcollation,
        'subtype_diff = ' || nullif(rngsubdiff::oid, 0)::regproc,
        'multirange_type_name = ' || (to_jsonb(r) ->> 'rngmultitypid')::oid::regtype))
      from pg_range r where rngtypid = t.oid)
    else concat_ws(' ', 'create domain', t.oid::regtype, 'as', format_type(typbasetype, typtypmod),
      (select 'collate ' || t.typcollation::regcollation from pg_type base
       where base.oid = t.typbasetype and base.typcollation != t.typcollation),
      'default ' || pg_get_expr(typdefaultbin, 0), case when typnotnull then 'not null' end,
      (select string_agg(format('constraint %%I %%s', conname, pg_get_constraintdef(oid)), ' '
                         order by conname collate "C")
       from pg_constraint where contypid = t.oid and contype = 'c' and convalidated)) end
  from pg_type t where t.oid in (select id from wanted) and (
    typtype in ('e', 'r', 'd') or typrelid in (select oid from pg_class where relkind = 'c'))
  union all
  select tableoid, oid, 0, 'to_regprocedure', oid::regprocedure::text,
         -- Its name comes with a schema, which is left out where all others leave it out.
         overlay(pg_get_functiondef(oid) placing '' from length('CREATE OR REPLACE FUNCTION ') + 1
           for pg_function_is_visible(oid)::int * length(pronamespace::regnamespace || '.'))
  from pg_proc where prokind = 'f' and oid in (select id from wanted)
  union all
  select class, seqrelid, 0, 'to_regclass', name::text,
         format('create %%s sequence %%s as %%s %%s', (
           select 'unlogged' from pg_class where oid = seqrelid and relpersistence = 'u'),
           name, seqtypid::regtype, {_OPTIONS})
  from sequences where deptype is distinct from 'i' or owner is null
  union all
  select tableoid, oid, 0, null, null, concat_ws(' ', 'create',
    case relpersistence when 'u' then 'unlogged' end, 'table', name, '(', (
      select string_agg(concat_ws(' ', {_TYPE}, case when attnotnull then 'not null' end,
        -- A child may not repeat the expression of its parent's column.
        case when attgenerated != '' and (parents is null or not exists (
          select from pg_inherits join pg_attrdef on adrelid = inhparent
          join pg_attribute above on (above.attrelid, above.attnum) = (adrelid, adnum)
          where inhrelid = t.oid and above.attname = c.attname
            and pg_get_expr(adbin, adrelid) = expression))
        then format('generated always as (%%s) %%s', expression,
                    case attgenerated when 's' then 'stored' end) end), ', ' order by attnum)
      from columns c where attrelid = t.oid and is_listed), ')',
    'inherits (' || parents || ')', 'partition by ' || pg_get_partkeydef(oid), (
      select 'with (' || string_agg(format('%%I = %%L', option_name, option_value), ', ') || ')'
      from pg_options_to_table(reloptions)))
  from tables t
  union all
  select t.tableoid, oid, 1, null, null, format('alter table only %%s attach partition %%s %%s',
         inhparent::regclass, name, pg_get_expr(relpartbound, oid))
  from tables t join pg_inherits on inhrelid = oid where relispartition
  union all
  select class, attrelid, 1, null, null, format('alter table only %%s %%s', name, string_agg(
         format('alter %%I set not null', attname), ', '))
  from columns where attnotnull and not is_listed group by class, attrelid, name
  union all
  select class, attrelid, 2, null, null,
         format('alter table only %%s alter %%I set default %%s', name, attname, expression)
  from columns where expression is not null and attgenerated = ''
  union all
  select class, seqrelid, 2, null, null, case deptype
    when 'a' then format('alter sequence %%s owned by %%s.%%I', name, owner, attname)
    else format('alter table %%s alter %%I add generated %%s as identity (sequence name %%s %%s)',
      owner, attname, case attidentity when 'a' then 'always' else 'by default' end, name,
      {_OPTIONS}) end
  from sequences where owner is not null
  union all
  select c.tableoid, c.oid, case contype when 'f' then 4 else 2 end, null, null,
         format('alter table %%s %%s add constraint %%I %%s',
           case when contype not in ('c', 'f') then 'only' end, name, conname,
           pg_get_constraintdef(c.oid))
  from pg_constraint c join tables t on t.oid = conrelid
  where contype in ('p', 'u', 'x') or contype in ('c', 'f') and conparentid = 0 and (
    conislocal or not relispartition and parents is null)
  union all
  select tableoid, oid, 2, null, null, format('alter domain %%s add constraint %%I %%s',
         contypid::regtype, conname, pg_get_constraintdef(oid))
  from pg_constraint where contypid != 0 and not convalidated
  union all
  select t.tableoid, indexrelid, 2, null, null, replace(pg_get_indexdef(indexrelid),
         format(' %%s.%%I USING ', relnamespace::regnamespace, relname),
         format(' %%s USING ', name))
  from pg_index join tables t on t.oid = indrelid
  where not exists (select from pg_constraint where (conrelid, conindid) = (indrelid, indexrelid)
                    and contype != 'f')
  union all
  select t.tableoid, inhrelid, 3, null, null,
         format('alter index %%s attach partition %%s', inhparent::regclass, inhrelid::regclass)
  from pg_inherits join pg_index on indexrelid = inhrelid join tables t on t.oid = indrelid
  union all
  select tableoid, oid, 5, null, null, format('alter table %%s enable row level security', name)
  from tables where relrowsecurity
  union all
  select tableoid, oid, 5, null, null, format('alter table %%s force row level security', name)
  from tables where relforcerowsecurity
  union all
  select classoid, objoid, 5, null, null, format('comment on %%s %%s is %%L',
         case objsubid when 0 then 'table' else 'column' end,
         concat_ws('.', name, quote_ident(attname)), description)
  from pg_description join tables t on (t.tableoid, t.oid) = (classoid, objoid)
  left join pg_attribute on (attrelid, attnum) = (objoid, objsubid)
)
select class, id, stage, finder, name, statement from made join wanted using (class, id)
order by stage, place
"""
"""Gives the statements for the objects of `classes` and `ids`, in that order within each stage.

`new` are the tables to make, with their partitions, and `job` all that are copied. Stages 0 and 1
come before the rows. `finder` is the function that tells whether the object of `name` exists.
"""
