"""Find a query's words in a text, as search reads them, and cut a long text around them."""

import re
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

from evoca.base.limits import MAX_QUERY
from evoca.language.keywords import query_terms, term_finder
from evoca.language.prose import excerpt
from evoca.language.terms import fold, is_unspaced

# A word keeps its combining accents, and a name in code its underscores.
_PIECES = re.compile(r"[\w\u0300-\u036f\u0900-\u0dff]+|.", re.S)


class Highlighter:
    """Marks the words of one query. An empty query marks nothing."""

    def __init__(self, query: str) -> None:
        terms = query_terms(query[:MAX_QUERY])
        self._weights = {stem: 1.0 for term in terms for stem in term}
        self._held_by = term_finder(self._weights)

    def __call__(self, text: str, most: int) -> list[tuple[str, bool]]:
        """About `most` characters around the best match, in parts that each say if they match."""
        shown = excerpt(text, self._weights, most, len)
        if not self._weights:
            return [(shown, False)]
        pieces = (piece for word in _PIECES.findall(shown) for piece in self._judged(word))
        runs = groupby(pieces, key=itemgetter(1))
        return [("".join(map(itemgetter(0), run)), matches) for matches, run in runs]

    def _judged(self, word: str) -> Iterator[tuple[str, bool]]:
        if not is_unspaced(word):
            yield word, bool(self._held_by(word))
            return
        # Such a script is searched by its characters, alone and in pairs.
        for place, char in enumerate(word):
            terms = (char, word[place : place + 2], word[max(place - 1, 0) : place + 1])
            yield char, any(fold(term) in self._weights for term in terms)
