"""Copies generated databases in every way, with PostgreSQL's own text of each table as the judge.

GRAPHFERRY_SCHEMAS=300 runs that many. Every tenth goes through the command line.
"""

import os
from collections import Counter
from pathlib import Path

import pytest

from graph_core.dialects.endpoint import Endpoint
from tests.support.comparing import totals
from tests.support.graphs import encode
from tests.support.hasura.copying import MASK_KEY, command, copy
from tests.support.hasura.random_databases import RandomDatabase

ODD_SETTINGS = (
    "set timezone = 'Asia/Kathmandu'; set datestyle = 'SQL, DMY'; set extra_float_digits = 0;"
    "set intervalstyle = sql_standard"
)
DEFINITIONS = """
select tgrelid::regclass::text, tgname, tgenabled::text from pg_trigger where not tgisinternal
union all select ev_class::regclass::text, rulename, ev_enabled::text from pg_rewrite
union all select conrelid::regclass::text, conname, pg_get_constraintdef(oid) from pg_constraint
order by 1, 2, 3
"""


def server_options(rng):
    return {
        "version": rng.choice([(2, 1), (2, 11), (2, 40)]),
        "renames_all": rng.random() < 0.5,
        "stringifies_numbers": rng.random() < 0.3,
        "shows_internal_errors": rng.random() < 0.5,
        "row_cap": rng.choice([None, 2]),
        "session": rng.choice(["", ODD_SETTINGS]),
    }


def fill(server, statements):
    """Not even the triggers that are always on may fire."""
    server.database.as_superuser(f"""
        set local session_replication_role = replica; set local intervalstyle = postgres;
        create temporary table hooks on commit drop as
          select format('alter table only %s ', tgrelid::regclass) as altering,
            ' trigger ' || tgname as hook, tgenabled as state
          from pg_trigger where tgenabled in ('A', 'R')
          union all select format('alter table %s ', ev_class::regclass), ' rule ' || rulename,
            ev_enabled from pg_rewrite where ev_enabled in ('A', 'R');
        do $$ declare h record; begin
          for h in table hooks loop execute h.altering || 'disable' || h.hook; end loop; end $$;
        {statements};
        do $$ declare h record; begin for h in table hooks loop
          execute h.altering || case h.state when 'A' then 'enable always' else 'enable replica' end
            || h.hook; end loop; end $$""")


def in_process(rng, source, target, *, mirror=False, mask=None):
    settings = {"mask": mask, "mask_key": MASK_KEY} if mask else {}
    sizes = {"page_size": rng.choice([2, 1000]), "batch": rng.choice([1, 3, 1000])}
    reading = {"overwrite": mirror}
    output = copy(source, target, **sizes, reading=reading, **reading, mirror=mirror, **settings)
    assert output.code == 0


def by_command(_, source, target, *, mirror=False, mask=None):
    flags = ["--verify", *["--mirror"] * mirror]
    if mask:
        Path("mask.yaml").write_text(mask)
        flags += ["--mask", "mask.yaml"]
    command("copy", source, target, *flags)


@pytest.mark.parametrize("seed", range(int(os.environ.get("GRAPHFERRY_SCHEMAS", 9))))
def test_a_generated_database_is_copied_exactly(hasura, new_graph, seed):
    made = RandomDatabase(seed)
    rng, run = made.random, by_command if seed % 10 == 9 else in_process
    same = {"is_camel_case": rng.random() < 0.3, "locale": rng.choice(["C", "C.utf8"])}
    source, target, restored = (hasura(made.schema, **server_options(rng) | same) for _ in range(3))
    schema = Endpoint.parse(source.endpoint).open().schema
    backup = "backup.db" if run is by_command else new_graph(schema)
    definitions = target.database.query(DEFINITIONS)

    for mirror in False, False, True:
        fill(source, made.change(deletes=mirror))
        run(rng, source, target, mirror=mirror)
        assert target.dump() == source.dump() != {}
        run(rng, source, backup, mirror=mirror)
    assert totals(source, target) == (0, 0, 0)
    run(rng, backup, restored)
    assert restored.dump() == source.dump()
    assert target.database.query(DEFINITIONS) == definitions

    masked = masked_columns(made)
    camel = (lambda name: name.title().replace("_", "")) if same["is_camel_case"] else str
    mask = {
        camel(table.name): {c[0] + camel(c)[1:]: "hash" for c in masked[table.name] - linked(table)}
        for table in made.tables
        if not table.parent
    }
    run(rng, source, target, mirror=True, mask=encode(mask).decode())
    for table in made.tables:
        kept = ", ".join(sorted(table.types.keys() - masked[table.name])) or "1"
        assert values(target, table, f"row({kept})") == values(source, table, f"row({kept})")
        for column in masked[table.name]:
            hashes = values(target, table, column).keys() - {None}
            assert {len(text) for text in hashes} <= {32}


def linked(table):
    return {column for _, columns in table.links for column in columns}


def masked_columns(made):
    """All the text that can be, and what refers to it. An heir's is masked as its parent's is."""
    texts = ("text", "citext", "text collate caseless")
    return {
        table.name: {
            column
            for column, kind in table.types.items()
            if kind in texts and not column.startswith("col_")
        }
        for table in made.tables
    }


def values(server, table, expression):
    only = "" if table.partitions else "only"
    with server.database.transaction():
        server.database.run_sql(
            "set local datestyle = iso; set local timezone = utc; set local extra_float_digits = 3;"
            "set local intervalstyle = postgres; select 1",
            read_only=True,
        )
        found = server.database.query(f"select ({expression})::text from {only} {table.name}")
    return Counter(text for (text,) in found)
