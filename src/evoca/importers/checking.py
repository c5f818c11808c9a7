"""Read every file once before anything is stored, to find what is wrong and whose it is."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from evoca.errors import InvalidInput
from evoca.importers.choosing import Chosen
from evoca.importers.formats import read_items
from evoca.importers.items import Entry, Options, Problem, Ready, SkillFile, Skip
from evoca.importers.turns import SAMPLE
from evoca.limits import brief

PROBLEMS_SHOWN = 10


@dataclass(slots=True)
class Checked:
    """What one file holds."""

    chosen: Chosen
    records: int = 0
    users: set[str] = field(default_factory=set)
    faults: list[Problem] = field(default_factory=list)
    """The problems that keep the whole file out."""

    sample: list[Entry] = field(default_factory=list)
    """The first few turns that name no session."""


def check(chosen: Chosen, options: Options) -> Checked:
    """Read the file through, or as far as its first few faults."""
    checked = Checked(chosen)
    for item in read_items(chosen.document, chosen.format, options):
        if isinstance(item, Problem):
            checked.faults += [item] if item.fatal else []
            if len(checked.faults) == PROBLEMS_SHOWN:
                break
        elif not isinstance(item, Skip):
            checked.records += 1
            if not isinstance(item, SkillFile) and item.user:
                checked.users.add(item.user)
            if isinstance(item, Entry) and item.session is None and len(checked.sample) < SAMPLE:
                checked.sample.append(item)
    return checked


@dataclass(frozen=True, slots=True)
class Owner:
    """The one user whose records are taken, from files that hold several users'."""

    name: str
    formats: frozenset[str]
    """Those that say whose a record is. In them, one with no user is not this user's."""

    def owns(self, item: Entry | Ready, format: str) -> bool:
        """Whether the record is this user's, or of a format that names nobody."""
        return item.user == self.name or format not in self.formats


def owner_of(files: Iterable[Checked], path: Path, scope: str, user: str | None) -> Owner | None:
    """`user`, or else the one that the scope is named after. Raises `InvalidInput`."""
    named = [file for file in files if file.users]
    users = sorted({name for file in named for name in file.users})
    if user is None and len(users) < 2:
        return None
    if (user or scope) in users:
        return Owner(user or scope, frozenset(file.chosen.format for file in named))
    listed = ", ".join([*map(brief, users[:PROBLEMS_SHOWN]), *["…"][: len(users) > PROBLEMS_SHOWN]])
    if user is not None:
        raise InvalidInput(
            f"{path} has nothing of the user {brief(user)}; it names {listed or 'none'}"
        )
    raise InvalidInput(
        f"{path} holds the memories of {len(users):,} users ({listed}), and a scope is for one. "
        "Import it once for each, into a scope with that user's name or with --user"
    )
