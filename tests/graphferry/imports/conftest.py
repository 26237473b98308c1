from contextlib import closing

import pytest

from graph_core import secrets
from tests.support.pet_service import PetService


@pytest.fixture
def pets(stack, monkeypatch):
    monkeypatch.setattr(secrets, "_known", set())
    return stack.enter_context(closing(PetService()))
