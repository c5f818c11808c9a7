"""Which project a folder belongs to, and the name of the scope that holds its memory.

The name is random, and is kept in the repository's Git folder. So worktrees share it and a move
keeps it, while a clone, a submodule or a project made from a template gets its own. A folder that
is no repository is known by its path, until `git init` gives the name a better home.
"""

import hashlib
import json
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from evoca.base.errors import InvalidInput
from evoca.base.limits import brief
from evoca.base.text import printable
from evoca.integrations.hooks import PROJECT_PREFIX

_LABEL = "evoca-scope"


def data_folder() -> Path:
    """Where the user's default store and choices are kept."""
    from platformdirs import user_data_path

    return user_data_path("evoca", appauthor=False)


@dataclass(frozen=True, slots=True)
class Project:
    """A repository with all its worktrees, or a folder that is in none."""

    root: Path
    """The top of this checkout, or the folder itself."""

    git: Path | None = None
    """The Git folder that all its worktrees share."""

    @classmethod
    def at(cls, folder: Path) -> "Project":
        """The project that holds `folder`. It is found with no process, since hooks are brief."""
        folder, home = folder.resolve(), Path.home().resolve()
        for root in (folder, *folder.parents):
            if root == home != folder:  # a repository of dotfiles is not every project's
                break
            if git := _git_folder(root):
                return cls(root, git)
        return cls(folder)

    @property
    def main(self) -> Path:
        """The top of the first checkout, where Git says which that is."""
        return self.git.parent if self.git and self.git.name == ".git" else self.root

    def known_scope(self) -> str | None:
        """Its scope's name, if it has been given one. Nothing is written."""
        if self.git and (label := _read(self.git / _LABEL)):
            name, place = label
            original = None if place == self.git else _read(place / _LABEL)
            is_copy = original and original[0] == name and not place.samefile(self.git)
            return self._name(os.fsencode(f"{name} {self.git}")) if is_copy else name
        return label[0] if (label := _read(self._outside)) else None

    def scope(self) -> str:
        """Its scope's name, which is made up and kept on first use. Raises `OSError`."""
        if self.git and (label := _read(self.git / _LABEL)) and label[1] == self.git:
            return label[0]
        known = self.known_scope()
        if self.git:
            with suppress(OSError):  # a repository that is read-only is known by its path
                name = self._keep(self.git / _LABEL, self.git, known)
                self._outside.unlink(missing_ok=True)
                return name
        self._outside.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self._keep(self._outside, self.main, known)

    @property
    def _outside(self) -> Path:
        return data_folder() / "folders" / hashlib.sha256(os.fsencode(self.main)).hexdigest()[:32]

    def _name(self, seed: bytes) -> str:
        folder = printable(self.main.name).encode("utf-8", "replace").decode()[:60].strip()
        return f"{PROJECT_PREFIX}{folder}-{hashlib.sha256(seed).hexdigest()[:8]}"

    def _keep(self, file: Path, place: Path, known: str | None) -> str:
        name = known or self._name(os.urandom(16))
        text = json.dumps({"scope": name, "place": str(place)})
        if known is None:
            # An agent starts its hook and its MCP server at once, and both must get one name.
            with suppress(FileExistsError), file.open("x", encoding="utf-8") as new:
                new.write(text)
            return label[0] if (label := _read(file)) else name
        if _read(file) != (name, place):
            draft = file.with_name(f"{file.name}.{os.getpid()}")
            draft.write_text(text, "utf-8")
            draft.replace(file)
        return name


def _git_folder(root: Path) -> Path | None:
    git = root / ".git"
    if git.is_file():  # a worktree or a submodule
        git = root / _line(git).removeprefix("gitdir: ")
        if (git / "commondir").is_file():
            git /= _line(git / "commondir")
    return git.resolve() if (git / "HEAD").is_file() else None


def _line(file: Path) -> str:
    return os.fsdecode(file.read_bytes()).strip()


def _read(file: Path) -> tuple[str, Path] | None:
    """The name in a label, and where the project was when it was written."""
    try:
        if not file.stat().st_size:
            time.sleep(0.2)  # another process has only just created it
        label = json.loads(file.read_bytes())
        name, place = str(label["scope"]), Path(label["place"])
    except OSError:
        return None
    except (ValueError, LookupError, TypeError):
        raise InvalidInput(
            f"{file} should name this project's scope, but is damaged; delete it to start a new one"
        ) from None
    # A label may come in a stranger's archive, and must not open the rules of every project to it.
    if not name.startswith(PROJECT_PREFIX):
        raise InvalidInput(
            f"{file} names {brief(name)}, which is no project's scope; delete it to start a new one"
        )
    return name, place
