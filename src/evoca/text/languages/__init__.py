"""The word lists of each language, as TOML.

`en.toml` holds English's stemmer and stop words, and `TOPIC/en.toml` what one feature knows of it.
"""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

DEFAULT = "en"


@dataclass(frozen=True, eq=False)
class Language:
    """One language's stemmer and stop words."""

    code: str
    stemmer: str
    stop_words: frozenset[str]

    def table(self, topic: str) -> Mapping[str, Any]:
        """The language's word lists for one topic, read on first use."""
        return _read(Path(__file__).parent / topic / f"{self.code}.toml")


@cache
def languages() -> tuple[Language, ...]:
    """Every language, the default one first."""
    paths = sorted(Path(__file__).parent.glob("*.toml"), key=lambda p: (p.stem != DEFAULT, p.stem))
    return tuple(map(_load, paths))


def detect(words: Sequence[str]) -> Language:
    """The language whose stop words are commonest among folded `words`; the default on a tie."""
    return max(languages(), key=lambda language: sum(map(language.stop_words.__contains__, words)))


def candidates(words: Sequence[str]) -> list[Language]:
    """The language that `detect` gives, and those that tie with it."""
    counts = {each: sum(map(each.stop_words.__contains__, words)) for each in languages()}
    return [language for language, count in counts.items() if count == max(counts.values())]


def _load(path: Path) -> Language:
    table = _read(path)
    return Language(path.stem, table["stemmer"], frozenset(table["stop_words"].split()))


@cache
def _read(path: Path) -> Mapping[str, Any]:
    return tomllib.loads(path.read_text(encoding="utf-8"))
