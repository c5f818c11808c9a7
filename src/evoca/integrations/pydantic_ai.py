"""Evoca for Pydantic AI: a capability that records a run, and gives it context and tools."""

import inspect
import threading
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from typing import Any, TypeAlias

from evoca.api.aio import AsyncScope, AsyncSession
from evoca.api.aio_wrapper import in_thread, unwrapped
from evoca.api.scope import Scope
from evoca.api.session import Session
from evoca.base.errors import InvalidInput, MissingExtra
from evoca.base.limits import MAX_TEXT, brief, check_count, check_function
from evoca.base.trust import Source
from evoca.integrations.offers import OnHeld, recall_and_ask
from evoca.kinds.episodes import ToolCall, Turn
from evoca.sessions.briefing import Briefing
from evoca.sessions.copies import beside
from evoca.sessions.messages.parts import fetched, label
from evoca.sessions.transcript import SeenTurn, hash_of

try:
    from pydantic_ai import AgentRunResult, FunctionToolset, RunContext, Tool
    from pydantic_ai import messages as ai
    from pydantic_ai.capabilities import AbstractCapability, WrapModelRequestHandler, WrapRunHandler
    from pydantic_ai.models import ModelRequestContext
except ImportError as error:
    raise MissingExtra("this adapter needs Pydantic AI: pip install pydantic-ai-slim") from error

__all__ = ["EvocaCapability"]

_FRAMEWORK = Source.agent("pydantic-ai")
"""For what the framework or the host's code adds. It may echo the model, so it shares its taint."""

_WRITTEN_BY_THE_TOOL = ("success", "failed", "retried")

ScopeOrSession: TypeAlias = Scope | Session | AsyncScope | AsyncSession


@dataclass
class EvocaCapability(AbstractCapability[Any]):
    """Memory for `Agent(capabilities=[...])`.

    `memory` is a session, or a scope in which each `conversation_id` is a session, or a function of
    the `RunContext` that gives either. Each prompt gets up to `budget` tokens of context.

    Turns that the session has, or has forgotten, are not added again. Once it has turns, only a
    run's own prompt counts as the user's. Other new text in that role, such as a summary or an
    enqueued message, counts as the agent's.
    """

    memory: ScopeOrSession | Callable[[RunContext[Any]], ScopeOrSession | Awaitable[ScopeOrSession]]
    _: KW_ONLY
    budget: int = 2000
    tools: bool = True
    """Whether the agent is offered Evoca's tools."""

    on_held: OnHeld | None = None
    """Is given each held finding that bears on a prompt, and answers "keep", "drop" or "later"."""

    _run: "_Run" = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        check_count(self.budget, "budget")
        check_function(self.on_held, "on_held")
        if not callable(self.memory):
            _check_memory(self.memory)

    @classmethod
    def get_serialization_name(cls) -> None:
        """An open store cannot be written in an agent's spec."""

    async def for_run(self, ctx: RunContext[Any]) -> "EvocaCapability":
        given = self.memory
        chosen: object = await in_thread(partial(given, ctx)) if callable(given) else given
        memory = _check_memory(await chosen if inspect.isawaitable(chosen) else chosen)
        copy: EvocaCapability = replace(self)
        copy._run = await in_thread(lambda: _Run(memory, ctx))
        return copy

    def get_toolset(self) -> FunctionToolset[Any] | None:
        return self._run.toolset if self.tools and hasattr(self, "_run") else None

    async def wrap_model_request(
        self,
        ctx: RunContext[Any],
        *,
        request_context: ModelRequestContext,
        handler: WrapModelRequestHandler,
    ) -> ai.ModelResponse:
        # Here, before any history processor can put a summary in the place of a tool's result.
        output_tools = request_context.model_request_parameters.output_tools
        self._run.output_tools.update(tool.name for tool in output_tools)
        await self._record(ctx, request_context.messages)
        return await handler(request_context)

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        briefing, prompt = await in_thread(partial(self._run.briefing, self.budget))
        await recall_and_ask(briefing, prompt, self.on_held if ctx.run_step <= 1 else None)
        standing, request_context.messages = await in_thread(
            partial(_with_context, request_context.messages, briefing)
        )
        if standing:
            parameters = request_context.model_request_parameters
            parts = [*(parameters.instruction_parts or ())]
            # Providers cache the static parts, which must all come first.
            parts.append(ai.InstructionPart(standing, dynamic=any(p.dynamic for p in parts)))
            request_context.model_request_parameters = replace(parameters, instruction_parts=parts)
        return request_context

    async def before_tool_execute(
        self, ctx: RunContext[Any], *, call: ai.ToolCallPart, tool_def: Any, args: dict[str, Any]
    ) -> dict[str, Any]:
        # The response that makes this call may itself hold the results of a provider's search.
        await self._record(ctx, ctx.messages)
        return args

    async def wrap_run(
        self, ctx: RunContext[Any], *, handler: WrapRunHandler
    ) -> AgentRunResult[Any]:
        try:
            result = await handler()
        except BaseException:
            await self._record(ctx, ctx.messages)
            raise
        await self._record(ctx, result.all_messages())
        return result

    async def _record(self, ctx: RunContext[Any], messages: Sequence[ai.ModelMessage]) -> None:
        await in_thread(partial(self._run.record, list(messages), ctx.prompt), cleanup=True)


class _Run:
    """One run's session, and how much of the run it holds. Every call blocks."""

    def __init__(self, memory: Scope | Session, ctx: RunContext[Any]) -> None:
        session = memory.session(ctx.conversation_id) if isinstance(memory, Scope) else memory
        self.output_tools = {"final_result"}
        self._session, self._transcript, self._id = session, session.transcript(), ctx.run_id
        self._history: list[ai.ModelMessage] | None = list(ctx.messages)
        self._prompted = ctx.prompt is not None
        self._sees_window = True
        self._recorded: Counter[str] = Counter()
        self._lock = threading.Lock()  # tools run side by side
        tools = session.tools()

        async def call(name: str, /, **arguments: Any) -> str:
            return await in_thread(lambda: tools.call(name, arguments))

        self.toolset = FunctionToolset[Any](id="evoca")
        for tool in tools.anthropic():
            name, description, schema = tool["name"], tool["description"], tool["input_schema"]
            self.toolset.add_tool(Tool.from_schema(partial(call, name), name, description, schema))

    def briefing(self, budget: int) -> tuple[Briefing, str | None]:
        """The next request's briefing, and the user's last prompt."""
        prompt = next(iter(self._transcript.last_prompts(1)), None)
        return self._session.briefing(budget, sees_window=self._sees_window), prompt

    def record(self, messages: Sequence[ai.ModelMessage], prompt: object) -> None:
        """Add what the session lacks of the history that the run was given, and of the run."""
        with self._lock:
            if self._history is not None:
                self._record_history(self._history)
                self._history = None
            seen: Counter[str] = Counter()
            new = []
            for message in (each for each in messages if each.run_id == self._id):
                turns = _read_message(message, self.output_tools, lambda p, _: p.content == prompt)
                for turn in turns:
                    seen[fingerprint := turn.fingerprint] += 1
                    if seen[fingerprint] > self._recorded[fingerprint]:
                        new.append(turn)
            self._transcript.add_new(new)
            self._recorded |= seen

    def _record_history(self, messages: Sequence[ai.ModelMessage]) -> None:
        # A chat interface sends the new prompt as the end of the history.
        last = messages[-1] if messages and not self._prompted else None
        asked = last if isinstance(last, ai.ModelRequest) and last.run_id is None else None
        # Once we have followed a conversation, any other prompt that is new to us is a rewrite.
        is_first_run = not self._transcript.size()

        def is_the_users(_: ai.UserPromptPart, request: ai.ModelRequest) -> bool:
            from_tool = any(isinstance(part, ai.ToolReturnPart) for part in request.parts)
            return (is_first_run or request is asked) and not from_tool

        read = partial(_read_message, output_tools=self.output_tools, is_the_users=is_the_users)
        earlier = messages[:-1] if asked else messages
        past = [turn for message in earlier for turn in read(message)]
        self._transcript.add_history(past)
        self._sees_window = self._transcript.size() <= len(past)
        if asked:
            self._transcript.add_new(list(read(asked)))


def _with_context(
    messages: Sequence[ai.ModelMessage], briefing: Briefing
) -> tuple[str, list[ai.ModelMessage]]:
    """The standing part, and the messages with the rest. The run's own history is left as it is."""
    names: dict[tuple[int, int], str] = {}
    for number, message in enumerate(messages):
        for place, part in enumerate(message.parts):
            if isinstance(part, ai.UserPromptPart):
                names[number, place] = hash_of(len(names), _read_content(part.content)[0])
            elif isinstance(part, ai.ToolReturnPart):
                names[number, place] = hash_of(len(names), part.tool_call_id)
    standing, texts = briefing.texts_at(list(names.values()))
    woven = list(messages)
    for (number, place), own in reversed(list(zip(names, texts, strict=True))):
        if own and isinstance(request := woven[number], ai.ModelRequest):
            parts, copies = list(request.parts), [ai.UserPromptPart(text) for text in own]
            is_prompt = isinstance(parts[place], ai.UserPromptPart)
            parts[place : place + 1] = beside(parts[place], copies, is_prompt=is_prompt)
            woven[number] = replace(request, parts=parts)
    return standing, woven


def _check_memory(memory: object) -> Scope | Session:
    found = unwrapped(memory)
    if not isinstance(found, Scope | Session):
        raise InvalidInput(f"memory must be a scope or a session, not {brief(found)}")
    return found


def _read_message(
    message: ai.ModelMessage,
    output_tools: Collection[str],
    is_the_users: Callable[[ai.UserPromptPart, ai.ModelRequest], bool],
) -> Iterator[SeenTurn]:
    """A message's turns. Instructions and thinking are not among them.

    A tool's extra content and a summary both arrive as a `UserPromptPart`, hence `is_the_users`.
    """
    if isinstance(message, ai.ModelResponse):
        yield from _read_response(message)
        return
    for part in message.parts:
        if isinstance(part, ai.UserPromptPart):
            text, documents = _read_content(part.content)
            if is_the_users(part, message):
                yield SeenTurn(Turn("user", text), carries=documents)
            else:
                yield SeenTurn(Turn("tool", text), _FRAMEWORK, documents)
        elif isinstance(part, ai.ToolReturnPart):
            text = part.model_response_str(wrap_if_error=False)[:MAX_TEXT]
            ran = part.outcome in _WRITTEN_BY_THE_TOOL and (
                part.retry is None or part.retry.cause == "model_retry"
            )
            own = ran and part.tool_name not in output_tools
            source = Source.tool(part.tool_name) if own else _FRAMEWORK
            yield SeenTurn(Turn("tool", text, answers=part.tool_call_id), source)
        elif isinstance(part, ai.CapabilityPart) and (origin := _capability_origin(part.source)):
            text, documents = _read_content(getattr(part, "content", ""))
            yield SeenTurn(Turn("tool", text), origin, documents)


def _read_response(response: ai.ModelResponse) -> Iterator[SeenTurn]:
    calls = tuple(
        ToolCall(part.tool_call_id, part.tool_name, part.args_as_json_str())
        for part in response.tool_calls
    )
    carries: list[Source] = []
    for part in response.parts:
        if isinstance(part, ai.NativeToolCallPart | ai.NativeToolReturnPart):
            carries.append(Source.tool(label(part.tool_name, "tool")))
        elif isinstance(part, ai.TextPart):
            carries += [
                _citation_origin(each) for note in part.citations or () for each in note.sources
            ]
    if response.text or calls or carries:
        turn = Turn("assistant", response.text or "", calls=calls)
        yield SeenTurn(turn, carries=tuple(dict.fromkeys(carries)))


def _citation_origin(source: ai.CitationSource) -> Source:
    if isinstance(source, ai.WebCitationSource):
        return Source.web(label(source.url, "web"))
    return Source.document(label(source.title, "document"))


def _capability_origin(source: ai.CapabilityPartSource) -> Source | None:
    """The origin of what another capability put in the prompt, unless it is the operator's."""
    if isinstance(source, ai.ToolResultSource):
        return Source.tool(source.tool_name)
    if isinstance(source, ai.OperatorSource) or getattr(source, "authority", "") == "operator":
        return None
    if isinstance(source, ai.UserSource):
        return _FRAMEWORK
    name = getattr(source, "path", None) or getattr(source, "capability_id", None)
    return Source.document(label(name, source.source_kind))


def _read_content(content: Any) -> tuple[str, tuple[Source, ...]]:
    """The text of a prompt, and the origins of what is attached to it."""
    items = content if isinstance(content, Sequence) and not isinstance(content, str) else [content]
    texts = [item.content if isinstance(item, ai.TextContent) else item for item in items]
    origins = tuple(filter(None, map(_attachment_origin, items)))
    return "\n".join(text for text in texts if isinstance(text, str))[:MAX_TEXT], origins


def _attachment_origin(item: object) -> Source | None:
    """The origin of an item of a prompt, unless it is the user's own text, picture or sound."""
    if isinstance(item, ai.DocumentUrl):
        return Source.document(label(item.url, "document"))
    if isinstance(item, ai.FileUrl):
        return next(fetched([{"type": "file", "source": item.url}]), None)
    if isinstance(item, ai.BinaryContent | ai.UploadedFile):
        is_own = item.media_type.startswith(("image/", "audio/", "video/"))
    else:
        is_own = isinstance(item, str | ai.TextContent | ai.CachePoint | None)
    return None if is_own else Source.document("document")
