"""Where Gemini CLI keeps its hooks and its MCP servers."""

import os
from collections.abc import Sequence
from pathlib import Path

from evoca.integrations.gemini.events import Event
from evoca.integrations.hooks import SERVER
from evoca.integrations.hooks.settings import AgentSettings, HookFile, ToolGroup

GROUPS = (
    ToolGroup(
        "the tools that read and edit local files",
        (
            *("glob", "grep_search", "list_directory", "read_file", "read_many_files"),
            *("replace", "write_file"),
        ),
        suggested=True,
    ),
    ToolGroup(
        "the shell, except when it runs curl, wget, gh or the like",
        ("list_background_processes", "read_background_output", "run_shell_command"),
        suggested=True,
    ),
    ToolGroup(
        "Gemini CLI's own plans, questions, skills and subagents",
        (
            *("activate_skill", "ask_user", "complete_task", "enter_plan_mode", "exit_plan_mode"),
            *("get_internal_docs", "invoke_agent", "update_topic", "write_todos"),
        ),
        suggested=True,
    ),
    ToolGroup(
        "the web, which anyone can write to", ("google_web_search", "web_fetch"), suggested=False
    ),
)

# `PreCompress` also fires before each request, as "auto", whether or not anything is compressed.
_EVENTS = dict.fromkeys(Event.names.values()) | {"BeforeTool": "mcp_.*", "PreCompress": "manual"}
_MILLISECONDS = 60_000


class Settings(AgentSettings):
    """Gemini CLI's."""

    program, title, groups = "gemini", "Gemini CLI", GROUPS
    arguments = ("--agent=gemini",)
    blind_spots = (
        "A slash command that expands into a prompt taints the session; with --prompt, no hook "
        "can tell it from your words. The folder must be one that Gemini CLI trusts.",
    )

    def __init__(self, folder: Path | None) -> None:
        super().__init__(folder)
        file = (folder / ".gemini" if folder else self.home()) / "settings.json"
        self.servers = self.hooks = HookFile(file, _EVENTS, _MILLISECONDS, takes_args=False)

    @classmethod
    def home(cls) -> Path:
        return Path(os.environ.get("GEMINI_CLI_HOME") or "~").expanduser() / ".gemini"

    def server(self) -> list[str] | None:
        return self.hooks.command_at("mcpServers", SERVER)

    def set_server(self, command: Sequence[str] | None) -> None:
        self.hooks.set_command(command, "mcpServers", SERVER)

    def obstacles(self) -> list[str]:
        if self.hooks.get(bool, "hooksConfig", "enabled") is not False:
            return []
        return [f"{self.hooks.path} sets hooksConfig.enabled to false. Remove that setting."]
