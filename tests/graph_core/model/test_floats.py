"""Numbers for a server's 32-bit Float."""

import random
from contextlib import suppress
from decimal import Decimal

import pytest

from graph_core.errors import GraphferryError
from graph_core.model.floats import single
from tests.support.programs import write
from tests.support.proxy import Reply
from tests.support.schema import model, schema_of

THIRD = Decimal("0.3333333333333333")


def task(points):
    return {"tms_Task": {"source": "Jira", "uid": "T", "points": points}}


def test_a_server_gets_no_number_that_it_would_round_and_a_file_takes_any(new_graph, proxy_to):
    file = new_graph(
        schema_of(model("tms_Task", "source uid", source="String", uid="String", points="Float"))
    )
    server = proxy_to(file)
    server.on("/users/me", Reply(200, {"tenantId": "acme"}))
    with pytest.raises(GraphferryError, match=r"points: the server keeps a 32-bit float"):
        write(server.graph, task(THIRD))
    write(server.graph, task(Decimal("0.1")))
    assert file.column("tms_Task", "points") == [Decimal("0.1")]
    write(file, task(THIRD))
    assert file.column("tms_Task", "points") == [THIRD]


@pytest.mark.outside
def test_a_number_is_taken_if_postgresql_gives_it_back(reference):
    graph, chance = reference.graph(), random.Random(1)
    digits = (chance.randrange(10 ** chance.randint(1, 12)) for _ in range(500))
    numbers = [Decimal(number).scaleb(chance.randint(-12, 3)) for number in digits]
    listed = ", ".join(f"({number})" for number in numbers)
    held = reference.sql(graph, f"select n::real::text as text from (values {listed}) as given(n)")
    taken = set()
    for number in numbers:
        with suppress(ValueError):
            single(number)
            taken.add(number)
    same = {n for n, row in zip(numbers, held, strict=True) if Decimal(row["text"]) == n}
    assert same <= taken
    # The others are floats that PostgreSQL prints with fewer digits, or with other last ones.
    assert all(len(number.normalize().as_tuple().digits) > 7 for number in taken - same)
    assert 100 < len(taken) < 400
    with pytest.raises(GraphferryError, match="32-bit"):
        write(graph, task(THIRD))
