"""What a framework's adapter needs to follow a session through `Client`."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from fastapi import Query
from pydantic import Field

from evoca import NotFound, Session
from evoca.base.limits import check_count
from evoca.base.trust import Source
from evoca.kinds.episodes import Role, Turn
from evoca.server.bodies import Body, Origin
from evoca.server.idempotency import only_once, write_key
from evoca.server.routing import MAX_LIMIT, Budgeted, InSession, Routes, Who
from evoca.sessions.briefing import Briefing, Recalled
from evoca.sessions.messages.parse import read_calls, read_item
from evoca.sessions.messages.responses import items_of
from evoca.sessions.transcript import PoppedItem, SeenTurn

route = Routes("adapters")
ONE = "/sessions/{session}"


class SentTurn(Body):
    """A turn, or else a Responses `item`. `carries` has the origins of what is attached to it."""

    item: dict[str, Any] | None = None
    role: Role = "user"
    text: str = ""
    speaker: str | None = None
    tool_calls: list[dict[str, Any]] | None = None
    tool_call_id: str | None = None
    source: Origin | None = None
    carries: list[Origin] = Field([])

    def read(self) -> SeenTurn:
        """It is parsed here, so that no client can store a turn that a window cannot show."""
        given = self.keywords()
        carries: tuple[Source, ...] = tuple(given["carries"])
        if self.item is not None:
            parsed = read_item(self.item)
            carries = tuple(dict.fromkeys((*parsed.carries, *carries)))
            return SeenTurn(parsed.turn, given["source"], carries)
        calls = read_calls(self.tool_calls)
        turn = Turn(self.role, self.text, self.speaker, calls=calls, answers=self.tool_call_id)
        return SeenTurn(turn, given["source"], carries)


class SentTurns(Body):
    turns: list[SentTurn]


class FollowedTurns(SentTurns):
    """`history` adds only what the session lacks, and `new` is what `history` will later know."""

    mode: Literal["all", "history", "new"] = "all"


class BriefingQuery(Body):
    prompt: str | None = None
    budget: int = 2000
    sees_window: bool = True

    def of(self, opened: Session) -> Briefing:
        """The session's briefing, with nothing recalled yet."""
        return opened.briefing(check_count(self.budget, "budget"), sees_window=self.sees_window)


class CopiesQuery(BriefingQuery):
    """`names` has a name for each message of the conversation. With none, nothing is recalled."""

    names: list[str] | None = None
    may_add: bool = True


class Offered(Body):
    ids: list[str]


@dataclass(frozen=True, slots=True)
class TranscriptState:
    """How many turns the session has, and the last things that the user said, newest first."""

    size: int
    prompts: list[str]


@dataclass(frozen=True, slots=True)
class Copies:
    """The standing part of the context, and the texts that go beside each message."""

    standing: str
    texts: list[list[str]]


@route("GET", f"{ONE}/transcript", "read")
def get_transcript(
    opened: InSession, limit: Annotated[int, Query(ge=1, le=MAX_LIMIT)] = 1
) -> TranscriptState:
    """The session's size, and its last `limit` prompts."""
    transcript = opened.transcript()
    return TranscriptState(transcript.size(), transcript.last_prompts(limit))


@route("POST", f"{ONE}/transcript", "write")
def follow_turns(opened: Budgeted, body: FollowedTurns) -> None:
    """Append the turns that a framework has seen: all of them, or none."""
    transcript, turns, key = opened.transcript(), [each.read() for each in body.turns], write_key()
    if body.mode == "all":
        transcript.add(turns, [f"{key}#{n}" for n in range(len(turns))] if key else ())
    elif body.mode == "history":
        transcript.add_history(turns)
    else:
        only_once()
        transcript.add_new(turns)


@route("POST", f"{ONE}/transcript/pop", "read", "write")
def pop_item(opened: InSession) -> PoppedItem:
    """Retract the last turn, and return it."""
    only_once()
    if (popped := opened.transcript().pop()) is None:
        raise NotFound("this session has no turn")
    return PoppedItem(items_of(popped[0])[-1], popped[1])


@route("POST", f"{ONE}/exposures", "write")
def expose_session(opened: InSession, body: SentTurns) -> None:
    """Taint the session now for what its model has read, whether or not that is ever added."""
    opened.transcript().expose([each.read() for each in body.turns])


@route("POST", f"{ONE}/briefing", "read", "write")
def recall_briefing(
    opened: Budgeted, caller: Who, body: BriefingQuery = BriefingQuery()
) -> Recalled:
    """The context for a prompt. Its held findings need the right to review."""
    briefing = body.of(opened)
    context = briefing.recall(body.prompt)
    if "review" not in caller.rights:
        return Recalled(replace(context, held=[]), [])
    return Recalled(context, briefing.to_offer())


@route("POST", f"{ONE}/briefing/copies", "read", "write")
def keep_copies(opened: Budgeted, body: CopiesQuery = CopiesQuery()) -> Copies:
    """Keep what the conversation lacks of the context, and return all that goes into it."""
    briefing = body.of(opened)
    if body.names is None:
        return Copies(briefing.standing(), [])
    briefing.recall(body.prompt)
    return Copies(*briefing.texts_at(body.names, may_add=body.may_add))


@route("POST", f"{ONE}/offers", "review")
def record_offers(opened: InSession, body: Offered) -> None:
    """Record that the person was shown these held findings, and left them for later."""
    opened.transcript().record_offered(body.ids)
