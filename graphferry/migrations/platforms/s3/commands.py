"""The pre and post commands of S3, which delete or copy objects."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, model_validator

from graph_core.errors import GraphferryError
from graphferry.migrations.credentials.s3 import plain_path
from graphferry.migrations.platforms.s3.store import S3Store
from graphferry.migrations.platforms.shared.files import commit_log, listing
from graphferry.migrations.platforms.shared.files.store import below, is_hidden, is_within
from graphferry.migrations.syntax.section import JobSection, any_case

S3Path = Annotated[str, AfterValidator(plain_path)]


class Command(JobSection):
    """A command that deletes or copies an object or a folder."""

    operation: Annotated[Literal["copy", "delete"], any_case("copy", "delete")]
    s3path: S3Path = ""
    """The object or folder to delete."""
    sources3path: S3Path = ""
    """The object or folder to copy."""
    destinations3path: S3Path = ""
    """The folder to copy into."""
    overwrite: bool = False
    """Let a copy replace objects. Otherwise such a copy fails before it starts."""
    removesource: bool = False
    """Delete what was copied, once all of it has arrived."""
    partitioned: bool = False
    """Each first-level folder of the source replaces the whole folder of its name."""
    s3region: str = ""

    @model_validator(mode="after")
    def _has_its_paths(self) -> Self:
        given = tuple(map(bool, (self.s3path, self.sources3path, self.destinations3path)))
        if self.operation == "delete" and given != (True, False, False):
            raise ValueError("delete takes s3path, and no other path")
        if self.operation == "copy" and given != (False, True, True):
            raise ValueError("copy takes sources3path and destinations3path, and no s3path")
        return self

    def run(self, store: S3Store) -> None:
        store = replace(store, region=self.s3region or store.region)
        is_removing = self.operation == "delete" or self.removesource
        if is_removing and store.is_protected(path := self.s3path or self.sources3path):
            raise GraphferryError(
                f"{path} is a whole bucket, which is never emptied. Name a folder."
            )
        if self.operation == "copy":
            self._copy(store, self.sources3path, self.destinations3path)
            return
        if re.search(r"[*?]", self.s3path):
            raise GraphferryError("delete takes an object or a folder, and no pattern.")
        paths = [self.s3path, *(entry.path for entry in store.objects(self.s3path))]
        # A plan goes last, since without it the files that it disowns would count.
        store.remove(path for path in paths if commit_log.PREFIX not in path)
        store.remove(path for path in paths if commit_log.PREFIX in path)

    def _copy(self, store: S3Store, source: str, destination: str) -> None:
        if is_within(destination, source):
            raise GraphferryError(f"{source} cannot be copied onto itself, or into itself.")
        commit_log.recover(store, destination)
        if self.removesource:
            commit_log.recover(store, source)
        entries = [e for e in listing.entries_in(store, source) if commit_log.PREFIX not in e.name]
        names = {entry.path: below(source, entry.path) for entry in entries}
        if not names and (entry := store.find(source)):
            names = {source: entry.name}
        if not names:
            raise GraphferryError(f"There is nothing at {source} to copy.")
        targets = [f"{destination}/{name}" for name in names.values()]
        old = {entry.path for entry in store.walk(destination)}
        replaced = old.intersection(targets)
        if self.partitioned:
            tops = {name.split("/")[0] for name in names.values() if not is_hidden(name)}
            replaced |= {path for path in old if below(destination, path).split("/")[0] in tops}
        if any(is_within(path, source) for path in (*targets, *replaced)):
            raise GraphferryError(f"{source} cannot be copied onto itself.")
        clashes = sorted(path for path in replaced if not path.endswith(f"/{listing.SUCCESS}"))
        if clashes and not self.overwrite:
            raise GraphferryError(f"The copy would replace {clashes[0]}, and overwrite is false.")
        pairs = dict(zip(names, targets, strict=True))
        signals = [path for path in names if path.endswith(f"/{listing.SUCCESS}")]
        files = sorted(pairs.keys() - signals)
        with ThreadPoolExecutor(store.AT_ONCE) as pool:
            list(pool.map(store.publish, files, map(pairs.__getitem__, files)))
        store.remove(replaced.difference(targets))
        for path in signals:  # Others start to read when they see it.
            store.publish(path, pairs[path])
        if self.removesource:
            store.remove(names)
