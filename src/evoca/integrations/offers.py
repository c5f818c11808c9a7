"""Ask the host's person about the held findings that bear on a prompt."""

import inspect
import logging
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeAlias

from evoca.api.aio_wrapper import in_thread
from evoca.core.gate.review import Held
from evoca.sessions.briefing import Briefing
from evoca.sessions.offers import Decision

OnHeld: TypeAlias = Callable[[Held], Decision | Awaitable[Decision | None] | None]


async def recall_and_ask(briefing: Briefing, prompt: str | None, on_held: OnHeld | None) -> None:
    """Recall for `prompt`, with whatever `on_held` keeps. If that fails, the finding stays held."""
    context = await in_thread(partial(briefing.recall, prompt))
    if on_held is None or not context.held:
        return
    for held in await in_thread(briefing.to_offer):
        try:
            answer = await in_thread(partial(on_held, held))
            decision = await answer if inspect.isawaitable(answer) else answer
            await in_thread(partial(briefing.decide, held.id, decision))
        except Exception:  # the host's fault must not cost its user the turn
            logging.getLogger("evoca").exception("on_held failed, so %s is undecided", held.id)
    await in_thread(partial(briefing.recall, prompt))
