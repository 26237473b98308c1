from contextlib import closing

import pytest

from tests.support.blog_api import BlogApi


@pytest.fixture
def blog(stack):
    return lambda *args, **options: stack.enter_context(closing(BlogApi(*args, **options)))
