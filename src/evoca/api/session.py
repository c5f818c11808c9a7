"""A conversation: its turns, its window, and the agent's own view of memory."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime
from functools import partial
from typing import TYPE_CHECKING, Any, Self, get_args

from evoca.api.handle import Handle
from evoca.api.tools.toolbox import Tools
from evoca.base.clock import Time, optional_time
from evoca.base.errors import InvalidInput, PolicyError
from evoca.base.limits import brief, check_content, check_count, check_metadata
from evoca.base.trust import Source, Trust
from evoca.core.gate import taint
from evoca.core.gate.access import AgentAccess
from evoca.core.gate.records import Receipt, Write
from evoca.core.ledger.transaction import Snapshot
from evoca.kinds.bookkeeping import answer_write
from evoca.kinds.episodes import Note, Turn, check_role, notes_of
from evoca.kinds.reflections import record_outcome
from evoca.sessions.briefing import Briefing, Prompt
from evoca.sessions.closing import close
from evoca.sessions.compaction import SETTLE_AT, WARN_AT, Compaction, compact
from evoca.sessions.copies import with_copies
from evoca.sessions.messages import anthropic, openai, responses
from evoca.sessions.messages.exchanges import Format, Message
from evoca.sessions.messages.parse import read_calls, read_message
from evoca.sessions.shapes import check_shape
from evoca.sessions.transcript import StandaloneAccess, Transcript
from evoca.sessions.window import Window, items_after_gaps

if TYPE_CHECKING:
    from evoca.api.tools.standalone import StandaloneTools


class Session(Handle):
    """All its state is in the store, so any process can resume it by its id.

    `add`, `add_message` and `add_messages` are the host's calls. The others count as the agent's,
    and carry the session's taint.
    """

    _access: AgentAccess

    def __init__(self, access: AgentAccess, budget: int | None) -> None:
        super().__init__(access)
        self.id = access.session
        self.budget = None if budget is None else check_count(budget, "budget")
        self._sent: tuple[int, str] | None = None  # the end of the window that awaits a reply

    @property
    def tokens(self) -> int:
        """The size of the window."""
        return self._window().tokens(self._access.store.count_tokens)

    @property
    def pressure(self) -> float:
        """The share of the session's budget that the window takes; 0 if it has no budget."""
        return self.tokens / self.budget if self.budget else 0.0

    @property
    def tainted(self) -> bool:
        """Whether untrusted text has entered the window or been read through this session."""
        with self._access.read() as snapshot:
            return taint.is_tainted(snapshot, self.id)

    def add(
        self,
        text: str,
        *,
        role: str = "user",
        speaker: str | None = None,
        source: Source | None = None,
        at: Time | None = None,
        pin: bool = False,
        tool_calls: Sequence[Any] | None = None,
        tool_call_id: str | None = None,
        key: str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Receipt:
        """Append a turn. With no `source`, its role sets its trust.

        A tool result takes its source from the call that `tool_call_id` names, and taints the
        session unless the policy trusts that tool. Raises `InvalidInput` or `PolicyError`.
        """
        calls = read_calls(tool_calls)
        text = "" if calls and text is None else text  # OpenAI's content, beside calls
        turn = Turn(check_role(role), text, speaker, bool(pin), calls, tool_call_id)
        write = turn.write(
            self.id, source=source, at=optional_time(at), key=key, metadata=check_metadata(metadata)
        )
        return self._append([write])

    def add_message(
        self,
        message: object,
        *,
        source: Source | None = None,
        at: Time | None = None,
        pin: bool = False,
        key: str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Receipt:
        """Append an OpenAI or Anthropic message or a Responses item, as a dict or the SDK's object.

        It is kept whole. Each tool result in it becomes a tool turn; the receipt is the last one's.
        """
        shared = (source, optional_time(at), check_metadata(metadata))
        return self._append(self._writes_of(message, *shared, key, self._sent, pin=bool(pin)))

    def add_messages(
        self,
        messages: Iterable[object],
        *,
        source: Source | None = None,
        at: Time | None = None,
        key: str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> list[Receipt]:
        """Append several messages, as `add_message` does one: all of them, or none.

        There is a receipt for each. An error names the message, as in `messages[2]`.
        """
        if isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Iterable):
            raise InvalidInput(f"messages must be a list of messages, not {brief(messages)}")
        shared = (source, optional_time(at), check_metadata(metadata))
        key = None if key is None else check_content(key, "key")
        writes: list[Write] = []
        numbers: list[int] = []
        sent = self._sent
        for number, message in enumerate(messages):
            try:
                own = self._writes_of(message, *shared, key and f"{key}#{number}", sent)
            except InvalidInput as error:
                raise InvalidInput(f"messages[{number}]: {error}") from None
            sent = None if own[-1].data["role"] == "assistant" else sent
            writes += own
            numbers += [number] * len(own)
        if not writes:
            return []
        try:
            *receipts, last = self._access.submit_turns(writes)
        except (InvalidInput, PolicyError) as error:
            if error.place is None:
                raise
            raise type(error)(f"messages[{numbers[error.place]}]: {error}") from None
        self._sent = sent
        return list(dict(zip(numbers, [*receipts, self._relieve(last)], strict=True)).values())

    def pop(self) -> Receipt | None:
        """Retract the last turn, and the notes and facts drawn from it. `None` if there is no turn.

        Its text stays in the ledger until it is forgotten, and any taint that it caused stays.
        """
        popped = self.transcript().pop()
        return popped[1] if popped else None

    def clear(self) -> None:
        """Retract every turn, as `pop` does one, and the summary. Any taint stays."""
        self.transcript().clear()

    def window(self, format: Format = "openai") -> list[Message]:
        """The summary and the recent turns, as messages that this provider accepts.

        `format` is `"openai"`, `"responses"` or `"anthropic"`. To be accepted:

        - A late tool result moves up to its call. A call that never got one gets a placeholder,
          unless it is in the last reply. More results after one with `status: "running"` stay where
          they came for Anthropic, and are joined for OpenAI.
        - User text stands for a result with no call, in `<tool_result>`; for an untrusted user or
          system turn, in `<untrusted>`; and for a system turn that lacks operator trust or goes to
          Anthropic, in `<instructions>`. A Responses output item gets a stand-in for its call.
        - For Anthropic, speakers are named in the text once there are two, and only the last four
          `cache_control` markers stay. Those on your `system` and `tools` count towards its limit
          too.
        - Thinking is left out if it was imported or redacted, or an earlier turn has gone. OpenAI
          gets none of Anthropic's thinking or server-tool blocks, and nobody gets half of a server
          tool's pair.
        - A Responses item whose reasoning may be gone loses its `id`, and a hosted tool's becomes
          text. Reasoning whose item is gone is left out.
        - A line of text stands for media that the provider cannot take.
        """
        return self._messages(_check_format(format))

    def prompt(self, format: Format = "openai", *, budget: int = 2000) -> Prompt:
        """What to send to the model now: the window, with the context for the latest prompt in it.

        Each call adds up to `budget` tokens that earlier messages lack, and changes none of those,
        so a provider can cache them until a compaction. Raises `InvalidInput`.
        """
        _check_format(format)
        briefing = self.briefing(check_count(budget, "budget"), sees_window=True)
        context = briefing.recall(next(iter(self.transcript().last_prompts(1)), None))
        return Prompt(self._messages(format, briefing), context)

    def tools(self) -> Tools:
        """The tools with which the model reads and writes this memory, as this session's agent."""
        return Tools(self._access)

    def compact(self, *, budget: int) -> Compaction:
        """Shrink the window to `budget` tokens. Pinned turns stay, and recall finds what goes."""
        return compact(self._access, check_count(budget, "budget"), aim=budget)

    def close(self, note: str | None = None) -> list[Note]:
        """Save the closing notes, one for each trust level, and return all but the untrusted.

        `note` is the agent's own, in place of the extract at its level. The session can be resumed.
        """
        close(self._access, None if note is None else check_content(note, "the note"))
        with self._access.read() as snapshot:
            return [Note.of(r) for r in notes_of(snapshot, self.id) if r.trust > Trust.UNTRUSTED]

    def outcome(
        self,
        task: str,
        *,
        success: bool,
        skill: str | None = None,
        lesson: str | None = None,
        source: Source | None = None,
        key: str | None = None,
    ) -> Receipt:
        """Record how a task went, for the host and not the model. A `lesson` becomes a reflection.

        `skill` names the skill that was followed, whose current version takes the credit or blame.
        """
        return record_outcome(
            self._access, task, success=success, skill=skill, lesson=lesson, source=source, key=key
        )

    def isolated(self, *, budget: int | None = None) -> "IsolatedSession":
        """A child session, in which to read what must not taint this one.

        All that is written there is withheld from memory, and only `hand_back` passes anything on.
        The child of a tainted session starts tainted.
        """
        access = self._access
        child = access.open_session(access.open_session(None).session + taint.ISOLATED)
        if self.tainted:
            with access.transaction() as tx:
                taint.taint(tx, child.session, taint.in_view(tx, self.id))
        return IsolatedSession(child, budget, self)

    @property
    def window_mark(self) -> tuple[int, str] | None:
        """Internal: the end of the window that awaits a reply. Over HTTP, the client keeps it."""
        return self._sent

    @window_mark.setter
    def window_mark(self, mark: tuple[int, str] | None) -> None:
        self._sent = mark

    def transcript(self) -> Transcript:
        """Internal: what an adapter uses to keep the session in step with its framework."""
        return Transcript(self._access, self._append)

    def briefing(self, budget: int, *, sees_window: bool) -> Briefing:
        """Internal: what puts the context into a framework's next request."""
        return Briefing(self._access, budget, self._context_notice, sees_window=sees_window)

    def receive(self, child: str, text: str, *, taints: bool) -> None:
        """Internal: take `text`, a checked value, from the isolated session `child`."""
        with self._access.transaction() as tx:
            read = tuple(taint.in_view(tx, child))
            if taints:
                taint.taint(tx, self.id, read)
        # Revocation follows the first to this session's later writes. The second, which a repeated
        # value shares, lets the gate know the text when it is added as a tool's result.
        answer = answer_write(self.id, "isolated", text, (), verbatim=False)
        self._access.submit_turns([replace(answer, key=None, saw=read), answer])

    def standalone_tools(
        self, call_id: str | None, *, read_only: bool, hold: bool
    ) -> "StandaloneTools":
        """Internal: the tools for one request from a client that shows Evoca none of its turns."""
        from evoca.api.tools.standalone import StandaloneTools  # Pydantic is slow to import

        return StandaloneTools(
            StandaloneAccess(self._access, call_id, read_only=read_only, hold=hold)
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Session({self.id!r}, scope={self._access.scope!r})"

    def _window(self) -> Window:
        with self._access.read() as snapshot:
            return Window.load(snapshot, self.id)

    def _messages(self, format: Format, briefing: Briefing | None = None) -> list[Message]:
        with self._access.read() as snapshot:
            window = Window.load(snapshot, self.id)
            is_items = format == "responses"
            gaps = items_after_gaps(snapshot, self.id, window.turns) if is_items else ()
        exchanges = briefing.among(window.exchanges(gaps)) if briefing else window.exchanges(gaps)
        if format == "anthropic":
            self._sent = anthropic.end_mark(exchanges)
            return anthropic.messages(exchanges)
        return responses.messages(exchanges) if is_items else openai.messages(exchanges)

    def _writes_of(
        self,
        message: object,
        source: Source | None,
        at: datetime | None,
        metadata: Mapping[str, Any],
        key: str | None,
        sent: tuple[int, str] | None,
        *,
        pin: bool = False,
    ) -> list[Write]:
        writes = []
        for place, parsed in enumerate(read_message(message)):
            write = replace(parsed.turn, pinned=pin).write(
                self.id,
                source=parsed.turn.share_of(source),
                at=at,
                key=f"{key}/{place}" if key and place else key,
                metadata=metadata,
                carries=parsed.carries,
            )
            bind = partial(self._bind_thinking, parsed.turn, sent) if parsed.turn.thinks else None
            writes.append(replace(write, complete=bind))
        return writes

    def _bind_thinking(
        self, reply: Turn, sent: tuple[int, str] | None, snapshot: Snapshot
    ) -> dict[str, Any]:
        window = Window.load(snapshot, self.id)
        # It answered `window` or `prompt`. With no mark to tell, a session with copies uses those.
        plain, briefed = window.exchanges(), with_copies(window.exchanges(), window.copies)
        bound = anthropic.bound(reply, plain, sent) if sent else reply
        bound = bound if bound.signed_after else anthropic.bound(reply, briefed, sent)
        return {"signed_after": list(bound.signed_after)} if bound.signed_after else {}

    def _append(self, writes: list[Write]) -> Receipt:
        receipt = self._access.submit_turns(writes)[-1]
        if writes[-1].data["role"] == "assistant":
            self._sent = None
        return self._relieve(receipt)

    def _relieve(self, receipt: Receipt) -> Receipt:
        """Compact a window that is past its budget. The receipt tells of that, or of pressure."""
        pressure = self.pressure
        if self.budget and pressure > 1:
            done = compact(self._access, self.budget, aim=int(self.budget * SETTLE_AT))
            remark = f"the window was compacted from {done.tokens_before} to {done.tokens} tokens"
        elif pressure >= WARN_AT:
            remark = f"memory pressure: the window is at {pressure:.0%} of its budget"
        else:
            return receipt
        return replace(receipt, reason="; ".join(filter(None, (receipt.reason, remark))))

    def _context_notice(self) -> str:
        if self.pressure < WARN_AT:
            return ""
        return "Memory pressure: older turns will soon leave the window. Save what you must keep."


class IsolatedSession(Session):
    """A session whose taint is its own. Its "user" is its parent's agent, and never a person."""

    def __init__(self, access: AgentAccess, budget: int | None, parent: Session) -> None:
        super().__init__(access, budget)
        self._parent = parent

    def hand_back(self, value: object, shape: object, *, tool_call_id: str | None = None) -> Any:
        """`value`, or the JSON in it, checked against `shape`, for the parent to use.

        A shape is `bool`, `int`, `float`, `date`, `datetime`, a list of choices, `list[shape]`,
        `shape | None` or a dict of shapes. These leave the parent clean; `str` taints it. With
        `tool_call_id`, the value also answers that call in the parent's window. Raises
        `InvalidInput`, which never quotes the value.
        """
        checked, parent = check_shape(value, shape), self._parent
        text = json.dumps(checked.value, ensure_ascii=False, default=_in_json)
        parent.receive(self.id, text, taints=checked.has_text)
        if tool_call_id is not None:
            parent.add(text, role="tool", tool_call_id=tool_call_id)
        return checked.value


def _check_format(format: Format) -> Format:
    if format not in get_args(Format):
        raise InvalidInput(f"format is 'openai', 'responses' or 'anthropic', not {brief(format)}")
    return format


def _in_json(value: object) -> object:
    return value.isoformat() if isinstance(value, date) else getattr(value, "value", str(value))
