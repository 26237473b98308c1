"""A graph copy as the service takes it: some of `graphferry copy`'s flags, and no others."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from destination_graph.config import MASK_KEY_VARIABLE
from graphferry.migrations.syntax import placeholders
from graphferry.migrations.syntax.section import JobSection, Names
from graphferry.runner.address import end_at


def _reference(text: str) -> str:
    if not re.fullmatch(r"\$\{\w+\}", text):
        raise ValueError("expected ${NAME}, for a variable that the service allows")
    return text


Key = Annotated[str, AfterValidator(_reference)]
_KEYS = {"src_api_key": "SRC_API_KEY", "dst_api_key": "DST_API_KEY", "mask_key": MASK_KEY_VARIABLE}


class Flags(JobSection):
    """Each is the flag of that name."""

    models: Names = ()
    exclude_models: Names = ()
    query: str | None = None
    subset: str | None = None
    with_referrers: bool = False
    transform: str | None = None
    mask: str | None = None
    mask_strict: bool = False
    origin: str | None = None
    map_origin: tuple[str, ...] = ()
    keep_origin: tuple[str, ...] = ()
    drop_unknown: bool = False
    skip_invalid: bool = False
    create: bool = False
    verify: bool = False
    allow_empty: bool = False
    mirror: bool = False
    fire_triggers: bool = False
    max_delete: Annotated[int, Field(ge=0)] | None = None
    jobs: Annotated[int, Field(ge=1)] | None = None


class Copy(Flags):
    model_config = ConfigDict(title="Graph copy")

    pipelinename: str
    src: str
    dst: str
    src_api_key: Key | None = None
    dst_api_key: Key | None = None
    mask_key: Key | None = None
    incremental: bool = False
    """Keep state, and copy only what has changed since this pipeline's last run."""
    cronexpression: str = ""
    useremailaddress: Names = ()
    failureemailaddress: Names = ()

    @model_validator(mode="after")
    def _stays_text(self) -> Self:
        if self.src.startswith("-") or self.dst.startswith("-"):
            raise ValueError("src and dst are addresses of graphs, and cannot start with -")
        if any("\0" in word for word in self.arguments(Path())):
            raise ValueError("a value has a NUL character")
        return self

    def check(self) -> None:
        self.keys()
        end_at(self.src, "source", {"api_key": None})
        end_at(self.dst, "destination", {"edition_configs": {"api_key": None}})

    def keys(self) -> dict[str, str]:
        given = {variable: getattr(self, key) for key, variable in _KEYS.items()}
        return {name: placeholders.variable(text[2:-1]) for name, text in given.items() if text}

    def arguments(self, state: Path) -> Iterator[str]:
        yield from (self.src, self.dst)
        if self.incremental:
            yield f"--state={state}"
        for name in Flags.model_fields:
            flag, given = f"--{name.replace('_', '-')}", getattr(self, name)
            for value in given if isinstance(given, tuple) else [given]:
                if value is not None and value is not False:
                    yield flag if value is True else f"{flag}={value}"
