"""Errors for an Overwrite that could change more than the named table's rows."""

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
    """Overwrite is refused, since it could affect other tables or leave rows behind."""

    def __init__(self, reason: str, *others: str) -> None:
        self.reasons = (reason, *others)
        super().__init__(
            f"Overwrite {reason}. To replace the rows anyway, delete them in a "
            "pre_migrate_command, and use savemode Append."
        )


def refuse_any(*reasons: tuple[object, str]) -> None:
    """Raises OverwriteError for the (condition, reason) pairs whose condition is true."""
    if found := [reason for condition, reason in reasons if condition]:
        raise OverwriteError(*found)
