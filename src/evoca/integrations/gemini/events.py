"""Gemini CLI's events."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evoca.base.decoding import read_text
from evoca.base.errors import InvalidInput
from evoca.base.trust import Source
from evoca.exchange.importers.claude_code_rules import RELAYED
from evoca.exchange.importers.fields import fields_of, listed
from evoca.integrations.hooks.events import HookEvent, Payload, PromptPart, typed_or_relayed
from evoca.sessions.transcript import derived_call_id

# Gemini CLI escapes each `<` in what a hook adds.
_HOOK_CONTEXT = re.compile(r"\A\s*<hook_context>[^<]*</hook_context>")
_ATTACHED = re.compile(r"\n--- Content from referenced (files|context) ---")
_MENTION = re.compile(r"^Content from @(.+):$", re.M)
_OWN_PROMPT = re.compile(r"\s*(?:\[?System: |User steering update:)")
_WRAPPED = re.compile(r"\A<untrusted_context[^>]*>\n(.*)\n</untrusted_context>\Z", re.S)
_NO_REPLY = "[no response text]"


@dataclass(frozen=True)
class Event(HookEvent):
    """An event of Gemini CLI's."""

    program, speaker = "gemini", "Gemini"
    names = {  # noqa: RUF012
        "SessionStart": "SessionStart",
        "UserPromptSubmit": "BeforeAgent",
        "PreToolUse": "BeforeTool",
        "PostToolUse": "AfterTool",
        "Stop": "AfterAgent",
        "PreCompact": "PreCompress",
        "SessionEnd": "SessionEnd",
    }
    shells = ("run_shell_command",)
    compaction_is_reported = False

    @classmethod
    def _own_fields(cls, name: str, given: Payload) -> dict[str, Any]:
        reply, tool = given.text("prompt_response"), given.text("tool_name")
        result = _result(fields_of(given.fields.get("tool_response")))
        fields = {
            "reply": "" if reply == _NO_REPLY else reply,
            "occasion": given.text("timestamp"),
            "result": _as_grep(result) if tool == "grep_search" else result,
        }
        match given.fields.get("mcp_context"):
            case {"server_name": str(server), "tool_name": str(tool)}:
                # Under the name that the other agents use, so that one rule trusts it in all.
                fields["tool"] = f"mcp__{server}__{tool}"
                fields["call_id"] = derived_call_id(tool, given.arguments)
        return fields

    def prompt_parts(self) -> list[PromptPart]:
        text, *attached = _ATTACHED.split(_HOOK_CONTEXT.sub("", self.prompt), maxsplit=1)
        if _OWN_PROMPT.match(text):
            parts: list[PromptPart] = [(RELAYED, text.strip())]
        elif text.strip() and self._is_expanded_command(text):
            parts = [(Source.tool("slash-command"), text.strip())]
        else:
            parts = [typed_or_relayed(text)]
        return [*parts, _attachment(*attached)] if attached else parts

    def guard(self, reason: str) -> dict[str, Any]:
        return {"decision": "ask", "reason": reason}

    @property
    def takes_context(self) -> bool:
        """What is added to `/clear` is thrown away, so there it waits for the next prompt."""
        return self.start != "clear"

    def _is_expanded_command(self, text: str) -> bool:
        """The event has only the expansion, but the terminal's history has what was typed."""
        typed = ""
        with suppress(OSError, ValueError, InvalidInput):
            history = json.loads(read_text(Path(self.transcript).parent.parent / "logs.json"))
            for entry in map(fields_of, listed(history)):
                if entry.get("sessionid") == self.session:
                    typed = str(entry.get("message"))
        command = typed.split()[0] if typed.startswith("/") else ""
        # A path can begin a prompt too, and a resumed session's history ends with its last exit.
        return command not in ("/quit", "/exit") and not text.lstrip().startswith(command)


def _attachment(kind: str, contents: str) -> PromptPart:
    """Only the names are kept, since nothing marks where a file of secrets ends."""
    names = _MENTION.findall(contents)
    # An MCP server's resource is named `server:uri`.
    is_local = kind == "files" and not any(":" in name[2:] for name in names)
    origin = Source.tool("read_many_files" if is_local else "read_mcp_resource")
    return origin, f"[attached to the prompt: {', '.join(names)[:1000] or 'a file'}]"


def _result(response: dict[str, Any]) -> object:
    """What the tool gave, without Gemini CLI's wrappers, so that Evoca knows its own answers."""
    content = response.get("llmcontent")
    if fields_of(response.get("error")).get("type") == "mcp_tool_error":
        with suppress(ValueError, LookupError, TypeError):
            [answer] = json.loads(str(content).rpartition(" with response: ")[2])
            return answer["functionResponse"]["response"]["content"]
    return [*map(_unwrapped, content)] if isinstance(content, list) else _unwrapped(content)


def _unwrapped(part: object) -> object:
    match part:
        case str(text):
            return _WRAPPED.sub(r"\1", text)
        case {"text": str(text), **rest} if not rest:
            return _unwrapped(text)
    return part


def _as_grep(result: object) -> object:
    """With its file's name before each line, which is how those of a secret file are known."""
    if not isinstance(result, str):
        return result
    lines, file = [], ""
    for line in result.split("\n"):
        if line.startswith("File: "):
            file = line.removeprefix("File: ").replace(" ", "%20")
        elif found := re.match(r"L(\d+)[:-] ?(.*)", line):
            lines.append(f"{file}:{found[1]}:{found[2]}")
        elif line != "---":
            lines.append(line)
    return "\n".join(lines)
