"""The name that the migration tests import."""

from tests.support.hasura.postgres import Postgres as Memory  # noqa: F401
