"""The result of an import. It is kept apart, so that the readers load only when one is run."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias

Progress: TypeAlias = Callable[[int, int], object]
"""Called with the records handled so far, and the records in all."""


@dataclass(frozen=True, slots=True)
class Imported:
    """What became of a file or a folder or, in a dry run, what would."""

    path: str
    formats: list[str]
    stored: int
    """New records, of all kinds."""

    kinds: dict[str, int]
    """How many of them are a `turn`, an `episode`, a `skill` or an `intent`."""

    duplicates: int
    untrusted: int
    """How many of the new records default reads will withhold."""

    quarantined: int
    """How many wait for review."""

    redacted: int
    skipped: dict[str, int]
    """How many things were left out, for each reason."""

    problems: list[str]
    """The first hundred parts that were unreadable or refused, each with its place and cause."""

    dry_run: bool
    notices: list[str] = field(default_factory=list)
    """Where notes that were imported before leave memory other than their files say."""
