"""What the user chose when installing the hooks, and which choice holds in a folder.

A hook's command spells its choices out. They are also noted in the data folder, so that a command
that is typed in the same project reaches the same memory.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from evoca.integrations.hooks.projects import Project, data_folder

ALL_PROJECTS = "*"
"""What an install for the user is noted under. One for a project goes under its scope's name."""

_VALUES = ("db", "scope", "embedder", "budget", "timeout", "timezone")


@dataclass(frozen=True, slots=True)
class Choices:
    """The options of a hook's command."""

    db: str
    scope: str | None = None
    """With none, each project has its own."""

    embedder: str | None = None
    budget: str | None = None
    timeout: str | None = None
    timezone: str | None = None
    dream: bool = True

    @classmethod
    def of(cls, words: Sequence[str]) -> "Choices":
        """Those in a command, as any release has written it or as a person would."""
        pairs = [*pairwise(words), *(word.partition("=")[::2] for word in words if "=" in word)]
        given = {name[2:]: v for name, v in pairs if name[:2] == "--" and name[2:] in _VALUES}
        is_each = "--per-repository" in words
        return cls(
            given.pop("db", default_store() if is_each else "evoca.db"),
            given.pop("scope", None if is_each else "default"),
            **given,
            dream="--no-dream" not in words,
        )

    def for_server(self) -> list[str]:
        """The options that name the memory, which are all that `evoca mcp` takes of these."""
        scope = "--per-repository" if self.scope is None else f"--scope={self.scope}"
        return [f"--db={self.db}", scope, *self._spelt("embedder", "timezone")]

    def for_hook(self) -> list[str]:
        """The options for `evoca hook`."""
        dream = [] if self.dream else ["--no-dream"]
        return [*self.for_server(), *self._spelt("budget", "timeout"), *dream]

    def _spelt(self, *names: str) -> list[str]:
        return [f"--{name}={value}" for name in names if (value := getattr(self, name))]


def default_store() -> str:
    """The store that hooks use unless another is chosen."""
    return (data_folder() / "memory.db").as_posix()


def noted(key: str | None) -> Choices | None:
    """The choices that were noted under `key`, if any were."""
    if key is None or not _notes().exists():
        return None
    from evoca.integrations.hooks.files import JsonFile

    words = JsonFile(_notes()).get(list, key)
    return Choices.of([str(word) for word in words]) if words else None


def note_choices(key: str, choices: Choices | None) -> None:
    """Note `choices` under `key`, or with `None` drop what is there."""
    from evoca.integrations.hooks.files import JsonFile

    file = JsonFile(_notes())
    file.set(choices and choices.for_hook(), key)
    file.save()


def project_here() -> Project:
    """The working folder's project. Outside a repository, an install covers its subfolders."""
    here = Project.at(Path.cwd())
    if here.git or here.known_scope():
        return here
    above = (Project(folder) for folder in here.root.parents if folder != Path.home())
    return next((each for each in above if noted(each.known_scope())), here)


def choices_here() -> Choices | None:
    """Those of this project's install, or else of the user's.

    The user's hold in each repository, and in another folder once an agent has worked there.
    """
    if not _notes().exists():
        return None
    project = project_here()
    name = project.known_scope()
    return noted(name) or (noted(ALL_PROJECTS) if name or project.git else None)


def _notes() -> Path:
    return data_folder() / "installs.json"
