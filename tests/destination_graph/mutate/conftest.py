from contextlib import closing
from types import SimpleNamespace

import pytest

from tests.support.pet_service import ADD_ONE, PetService
from tests.support.programs import write


class Api(PetService):
    def write(self, *rows, mutation=ADD_ONE, endpoint=None, **settings):
        """Runs the destination on pets' names, records' data or Airbyte messages."""
        records = ({"Pet": {"name": row}} if type(row) is str else row for row in rows)
        graph = SimpleNamespace(endpoint={"graphql_url": self.url})
        settings = {"journal_file": "sent", "mutation_model": "Pet"} | settings
        return write(graph, *records, mutation=mutation, endpoint=endpoint, **settings)

    def run_then_cut(self, request):
        self.execute(request)


@pytest.fixture
def api(stack, waits):
    return stack.enter_context(closing(Api()))
