"""What our connectors tell our runner: counts, last writes, rejected rows and examples.

A `Progress` travels as extra members of a DEBUG log message, which other Airbyte hosts ignore.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import msgspec

from graph_core.exact_json import JsonObject

MAX_REJECTIONS = 10
"""How many rejected rows of a run are explained in its log and its report."""


@dataclass(frozen=True)
class LastWrite:
    """The origin and the server's time of a model's latest write. A plain model has neither.

    Before a run resumes, it checks by these that the earlier run's rows are still there.
    """

    origin: str | None = None
    stamp: str | None = None


class Progress(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a connector has done since its previous such message."""

    counts: Mapping[str, Mapping[str, int]] = {}
    """Rows by outcome and model, as in `{"written": {"vcs_User": 5}}`."""
    last_writes: Mapping[str, LastWrite | None] = msgspec.field(default={}, name="witnesses")
    """By model. None withdraws the earlier one, because a deletion may have removed its row."""
    dropped_fields: Mapping[str, int] = {}
    """Values that were left out because the destination lacks their `model.field`."""
    masked: Mapping[str, int] = {}
    """How many values each rule of the mask has changed."""
    originals: Mapping[str, int] | None = None
    """How many stored rows still hold an unmasked value, by field. None if nobody looked."""
    rejects_file: str | None = None
    """Where rejected rows have been saved."""
    rejections: Sequence[str] = ()
    """Why rows were rejected, for the first few of a run."""
    example: JsonObject | None = None
    """In a dry run, a record `before` and `after` the transform."""
    expected: Mapping[str, int] | None = None
    """All the rows that the source will give, by model, where it knows that beforehand."""
    due: Sequence[str] | None = None
    """The models that have rows to read. Only those are worth counting."""

    @classmethod
    def from_message(cls, message: JsonObject) -> Self:
        """Reads the progress in a message. It is empty if the message has none of ours."""
        try:
            return msgspec.convert(message, cls)
        except msgspec.ValidationError:  # Someone else's connector may use the same names.
            return cls()


OnProgress = Callable[[Progress], None]
