"""Other people's databases, through the command line and with no flag but --mirror."""

import json
import random

from graph_core.dialects.endpoint import Endpoint
from tests.support import pagila
from tests.support.hasura.copying import command
from tests.support.hasura.random_types import VALUES
from tests.support.reference import shared_file

KINDS = {"int4": "smallint", "int8": "bigint", "float4": "real", "bool": "boolean"}
PAGILA_EDITS = """
update film set title = lower(title), special_features = '{{a},{b}}' where film_id % 100 = 0;
update payment set amount = amount + 1 where payment_id % 1000 = 0;
update store set manager_staff_id = -manager_staff_id;
update store set manager_staff_id = 3 + manager_staff_id where store_id in (1, 2);
update store set manager_staff_id = -manager_staff_id where manager_staff_id < 0;
insert into actor (first_name, last_name) values ('New', 'Face')
"""
PAGILA_DELETIONS = """
delete from payment where customer_id = 7
  or rental_id in (select rental_id from rental where customer_id = 7);
create temporary table again as select * from rental where rental_id = 100;
delete from payment where rental_id = 100;
delete from rental where customer_id = 7 or rental_id = 100;
update again set rental_id = 99999;
insert into rental table again;
delete from customer where customer_id = 7
"""


def is_copied_exactly(source, target, restored, edit, delete, dump):
    command("copy", source, target)
    assert dump(target) == dump(source)
    edit()
    assert dump(target) != dump(source)
    command("copy", source, target)
    assert dump(target) == dump(source)
    delete()
    assert dump(target) != dump(source)
    command("copy", source, target, "--mirror")
    assert dump(target) == dump(source)
    command("copy", source, "backup.db")
    command("copy", "backup.db", restored)
    assert dump(restored) == dump(source)


def test_pagila(hasura):
    source, target, restored = (hasura(pagila.schema()) for _ in range(3))
    tables, sequences = pagila.data()
    for statement, lines in tables:
        source.database.load(statement, lines)
    source.database.execute(sequences)
    assert sum(map(len, source.dump().values())) > 45_000

    execute = source.database.execute
    is_copied_exactly(
        source,
        target,
        restored,
        lambda: execute(PAGILA_EDITS),
        lambda: execute(PAGILA_DELETIONS),
        lambda server: server.dump(),
    )
    new_actor = "insert into actor (first_name, last_name) values ('', '') returning actor_id"
    assert restored.database.query(new_actor) == source.database.query(new_actor)


def value_for(rng, column, parents, is_key):
    if parents is not None:
        return rng.choice(parents if is_key and parents else [*parents, None])
    values = VALUES[KINDS.get(column.type, column.type)]
    if not (is_key or column.name == "origin"):
        return rng.choice([*values, *[None] * (not column.required)])
    word = rng.choice(["a", "é", "a\tb"]) + str(rng.randrange(999))
    usual = {"text": word, "jsonb": json.dumps({"category": "Custom", "detail": word})}
    return usual.get(column.type) or rng.choice(values)


def test_community_edition(hasura):
    migrations = sorted(shared_file("data/community-edition").glob("*.sql"))
    schema = ";".join(path.read_text() for path in migrations)
    source, target, restored = (hasura(schema, version=(2, 1)) for _ in range(3))
    database, rng = source.database, random.Random(0)
    described = Endpoint.parse(source.endpoint).open().schema
    assert len(described.models) == 86

    def add_rows():
        for name in described.order:
            table, key = database.tables[name], described.models[name].key
            links = {column: parent for (column,), parent, _ in table.links}
            ids = {c: [i for (i,) in source.rows(parent, "id")] for c, parent in links.items()}
            columns = [
                c for c in table.columns.values() if not c.expression and c.name != "refreshedAt"
            ]
            for _ in range(4):
                row = {c.name: value_for(rng, c, ids.get(c.name), c.name in key) for c in columns}
                database.insert(table, [row], next(iter(table.constraints)))

    def edit():
        add_rows()
        database.execute(
            """update "vcs_User" set name = 'edited'; update "tms_Task" set type = 'null'"""
        )

    def delete():
        parents = {parent for t in database.tables.values() for _, parent, _ in t.links}
        for name in sorted(database.tables.keys() - parents)[:20]:
            database.execute(f'delete from "{name}" where id = (select min(id) from "{name}")')

    def dump(server):
        """`refreshedAt` says when a graph was last given a row, so each graph has its own."""
        with server.database.transaction(force_rollback=True):
            for name in server.database.tables:
                server.database.query(f'update "{name}" set "refreshedAt" = \'epoch\' returning 1')
            return server.dump()

    add_rows()
    assert len(source.dump()) == 86
    is_copied_exactly(source, target, restored, edit, delete, dump)
