"""One event of any coding agent, with the text in it and where that came from.

Events go by the names that Claude Code and Codex CLI share. Each agent has a subclass of
`HookEvent`, which holds all that is particular to its program.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, ClassVar, Self

from evoca.base.errors import InvalidInput
from evoca.base.limits import brief, check_name
from evoca.base.trust import Source
from evoca.exchange.importers import claude_code_rules as rules
from evoca.integrations.hooks import AGENTS, SERVER
from evoca.integrations.hooks.excerpts import without_secret_files

RESULTS = ("PostToolUse", "PostToolUseFailure")
SHOWN_CONTEXT = ("SessionStart", "UserPromptSubmit")
HANDLED = (*SHOWN_CONTEXT, "PreToolUse", *RESULTS, "Stop", "PreCompact", "SessionEnd")

UNSEEN = Source.document("history")
"""What a session read while the hook was not there to see it."""

PromptPart = tuple[Source | None, str]
"""A text with its origin, or with `None` if the user typed it."""


@dataclass(frozen=True, slots=True)
class Payload:
    """The JSON object that a program sends."""

    fields: Mapping[str, Any]

    def text(self, name: str, *, needed: bool = False) -> str:
        """That field, if any. Raises `InvalidInput` if it is no string, or needed and absent."""
        value = self.fields.get(name)
        if value is None and needed:
            raise InvalidInput(f"the event has no {name}")
        if value is not None and not isinstance(value, str):
            raise InvalidInput(f"the event's {name} must be a string, not {brief(value)}")
        return value or ""

    @property
    def arguments(self) -> dict[str, Any]:
        """Those of the event's tool call."""
        arguments = self.fields.get("tool_input") or {}
        return arguments if isinstance(arguments, dict) else {"input": arguments}


@dataclass(frozen=True)
class HookEvent(ABC):
    """The fields that Evoca reads. One that the event lacks is empty."""

    program: ClassVar[str]
    """Stored keys begin with it, so it never changes."""

    speaker: ClassVar[str]
    names: ClassVar[Mapping[str, str]] = {name: name for name in HANDLED}
    """The program's name for each event that it has."""

    shells: ClassVar[tuple[str, ...]] = ("Bash",)
    resource_tools: ClassVar[tuple[str, ...]] = ()
    schedulers: ClassVar[tuple[str, ...]] = ()
    """The tools whose `prompt` comes back later as if the user had sent it."""

    compaction_is_reported: ClassVar[bool] = True
    """Whether a `SessionStart` follows `PreCompact`."""

    name: str
    session: str
    prompt_id: str = ""
    transcript: str = ""
    start: str = ""
    """How the session started: startup, resume, fork, clear or compact."""

    prompt: str = ""
    reply: str = ""
    tool: str = ""
    call_id: str = ""
    occasion: str = ""
    """Tells two calls apart, where the program gives them no id of their own."""

    arguments: Mapping[str, Any] = field(default_factory=dict)
    result: object = None
    in_subagent: bool = False

    @classmethod
    def parse(cls, raw: bytes) -> Self:
        """The event in `raw`, nameless if it is not handled. Raises `InvalidInput`."""
        try:
            fields = json.loads(raw)
        except (ValueError, RecursionError) as error:
            raise InvalidInput(f"the event on standard input is not JSON: {error}") from None
        if not isinstance(fields, dict):
            raise InvalidInput(f"an event is a JSON object, not {brief(fields)}")
        given = Payload(fields)
        own_name = given.text("hook_event_name", needed=True)
        name = next((name for name, own in cls.names.items() if own == own_name), "")
        if not name:  # its fields may mean anything
            return cls("", "")
        session = check_name(given.text("session_id", needed=True), "the event's session_id")
        read: dict[str, Any] = {
            "transcript": given.text("transcript_path"),
            "start": given.text("source") if name == "SessionStart" else "",
            "prompt": given.text("prompt", needed=True) if name == "UserPromptSubmit" else "",
            "reply": given.text("last_assistant_message"),
            "tool": given.text("tool_name", needed="ToolUse" in name),
            "call_id": given.text("tool_use_id"),
            "arguments": given.arguments,
            "in_subagent": bool(fields.get("agent_id")),
            **cls._own_fields(name, given),
        }
        read["result"] = without_secret_files(read.get("result"), read["arguments"])
        return cls(name, session, **read)

    @classmethod
    @abstractmethod
    def _own_fields(cls, name: str, given: Payload) -> dict[str, Any]:
        """The fields that this program gives in a way of its own."""

    @abstractmethod
    def prompt_parts(self) -> list[PromptPart]:
        """The prompt, split by who wrote it."""

    @abstractmethod
    def guard(self, reason: str) -> dict[str, Any]:
        """The output by which this call goes ahead only if the person allows it, or not at all."""

    def remarks(self) -> list[str]:
        """What the model has said between this turn's calls, where `reply` leaves that out."""
        return []

    def unreported(self) -> list[Source]:
        """The origin of each text that the model reads, and that no event is sure to bring."""
        return []

    def result_source(self, trusts: Callable[[Source], bool]) -> Source | None:
        """The source under which the tool's result is stored."""
        return self.origin

    @staticmethod
    def length(text: str) -> int:
        """As the program measures a hook's text: in UTF-16 code units, if it is in JavaScript."""
        return len(text.encode("utf-16-le", "surrogatepass")) // 2

    @property
    def project_folder(self) -> str:
        """Where the session was started, which decides its scope."""
        return "."

    @property
    def takes_context(self) -> bool:
        """Whether the model is shown what the hook adds to this event."""
        return True

    @property
    def is_by_hand(self) -> bool:
        """Whether the person chose the prompt's words."""
        return not self.in_subagent

    @property
    def is_ours(self) -> bool:
        """Whether the tool's name says that it is Evoca's. This never raises a result's trust."""
        return self.tool.startswith("mcp__") and "evoca" in self.tool.rpartition("__")[0].lower()

    @property
    def reads_our_resource(self) -> bool:
        """The server gets no call id with these, so there is no answer to know them by."""
        return self.tool in self.resource_tools and self.arguments.get("server") == SERVER

    @property
    def tool_origin(self) -> Source:
        """The source of the tool's result. A shell has another while it reaches the network."""
        fetches = self.tool in self.shells and rules.reaches_network(self.arguments.get("command"))
        return Source.tool(f"network:{self.tool}" if fetches else self.tool)

    @property
    def origin(self) -> Source | None:
        """The source of what the event brings into the session, unless that is the user or none."""
        if self.name in RESULTS:
            return self.tool_origin
        # Of a prompt's parts, the last is the one that may have come from furthest away.
        origins = (origin for origin, _ in reversed(self.prompt_parts()) if origin)
        return next(origins, UNSEEN if self.start == "fork" else None)


def event_of(agent: str) -> type[HookEvent]:
    """The class for one of `AGENTS`."""
    found: type[HookEvent] = import_module(f"evoca.integrations.{AGENTS[agent]}.events").Event
    return found


def typed_or_relayed(text: str) -> PromptPart:
    """`text` as the user's, unless it has a tag of the kind in which programs relay things."""
    is_relayed = any(origin for origin, _ in rules.split_prompt(text, {}))
    return rules.RELAYED if is_relayed else None, text.strip()
