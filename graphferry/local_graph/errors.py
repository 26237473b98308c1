"""The errors that a local graph answers with: GraphQL errors, and HTTP statuses."""

VALIDATION_FAILED = "validation-failed"
PARSE_FAILED = "parse-failed"
DATA_EXCEPTION = "data-exception"
CONSTRAINT_VIOLATION = "constraint-violation"
NOT_SUPPORTED = "not-supported"


class QueryError(Exception):
    """An invalid query or row. As in Hasura, the reply has status 200 and lists it in `errors`."""

    def __init__(self, message: str, code: str = VALIDATION_FAILED, path: str = "") -> None:
        super().__init__(message)
        self.code = code
        self.path = path


class StatusError(Exception):
    """A failure with an HTTP error status, so that no client takes it for an invalid row."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
