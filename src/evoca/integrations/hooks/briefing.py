"""What a hook adds to its agent's window: each item once, and no more than the host passes on."""

from collections.abc import Callable, Sequence

from evoca.api.session import Session
from evoca.core.gate.review import Held
from evoca.retrieval.context.builder import Context
from evoca.retrieval.context.packing import Item
from evoca.sessions.briefing import NO_PROMPT

_QUERY_LENGTH = 4_000
_SUMMARY_SHARE = 0.3
_KEPT = (
    "The prompt was the user's answer to Evoca: they have kept the findings below. If these change "
    "your last answer, say how; otherwise acknowledge them in a few words."
)


class HookBriefing:
    """Each method gives the text for one kind of event, or nothing, and records what it shows.

    `budget` is in tokens, and `cap` is the greatest `length` that the host passes on whole.
    """

    def __init__(
        self, session: Session, budget: int, cap: int, length: Callable[[str], int]
    ) -> None:
        self._session, self._transcript = session, session.transcript()
        self._budget, self._cap, self._length = budget, cap, length

    def at_start(self) -> str:
        """The standing context, what is due, and where the last session left off."""
        return self._add(NO_PROMPT)[0]

    def clear(self) -> None:
        """Note that the host has emptied its window, so that everything is new to it again."""
        self._transcript.evict_all(lambda summary: False)

    def after_compaction(self) -> str:
        """As `at_start` after `clear`, with a summary and what bears on the request in hand."""
        longest = self._cap * _SUMMARY_SHARE
        summary = self._transcript.evict_all(lambda text: self._length(text) <= longest)
        # The very last prompt is often no more than "go on".
        request = "\n".join(self._transcript.last_prompts(3))
        return self._add(request or NO_PROMPT, after=summary)[0]

    def for_prompt(self, prompt: str) -> tuple[str, list[Held]]:
        """What is due or bears on it, and is new to the window; and findings for the person."""
        text, context = self._add(prompt.strip() or NO_PROMPT)
        return text, context.held

    def after_tool(self) -> str:
        """The intents that have fallen due since the prompt."""
        if not self._session.intents.due():
            return ""
        return self._add(NO_PROMPT, lambda item: item.kind == "intent")[0]

    def for_kept(self, kept: Sequence[Held]) -> str:
        """The findings that the person has just kept, however long ago they were offered."""
        text, ids = _KEPT, {held.id for held in kept}
        for held in kept:
            text, _ = self._add(held.text, lambda item: item.id in ids, after=text)
        return text

    def _add(
        self,
        query: str,
        wanted: Callable[[Item], bool] = lambda item: True,
        *,
        after: str = "",
    ) -> tuple[str, Context]:
        budget = self._budget
        while True:
            briefing = self._session.briefing(budget, sees_window=True)
            context = briefing.recall(query[:_QUERY_LENGTH])
            # Only a smaller budget cuts an item that would never fit.
            if all(self._length(item.text) <= self._cap // 2 for item in context.items):
                break
            budget = max(context.tokens * 3 // 4, 1)
        said = self._transcript.in_window([i.id for i in context.items if i.kind == "statement"])
        text = briefing.addition(
            lambda item: wanted(item) and item.id not in said,
            lambda text: self._length(f"{after}\n{text}") <= self._cap,
        )
        return "\n".join(filter(None, (after, text))), context
