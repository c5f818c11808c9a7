"""How `evoca hook install`, `uninstall` and `status` reach each coding agent's own settings."""

import os
import re
import shlex
import shutil
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path, PureWindowsPath
from typing import Any, ClassVar, Protocol

from evoca.integrations.hooks import AGENTS
from evoca.integrations.hooks.files import JsonFile

_SHELL_SYNTAX = re.compile(r"[();<>|&]+")


@dataclass(frozen=True, slots=True)
class ToolGroup:
    """Tools that are trusted together."""

    about: str
    tools: tuple[str, ...]
    suggested: bool


class SettingsFile(Protocol):
    """A file of settings, of any format."""

    path: Path

    def save(self) -> bool:
        """Write what has changed, and say whether anything had."""


class HookFile(JsonFile):
    """A JSON file that lists groups of hooks under `hooks.<event>`, as each of the agents has."""

    def __init__(
        self,
        path: Path,
        events: Mapping[str, str | None],
        timeout: int,
        *,
        shorter: Mapping[str, int] | None = None,
        takes_args: bool = True,
    ) -> None:
        """`events` gives each event's matcher, if it has one. `timeout` is in the agent's unit.

        Some events may have a `shorter` one. With `takes_args`, a hook can be run with no shell.
        """
        super().__init__(path)
        self._events, self._takes_args = events, takes_args
        self._timeouts = dict.fromkeys(events, timeout) | dict(shorter or {})
        for event in events:
            self.get(list, "hooks", event)

    def commands(self) -> dict[str, list[str]]:
        """The words of Evoca's hook, for each event that has it."""
        return {
            event: words
            for event in self._events
            for group in self.get(list, "hooks", event) or ()
            for hook in _hooks_in(group)
            if (words := _our_words(hook))
        }

    def entries(self) -> dict[tuple[str, int, int], object]:
        """Each Evoca hook with its matcher, by its event, its group's index and its own."""
        return {
            (event, group_index, index): (group.get("matcher"), hook)
            for event in self._events
            for group_index, group in enumerate(self.get(list, "hooks", event) or ())
            for index, hook in enumerate(_hooks_in(group))
            if _our_words(hook)
        }

    @property
    def is_whole(self) -> bool:
        """Whether every event has the hook."""
        return len(self.commands()) == len(self._events)

    def add(self, command: Sequence[str], *, shell: bool = os.name != "nt") -> None:
        """Run `command` on each event, in place of any earlier Evoca hook.

        On Windows the shell may be PowerShell, which quotes differently, so there the program is
        named with its arguments and no shell, if the agent allows it.
        """
        program, *arguments = command
        shell = shell or not self._takes_args
        run = {"command": shlex.join(command)} if shell else {"command": program, "args": arguments}
        for event, matcher in self._events.items():
            ours = {"type": "command", **run, "timeout": self._timeouts[event]}
            wanted = {**({"matcher": matcher} if matcher else {}), "hooks": [ours]}
            groups = self.get(list, "hooks", event) or []
            if [each for each in groups if _without_ours([each]) != [each]] != [wanted]:
                self.set([*_without_ours(groups), wanted], "hooks", event)

    def remove(self) -> None:
        """Take out each Evoca hook, and whatever held nothing else."""
        for event, groups in list((self.get(dict, "hooks") or {}).items()):
            if isinstance(groups, list) and (rest := _without_ours(groups)) != groups:
                self.set(rest or None, "hooks", event)


class AgentSettings(ABC):
    """One agent's settings, for a project's folder or, with `None`, for all the user's projects.

    A subclass reads its files when it is made, and raises `InvalidInput` for one that it could not
    write back whole. Nothing is written before `save`.
    """

    program: ClassVar[str]
    title: ClassVar[str]
    groups: ClassVar[Sequence[ToolGroup]]
    arguments: ClassVar[Sequence[str]] = ()
    """What `evoca hook` needs to be told, to read this agent's events."""

    blind_spots: ClassVar[Sequence[str]] = ()
    """A sentence on each thing that its hooks are not shown, with what Evoca does about it."""

    hooks: HookFile
    servers: SettingsFile
    """The file that lists MCP servers. It may be `hooks` itself."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder

    @classmethod
    @abstractmethod
    def home(cls) -> Path:
        """The folder of the user's own settings."""

    @classmethod
    def is_present(cls) -> bool:
        """Whether the agent is on this machine."""
        return bool(shutil.which(cls.program)) or cls.home().is_dir()

    @classmethod
    def is_used(cls, folder: Path | None) -> bool:
        """Whether it is present, or has settings in that project."""
        return cls.is_present() or bool(folder and (folder / f".{cls.program}").is_dir())

    @abstractmethod
    def server(self) -> list[str] | None:
        """The command of the MCP server named `SERVER`, if there is one."""

    @abstractmethod
    def set_server(self, command: Sequence[str] | None) -> None:
        """Have the agent start this as `SERVER`, or with `None` no such server."""

    def obstacles(self) -> list[str]:
        """A sentence on each thing that keeps the agent from running the hook, with its remedy."""
        return []

    def transcripts(self, root: Path) -> list[Path]:
        """The agent's past sessions in the checkout at `root`, if Evoca can import them."""
        return []

    def save(self) -> list[Path]:
        """Write each file that has changed, and name it. Raises `Conflict` as `JsonFile` does."""
        return [file.path for file in dict.fromkeys((self.hooks, self.servers)) if file.save()]


def settings_of(agent: str) -> type[AgentSettings]:
    """The class for one of `AGENTS`."""
    module = import_module(f"evoca.integrations.{AGENTS[agent]}.settings")
    found: type[AgentSettings] = module.Settings
    return found


def runs_evoca(words: Sequence[str], command: str) -> bool:
    """Whether `words` run that command of Evoca's, as we write it or as a person would."""
    as_module = [word for word in words[1:4] if word != "-P"][:2] == ["-m", "evoca"]
    return command in words and (as_module or PureWindowsPath(words[0]).stem == "evoca")


def _hooks_in(group: object) -> list[Any]:
    hooks = group.get("hooks") if isinstance(group, dict) else None
    return hooks if isinstance(hooks, list) else []


def _without_ours(groups: list[Any]) -> list[Any]:
    kept = []
    for group in groups:
        if not any(map(_our_words, _hooks_in(group))):
            kept.append(group)
        elif others := [hook for hook in group["hooks"] if not _our_words(hook)]:
            kept.append({**group, "hooks": others})
    return kept


def _our_words(hook: object) -> list[str]:
    """The words of a hook that runs `evoca hook` and nothing else; otherwise none."""
    if not isinstance(hook, dict) or not isinstance(command := hook.get("command"), str):
        return []
    given = hook.get("args")
    words = [command, *map(str, given)] if isinstance(given, list) else _simple_command(command)
    return words if runs_evoca(words, "hook") else []


def _simple_command(line: str) -> list[str]:
    """The words of a shell's line; none if it runs more than one program."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:
        return []
    return [] if any(map(_SHELL_SYNTAX.fullmatch, words)) else words
