from contextlib import closing

import pytest

from tests.support.hasura import postgres
from tests.support.hasura.memory import Memory
from tests.support.hasura.server import Hasura


@pytest.fixture(scope="session")
def postgres_folder():
    with postgres.running() as folder:
        yield folder


@pytest.fixture
def in_memory(stack):
    return lambda tables, **options: stack.enter_context(closing(Hasura(Memory(tables), **options)))


@pytest.fixture
def on_postgres(stack, postgres_folder):
    """Takes tables, or the SQL that makes them."""

    def make(tables, **options):
        described = {"setup": tables} if isinstance(tables, str) else {"tables": tables}
        database = stack.enter_context(closing(postgres.Postgres(postgres_folder, **described)))
        return stack.enter_context(closing(Hasura(database, **options)))

    return make


@pytest.fixture(params=["in_memory", pytest.param("on_postgres", marks=pytest.mark.outside)])
def hasura(request):
    """A test that passes both ways also holds the database in memory to the real one."""
    return request.getfixturevalue(request.param)
