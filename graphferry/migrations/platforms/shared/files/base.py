"""The source and destination classes that all file platforms extend."""

import posixpath
import re
from abc import abstractmethod
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Self

import pyarrow as pa
from pydantic import field_validator, model_validator

from graph_core.errors import GraphferryError
from graphferry.migrations.arrow import casting, inference, values
from graphferry.migrations.formats.base import File
from graphferry.migrations.formats.keys import FormatKeys
from graphferry.migrations.platform_api import Batches, Destination, PlatformConfig, Scan, Source
from graphferry.migrations.platforms.shared.files import listing, partitions
from graphferry.migrations.platforms.shared.files.load import FileLoad, FolderLoad, Layout
from graphferry.migrations.platforms.shared.files.store import Entry, Store, below, is_within
from graphferry.migrations.platforms.shared.save_modes import SaveModeDestination
from graphferry.migrations.syntax.section import Names, Positive

_PART = re.compile(r"part-|\d{6}_\d")
"""The start of a part file's name, as Spark, Hadoop, Hive and graphferry write it."""
_TRUE = ("true", "t", "yes", "y", "on", "1")


class Files(PlatformConfig, FormatKeys):
    """A path in a store of files, and the files' format."""

    READING_KEYS = frozenset(
        {"schema", "sheet", "sparkoptions.skipRows", "sparkoptions.skipEmptyRows"}
    )

    isstream: bool = False
    """Must be false. To pick up new files, schedule the job."""

    @field_validator("isstream")
    @classmethod
    def _is_a_batch(cls, is_stream: bool) -> bool:
        if is_stream:
            raise ValueError("a folder cannot be followed as a stream. Schedule the job instead")
        return is_stream

    @property
    @abstractmethod
    def store(self) -> Store: ...

    @property
    @abstractmethod
    def root(self) -> str:
        """The path in the store's own form, with no trailing slash."""

    @property
    def server(self) -> str:
        """Identifies the server, if there is one."""
        return ""

    def _scan(self, keys: FormatKeys, *, has_whole_objects: bool = False) -> Scan:
        store = self.store
        folder, entries = listing.files_of(store, self.root, self.fileformat)
        files = list(map(store.file, entries))
        found = [partitions.values_of(below(folder, entry.path)) for entry in entries]
        in_files = keys.schema_of(files) if files or keys.ddl else pa.schema([])
        if has_whole_objects and keys.has_json_values and not keys.ddl:
            in_files = inference.with_whole_objects(in_files)
        in_names = partitions.schema_of(found)
        schema = pa.schema([*in_files, *(f for f in in_names if f.name not in in_files.names)])
        is_blank = not in_files.names
        if keys.ddl:
            is_blank = not keys.check_ddl(files, in_names.names)
            in_files = pa.schema([field for field in in_files if field.name not in in_names.names])
        read = partial(_read, keys, in_files, schema)
        reads = [partial(read, *pair) for pair in zip(files, found, strict=True)]
        # The mark says that a writer finished, and so that no rows is what it meant.
        is_blank = is_blank and not store.find(posixpath.join(folder, listing.SUCCESS))
        return Scan(schema, reads, is_blank=is_blank)


def _read(
    keys: FormatKeys, in_files: pa.Schema, schema: pa.Schema, file: File, found: partitions.Values
) -> Batches:
    for batch in keys.format.batches(file, in_files):
        is_whole = not found and len(in_files) == len(schema)
        yield batch if is_whole else partitions.filled(batch, found, schema)


class FileSource(Files, Source):
    """A file, a folder or a pattern of files, as a source."""

    _has_whole_objects: bool = False

    def for_destination(self, destination: Destination, *, is_transformed: bool) -> Self:
        bound = self.model_copy()
        bound._has_whole_objects = destination.NESTS_AS_JSON and not is_transformed
        return bound

    def scan(self) -> Scan:
        return self._scan(self, has_whole_objects=self._has_whole_objects)

    def has_partitions(self) -> bool:
        folder, entries = listing.files_of(self.store, self.root, self.fileformat)
        return any(partitions.values_of(below(folder, entry.path)) for entry in entries)


class FileDestination(Files, SaveModeDestination):
    """A file or a folder of part files, as a destination."""

    groupbyfields: Names = ()
    """Columns to partition by. Their values become folder names, as in a=1/b=2."""
    coalescefilecount: Positive | None = None
    """How many files each folder gets. By default one; on Spark, one per task, except for CSV."""
    onefile: bool = False
    """The path names one file, and not a folder. `savemode` is then ErrorIfExists by default."""

    @model_validator(mode="before")
    @classmethod
    def _with_defaults_of_one_file(cls, given: Any) -> Any:
        """People open a named CSV in a spreadsheet, which must find no formula in it."""
        if not (isinstance(given, dict) and str(given.get("onefile")).lower() in _TRUE):
            return given
        options = given.get("sparkoptions") or {}
        if isinstance(options, dict) and "spreadsheet" not in map(str.lower, options):
            options = options | {"spreadsheet": True}
        return given | {
            "savemode": given.get("savemode") or "ErrorIfExists",
            "sparkoptions": options,
        }

    @property
    def is_one_file(self) -> bool:
        return self.onefile

    @property
    def holds_documents(self) -> bool:
        return self.has_json_values

    def check_tables(self, *, are_many: bool) -> None:
        """Takes many tables too, each in a folder or a file of its own."""

    def for_table(self, name: str) -> Self:
        key = "s3path" if "s3path" in type(self).model_fields else "path"
        if "{table}" not in (path := getattr(self, key)):
            path = posixpath.join(path, "{table}" + self.format.suffix * self.onefile)
        return self.model_copy(update={key: path.replace("{table}", name)})

    def read_back(self) -> Scan:
        scan = self._scan(self.as_read_back())
        if not self.has_json_values:
            return scan
        in_names = {name.lower() for name in self.groupbyfields}
        fields = [
            f if f.name.lower() in in_names else f.with_metadata({values.DECODED: ""})
            for f in scan.schema
        ]
        return replace(scan, schema=pa.schema(fields))

    def overlaps(self, source: Source) -> bool:
        """Always false, since files are listed first and none changes until all rows are staged.

        It raises if Overwrite would remove the source.
        """
        if isinstance(source, Files) and self.savemode == "Overwrite":
            with self.explaining_errors():
                self._check_keeps(source)
        return False

    def _check_keeps(self, source: Files) -> None:
        if (source.platform, source.server) != (self.platform, self.server):
            return
        inner, outer = (self.store.resolve(config.root) for config in (source, self))
        if inner != outer and is_within(inner, outer):
            raise GraphferryError(
                f"Overwrite would remove the source {source.location}, which is inside it. "
                "Write to another folder, or give the source and the destination the same path."
            )

    def paired(self, source: Source) -> tuple[Source, Destination]:
        """Copies JSON rows to JSON files as they are written, without parsing them into columns."""
        if not isinstance(source, FileSource) or self.groupbyfields or source.commands("pre"):
            return source, self
        is_json = all(e.fileformat == "json" and e.has_json_values for e in (source, self))
        # The scan meets the same error, where it can be retried.
        with suppress(GraphferryError), source.explaining_errors():
            if is_json and not source.ddl and not source.has_partitions():
                whole = {"rowfromjsonstring": True}
                return source.model_copy(update=whole), self.model_copy(update=whole)
        return source, self

    def load(self, schema: pa.Schema, *, is_distributed: bool) -> FileLoad | FolderLoad | None:
        layout, store, root = self._layout(schema), self.store, self.root
        own = store.find(root)
        if self.is_one_file and own and own.is_folder:
            advice = "leave onefile out" if self.onefile else "end it with a slash"
            raise GraphferryError(f"The path is a folder. To write part files, {advice}.")
        is_file = self.is_one_file or bool(own and not own.is_folder)
        entries = [] if is_file and (not own or own.size) else listing.entries_in(store, root)
        is_file, old = is_file and not entries, listing.data_in(root, entries)
        if (own if is_file else old) and self.skips_existing("path"):
            return None
        if is_file:
            self._check_file()
            may_exist, path = self.savemode == "Overwrite", store.resolve(root)
            return FileLoad(store, path, layout, is_distributed=is_distributed, may_exist=may_exist)
        listing.refuse_tables(root, entries)
        if self.savemode == "Append":
            keys = self.for_appending(self._parts_among(old), layout.in_files)
            layout = layout._replace(format=keys.format)
            return FolderLoad(store, root, layout, is_distributed=is_distributed, old=None)
        if self.savemode == "Overwrite":
            self._check_overwrite(old)
        return FolderLoad(store, root, layout, is_distributed=is_distributed, old=old)

    def _layout(self, schema: pa.Schema) -> Layout:
        columns = list(dict.fromkeys(_column(name, schema) for name in self.groupbyfields))
        count = self.coalescefilecount or (1 if self.fileformat == "csv" else None)
        layout = Layout(self.format, schema, columns, count)
        if not layout.in_files.names:
            raise GraphferryError("groupbyfields has every column, and leaves none for the files.")
        self.format.check_writable(layout.in_files)
        return layout

    def _check_file(self) -> None:
        name = posixpath.basename(self.root)
        if self.savemode == "Append" or self.groupbyfields or (self.coalescefilecount or 1) > 1:
            raise GraphferryError(
                "The path is a file, and Append, groupbyfields and coalescefilecount need a folder."
            )
        if not (self.is_one_file or listing.is_of_format(name, self.fileformat)):
            raise GraphferryError(f"The path is a file with no {self.fileformat} extension.")
        codec = listing.codec(self.format.suffix)
        if self.fileformat in ("csv", "json") and listing.codec(name) != codec:
            ending = f"in .{codec}" if codec else "with no codec"
            raise GraphferryError(
                f"The file's name must end {ending}, or sparkoptions.compression must match it."
            )

    def _parts_among(self, old: list[Entry]) -> list[File]:
        parts = [e for e in old if _PART.match(e.name) and listing.extension(e.name)]
        for entry in parts:
            if not listing.is_of_format(entry.name, self.fileformat):
                raise GraphferryError(
                    f"The folder holds {entry.name}, and could not be read with {self.fileformat} "
                    "files added. Write to another folder, or set savemode to Overwrite."
                )
        store, alike = self.store, [e for e in old if listing.is_of_format(e.name, self.fileformat)]
        return [store.file(entry) for entry in parts or alike if entry.size]

    def _check_overwrite(self, old: list[Entry]) -> None:
        advice = "Give the rows a folder of their own."
        if self.store.is_protected(self.root):
            raise GraphferryError(
                f"Overwrite does not empty a root, a home or the working directory. {advice}"
            )
        for entry in old:
            *folders, name = (inner := below(self.root, entry.path)).split("/")
            is_data = _PART.match(name) or listing.is_of_format(name, self.fileformat)
            if entry.is_linked or not (is_data and all(map(partitions.is_partition, folders))):
                raise GraphferryError(
                    f"Overwrite would remove {inner}, which does not look like a part of this "
                    f"dataset. {advice}"
                )


def _column(name: str, schema: pa.Schema) -> str:
    found = casting.same_name(name, schema.names) or name
    casting.require_column("groupbyfields", found, schema.names)
    kind = schema.field(found).type
    if pa.types.is_nested(kind) or values.is_bytes(kind):
        raise GraphferryError(f"groupbyfields: {name} is {kind}, which cannot name a folder.")
    return found
