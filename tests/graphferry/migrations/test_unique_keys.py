import pyarrow as pa
import pytest

from graph_core.errors import GraphferryError
from graphferry.migrations.unique_keys import KeyedLoad


class ByName(KeyedLoad):
    key = "name"

    def keys(self, batch):
        return [name.encode() for name in batch["name"].to_pylist()]

    def write(self, batches):
        for batch in self.distinct(batches):
            self.stored += len(batch)


def batches(*names):
    return [pa.record_batch({"name": list(letters)}) for letters in names]


def test_distinct_keys_pass():
    load = ByName()
    load.write(batches("abc", "ABC"))
    assert load.stored == 6


@pytest.mark.parametrize("last", ["dd", "da"])
def test_the_batch_that_repeats_a_key_is_not_written(last):
    load = ByName()
    with pytest.raises(GraphferryError, match="Two rows have the same name"):
        load.write(batches("abc", last))
    assert load.stored == 3
