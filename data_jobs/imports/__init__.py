"""Import jobs: files of records, sent to any GraphQL service. The format is gql-bot's."""

from data_jobs.imports.events import Failure, Fate, Listener, Progress, Summary
from data_jobs.imports.job import Job, Task, load_job
from data_jobs.imports.run import ImportFailedError, run_job
from data_jobs.imports.service import Service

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
