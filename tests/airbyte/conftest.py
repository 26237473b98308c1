from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import engine as engines
from tests.support.installed import FAKER, PYAIRBYTE, from_pypi


@pytest.fixture(scope="session")
def engine(request):
    with ThreadPoolExecutor(1) as spare_core:
        # Building images keeps one core busy, and any other worker waiting.
        if any(item.path.name == "test_ecosystem.py" for item in request.session.items):
            spare_core.map(from_pypi, (PYAIRBYTE, FAKER))
        with engines.running() as running:
            yield running
