"""The tools for a client that shows Evoca none of its turns, and so must ask for its context."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field, model_validator

from evoca.api.handle import Handle
from evoca.api.tools.definitions import TOOLS, Tool, WritingTool
from evoca.api.tools.results import ToolResult
from evoca.api.tools.toolbox import Tools, parse_call
from evoca.base.errors import InvalidInput
from evoca.core.gate.access import AgentAccess
from evoca.core.gate.review import Held
from evoca.language.terms import text_terms
from evoca.retrieval.context.packing import Candidate, Item, Section, pack
from evoca.sessions.offers import Offers, Verdict
from evoca.sessions.transcript import StandaloneAccess


class StandaloneTools(Tools):
    """A session's tools, and `context`."""

    def __init__(self, access: StandaloneAccess) -> None:
        super().__init__(access)
        self._tools = {GetContext.tool: GetContext, **TOOLS}

    def writes(self, name: str) -> bool:
        """Whether the tool with this name changes memory."""
        return issubclass(self._tools[name], WritingTool)

    def context(self, arguments: Mapping[str, Any]) -> str:
        """The text that `context` gives, without recording a call. Raises `InvalidInput`."""
        return parse_call(GetContext, arguments).run(self._access).text

    def offer(self, arguments: Mapping[str, Any]) -> dict[str, Held]:
        """For a person: the held findings that bear on a call of `context`, by their codes."""
        try:
            call = parse_call(GetContext, arguments)
            held = Handle(self._access).context(call.query, budget=call.budget).held
        except InvalidInput:
            return {}  # the call itself will say what is wrong
        return Offers(self._access).make(held)

    def decide(self, verdicts: Mapping[str, Verdict], *, by: str) -> None:
        """Act on a person's answers to `offer`."""
        for code, verdict in verdicts.items():
            Offers(self._access).answer(code, verdict, by=by)


class GetContext(Tool):
    """Get what matters from long-term memory: the user's rules and profile, due intents, facts,
    findings and past conversations. Call it at the start, and again for each new request."""

    tool = "context"
    query: str = Field("", description="The user's request; leave it out for what is most recent")
    budget: int = Field(2000, ge=100, le=20_000, description="The most tokens to return")

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: dict[str, Any]) -> dict[str, Any]:
        """A client fills in a template's unused variable as an empty string."""
        return {name: value for name, value in given.items() if value != ""}

    def run(self, access: AgentAccess) -> ToolResult:
        memory = Handle(access)
        is_followed = isinstance(access, StandaloneAccess) and access.is_followed
        waiting = [] if is_followed else [_waiting_intents(memory, self.query)]
        extra = pack(waiting, self.budget // 4, access.store.count_tokens, "")
        found = memory.context(self.query, budget=self.budget - extra.tokens)
        shown = tuple(item.id for item in (*found.items, *(line.item for line in extra.lines)))
        text = "\n".join(filter(None, (found.text, extra.text)))
        return ToolResult(text or "Nothing in memory bears on this.", shown, verbatim=bool(shown))


def _waiting_intents(memory: Handle, query: str) -> Section:
    """The intents that wait for a message. Only a turn fires one, so the model must watch."""
    terms = set(text_terms(query))
    waiting = [each for each in memory.intents.list(status="waiting") if each.trigger.on_message]
    waiting.sort(key=lambda intent: -len(terms.intersection(text_terms(intent.when))))
    items = [
        Item(i.id, "intent", f"{i.then} ({i.when})", i.added_at, i.source, i.trust) for i in waiting
    ]
    return Section("Not due yet: act on one if its moment comes", list(map(Candidate, items)))
