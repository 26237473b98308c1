"""Opens a run's journal, settles what earlier runs left in doubt, and explains it on a failure."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager

from destination_graph.config import DestinationConfig
from destination_graph.mutate.journal import Journal
from destination_graph.mutate.target import MutationTarget
from graph_core.errors import ConfigError, GraphferryError

log = logging.getLogger(__name__)

_MAX_LISTED = 50


def require_journal(config: DestinationConfig) -> str | None:
    """The journal's file. None for a run that needs none."""
    if config.idempotent or config.dry_run:
        return None
    if not config.journal_file:
        raise ConfigError(
            "After a failure, the next run would send rows a second time. If the mutation is safe "
            "to repeat, set idempotent. If not, set journal_file to a file that outlasts this run."
        )
    return config.journal_file


@contextmanager
def open_journal(config: DestinationConfig, target: MutationTarget) -> Iterator[Journal | None]:
    """Raises ConfigError if it is not safe to go on from what the journal lists."""
    if not (name := require_journal(config)):
        yield None
        return
    with closing(Journal(name)) as journal:
        _settle(journal, config, target)
        journal.begin()
        try:
            yield journal
        except GraphferryError as error:
            notes = [str(error), _describe_doubts(journal)]
            if confirmed := journal.confirmed():
                notes.append(
                    f"The next run leaves out the {_rows(confirmed)} that the API has confirmed. "
                    f"To send all again, delete {journal.path}."
                )
            error.args = ("\n".join(filter(None, notes)),)
            raise


def _settle(journal: Journal, config: DestinationConfig, target: MutationTarget) -> None:
    for model in journal.readable():
        if target.shows_rows(model) is False:
            raise ConfigError(
                f"{journal.path} lists rows of {model} as sent, and the API now has none. To send "
                "all again, delete that file."
            )
    if in_doubt := journal.in_doubt():
        if config.unknown == "stop":
            raise ConfigError(f"An earlier run did not finish. {_describe_doubts(journal)}")
        journal.settle(in_doubt, has_run=config.unknown == "skip")
        action = "Leaving out" if config.unknown == "skip" else "Sending again"
        log.warning("%s the %s in doubt.", action, _rows(len(in_doubt)))
    if confirmed := journal.confirmed():
        log.info("Leaving out the %s that %s lists as sent.", _rows(confirmed), journal.path)


def _describe_doubts(journal: Journal) -> str:
    """Names the rows in doubt and says what to do. Empty if there are none."""
    if not (rows := sorted(journal.in_doubt().values())):
        return ""
    more = len(rows) - _MAX_LISTED
    return (
        "These rows may or may not have been written:\n"
        + "".join(f"  {row}\n" for row in rows[:_MAX_LISTED])
        + f"  and {more:,} more, under `doubt` in the SQLite file {journal.path}\n" * (more > 0)
        + "Look for them in the API. Then run again with --unknown skip if all are there, or with "
        "--unknown resend if none is. If the mutation is safe to repeat, add --idempotent."
    )


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"
