"""Import jobs: files of records, sent to any GraphQL service. The format is gql-bot's."""

from graphferry.imports.events import Failure, Fate, Listener, Progress, Summary
from graphferry.imports.job import Job, Task, load_job
from graphferry.imports.run import ImportFailedError, run_job
from graphferry.imports.send.client import Service

__all__ = [
    "Failure",
    "Fate",
    "ImportFailedError",
    "Job",
    "Listener",
    "Progress",
    "Service",
    "Summary",
    "Task",
    "load_job",
    "run_job",
]
