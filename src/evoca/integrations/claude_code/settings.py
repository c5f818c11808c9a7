"""Where Claude Code keeps its hooks, its MCP servers and its past sessions."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

from evoca.integrations.hooks import SERVER
from evoca.integrations.hooks.events import HANDLED
from evoca.integrations.hooks.files import JsonFile
from evoca.integrations.hooks.projects import Project
from evoca.integrations.hooks.settings import AgentSettings, HookFile, ToolGroup

GROUPS = (
    ToolGroup(
        "the tools that read and edit local files",
        ("Edit", "Glob", "Grep", "LSP", "NotebookEdit", "Read", "Write"),
        suggested=True,
    ),
    ToolGroup(
        "the shell, except when it runs curl, wget, gh or the like",
        ("Bash", "BashOutput", "KillShell", "PowerShell"),
        suggested=True,
    ),
    ToolGroup(
        "Claude Code's own plans, questions, skills and subagents",
        (
            *("Agent", "AskUserQuestion", "CronCreate", "CronDelete", "CronList", "EnterPlanMode"),
            *("EnterWorktree", "ExitPlanMode", "ExitWorktree", "ListAgents", "ScheduleWakeup"),
            *("Skill", "Task", "TaskCreate", "TaskGet", "TaskList", "TaskOutput", "TaskStop"),
            *("TaskUpdate", "TodoWrite", "ToolSearch", "task-notification"),
        ),
        suggested=True,
    ),
    ToolGroup("the web, which anyone can write to", ("WebFetch", "WebSearch"), suggested=False),
)

_TIMEOUT = 60
"""Seconds. The hook gives up sooner by itself; without this, SessionEnd would get far less."""

# Only a call to an MCP server can be one to Evoca, so no other waits for the hook twice.
_EVENTS = dict.fromkeys(HANDLED) | {"PreToolUse": "mcp__.*"}
_FOLDER = re.compile(rb'"cwd":\s*("(?:[^"\\]|\\.)*")')


class Settings(AgentSettings):
    """Claude Code's. `file` holds the hooks in place of the usual one."""

    program, title = "claude", "Claude Code"
    groups = GROUPS
    servers: JsonFile

    def __init__(self, folder: Path | None, file: Path | None = None) -> None:
        super().__init__(folder)
        usual = folder / ".claude/settings.local.json" if folder else self.home() / "settings.json"
        self.hooks = HookFile(file or usual, _EVENTS, _TIMEOUT)
        # A project's `.mcp.json` is meant to be committed, and ours names this machine's paths.
        above = self.home() if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()
        self.servers = JsonFile(above / ".claude.json")
        project = ("projects", Project.at(folder).main.as_posix()) if folder else ()
        self._entry = (*project, "mcpServers", SERVER)

    @classmethod
    def home(cls) -> Path:
        return Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser()

    def server(self) -> list[str] | None:
        return self.servers.command_at(*self._entry)

    def set_server(self, command: Sequence[str] | None) -> None:
        self.servers.set_command(command, *self._entry, type="stdio")

    def obstacles(self) -> list[str]:
        if self.hooks.get(object, "disableAllHooks") is not True:
            return []
        return [f"{self.hooks.path} sets disableAllHooks, so no hook runs. Remove that setting."]

    def transcripts(self, root: Path) -> list[Path]:
        project = Project.at(root)
        names = {re.sub("[^A-Za-z0-9]", "-", str(top))[:200] for top in (root, project.main)}
        files = {file for name in names for file in self.home().glob(f"projects/{name}*/*.jsonl")}
        # One such name stands for many paths, so each file is asked where it was written.
        ours = [file for file in files if _was_in(project, file)]
        return sorted(ours, key=lambda file: file.stat().st_mtime)


def _was_in(project: Project, transcript: Path) -> bool:
    with transcript.open("rb") as lines:
        found = next(filter(None, map(_FOLDER.search, lines)), None)
    try:
        other = found and Project.at(Path(json.loads(found[1])))
    except ValueError:
        return False
    return other is not None and other.main == project.main
