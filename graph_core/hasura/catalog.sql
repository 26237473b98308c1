-- Describes the tracked tables. graph_core/hasura/catalog.py says what each member means.
-- Through to_jsonb, a column that an older PostgreSQL lacks is null instead of an error.
with recursive tracked as (
  select c.oid, c.relkind, c.relispartition, given.place - 1 as place
  from json_array_elements(:tables::json) with ordinality given (name, place)
  join pg_namespace n on n.nspname = given.name ->> 0
  join pg_class c on c.relnamespace = n.oid and c.relname = given.name ->> 1

), lineage (ancestor, descendant, is_partition) as (
  select inhparent, inhrelid, relispartition from pg_inherits join pg_class c on c.oid = inhrelid
  union select inhparent, descendant, is_partition
  from lineage join pg_inherits on inhrelid = ancestor

-- Each tracked table with the tables that store its rows: itself and its partitions.
), parts (whole, part) as (
  select oid, oid from tracked
  union all select ancestor, descendant from lineage where is_partition

-- Each type that is no domain, under its own name and those of its domains.
), bases (type, base) as (
  select oid, oid from pg_type where typtype <> 'd'
  union all select t.oid, base from pg_type t join bases on type = typbasetype

), constraints as (
  select k.*, coalesce((to_jsonb(k) ->> 'conparentid')::oid, 0) <> 0 as is_inherited,
    array(select attname from unnest(conkey) with ordinality u (number, place)
      join pg_attribute on attrelid = conrelid and attnum = number order by place) as columns,
    array(select attname from unnest(confkey) with ordinality u (number, place)
      join pg_attribute on attrelid = confrelid and attnum = number order by place) as targets
  from pg_constraint k where contype in ('p', 'u', 'f')

), hooks as (:hooks)

select coalesce(json_agg(json_build_object(
  'place', t.place,
  'oid', t.oid::bigint,
  'kind', t.relkind,
  'is_partition', t.relispartition,
  'ancestors', array(
    select place from lineage join tracked on oid = ancestor where descendant = t.oid order by 1),
  'untracked_descendants', array(
    select descendant::regclass::text from lineage join pg_class c on c.oid = descendant
    where ancestor = t.oid and relkind <> 'p' and descendant not in (select oid from tracked)
    order by 1),
  'has_descendants', exists (select from lineage where ancestor = t.oid),
  'columns', array(
    select json_build_object(
      'name', attname,
      'type', format_type(atttypid, atttypmod),
      'base_type', format_type(base.oid, -1),
      'type_name', item.typname,
      'type_schema', item.typnamespace::regnamespace::text,
      'is_array', base.typcategory = 'A',
      'is_enum', item.typtype = 'e',
      'is_identity', attidentity = 'a',
      'folding', case
        when item.typname = 'citext' or to_jsonb(o) ->> 'collisdeterministic' = 'false'
          then case when item.typname = 'citext' and lower('É') = 'É' then 'ascii' else 'case' end
        when item.typname = 'bpchar' then 'spaces'
        when item.typname = 'interval' then 'units' else '' end,
      'expression', case when to_jsonb(a) ->> 'attgenerated' <> ''
        then pg_get_expr(adbin, adrelid) end,
      'sequence', (
        select min(seqrelid::regclass::text) from pg_sequence where seqrelid in (
          select refobjid from pg_depend where classid = 'pg_attrdef'::regclass and objid = d.oid
            and refclassid = 'pg_class'::regclass
          union select objid from pg_depend where classid = 'pg_class'::regclass and deptype = 'i'
            and refclassid = 'pg_class'::regclass and refobjid = t.oid and refobjsubid = attnum)))
    from pg_attribute a
    join pg_type base on base.oid = (select base from bases where type = atttypid)
    join pg_type item on item.oid = case when base.typcategory = 'A'
      then (select base from bases where type = base.typelem) else base.oid end
    left join pg_collation o on o.oid = attcollation
    left join pg_attrdef d on adrelid = attrelid and adnum = attnum
    where attrelid = t.oid and attnum > 0 and not attisdropped order by attnum),
  'key', coalesce((
    select columns from constraints
    where conrelid = t.oid and contype <> 'f' and not exists (
      select from pg_attribute where attrelid = t.oid and attnum = any (conkey) and not attnotnull)
    order by contype, conname limit 1), '{}'),
  'links', array(
    select json_build_object('columns', columns, 'targets', targets, 'places', array(
      select place from parts join tracked on oid = whole where part = confrelid))
    from constraints where contype = 'f' and not is_inherited and conrelid in (
      select part from parts where whole = t.oid union select whole from parts where part = t.oid)
    order by conname),
  'referrers', array(
    select json_build_object(
      'table', conrelid::regclass::text, 'is_partitioned', relkind = 'p',
      'columns', columns, 'targets', targets, 'follows_updates', confupdtype in ('c', 'n', 'd'))
    from constraints join pg_class c on c.oid = conrelid
    where not is_inherited and confrelid in (
      select part from parts where whole = t.oid union select whole from parts where part = t.oid)
    order by conname),
  'triggers', array(
    select json_build_object(
      'name', name, 'events', events, 'is_ours', pg_has_role(relowner, 'usage'))
    from hooks join parts on part = relation join pg_class c on c.oid = relation
    where whole = t.oid order by name)
)), '[]') as catalog
from tracked t
