"""Remembers the sampled names, logins and addresses, to find them inside other fields' values."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from destination_graph.privacy.suggest.sample import LONGEST_LABEL
from destination_graph.privacy.suggest.vocabulary import is_country_or_language, is_ordinary

_SHORTEST, _SHORTEST_INSIDE, _MOST_PIECES = 3, 5, 4


class KnownPeople:
    """Values that identify someone, each with the fields in which it was found."""

    def __init__(self) -> None:
        self._places = defaultdict[str, set[str]](set)
        self._logins = defaultdict[str, set[str]](set)

    def add(self, place: str, kind: str, texts: Iterable[str]) -> None:
        for text in texts:
            pieces = _pieces(text.partition("@")[0])
            parts = filter(str.isalpha, pieces) if kind == "name" else ()
            for token in ("".join(pieces), *parts):
                if len(token) >= _SHORTEST:
                    self._places[token].add(place)
            if kind != "name":
                self._logins["".join(pieces)].add(place)

    def has(self, text: str) -> bool:
        return "".join(_pieces(text)) in self._places

    def places_of(self, texts: Iterable[str], *, but: str = "") -> Counter[str]:
        """For each field, how many of these texts hold one of its values."""
        return Counter(
            place for text in texts for place in sorted(set(self._places_in(text)) - {but})
        )

    def _places_in(self, text: str) -> Iterator[str]:
        pieces = _pieces(text)
        # A customer called French or Green does not make a language or a colour personal.
        if is_country_or_language(text) or (len(pieces) == 1 and is_ordinary(pieces[0])):
            return
        for start in range(len(pieces)):
            for end in range(start + 1, min(start + _MOST_PIECES, len(pieces)) + 1):
                token = "".join(pieces[start:end])
                if token in self._places and not is_ordinary(token):
                    yield from self._places[token]
        # A login may also be run together with other words, as in `annleefix`.
        for piece in (it for it in pieces if len(it) <= LONGEST_LABEL and not is_ordinary(it)):
            for start in range(len(piece)):
                for end in range(start + _SHORTEST_INSIDE, len(piece) + 1):
                    if (token := piece[start:end]) in self._logins and not is_ordinary(token):
                        yield from self._logins[token]


def _pieces(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())
