import pytest
from pyspark.errors import PySparkException

from graph_core.errors import GraphferryError
from graphferry.migrations.engines import planning
from graphferry.migrations.platform_api import RetryableError


@pytest.mark.parametrize("kind", [GraphferryError, RetryableError])
def test_the_error_of_a_task_keeps_its_kind_and_its_words(kind):
    text = f"Traceback\nRuntimeError: {planning.TASK_ERROR.format(kind.__name__, 'Busy.')}"
    with pytest.raises(GraphferryError) as raised, planning.explained(is_running=True):
        raise PySparkException(text)
    assert (type(raised.value), str(raised.value)) == (kind, "Busy.")
