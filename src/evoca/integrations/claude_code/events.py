"""Claude Code's events."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from evoca.base.trust import MAX_SOURCE_NAME, Source
from evoca.exchange.importers import claude_code_rules as rules
from evoca.exchange.importers.fields import Fields, fields_of, is_set, listed, word_of
from evoca.integrations.hooks.agent_logs import entries_since
from evoca.integrations.hooks.events import HookEvent, Payload, PromptPart
from evoca.integrations.hooks.excerpts import result_text


@dataclass(frozen=True)
class Event(HookEvent):
    """An event of Claude Code's."""

    program, speaker = "claude-code", "Claude"
    shells = ("Bash", "PowerShell")
    resource_tools = ("ReadMcpResourceTool", "ListMcpResourcesTool")
    schedulers = ("CronCreate", "ScheduleWakeup")

    marks: Fields = field(default_factory=dict)
    """The prompt's other fields, which may say that no person typed it."""

    @classmethod
    def _own_fields(cls, name: str, given: Payload) -> dict[str, Any]:
        # An event may give as `source` what a transcript's line gives as `promptSource`.
        marks = fields_of({"promptsource": given.fields.get("source")}) | fields_of(given.fields)
        return {
            "prompt_id": given.text("prompt_id"),
            "marks": marks if name == "UserPromptSubmit" else {},
            "result": given.fields.get(
                "error" if name == "PostToolUseFailure" else "tool_response"
            ),
        }

    def prompt_parts(self) -> list[PromptPart]:
        # Claude Code expands another server's prompt into text that no hook is shown.
        parts = rules.split_prompt(self.prompt, self.marks)
        return [(origin or rules.prompted_by(text), text) for origin, text in parts]

    def guard(self, reason: str) -> dict[str, Any]:
        ask = {"permissionDecision": "ask", "permissionDecisionReason": reason}
        return {"hookSpecificOutput": {"hookEventName": self.name, **ask}}

    def remarks(self) -> list[str]:
        remarks: list[str] = []
        current = None
        for entry in entries_since(self.transcript, self.prompt_id):
            if is_set(entry.get("issidechain")):
                continue
            if entry.get("type") == "user":
                current = entry.get("promptid", current)
                # A fork copies its history under the id of its own first prompt.
                if current == self.prompt_id and "permissionmode" in entry:
                    remarks.clear()
            elif rules.is_reply(entry) and current == self.prompt_id:
                blocks = map(fields_of, listed(fields_of(entry.get("message")).get("content")))
                remarks += [text for block in blocks if isinstance(text := block.get("text"), str)]
        return remarks

    def result_source(self, trusts: Callable[[Source], bool]) -> Source | None:
        """A page goes under its URL, by which it can be trusted or revoked."""
        origin, url = self.tool_origin, self.arguments.get("url")
        if self.tool != "WebFetch" or not isinstance(url, str) or not url.strip() or trusts(origin):
            return origin
        page, text = Source.web(url[:MAX_SOURCE_NAME]), result_text(self.result)
        is_sure = self.name == "PostToolUse" and rules.came_from(page.name, text, self.result)
        return page if is_sure or not trusts(page) else origin

    @property
    def project_folder(self) -> str:
        """A hook runs wherever Claude last changed directory to."""
        return os.environ.get("CLAUDE_PROJECT_DIR") or "."

    @property
    def is_by_hand(self) -> bool:
        """The model writes the suggestions that the person accepts."""
        is_suggested = word_of(self.marks.get("promptsource")) == "suggestion_accepted"
        return not self.in_subagent and not is_suggested
