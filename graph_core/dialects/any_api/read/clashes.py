"""Tells two rows that share a key from one row that changed while its list was read."""

from collections.abc import Collection, Iterable

from graph_core.dialects.any_api.read.replies import Fetched
from graph_core.dialects.any_api.read.seen import Seen
from graph_core.errors import ConfigError


class Clashes:
    """A key that comes again with other values is a suspect, until a second pass clears it."""

    def __init__(self) -> None:
        self.suspects: dict[bytes, bytes | None] = {}
        """Each such key, with the version that the second pass found first."""
        self._versions = Seen()

    def note(self, page: Fetched, new: Collection[bytes], anchors: Collection[bytes]) -> None:
        """Takes a page of the first pass, of which `new` has the keys that were not seen before."""
        unseen = self._versions.add(filter(None, page.versions))
        for key, version in _past(anchors, page):
            if key not in new and version in unseen:
                self.suspects[key] = None

    def is_confirmed(self, page: Fetched, anchors: Collection[bytes]) -> bool:
        """Takes a page of the second pass."""
        for key, version in _past(anchors, page):
            if key in self.suspects:
                self.suspects[key] = self.suspects[key] or version
                if self.suspects[key] != version:
                    return True
        return False


def _past(anchors: Collection[bytes], page: Fetched) -> Iterable[tuple[bytes, bytes]]:
    """Skips, once each, the rows that were asked for again on purpose. They may have changed."""
    expected = set(anchors)
    for key, version in zip(page.identities, page.versions, strict=False):
        if key in expected:
            expected.remove(key)
        elif key and version:
            yield key, version


def clash_error(model: str, key: Iterable[str], where: str = "") -> ConfigError:
    return ConfigError(
        f"Two different rows of {model}{where} have the same {', '.join(key)}, so one would "
        f"replace the other. Name the fields that tell them apart: --src.model_keys.{model} A,B."
    )
