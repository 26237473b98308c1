"""The format of an import job file, and its loader."""

from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from graph_core.config import files, yaml_text
from graph_core.config.base import DESCRIBED, Config, Name
from graph_core.errors import ConfigError, suggestion
from graph_core.mutations.replies import FAILURE_FIELDS

Count = Annotated[int, Field(ge=0)]


class _Section(Config):
    model_config = DESCRIBED | ConfigDict(
        extra="allow", alias_generator=to_camel, coerce_numbers_to_str=True
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        """Refuses a key that looks misspelt, since a job without its `filter` sends every file.

        Other unknown keys are kept, for a listener to read.
        """
        if not isinstance(given, dict):
            return given
        known = {to_camel(name).lower(): to_camel(name) for name in cls.model_fields}
        for key in given:
            close = get_close_matches(key.lower(), known, n=1, cutoff=0.8)
            if close and key not in known.values():
                raise ValueError(f"there is no key {key}. Did you mean {known[close[0]]}?")
        return {key: value for key, value in given.items() if value is not None}


class Options(_Section):
    """Settings for the whole job."""

    concurrency: Annotated[int, Field(ge=1)] = 1
    """How many files are sent at once, across all tasks."""
    status_types: tuple[Name, ...] = (
        "IoRestorecommerceStatusStatus",
        "IoRestorecommerceStatusOperationStatus",
    )
    """The types in a reply whose `code` means failure unless it is 200, 0 or empty."""
    failure_fields: tuple[Name, ...] = FAILURE_FIELDS
    """Globs for the fields in a reply that mean failure unless they are empty. `success` and `ok`
    mean it if they are false."""


class Task(_Section):
    """A set of files, and the mutation that sends their records."""

    name: str = ""
    """What messages and `after` call the task."""
    operation: Literal["sync"] = "sync"
    """Always `sync`. It is accepted because gql-bot's jobs have it."""
    src: str = ""
    """The folder of the files, from the working directory and `base`."""
    filter: Name | tuple[Name, ...] = ()
    """A glob for the files' names, or several. By default, all files that are not hidden."""
    depth: Count = 0
    """How many levels of subfolders are searched. 0 means all."""
    mutation: str = ""
    """The GraphQL to send. Only descriptors that have their own can do without."""
    query_variables: str = ""
    """The field of the mutation's variable that takes the records, if it has several."""
    batch_size: Count = 0
    """Records in a request. 0 means a whole file. A mutation that takes one record gets one."""
    after: Name | tuple[Name, ...] = ()
    """Earlier tasks that must have succeeded before this one starts."""
    idempotent: bool = False
    """The mutation is safe to repeat, so a request that may have run is sent again."""

    @property
    def patterns(self) -> tuple[str, ...]:
        return (self.filter,) if isinstance(self.filter, str) else self.filter

    @property
    def awaited(self) -> tuple[str, ...]:
        return (self.after,) if isinstance(self.after, str) else self.after


class Job(_Section):
    """Files of records, and the mutations that send them to a GraphQL service."""

    model_config = ConfigDict(title="Import job")

    base: str = ""
    """A folder between the working directory and each `src`."""
    options: Options = Options()
    tasks: tuple[Task, ...]

    @model_validator(mode="after")
    def _tasks_can_run(self) -> Self:
        if not self.tasks:
            raise ValueError("tasks is empty. Add at least one task")
        for number, task in enumerate(self.tasks):
            earlier = [other.name for other in self.tasks[:number]]
            for name in task.awaited:
                if name not in earlier:
                    raise ValueError(
                        f"{self.label(number)} is after {name}, but no task above it has that "
                        f"name.{suggestion(name, earlier)}"
                    )
        return self

    def awaited_by(self, number: int) -> list[int]:
        """The numbers of the tasks that this one must wait for."""
        names = self.tasks[number].awaited
        return [n for n, task in enumerate(self.tasks[:number]) if task.name in names]

    def label(self, number: int) -> str:
        return self.tasks[number].name or f"task {number + 1}"


def load_job(path: Path | str) -> Job:
    """Reads and validates a job file: JSON if its name ends in .json, and otherwise YAML."""
    if Path(path).suffix.lower() == ".json":
        given = files.read_json(path)
    else:
        given = yaml_text.parse(files.read_text(path), str(path), merges=True).plain()
    if not isinstance(given, dict):
        raise ConfigError(f"{path} is not an import job: expected an object with `tasks`.")
    return Job.parse(given, str(path))
