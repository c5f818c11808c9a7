"""Where Codex CLI keeps its hooks and its MCP servers."""

import os
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from evoca.base.errors import InvalidInput
from evoca.base.limits import brief
from evoca.integrations.codex.events import Event
from evoca.integrations.hooks import SERVER
from evoca.integrations.hooks.files import TextFile
from evoca.integrations.hooks.settings import AgentSettings, HookFile, ToolGroup

GROUPS = (
    ToolGroup(
        "the tools that read and edit local files",
        ("apply_patch", "editor", "view_image"),
        suggested=True,
    ),
    ToolGroup(
        "the shell, except when it runs curl, wget, gh or the like",
        ("Bash", "write_stdin"),
        suggested=True,
    ),
    ToolGroup(
        "Codex's own plans, goals and questions",
        ("*request_user_input", "create_goal", "get_goal", "update_goal", "update_plan"),
        suggested=True,
    ),
    ToolGroup(
        "Codex's subagents, whose web searches no hook is shown",
        ("*close_agent", "*resume_agent", "*send_input", "*spawn_agent", "*wait_agent"),
        suggested=False,
    ),
    ToolGroup("the web, which anyone can write to", ("web_search",), suggested=False),
)

# Seconds. Codex allows `SessionEnd` no more, and warns of a greater number.
_TIMEOUT, _SHORTER = 60, {"SessionEnd": 3}

# Codex passes on only the variables that are named, and these decide which memory is reached.
_SERVER_OPTIONS = {"env_vars": ["XDG_DATA_HOME", "PGPASSWORD"], "startup_timeout_sec": 60}


class ConfigFile(TextFile):
    """A TOML file, whose comments and layout are kept. Raises `InvalidInput` for any other."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        try:
            tomllib.loads(self.text)  # its messages are the clearer
            self.values = tomlkit.parse(self.text)
        except (tomllib.TOMLDecodeError, TOMLKitError) as error:
            raise InvalidInput(f"{path}: this is not TOML ({error}). Nothing was changed") from None

    def table(self, *keys: str) -> dict[str, Any]:
        """A copy of the table under these keys, or an empty one."""
        found = self.values.unwrap()
        for key in keys:
            if not isinstance(found := found.get(key, {}), dict):
                raise InvalidInput(f"{self.path}: {key} must be a table, not {brief(found)}")
        return found

    def add(self, parent: str, name: str, table: dict[str, Any]) -> None:
        """Add a table at the end of the file, where it cannot take in the keys that follow it."""
        if isinstance(inline := self.values.get(parent), InlineTable):
            inline[name] = table
        else:
            parts = (self.values.as_string().rstrip(), tomlkit.dumps({parent: {name: table}}))
            self.values = tomlkit.parse("\n\n".join(filter(None, parts)))

    def save(self) -> bool:
        """Write the file if anything has changed, and say whether it had."""
        if (text := self.values.as_string()) == self.text:
            return False
        self.replace(text)
        return True


class Settings(AgentSettings):
    """Codex CLI's."""

    program, title, groups = "codex", "Codex CLI", GROUPS
    arguments = ("--agent=codex",)
    blind_spots = (
        "No hook is shown its web searches, so Evoca looks for them in the session's log. A "
        "search, a subagent or a session with no log (--ephemeral) taints the session.",
    )
    servers: ConfigFile

    def __init__(self, folder: Path | None) -> None:
        super().__init__(folder)
        place = folder / ".codex" if folder else self.home()
        file, events = place / "hooks.json", dict.fromkeys(Event.names)
        self.hooks = HookFile(file, events, _TIMEOUT, shorter=_SHORTER, takes_args=False)
        self.servers = ConfigFile(place / "config.toml")
        user = self.home() / "config.toml"
        is_same = user.resolve() == self.servers.path.resolve()
        self._user = self.servers if is_same else ConfigFile(user)
        self._earlier = self.hooks.entries()

    @classmethod
    def home(cls) -> Path:
        return Path(os.environ.get("CODEX_HOME") or "~/.codex").expanduser()

    def server(self) -> list[str] | None:
        entry = self.servers.table("mcp_servers", SERVER)
        arguments = entry.get("args") if isinstance(entry.get("args"), list) else None
        return [str(entry.get("command", "")), *map(str, arguments or ())] if entry else None

    def set_server(self, command: Sequence[str] | None) -> None:
        if self.server() == (command and list(command)):
            return
        values: Any = self.servers.values
        if not command:
            del values["mcp_servers"][SERVER]
        elif self.server():
            values["mcp_servers"][SERVER].update(command=command[0], args=list(command[1:]))
        else:
            entry = {"command": command[0], "args": list(command[1:]), **_SERVER_OPTIONS}
            self.servers.add("mcp_servers", SERVER, entry)

    def obstacles(self) -> list[str]:
        for file in (self.servers, self._user):
            if file.table("features").get("hooks") is False:
                return [f"{file.path} sets features.hooks to false. Remove that setting."]
        if all(map(self._is_approved, self.hooks.entries())):
            return []
        trust = "trust this folder, and " if self.folder else ""
        return [f"Codex runs no hook until you approve it: start it, {trust}use /hooks."]

    def save(self) -> list[Path]:
        """Codex ignores its approval of a hook that has since changed, so that is removed."""
        values: Any = self._user.values
        for place, entry in self.hooks.entries().items():
            if entry != self._earlier.get(place):
                for key, state in self._states(place).items():
                    if "trusted_hash" in state:
                        del values["hooks"]["state"][key]["trusted_hash"]
        changed = super().save()
        if self._user is not self.servers:
            self._user.save()
        return changed

    def _is_approved(self, place: tuple[str, int, int]) -> bool:
        """Whether the user has approved that hook. Only they should."""
        states = self._states(place).values()
        return any("trusted_hash" in state and state.get("enabled", True) for state in states)

    def _states(self, place: tuple[str, int, int]) -> dict[str, dict[str, Any]]:
        """What Codex has noted of the hook at `place`, under either name of its file."""
        event, group, index = place
        name = re.sub("(?<=.)(?=[A-Z])", "_", event).lower()
        paths = (self.hooks.path, self.hooks.path.resolve())
        keys = (f"{path}:{name}:{group}:{index}" for path in paths)
        return {key: self._user.table("hooks", "state", key) for key in keys}
