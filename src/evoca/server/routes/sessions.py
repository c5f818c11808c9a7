"""A conversation's turns, its window and its tools."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from fastapi import Depends, Query

from evoca import Compaction, Context, InvalidInput, Note, NotFound, Receipt, Session
from evoca.api.listings import Page
from evoca.base.limits import brief
from evoca.core.gate.taint import is_isolated
from evoca.kinds.episodes import session_listing
from evoca.server.bodies import Body, When, Written
from evoca.server.idempotency import only_once
from evoca.server.routing import Budgeted, InScope, InSession, Name, Paged, Routes, Who
from evoca.sessions.messages.exchanges import Format

route = Routes("sessions")
ONE = "/sessions/{session}"


class _Added(Written):
    at: When | None = None
    pin: bool = False
    metadata: dict[str, Any] | None = None


class NewTurn(_Added):
    text: str
    role: Literal["user", "assistant", "tool", "system"] = "user"
    speaker: str | None = None
    tool_calls: list[dict[str, Any]] | None = None
    tool_call_id: str | None = None


class NewMessage(_Added):
    message: dict[str, Any]


class NewMessages(Written):
    messages: list[Any]
    at: When | None = None
    metadata: dict[str, Any] | None = None


class WindowBudget(Body):
    budget: int


class PromptQuery(Body):
    format: Format = "openai"
    budget: int = 2000


class ClosingNote(Body):
    note: str | None = None


class NewOutcome(Written):
    task: str
    success: bool
    skill: str | None = None
    lesson: str | None = None


class HandedBack(Body):
    """`text` has passed the host's check of its shape. It `taints` if any of it is free text."""

    child: str
    text: str
    taints: bool = True


class ToolCall(Body):
    arguments: dict[str, Any] | str | None = None


@dataclass(frozen=True, slots=True)
class SessionState:
    """`tokens` is the size of the window, and `pressure` its share of the budget."""

    id: str
    tokens: int
    pressure: float
    tainted: bool


@dataclass(frozen=True, slots=True)
class Window:
    """Messages that the provider accepts as they are.

    Send `mark` as `after` with Anthropic's reply. If the window has been compacted meanwhile, the
    reply's signed thinking is then left out of later windows, where it would be refused.
    """

    messages: list[dict[str, Any]]
    mark: str | None


@dataclass(frozen=True, slots=True)
class MarkedPrompt(Window):
    """A window that holds its `context`, whose held findings need the right to review."""

    context: Context


@dataclass(frozen=True, slots=True)
class ToolSchemas:
    """The `tools` argument of the provider's API."""

    tools: list[dict[str, Any]]


@dataclass(frozen=True, slots=True)
class ToolResult:
    """Text for the model. A wrong call gives a text that says how to mend it."""

    text: str


_After = Annotated[
    str | None,
    Query(
        pattern=r"^[0-9]{1,18}\.[0-9a-f]+$", description="The `mark` of the window that it answers."
    ),
]


async def _answering(opened: Budgeted, after: _After = None) -> Session:
    if after:
        seq, _, mark = after.partition(".")
        opened.window_mark = int(seq), mark
    return opened


Answering = Annotated[Session, Depends(_answering)]


@route("GET", "/sessions", "read")
def list_sessions(within: InScope, page: Paged) -> Page[str]:
    """The id of each session that has a turn, oldest first."""
    return page.read(within, session_listing)


@route("POST", "/sessions", "write")
def create_session(within: InScope) -> SessionState:
    """An unused id. A client may as well choose its own: a session begins with its first turn."""
    return SessionState(within.session().id, 0, 0.0, False)


@route("GET", ONE, "read")
def get_session(opened: Budgeted) -> SessionState:
    """The size of a session's window, and whether it is tainted."""
    return SessionState(opened.id, opened.tokens, opened.pressure, opened.tainted)


@route("POST", f"{ONE}/turns", "write")
def add_turn(opened: Budgeted, body: NewTurn) -> Receipt:
    """Append a turn. With no source, its role sets its trust, up to the token's."""
    return opened.add(**body.keywords())


@route("POST", f"{ONE}/messages", "write")
def add_message(opened: Answering, body: NewMessage) -> Receipt:
    """Append an OpenAI or Anthropic message, whole."""
    return opened.add_message(**body.keywords())


@route("POST", f"{ONE}/messages/batch", "write")
def add_messages(opened: Answering, body: NewMessages) -> Page[Receipt]:
    """Append several messages: all of them, or none."""
    return Page(opened.add_messages(**body.keywords()))


@route("POST", f"{ONE}/pop", "write")
def pop_turn(opened: InSession) -> Receipt:
    """Retract the last turn."""
    only_once()
    receipt = opened.pop()
    if receipt is None:
        raise NotFound("this session has no turn")
    return receipt


@route("POST", f"{ONE}/clear", "write")
def clear_session(opened: InSession) -> None:
    """Retract every turn, and the summary. Any taint stays."""
    only_once()
    opened.clear()


@route("GET", f"{ONE}/window", "read")
def get_window(opened: InSession, format: Format = "openai") -> Window:
    """The summary and the recent turns."""
    return Window(opened.window(format), _mark_of(opened))


@route("POST", f"{ONE}/prompt", "read", "write")
def build_prompt(opened: Budgeted, caller: Who, body: PromptQuery = PromptQuery()) -> MarkedPrompt:
    """The window with the context in it, so that each request begins with the one before."""
    prompt = opened.prompt(body.format, budget=body.budget)
    context = prompt.context if "review" in caller.rights else replace(prompt.context, held=[])
    return MarkedPrompt(prompt.messages, _mark_of(opened), context)


def _mark_of(opened: Session) -> str | None:
    return "{}.{}".format(*mark) if (mark := opened.window_mark) else None


@route("POST", f"{ONE}/compact", "write")
def compact_session(opened: InSession, body: WindowBudget) -> Compaction:
    """Shrink the window to a budget of tokens."""
    return opened.compact(budget=body.budget)


@route("POST", f"{ONE}/close", "read", "write")
def close_session(opened: InSession, body: ClosingNote = ClosingNote()) -> Page[Note]:
    """Save the closing notes, and return them. The session can be resumed."""
    return Page(opened.close(body.note))


@route("POST", f"{ONE}/outcomes", "write")
def record_outcome(opened: InSession, body: NewOutcome) -> Receipt:
    """Record how a task went."""
    return opened.outcome(**body.keywords())


@route("POST", f"{ONE}/isolated", "write")
def isolate_session(opened: InSession) -> SessionState:
    """A child session, in which to read what must not taint this one."""
    child = opened.isolated()
    return SessionState(child.id, 0, 0.0, child.tainted)


@route("POST", f"{ONE}/hand-back", "write")
def hand_back(opened: InSession, body: HandedBack) -> None:
    """Give this session a value from an isolated one."""
    if not is_isolated(body.child):
        raise InvalidInput(f"child must be an isolated session's id, not {brief(body.child)}")
    only_once()
    opened.receive(body.child, body.text, taints=body.taints)


@route("GET", f"{ONE}/tools", "read")
def list_tools(
    opened: InSession, format: Format = "openai", strict: bool | None = None
) -> ToolSchemas:
    """The tools with which a model reads and writes this memory. `strict` is for strict mode."""
    tools = opened.tools()
    form = {"openai": tools.openai, "responses": tools.responses, "anthropic": tools.anthropic}
    return ToolSchemas(form[format]() if strict is None else form[format](strict=strict))


@route("POST", f"{ONE}/tools/{{tool}}", "read", "write")
def call_tool(opened: InSession, tool: Name, body: ToolCall = ToolCall()) -> ToolResult:
    """Run a model's call, as the session's agent."""
    only_once()
    return ToolResult(opened.tools().call(tool, body.arguments))
