"""A session's transcript and briefing over HTTP, for the framework adapters."""

from collections.abc import Iterable, Sequence

from evoca.base.errors import InvalidInput, NotFound
from evoca.base.json_values import jsonable
from evoca.base.limits import MAX_QUERY, brief
from evoca.client.routing import Arguments, Place, Remote
from evoca.core.gate.records import Receipt
from evoca.core.gate.review import Held, Review
from evoca.kinds.episodes import Turn
from evoca.retrieval.context.builder import Context
from evoca.sessions.briefing import Briefing, Recalled
from evoca.sessions.messages.parse import read_item
from evoca.sessions.messages.responses import items_of
from evoca.sessions.offers import Decision
from evoca.sessions.transcript import PoppedItem, SeenTurn, Transcript

_ONE = "/sessions/{session}"


def _sent(seen: SeenTurn) -> Arguments:
    turn, origins = seen.turn, jsonable({"source": seen.source, "carries": seen.carries})
    if turn.item is not None:
        return {"item": items_of(turn)[0], **origins}
    return {
        "role": turn.role,
        "text": turn.text,
        "speaker": turn.speaker,
        "tool_calls": [{"id": c.id, "name": c.name, "arguments": c.arguments} for c in turn.calls],
        "tool_call_id": turn.answers,
        **origins,
    }


class RemoteTranscript(Remote, Transcript):
    def __init__(self, place: Place, window_budget: int | None) -> None:
        super().__init__(place)
        self._window_budget = window_budget

    def add(self, turns: Sequence[SeenTurn], keys: Sequence[str] = ()) -> None:
        if keys:
            raise InvalidInput("over HTTP, the server chooses the keys of turns")
        self._follow(turns, "all")

    def add_history(self, turns: Sequence[SeenTurn]) -> None:
        self._follow(turns, "history")

    def add_new(self, turns: Sequence[SeenTurn]) -> None:
        self._follow(turns, "new")

    def pop(self) -> tuple[Turn, Receipt] | None:
        try:
            popped: PoppedItem = self._place.ask(f"POST {_ONE}/transcript/pop", {}, PoppedItem)
        except NotFound:
            return None
        return read_item(popped.item).turn, popped.receipt

    def size(self) -> int:
        return int(self._place.ask(f"GET {_ONE}/transcript", {}, field="size"))

    def last_prompts(self, limit: int) -> list[str]:
        return list(self._place.ask(f"GET {_ONE}/transcript", {"limit": limit}, field="prompts"))

    def expose(self, read: Iterable[SeenTurn]) -> None:
        # Plain speech cannot taint, so it need not travel.
        if turns := [_sent(e) for e in read if e.carries or e.turn.calls or e.turn.role == "tool"]:
            self._place.ask(f"POST {_ONE}/exposures", {"turns": turns})

    def _follow(self, turns: Sequence[SeenTurn], mode: str) -> None:
        if turns:
            given = {"turns": list(map(_sent, turns)), "mode": mode, "budget": self._window_budget}
            self._place.ask(f"POST {_ONE}/transcript?budget", given)


class RemoteBriefing(Remote, Briefing):
    """The server keeps nothing between requests, so each one carries the prompt."""

    def __init__(
        self, place: Place, review: Review, window_budget: int | None, query: Arguments
    ) -> None:
        super().__init__(place)
        self._review, self._query = review, query
        self._in_budget = "" if window_budget is None else f"?budget={window_budget}"

    def recall(self, prompt: str | None) -> Context:
        self._query["prompt"] = prompt and prompt[:MAX_QUERY]
        line = f"POST {_ONE}/briefing{self._in_budget}"
        recalled: Recalled = self._place.ask(line, self._query, Recalled)
        self._offers = recalled.offers
        return recalled.context

    def to_offer(self) -> list[Held]:
        return self._offers

    def decide(self, id: str, decision: Decision | None) -> None:
        if decision == "keep":
            self._review.approve(id, by="user")
        elif decision == "drop":
            self._review.reject(id, by="user")
        elif decision in ("later", None):
            self._place.ask(f"POST {_ONE}/offers", {"ids": [id]})
        else:
            raise InvalidInput(f"the answer is 'keep', 'drop' or 'later', not {brief(decision)}")

    def standing(self) -> str:
        return self._ask_copies({})[0]

    def texts_at(
        self, names: Sequence[str], *, may_add: bool = True
    ) -> tuple[str, list[list[str]]]:
        return self._ask_copies({"names": list(names), "may_add": may_add})

    def _ask_copies(self, given: Arguments) -> tuple[str, list[list[str]]]:
        line = f"POST {_ONE}/briefing/copies{self._in_budget}"
        answer = self._place.ask(line, self._query | given)
        return answer["standing"], answer["texts"]
