"""Reads a model back in the columns that were written to it, for verification."""

from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from graph_core.model.schema import IS_PHANTOM, ORIGIN
from graphferry.migrations.arrow import casting
from graphferry.migrations.platform_api import Batches, Partition, Scan
from graphferry.migrations.platforms.graph.address import GraphAddress
from graphferry.migrations.platforms.graph.reading import GraphSource
from graphferry.migrations.platforms.graph.shapes import Path


class _Stored(GraphSource):
    SIDE = "destination"  # The source's key is not for this server.


@dataclass(frozen=True)
class WrittenColumns:
    """How a migration's columns were written to a model, which is needed to read them back."""

    columns: dict[Path, str]
    key: tuple[str, ...]
    origin: str
    """The origin that was given to rows without one."""

    def scan(self, destination: GraphAddress) -> Scan:
        settings = destination.model_dump(include=set(GraphAddress.model_fields))
        scan = _Stored.model_validate(settings).scan()
        schema = self._picked(casting.from_documents([], scan.schema)).schema
        return Scan(schema, [partial(self._batches, partition) for partition in scan.partitions])

    def _batches(self, partition: Partition) -> Batches:
        for batch in partition():
            yield from map(self._picked, self._as_given(batch))

    def _as_given(self, stored: pa.RecordBatch) -> list[pa.RecordBatch]:
        """Lists the forms in which the stored rows may have been given.

        An input row may have had nulls for the defaults, or have been a phantom with the same key.
        """
        forms, names = [stored], stored.schema.names
        if IS_PHANTOM not in names:
            return forms
        for name, default in ((ORIGIN, self.origin), (IS_PHANTOM, False)):
            if (name,) in self.columns:
                forms += [_blanked(f.filter(pc.equal(f[name], default)), {name}) for f in forms]
        if (IS_PHANTOM,) in self.columns:
            keys = _blanked(stored, set(names) - {*self.key})
            flags = pa.repeat(True, len(keys))
            forms.append(keys.set_column(names.index(IS_PHANTOM), IS_PHANTOM, flags))
        return forms

    def _picked(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        columns = {
            name: pc.struct_field(batch[field], inner) if inner else batch[field]
            for (field, *inner), name in self.columns.items()
        }
        return pa.record_batch(columns)


def _blanked(batch: pa.RecordBatch, names: set[str]) -> pa.RecordBatch:
    nulls = partial(pa.nulls, len(batch))
    columns = [nulls(f.type) if f.name in names else batch[f.name] for f in batch.schema]
    return pa.record_batch(columns, schema=batch.schema)
