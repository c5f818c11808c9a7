"""What the hook and the importer must agree on: who wrote a text that Claude Code records."""

import re

from evoca.base.trust import Source
from evoca.exchange.importers.fields import Fields, fields_of, is_set, word_of

PROGRAM = Source.tool("claude-code")
"""The origin of what the program put before the model, where no tool is named."""

RELAYED = Source.tool("relayed")
"""The origin of a prompt that is not the user's, and does not plainly say whose it is."""

_SHELLS = ("Bash", "PowerShell")
_NETWORK = re.compile(
    r"""(?:^|[\s;&|(`'"/\\])(?:curl|wget|gh|glab|ssh|nc|iwr|irm|Invoke-(?:WebRequest|RestMethod))"""
    r"""(?:\.exe)?['"]?(?:\s|$)""",
    re.I,
)
_REDIRECT = re.compile(r"REDIRECT DETECTED|^\s*Redirect(?:ed to| URL):", re.M)
_MCP_PROMPT = re.compile(r"\s*/(mcp__(?!evoca__)\S{1,100})")

# What another agent or a channel sends comes in such a tag, or under such a heading.
_AGENT = re.compile(
    r"</?(channel|[a-z_-]{1,40}[-_](?:notification|message|event))(?![\w-])"
    r"|^[^\w\n]*(?:Another Claude session sent a message|\[Cross-session )",
    re.I | re.M,
)
_HARNESS = re.compile(
    r"</?(?:system[-_]reminder|ide_\w{1,40}|local-command-\w{1,40}|command-(?:name|args|contents)"
    r"|bash-(?:input|stdout|stderr)|[a-z-]{1,40}-hook|tool_use_error)(?![\w-])",
    re.I,
)
_OWN_TAGS = re.compile(r"</?(?:command-(?:name|args)|local-command-caveat)>")
_OPENING_TAG = re.compile(r"<([a-z]+(?:[-_][a-z]+)+)[\s>]")
# A selection may quote its own closing tag, so the editor's note runs to the last one.
_EDITORS_NOTE = re.compile(r"<ide_[a-z_]+>.*</ide_[a-z_]+>", re.S)
_TYPED = ("typed", "user", "queued", "sdk", "suggestion_accepted")


def split_prompt(text: str, fields: Fields) -> list[tuple[Source | None, str]]:
    """The parts of a prompt, each with its origin, or with `None` if the user typed it.

    `fields` are those of its event or its line. A tag anywhere makes the whole text another's,
    except for the note on the open file that an editor sets before what was typed.
    """
    text = text.strip()
    if origin := sent_by(text, fields):
        return [(origin, text)]
    if note := _EDITORS_NOTE.match(text):
        rest = text[note.end() :].strip()
        after = [(_added_by(rest, fields), rest)] if rest else []
        return [(Source.tool("Read"), note[0]), *after]
    return [(_added_by(text, fields), text)]


def sent_by(text: str, fields: Fields) -> Source | None:
    """The other agent or the channel that a prompt comes from, if anything says that it does.

    A policy may trust a sender, so one is named only if its tag opens the text and nothing differs.
    """
    text, origin = text.lstrip(), fields.get("origin", "human")
    senders = {match[1] or "" for match in _AGENT.finditer(text)} - {"command-message"}
    senders |= {word_of(fields_of(origin).get("kind", origin))} - {"human"}
    if not senders:
        return None
    sender = senders.pop()
    is_plain = sender and not senders and text.startswith((f"<{sender}>", f"<{sender} "))
    return Source.tool(sender) if is_plain and _AGENT.match(text) else RELAYED


def is_typed(fields: Fields) -> bool:
    """Whether a prompt's fields allow that a person submitted it. An unknown value does not."""
    how = word_of(fields.get("promptsource", "typed"))
    return how in _TYPED and not any(is_set(fields.get(flag)) for flag in ("ismeta", "issynthetic"))


def _added_by(text: str, fields: Fields) -> Source | None:
    if text.startswith(("<bash-stdout>", "<bash-stderr>")):
        return Source.tool("Bash")
    if _HARNESS.match(text):
        return PROGRAM
    is_users = is_typed(fields) and not _HARNESS.search(text) and not _OPENING_TAG.match(text)
    return None if is_users else RELAYED


def attached_to(text: str) -> Source | None:
    """The origin of any output that comes in the same text as a slash command or a notice."""
    return RELAYED if _HARNESS.search(_OWN_TAGS.sub("", text)) else None


def is_reply(line: Fields) -> bool:
    """Whether Claude wrote a transcript's line. The program files its own notices in that role."""
    return (
        word_of(line.get("type")) == "assistant"
        and not is_set(line.get("isapierrormessage"))
        and fields_of(line.get("message")).get("model") != "<synthetic>"
    )


def fetched_by(tool: str, command: object) -> Source | None:
    """The origin of a shell's output, if its command reaches the network."""
    return Source.tool(f"network:{tool}") if tool in _SHELLS and reaches_network(command) else None


def reaches_network(command: object) -> bool:
    """Whether a shell's command names a program that fetches things."""
    return bool(_NETWORK.search(str(command)))


def came_from(url: str, text: str, response: object) -> bool:
    """Whether nothing in a `WebFetch` result says that it is other than the page at `url`."""
    fields = fields_of(response)
    is_elsewhere = fields.get("url", url) != url or any("redirect" in key for key in fields)
    return fields.get("code", 200) == 200 and not is_elsewhere and not _REDIRECT.search(text)


def prompted_by(prompt: str) -> Source | None:
    """The origin of another MCP server's prompt, if this slash command runs one."""
    named = _MCP_PROMPT.match(prompt)
    return Source.tool(named[1]) if named else None
