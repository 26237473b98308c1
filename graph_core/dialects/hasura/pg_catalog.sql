-- Describes the tracked tables. graph_core/dialects/hasura/pg_catalog.py says what each member means.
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
), bases (type, base, has_size, size, domains) as (
  select oid, oid, false, -1, '{}'::oid[] from pg_type where typtype <> 'd'
  union all select t.oid, base, has_size or typtypmod <> -1, greatest(size, typtypmod), domains || t.oid
  from pg_type t join bases on type = typbasetype

-- Those in which row-level security may hide some row from this role.
), restricted (relation) as (
  select c.oid from pg_class c where relrowsecurity and row_security_active(c.oid) and not coalesce((
    select bool_or(polpermissive and pg_get_expr(polqual, polrelid) = 'true')
      and bool_and(polpermissive)
    from pg_policy where polrelid = c.oid and polcmd in ('*', 'r') and exists (
      select from unnest(polroles) role
      where case when role = 0 then true else pg_has_role(role, 'usage') end)), false)

), foreign_keys as (
  select k.*, coalesce((to_jsonb(k) ->> 'conparentid')::oid, 0) <> 0 as is_inherited,
    array(select attname from unnest(conkey) with ordinality u (number, place)
      join pg_attribute on attrelid = conrelid and attnum = number order by place) as columns,
    array(select attname from unnest(confkey) with ordinality u (number, place)
      join pg_attribute on attrelid = confrelid and attnum = number order by place) as targets
  from pg_constraint k where contype = 'f'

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
  'hides_rows', t.oid in (table restricted),
  'may_write', has_any_column_privilege(t.oid, 'insert') and has_any_column_privilege(t.oid, 'update'),
  'may_delete', has_table_privilege(t.oid, 'delete'),
  'columns', array(
    select json_build_object(
      'name', attname,
      'type', format_type(atttypid, atttypmod),
      'base_type', format_type(base.oid, -1),
      'has_size', atttypmod <> -1 or exists (
        select from bases where type in (atttypid, base.typelem) and has_size),
      'max_length', case when item.typname in ('varchar', 'bpchar') then nullif(greatest(
        atttypmod, (select max(size) from bases where type in (atttypid, base.typelem))), -1) - 4 end,
      'checks', array(
        select pg_get_constraintdef(k.oid) from pg_constraint k where contype = 'c' and (
          conrelid = t.oid and attnum = any (conkey) or contypid = any (array(
            select unnest(domains) from bases where type in (atttypid, base.typelem))))
        order by conname),
      'is_partition_key', (t.relkind = 'p' or t.relispartition) and exists (
        select from pg_depend join pg_attribute p on p.attrelid = objid and p.attnum = objsubid
        join pg_partitioned_table on partrelid = objid and partstrat <> 'h'
        where classid = 'pg_class'::regclass and refobjid = objid and deptype = 'i'
          and p.attname = a.attname and objid in (
            select part from parts where whole = t.oid
            union select ancestor from lineage where descendant = t.oid)),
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
      'sequence', s.oid::regclass::text,
      'may_move_sequence', s.oid is null
        or has_sequence_privilege(s.oid, 'select') and has_sequence_privilege(s.oid, 'update'))
    from pg_attribute a
    join pg_type base on base.oid = (select base from bases where type = atttypid)
    join pg_type item on item.oid = case when base.typcategory = 'A'
      then (select base from bases where type = base.typelem) else base.oid end
    left join pg_collation o on o.oid = attcollation
    left join pg_attrdef d on adrelid = attrelid and adnum = attnum
    cross join lateral (
      select min(seqrelid) from pg_sequence where seqrelid in (
        select refobjid from pg_depend where classid = 'pg_attrdef'::regclass and objid = d.oid
          and refclassid = 'pg_class'::regclass
        union select objid from pg_depend where classid = 'pg_class'::regclass and deptype = 'i'
          and refclassid = 'pg_class'::regclass and refobjid = t.oid and refobjsubid = attnum)
    ) s (oid)
    where attrelid = t.oid and attnum > 0 and not attisdropped order by attnum),
  'key', coalesce((
    select names from pg_index, lateral (
      select array_agg(attname order by place), bool_and(attnotnull)
      from unnest(indkey) with ordinality u (number, place)
      join pg_attribute on attrelid = indrelid and attnum = number where place <= indnkeyatts
    ) columns (names, are_required)
    where indrelid = t.oid and indisunique and indisvalid and are_required
      and indpred is null and indexprs is null
    order by not indisprimary, (
      select conname from pg_constraint where conindid = indexrelid and contype = 'u'
    ), indexrelid::regclass::text limit 1), '{}'),
  'unique', array(
    select to_json(array(
      select attname from pg_attribute where attrelid = indrelid and (
        attnum = any (indkey) or attnum in (
          select refobjsubid from pg_depend where classid = 'pg_class'::regclass
            and objid = indexrelid and refobjid = indrelid))
      order by attnum))
    from pg_index where indrelid = t.oid and indisunique and indisvalid and indpred is null),
  'links', array(
    select json_build_object(
      'columns', columns, 'targets', targets,
      'places', array(select place from parts join tracked on oid = whole where part = confrelid),
      'is_untracked', not exists (
        select from parts join tracked on oid in (whole, part) where confrelid in (whole, part)))
    from foreign_keys where not is_inherited and conrelid in (
      select part from parts where whole = t.oid union select whole from parts where part = t.oid)
    order by conname),
  'referrers', array(
    select json_build_object(
      'table', format('%s.%I', relnamespace::regnamespace, relname),
      'is_partitioned', relkind = 'p', 'columns', columns, 'targets', targets,
      'follows_updates', confupdtype in ('c', 'n', 'd'),
      'hides_rows', conrelid in (table restricted))
    from foreign_keys join pg_class c on c.oid = conrelid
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
