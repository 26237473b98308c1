"""Decides for each model whether a mirror can copy just its changes, and which rows are stale.

Before the transfer, the destination must be as the last mirror left it, and the key file follows
the source. Afterwards, it follows the destination. Whatever is in doubt is compared in full.
"""

import hashlib
from datetime import timedelta
from itertools import compress

from destination_graph import DestinationConfig
from graph_core import exact_json
from graph_core.dialects.interface import Span
from graph_core.dialects.scans import referrer_probes
from graph_core.exact_json import JsonObject
from graph_core.model.schema import ORIGIN
from graphferry.runner.mirror import key_file
from graphferry.runner.mirror.follower import Follower, count_all
from graphferry.runner.mirror.identities import Identities, describe_key, why_not_followed
from graphferry.runner.prepare import Prepared, naming
from graphferry.runner.state.file import StateFile
from graphferry.runner.tracker import Tracker
from source_graphql import Read, SourceConfig, load_state

# The ids go into the destination's config, whose size is limited.
_MOST_IDS, _MOST_ID_BYTES = 20_000, 8 << 20
_OLD_TIMES = "the source has new or restored rows with old times"
NO_COUNTS = "a server cannot count its rows"


class Changes:
    """The key file's part in one run."""

    def __init__(self, prepared: Prepared, state: StateFile, keys: key_file.KeyFile) -> None:
        source, target = prepared.source, prepared.destination
        assert source and source.graph and target and target.graph  # noqa: PT018
        self._prepared, self._state, self._keys = prepared, state, keys
        self._source, self._target, self._reads = source.graph, target.graph, source.reads
        self._reading = SourceConfig.parse(source.setup.config)
        self._writing = DestinationConfig.parse(target.setup.config)
        saved = state.saved
        places = [place and place.identity for place in (saved.source, saved.destination)]
        settings = [places, saved.shape, sorted(self._writing.keep_origins)]
        self._fingerprint = hashlib.sha256(exact_json.encode(settings)).hexdigest()
        self.progress = load_state(saved.state, self._source.identity)
        self._lookback = timedelta(seconds=self._reading.lookback_seconds)
        self._originals: dict[str, Follower] = {}
        self._copies: dict[str, Follower] = {}
        self.in_full: dict[str, str] = {}
        """The models to compare in full, each with the reason."""
        self._stale: dict[str, list[str]] = {}

    def find(self) -> dict[str, JsonObject]:
        """Fills `in_full`, and gives the `mirror_changes` of the other models."""
        self._open_models()
        with naming("Destination"):
            count_all(self._target, list(self._copies.values()))
        with naming("Source"):
            self._follow_source()
            self._check_not_restored()
        with naming("Destination"):
            self._check_referrers()
        changes, room = {}, _MOST_ID_BYTES
        for name in self._stale.keys() - self.in_full.keys():
            original = self._originals[name]
            changed = original.ids.changed(_MOST_IDS + 1)
            room -= len(exact_json.encode(changed))
            listed = changed if len(changed) <= _MOST_IDS and room >= 0 else None
            changes[name] = {"rows": original.total, "changed": listed, "stale": self._stale[name]}
        return changes

    def note_copied(self, tracker: Tracker) -> None:
        """Notes what the destination now holds, and saves the file."""
        counts, models = tracker.models(), self._target.schema.models
        touched = {name for name, done in counts.items() if done["written"] or done["deleted"]}
        # A run that was killed before it saved the keys may have made these changes already.
        touched |= {n for n, ids in self._stale.items() if ids or self._originals[n].recent}
        while more := {r.model for n in touched for r in models[n].references.values()} - touched:
            touched |= more  # A reference creates the row that it names.
        whole = [f for name, f in self._copies.items() if name in self.in_full]
        changed = [f for name, f in self._copies.items() if name in touched - self.in_full.keys()]
        dated = [f for f in changed if f.since]
        with naming("Destination"):
            for copy in changed:
                copy.look_up(self._stale[copy.model.name])
                copy.vanished = 0
            has_news = self._target.exists([(f.model.name, f.recent_rows) for f in dated])
            for copy in compress(dated, has_news):
                copy.list_recent()
            undated = [f for f in changed if not f.since]
            count_all(self._target, [*whole, *undated])
            for copy in whole:
                copy.list_all(self._writing.jobs)
            for copy in undated:
                copy.follow(self._writing.jobs)
        for copy in self._copies.values():
            if copy.latest:  # Our own writes have all been committed, so no look-back is needed.
                after = copy.latest + timedelta(microseconds=1)
                copy.ids.cursor = max(after, copy.since or after).isoformat()
        lost = {f.model.name for f in undated if f.vanished}  # By someone else, during this run.
        self._keys.keep_only({n: self._key(n) for n in self._copies.keys() - lost})
        self._keys.save(self._fingerprint)

    def _key(self, name: str) -> str:
        return describe_key(self._target.schema, name)

    def _open_models(self) -> None:
        source, target, config = self._source, self._target, self._writing
        for read in self._reads:
            if reason := why_not_followed(read.model, source.schema, target.schema, config):
                self.in_full[read.model.name] = reason
        keys = {
            r.model.name: self._key(r.model.name)
            for r in self._reads
            if r.model.name not in self.in_full
        }
        doubt = self._doubt()
        if config.invalid_record_strategy == "SKIP":
            self._keys.save(None)  # The cursors pass over skipped rows, even if the run then dies.
        known = self._keys.keep_only({} if doubt else keys)
        identities = Identities(config, target.schema)
        others = {"_or": [{ORIGIN: {"_is_null": True}}, {ORIGIN: {"_nin": config.keep_origins}}]}
        for name, key in keys.items():
            if name not in known:
                self.in_full[name] = doubt or "they have not been mirrored with this state"
            original, copy = source.schema.models[name], target.schema.models[name]
            where = others if config.keep_origins and not copy.is_plain else {}
            ids = self._keys.ids(name, key, "source"), self._keys.ids(name, key, "destination")
            self._originals[name] = Follower(source, original, ids[0], identities.masked, {})
            self._originals[name].keeps_times = not identities.may_mask_cursor(original)
            self._copies[name] = Follower(target, copy, ids[1], identities.stored, where)

    def _doubt(self) -> str | None:
        if self._prepared.run.full_refresh:
            return "that was asked for"
        if not self._state.saved.state or not self._keys.fingerprint:
            return "no complete mirror has been made with this state"
        return None if self._keys.fingerprint == self._fingerprint else "its settings have changed"

    def _follow_source(self) -> None:
        cursor = (self._source.now() - self._lookback).isoformat()
        count_all(self._source, list(self._originals.values()))
        for read in self._reads:
            if not (original := self._originals.get(name := read.model.name)):
                continue
            copy = self._copies[name]
            if None in (original.total, original.recent, copy.total, copy.recent):
                self.in_full[name] = NO_COUNTS
                del self._originals[name], self._copies[name]
                continue
            original.follow(self._reading.jobs)
            if name not in self.in_full and (reason := self._find_stale(read, original, copy)):
                self.in_full[name] = reason
            original.ids.cursor = cursor

    def _find_stale(self, read: Read, original: Follower, copy: Follower) -> str | None:
        """Notes a model's stale rows, or returns why it must be compared in full."""
        if not copy.is_quiet:
            return "the destination has changed since the last mirror that finished"
        if original.known and not self._can_continue(read, original):
            return "their saved cursors no longer hold"
        stale = original.ids.stale(_MOST_IDS + 1)
        if not all(stale.values()):  # The source has never shown them, which proves nothing.
            original.list_all(self._reading.jobs)
            stale = original.ids.stale(_MOST_IDS + 1)
        if original.appeared:
            return _OLD_TIMES
        self._stale[read.model.name] = list(stale)
        if len(stale) > _MOST_IDS or len(exact_json.encode(self._stale)) > _MOST_ID_BYTES:
            del self._stale[read.model.name]
            return "the source has deleted many rows"
        if copy.known - len(stale) + original.ids.count_new() != original.ids.count():
            return "the source has older rows that are not known to be in the destination"
        return None

    def _can_continue(self, read: Read, original: Follower) -> bool:
        """Whether the source will send no rows but those that the key file has as recent."""
        saved = self.progress.models.get(read.state_key)
        if not (saved and saved.cursor and original.since and saved.cursor >= original.since):
            return False
        is_ahead = saved.is_ahead_of(self._source.now(), self._lookback)
        return saved.signature == read.scan.signature and not is_ahead

    def _check_not_restored(self) -> None:
        """A restore that undoes any update of a model also undoes its last one."""
        names = [name for name in self._stale if name not in self.in_full]
        probes = [(n, where) for n in names if (where := self._originals[n].newest_older_rows())]
        for (name, _), holds in zip(probes, self._source.exists(probes), strict=True):
            if not holds:
                self.in_full[name] = _OLD_TIMES
                self._originals[name].list_all(self._reading.jobs)

    def _check_referrers(self) -> None:
        """Finds rows that changed unstamped, as by ON DELETE SET NULL: they refer to stale ones."""
        graph = self._target
        held = {name for name in self._stale if self._copies[name].known}
        probes = [probe for probe in referrer_probes(graph, self._stale) if probe[0] in held]
        for name, where in compress(probes, graph.exists(probes)):
            copy = self._copies[name]
            pages = graph.scan(copy.model, where=where, keys_only=True).pages(
                Span(), stamps_only=True
            )
            if any(copy.ids.is_untouched(stamp.id) for page in pages for stamp in page.stamps):
                self.in_full[name] = "they still refer to rows that the source has deleted"
