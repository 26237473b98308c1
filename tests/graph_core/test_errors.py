"""Errors cross process boundaries, as under multiprocessing or Airflow."""

import pickle

import pytest

from graph_core.errors import ConfigError, TooManyMatchesError
from graph_core.http.attempt import TransientError
from graph_core.http.client import StatusError
from graph_core.http.graphql_client import RefusalError


@pytest.mark.parametrize(
    "error",
    [
        ConfigError("Wrong."),
        TooManyMatchesError(3),
        TransientError("Busy.", retry_after=2),
        StatusError("Not found.", 404, b"{}"),
        RefusalError({"message": "no", "extensions": {"code": "parse-failed"}}),
    ],
)
def test_an_error_is_the_same_after_pickling(error):
    error.report = {"exit_code": 1}
    again = pickle.loads(pickle.dumps(error))
    assert (type(again), str(again), vars(again)) == (type(error), str(error), vars(error))
