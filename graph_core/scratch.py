"""Temporary SQLite databases, for working data that may not fit in memory."""

import sqlite3


def database(tables: str) -> sqlite3.Connection:
    """Opens a private database in TMPDIR, and runs the script `tables` in it.

    Its file is gone however the process ends. `errors.explain` gives the message for a full disk.
    """
    db = sqlite3.connect("", check_same_thread=False)
    db.executescript(tables)
    return db
