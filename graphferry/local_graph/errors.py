"""The two ways in which the API says no."""

VALIDATION_FAILED = "validation-failed"
PARSE_FAILED = "parse-failed"
DATA_EXCEPTION = "data-exception"
CONSTRAINT_VIOLATION = "constraint-violation"
NOT_SUPPORTED = "not-supported"


class QueryError(Exception):
    """The request's content is at fault. As in Hasura, it is answered with status 200."""

    def __init__(self, message: str, code: str = VALIDATION_FAILED, path: str = "") -> None:
        super().__init__(message)
        self.code = code
        self.path = path


class StatusError(Exception):
    """Answered with an HTTP status, so that no client takes it for the fault of a row."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
