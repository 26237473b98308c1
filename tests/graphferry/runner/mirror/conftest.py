from tests.support.mirroring import mirror  # noqa: F401
