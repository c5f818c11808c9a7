"""Where the text in an event came from, and which of Claude Code's tools a person might trust."""

import re
from dataclasses import dataclass

from evoca.integrations.claude_code.events import RESULTS, Event
from evoca.trust import Source

UNSEEN = Source.document("history")
"""What a session read before the hook was there to see it."""


@dataclass(frozen=True, slots=True)
class Group:
    """Tools that are trusted together."""

    about: str
    tools: tuple[str, ...]
    suggested: bool


GROUPS = (
    Group(
        "the tools that read and edit local files",
        ("Edit", "Glob", "Grep", "LSP", "NotebookEdit", "Read", "Write"),
        suggested=True,
    ),
    Group(
        "the shell, except when it runs curl, wget, gh or the like",
        ("Bash", "BashOutput", "KillShell", "PowerShell"),
        suggested=True,
    ),
    Group(
        "Claude Code's own plans, questions, skills and subagents",
        (
            *("Agent", "AskUserQuestion", "CronCreate", "CronDelete", "CronList", "EnterPlanMode"),
            *("EnterWorktree", "ExitPlanMode", "ExitWorktree", "ListAgents", "ScheduleWakeup"),
            *("Skill", "Task", "TaskCreate", "TaskGet", "TaskList", "TaskOutput", "TaskStop"),
            *("TaskUpdate", "TodoWrite", "ToolSearch", "task-notification"),
        ),
        suggested=True,
    ),
    Group("the web, which anyone can write to", ("WebFetch", "WebSearch"), suggested=False),
)

_SHELLS = ("Bash", "PowerShell")
_NETWORK = re.compile(
    r"""(?:^|[\s;&|(`'"/\\])(?:curl|wget|gh|glab|ssh|nc|iwr|irm|Invoke-(?:WebRequest|RestMethod))"""
    r"""(?:\.exe)?['"]?(?:\s|$)""",
    re.I,
)
# Claude Code submits these as prompts, though no person typed them.
_ENVELOPE = re.compile(r"\s*<(channel|[a-z-]{1,40}-(?:notification|message|event))[\s>]")
# Another server's prompt, which Claude Code expands into text that no hook is shown.
_MCP_PROMPT = re.compile(r"\s*/(mcp__(?!evoca__)\S{1,100})")


def origin_of(event: Event) -> Source | None:
    """The source of what the event brings into the session, unless that is the user or nothing."""
    if event.name in RESULTS:
        command = event.arguments.get("command")
        fetches = event.tool in _SHELLS and _NETWORK.search(str(command))
        return Source.tool(f"network:{event.tool}" if fetches else event.tool)
    if sender := _ENVELOPE.match(event.prompt) or _MCP_PROMPT.match(event.prompt):
        return Source.tool(sender[1])
    return UNSEEN if event.start == "fork" else None


def is_ours(event: Event) -> bool:
    """Whether the tool's name says that it is Evoca's. This never raises a result's trust."""
    return event.tool.startswith("mcp__") and "evoca" in event.tool.rpartition("__")[0].lower()
