"""The body of a request for a graph copy: the options of `graphferry.copy`, and a schedule."""

from pathlib import Path
from typing import Annotated, ClassVar, Self

from pydantic import AfterValidator, ConfigDict, model_validator
from pydantic.json_schema import SkipJsonSchema

from destination_graph import MASK_KEY_VARIABLE
from graph_core.config import variables
from graph_core.exact_json import JsonObject
from graphferry.migrations.syntax import placeholders
from graphferry.migrations.syntax.section import JobSection, Names, leaves
from graphferry.runner.address import end_at
from graphferry.runner.options import CopyOptions


def _variable(text: str) -> str:
    if not (variables.PATTERN.fullmatch(text) and variables.names_in(text)):
        raise ValueError("expected ${NAME}, for a variable that the service allows")
    return text


Variable = Annotated[str, AfterValidator(_variable)]
_KEYS = {"src_api_key": "SRC_API_KEY", "dst_api_key": "DST_API_KEY", "mask_key": MASK_KEY_VARIABLE}
_MAY_HOLD_SECRETS = ("src_config", "dst_config", "master")
"""`${NAME}` is filled in here, since a request cannot hold the secret itself."""


class CopyRequest(JobSection, CopyOptions):
    """A graph copy, to run now or on a schedule."""

    model_config = ConfigDict(title="Graph copy")
    REFUSED: ClassVar = {
        "report": "the service keeps each run's report, at /api/v1/runs/ID",
        "state": "set incremental, and the service keeps the state",
    }

    pipelinename: str
    src: str
    dst: str
    src_api_key: Variable | None = None  # type: ignore[assignment]
    dst_api_key: Variable | None = None  # type: ignore[assignment]
    mask_key: Variable | None = None  # type: ignore[assignment]
    report: SkipJsonSchema[None] = None
    state: SkipJsonSchema[None] = None
    incremental: bool = False
    """Keep state, and copy only what has changed since this pipeline's last run."""
    cronexpression: str = ""
    useremailaddress: Names = ()
    failureemailaddress: Names = ()

    @model_validator(mode="after")
    def _is_plain_text(self) -> Self:
        if self.src.startswith("-") or self.dst.startswith("-"):
            raise ValueError("src and dst are addresses of graphs, and cannot start with -")
        if any("\0" in f"{''.join(path)}{value}" for path, value in leaves(self.model_dump())):
            raise ValueError("a value has a NUL character")
        return self

    def check(self) -> None:
        """Raises ConfigError for an invalid address, or a variable that is not allowed or set."""
        self.keys()
        self.arguments(Path())
        end_at(self.src, "source", {"api_key": None})
        end_at(self.dst, "destination", {"edition_configs": {"api_key": None}})

    def keys(self) -> dict[str, str]:
        """Gives the API keys and the mask's key, under the variables that a copy reads."""
        given = {variable: getattr(self, key) for key, variable in _KEYS.items()}
        return {name: placeholders.fill_variables(text) for name, text in given.items() if text}

    def arguments(self, state: Path) -> JsonObject:
        """Gives the arguments of `graphferry.copy`, without the keys."""
        names = {"src", "dst", *CopyOptions.model_fields} - _KEYS.keys()
        given = self.model_dump(mode="json", include=names, exclude_unset=True)
        for name in given.keys() & _MAY_HOLD_SECRETS:
            given[name] = placeholders.fill_all(getattr(self, name), {"$": placeholders.variable})
        return given | {"state": str(state)} if self.incremental else given
