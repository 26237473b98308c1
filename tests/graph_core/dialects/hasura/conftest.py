from functools import partial
from pathlib import Path

import pytest

from tests.support.hasura.server import serve


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Every test here needs PostgreSQL."""
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.outside)


@pytest.fixture
def hasura(stack):
    return partial(serve, stack)


@pytest.fixture
def pair(hasura):
    """Makes a source and a destination from the SQL for their tables, and for each one's rows."""

    def make(tables, source_rows="", target_rows="", **options):
        return [hasura(f"{tables}; {rows}", **options) for rows in (source_rows, target_rows)]

    return make
