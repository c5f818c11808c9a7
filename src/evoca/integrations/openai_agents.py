"""Evoca for the OpenAI Agents SDK: a `Session`, which also gives an agent context and tools."""

import re
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import Any, TypeVar, cast, get_args

from evoca.api.aio import AsyncSession
from evoca.api.aio_wrapper import in_thread
from evoca.api.session import Session
from evoca.base.errors import InvalidInput, MissingExtra
from evoca.base.limits import brief, check_count, check_function
from evoca.base.text import Tag
from evoca.integrations.arguments import check_session
from evoca.integrations.offers import OnHeld, recall_and_ask
from evoca.sessions.briefing import Briefing
from evoca.sessions.copies import beside
from evoca.sessions.messages.exchanges import Message
from evoca.sessions.messages.parse import read_item
from evoca.sessions.messages.responses import items_of
from evoca.sessions.transcript import SeenTurn

try:
    from agents import Agent, AgentHooks, FunctionTool, SessionSettings, TResponseInputItem
except ImportError as error:
    raise MissingExtra("this adapter needs the Agents SDK: pip install openai-agents") from error

__all__ = ["EvocaSession"]

A = TypeVar("A", bound=Agent[Any])

_FENCED = re.compile(f"<(?:{'|'.join(get_args(Tag))})>\n")


class EvocaSession:
    """An Evoca session, for `Runner.run(..., session=)`. Items come back as they went in.

    If the session has a budget, its history is the compacted window.
    """

    def __init__(
        self,
        session: Session | AsyncSession,
        *,
        session_settings: SessionSettings | dict[str, Any] | None = None,
    ) -> None:
        self._session = check_session(session)
        self._transcript = self._session.transcript()
        self.session_id = self._session.id
        self.session_settings = _settings(session_settings)
        self._history_is_cut = False
        self._served: set[str] = set()

    def equip(
        self, agent: A, *, budget: int = 2000, tools: bool = True, on_held: OnHeld | None = None
    ) -> A:
        """A copy of `agent` that is given up to `budget` tokens of context for each prompt.

        With `tools`, it has Evoca's too. `on_held` is given each held finding that bears on a
        prompt, and answers "keep", "drop" or "later". Equip each agent that a handoff can reach.
        Raises `InvalidInput` if one of its own tools has the name of one of Evoca's.
        """
        check_count(budget, "budget")
        check_function(on_held, "on_held")

        def briefing() -> Briefing:
            return self._session.briefing(budget, sees_window=not self._history_is_cut)

        async def instructions(run: Any, _: Any) -> str:
            own = await agent.get_system_prompt(run)
            return "\n\n".join(filter(None, (own, await in_thread(briefing().standing))))

        async def add_context(items: list[Any]) -> None:
            items[:] = await self._with_context(items, briefing(), on_held)

        added = self._tools() if tools else []
        if shared := {tool.name for tool in added} & {tool.name for tool in agent.tools}:
            raise InvalidInput(
                "the agent already has a tool with the name of one of Evoca's "
                f"({', '.join(sorted(shared))}); rename it, or pass tools=False"
            )
        hooks = _Hooks(self._expose, add_context, agent.hooks or AgentHooks())
        copy = agent.clone(instructions=instructions, tools=[*agent.tools, *added], hooks=hooks)
        return cast(A, copy)

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        """The latest `limit` items, or all, oldest first."""
        if limit is None and (settings := _settings(self.session_settings)):
            limit = settings.limit
        items = await in_thread(self._window)
        start = 0 if limit is None else max(len(items) - limit, 0)
        self._history_is_cut = start > 0
        return cast(list[TResponseInputItem], items[start:])

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        """Append items: all of them, or none. An untrusted tool's result taints the session."""
        await in_thread(lambda: self._transcript.add(list(map(_read_item, items))))

    async def pop_item(self) -> TResponseInputItem | None:
        """Retract the last item, as `Session.pop` does, and return it."""
        popped = await in_thread(self._transcript.pop)
        return cast(TResponseInputItem, items_of(popped[0])[-1]) if popped else None

    async def clear_session(self) -> None:
        """Retract every item, as `Session.clear` does."""
        await in_thread(self._session.clear)

    def _window(self) -> list[Message]:
        items = self._session.window("responses")
        self._served = {
            seen.fingerprint for seen in map(_read_item, items) if seen.turn.role == "tool"
        }
        return items

    async def _with_context(
        self, items: list[Any], briefing: Briefing, on_held: OnHeld | None
    ) -> list[Any]:
        seen = await in_thread(lambda: list(map(_read_item, items)))
        roles = [each.turn.role for each in seen]
        # A streamed run saves its prompt only after this. Fenced text has the user's role too.
        said = [
            e.turn.text for e in seen if e.turn.role == "user" and not _FENCED.match(e.turn.text)
        ]
        prompts = said or await in_thread(partial(self._transcript.last_prompts, 1))
        is_asked = roles[-1:] == ["user"]
        await recall_and_ask(
            briefing, prompts[-1] if prompts else None, on_held if is_asked else None
        )
        names = [f"{place} {each.fingerprint}" for place, each in enumerate(seen)]
        may_add = roles[-1:] != ["assistant"]
        _, texts = await in_thread(partial(briefing.texts_at, names, may_add=may_add))
        woven = []
        for item, role, own in zip(items, roles, texts, strict=True):
            copies = [{"role": "user", "content": text} for text in own]
            woven += beside(item, copies, is_prompt=role == "user")
        return woven

    async def _expose(self, items: Iterable[object]) -> None:
        # The gate has judged the results that we served, though compaction may have cut them since.
        unjudged = (seen for seen in map(_read_item, items) if seen.fingerprint not in self._served)
        await in_thread(lambda: self._transcript.expose(unjudged))

    def _tools(self) -> list[FunctionTool]:
        tools = self._session.tools()

        async def call(name: str, _: object, arguments: str) -> str:
            return await in_thread(lambda: tools.call(name, arguments))

        return [
            FunctionTool(t["name"], t["description"], t["parameters"], partial(call, t["name"]))
            for t in tools.responses()
        ]


class _Hooks(AgentHooks[Any]):
    """Adds the context, taints as soon as the model has read, and calls the agent's own hooks.

    The list that `on_llm_start` is given goes to the model, and not into the run's history.

    The runner saves a step only after its tools have run. By then a hosted search and a call to
    `remember` in one response would have put the page into memory as the agent's own.
    """

    def __init__(
        self,
        expose: Callable[[Iterable[object]], Awaitable[None]],
        add_context: Callable[[list[Any]], Awaitable[None]],
        inner: Any,
    ) -> None:
        self._expose, self._add_context, self._inner = expose, add_context, inner
        for name in dir(AgentHooks):
            if name.startswith("on_") and name not in vars(_Hooks):
                setattr(self, name, getattr(inner, name))

    async def on_llm_start(
        self, context: Any, agent: Any, system_prompt: Any, input_items: Any
    ) -> None:
        await self._expose(input_items)
        await self._add_context(input_items)
        await self._inner.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(self, context: Any, agent: Any, response: Any) -> None:
        await self._expose(response.output)
        await self._inner.on_llm_end(context, agent, response)


def _settings(given: SessionSettings | dict[str, Any] | None) -> SessionSettings | None:
    """The SDK takes a dict wherever it takes settings."""
    if given is None or isinstance(given, SessionSettings):
        return given
    try:
        return SessionSettings().resolve(given)
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"session_settings cannot be {brief(given)}: {error}") from None


def _read_item(item: object) -> SeenTurn:
    reading = read_item(item)
    return SeenTurn(reading.turn, carries=reading.carries)
