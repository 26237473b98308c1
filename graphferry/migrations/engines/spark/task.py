"""Sends a function to a Spark worker, with the passwords that it holds."""

import pickle
from collections.abc import Callable
from typing import Any

from cryptography.fernet import Fernet
from pyspark import cloudpickle
from pyspark.taskcontext import TaskContext

from graph_core import secrets
from graph_core.errors import GraphferryError
from graphferry.migrations.engines import planning
from graphferry.migrations.platform_api import Batches, RetryableError

KEY_SETTING, KEY = "spark.graphferry.secret", Fernet.generate_key().decode()
"""Spark hands a session's settings to its tasks, and hides those with `secret` in their name."""


class Task:
    """A function for a worker. It is encrypted, since Spark logs the plan of a stopped job."""

    def __init__(self, function: Callable[..., Batches]) -> None:
        pickled = cloudpickle.dumps(function)
        its_secrets = [secret for secret in secrets.hidden() if secret.encode() in pickled]
        self._sealed = Fernet(KEY).encrypt(pickle.dumps((pickled, its_secrets)))

    def __call__(self, *arguments: Any) -> Batches:
        key = TaskContext.get().getLocalProperty(KEY_SETTING)
        pickled, its_secrets = pickle.loads(Fernet(key).decrypt(self._sealed))
        for secret in its_secrets:
            secrets.hide(secret)
        try:
            yield from pickle.loads(pickled)(*arguments)
        except GraphferryError as error:
            kind = RetryableError if isinstance(error, RetryableError) else GraphferryError
            told = planning.TASK_ERROR.format(kind.__name__, secrets.scrub(str(error)))
            raise RuntimeError(told) from None
