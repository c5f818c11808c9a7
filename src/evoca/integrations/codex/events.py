"""Codex CLI's events.

Codex sends no event for a tool that its model's host runs, such as the web search, and no result
for an MCP call that fails or a command that is still running. So a call taints before it is made,
and the session's log is searched for hosted ones.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evoca.base.trust import Source
from evoca.exchange.importers.fields import fields_of, listed
from evoca.integrations.hooks import SERVER
from evoca.integrations.hooks.agent_logs import entries_since
from evoca.integrations.hooks.events import (
    HANDLED,
    UNSEEN,
    HookEvent,
    Payload,
    PromptPart,
    typed_or_relayed,
)

_ITEM = re.compile(rb'"type": ?"(?:(\w{1,60})_call|response_item)"')
_RUN_BY_CODEX = (b"function", b"custom_tool", b"local_shell", b"tool_search")
# A selection may quote the heading, so the editor's note runs to the last one.
_EDITORS_NOTE = re.compile(
    r"\s*# (?:Context from my IDE setup|Files mentioned by the user).*## My request[ \w]*:", re.S
)
_INIT = "Generate a file named AGENTS.md"


@dataclass(frozen=True)
class Event(HookEvent):
    """An event of Codex CLI's."""

    program, speaker = "codex", "Codex"
    names = {name: name for name in HANDLED if name != "PostToolUseFailure"}  # noqa: RUF012
    resource_tools = ("read_mcp_resource", "list_mcp_resources", "list_mcp_resource_templates")

    @classmethod
    def _own_fields(cls, name: str, given: Payload) -> dict[str, Any]:
        match result := given.fields.get("tool_response"):
            case {"content": list(blocks), **rest} if not any(rest.values()):  # an MCP server's
                result = blocks
        return {"prompt_id": given.text("turn_id"), "result": result}

    def prompt_parts(self) -> list[PromptPart]:
        if self.in_subagent and self.prompt:
            return [(Source.tool("spawn_agent"), self.prompt)]
        if self.prompt.startswith(_INIT):
            return [(Source.tool("editor"), "[Codex's own prompt for /init]")]
        if note := _EDITORS_NOTE.match(self.prompt):
            # It may quote a file of secrets.
            shown = (Source.tool("editor"), "[the editor's open files and selection]")
            return [shown, typed_or_relayed(self.prompt[note.end() :])]
        return [typed_or_relayed(self.prompt)]

    def guard(self, reason: str) -> dict[str, Any]:
        """Codex does not let a hook ask."""
        deny = {"permissionDecision": "deny", "permissionDecisionReason": reason}
        return {"hookSpecificOutput": {"hookEventName": self.name, **deny}}

    def remarks(self) -> list[str]:
        lines = entries_since(self.transcript, self.prompt_id)
        return [
            text
            for item in (fields_of(line.get("payload")) for line in lines)
            if (item.get("type"), item.get("role")) == ("message", "assistant")
            for block in listed(item.get("content"))
            if isinstance(text := fields_of(block).get("text"), str)
        ]

    def unreported(self) -> list[Source]:
        if self.name == "PreToolUse" and not self.tool.startswith(f"mcp__{SERVER}__"):
            return [] if self.reads_our_resource else [self.tool_origin]
        # Only in these do the model's own words reach memory.
        is_writing = self.name in ("PreToolUse", "Stop", "PreCompact")
        return _hosted_tools(Path(self.transcript)) if is_writing else []

    @staticmethod
    def length(text: str) -> int:
        """Codex counts four bytes as a token."""
        return len(text.encode("utf-8", "surrogatepass"))


def _hosted_tools(log: Path) -> list[Source]:
    """Each use of a hosted tool in a session, or `UNSEEN` if its log does not tell."""
    try:
        with log.open("rb") as lines:
            kinds = [kind for line in lines for kind in _ITEM.findall(line)]
    except (OSError, ValueError):
        return [UNSEEN]
    hosted = [kind for kind in kinds if kind and kind not in _RUN_BY_CODEX]
    return [Source.tool(kind.decode()) for kind in hosted] if b"" in kinds else [UNSEEN]
