"""The Airbyte source: plan the reads, scan pages, shape records, checkpoint.

Other packages use only the names in `__all__`.
"""

from source_graphql.config import SourceConfig
from source_graphql.plan import Read, bucket_of, plan_reads
from source_graphql.reading.models import read_whole
from source_graphql.source import discover, read, spec
from source_graphql.state.stored import load_state
from source_graphql.subset.lookups import matching_any
from source_graphql.subset.plan import plan_subset
from source_graphql.totals import expected_rows

__all__ = [
    "Read",
    "SourceConfig",
    "bucket_of",
    "discover",
    "expected_rows",
    "load_state",
    "matching_any",
    "plan_reads",
    "plan_subset",
    "read",
    "read_whole",
    "spec",
]
