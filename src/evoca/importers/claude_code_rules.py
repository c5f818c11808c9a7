"""What the hook and the importer must agree on: who wrote a text that Claude Code records."""

import re

from evoca.importers.fields import Fields, fields_of, is_set, word_of
from evoca.trust import Source

_SHELLS = ("Bash", "PowerShell")
_NETWORK = re.compile(
    r"""(?:^|[\s;&|(`'"/\\])(?:curl|wget|gh|glab|ssh|nc|iwr|irm|Invoke-(?:WebRequest|RestMethod))"""
    r"""(?:\.exe)?['"]?(?:\s|$)""",
    re.I,
)
_MCP_PROMPT = re.compile(r"\s*/(mcp__(?!evoca__)\S{1,100})")


def is_reply(line: Fields) -> bool:
    """Whether Claude wrote a transcript's line. The program files its own notices in that role."""
    return (
        word_of(line.get("type")) == "assistant"
        and not is_set(line.get("isapierrormessage"))
        and fields_of(line.get("message")).get("model") != "<synthetic>"
    )


def fetched_by(tool: str, command: object) -> Source | None:
    """The origin of a shell's output, if its command reaches the network."""
    fetches = tool in _SHELLS and _NETWORK.search(str(command))
    return Source.tool(f"network:{tool}") if fetches else None


def prompted_by(prompt: str) -> Source | None:
    """The origin of another MCP server's prompt, if this slash command runs one."""
    named = _MCP_PROMPT.match(prompt)
    return Source.tool(named[1]) if named else None
