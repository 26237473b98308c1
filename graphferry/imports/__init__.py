"""Import jobs: files of records, sent to any GraphQL service. The format is gql-bot's."""

from graph_core.mutations.outcome import Fate
from graphferry.imports.events import Failure, ImportReport, Listener, Progress
from graphferry.imports.job import Job, Task, load_job
from graphferry.imports.run import ImportFailedError, run_job
from graphferry.imports.send.client import Service

__all__ = [
    "Failure",
    "Fate",
    "ImportFailedError",
    "ImportReport",
    "Job",
    "Listener",
    "Progress",
    "Service",
    "Task",
    "load_job",
    "run_job",
]
