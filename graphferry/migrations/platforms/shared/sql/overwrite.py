"""The reasons to refuse an Overwrite, which may change the named table's rows and nothing else."""

from graph_core.errors import GraphferryError

FOREIGN_KEY = "would change or orphan the rows that refer to this table by a foreign key"
TRIGGER = "would fire a trigger on delete, which may change or remove rows of other tables"
HIDDEN_ROWS = "would leave the rows that row-level security hides"
NO_TABLE = "cannot tell what depends on a view or a synonym, so it needs the table's own name"
UNSEEN = (
    "cannot tell whether other tables refer to this one, since the login may not see them. "
    "Grant it {}"
)


class OverwriteError(GraphferryError):
    def __init__(self, reason: str) -> None:
        super().__init__(
            f"Overwrite {reason}. To go ahead as it is, delete the rows in a pre_migrate_command, "
            "and Append."
        )


def refuse_any(*reasons: tuple[object, str]) -> None:
    """Takes pairs of what was found and the reason, and raises for the first that is true."""
    for found, reason in reasons:
        if found:
            raise OverwriteError(reason)
