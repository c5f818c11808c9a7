"""A session's window: the turns that stay in it, and a summary of those that have left.

Each compaction is a record of a `WindowState`, which holds no text, only places in turns. So it
needs no trust of its own, and a turn that is popped, revoked or forgotten leaves the summary by
itself. A `Window` is that state with its turns loaded.
"""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import takewhile
from typing import Any, Self

from evoca.base.text import TokenCounter, fenced, quoted
from evoca.base.trust import Source, Trust
from evoca.core.gate import records
from evoca.core.gate.kind import Kind
from evoca.core.gate.records import Record, Write
from evoca.core.gate.taint import is_isolated
from evoca.core.ledger.transaction import Snapshot, Transaction
from evoca.core.storage.database import to_column
from evoca.kinds.episodes import TURN_ADDED, Part, Turn, is_speech, turn_seqs
from evoca.sessions.copies import STANDING, Copy, copies_of, with_copies
from evoca.sessions.extracts import Extract, labelled
from evoca.sessions.messages.anthropic import stale_thinking, tool_input
from evoca.sessions.messages.exchanges import Exchange, arrange
from evoca.sessions.messages.parts import TEXT_PARTS, THINKING_PARTS

COMPACTED = "session.compacted"

_MESSAGE_TOKENS = 4
_MEDIA_TOKENS = 800
"""What an image or a file is taken to cost. Providers differ, and none counts its base64."""

_MEDIA = ("image", "image_url", "input_image", "input_audio", "input_file", "file", "document")

_part_json = json.JSONEncoder(ensure_ascii=False).encode

_MAX_COUNTED = 50_000
_counted: dict[tuple[int, int], tuple[TokenCounter, int]] = {}


@dataclass(frozen=True, slots=True)
class WindowState:
    """What the latest compaction decided. The default is a session that was never compacted."""

    through: int = 0
    """Turns up to this `seq` have left the window, except those in `kept`."""

    kept: tuple[int, ...] = ()
    cut: Mapping[int, int] = field(default_factory=dict)
    """For each turn that is shown in part, how many of its characters are."""

    extracts: tuple[Extract, ...] = ()
    evicted: int = 0
    """How many turns have left, in all."""

    @classmethod
    def of(cls, data: Mapping[str, Any]) -> Self:
        """The state that a record's `data` holds."""
        extracts = tuple(Extract(*extract) for extract in data["extracts"])
        return cls(
            data["through"], tuple(data["kept"]), dict(data["cut"]), extracts, data["evicted"]
        )

    def write(self, session: str) -> Write:
        """The write that records this state."""
        data = {**asdict(self), "cut": sorted(self.cut.items())}
        return Write(COMPACTED, data, Source.operator("compaction"), session=session)

    def seqs(self, snapshot: Snapshot, session: str) -> list[int]:
        """Where the turns that have not left the window are, oldest first."""
        return [*self.kept, *turn_seqs(snapshot, session, after=self.through)]


@dataclass(frozen=True, slots=True)
class Window:
    """A state, with the records that it refers to."""

    state: WindowState
    turns: list[Record]
    quoted: Mapping[int, Record]
    """The evicted turns that extracts point to, by `seq`."""

    copies: Sequence[Copy] = ()
    """The context that has been sent with it."""

    @classmethod
    def load(cls, snapshot: Snapshot, session: str) -> Self:
        """The session's window now."""
        state = window_state(snapshot, session)
        found = records.load(snapshot, sorted({extract.seq for extract in state.extracts}))
        live = {record.seq: record for record in found if record.live}
        extracts = tuple(extract for extract in state.extracts if extract.seq in live)
        turns = [r for r in records.load(snapshot, state.seqs(snapshot, session)) if r.live]
        return cls(replace(state, extracts=extracts), turns, live, copies_of(snapshot, session))

    def exchanges(self, after_gaps: Collection[int] = ()) -> list[Exchange]:
        """The summary and the turns. Opening system turns come first, and alone have that role."""
        exchanges = arrange([self._as_shown(turn) for turn in self.turns], after_gaps)
        place = len(list(takewhile(lambda each: each.turn.role == "system", exchanges)))
        exchanges[place:place] = [
            Exchange(Turn("user", text), -self.state.evicted) for text in self.summaries()
        ]
        return exchanges

    def summaries(self) -> list[str]:
        """A summary for each trust level that has an extract, the most trusted first."""
        if not self.state.evicted:
            return []
        lines: dict[Trust, list[str]] = {}
        for extract in self.state.extracts:
            turn = self.quoted[extract.seq]
            said = quoted(labelled(extract, self.quoted))
            lines.setdefault(turn.trust, []).append(f"- [{turn.id}] {said}")
        blocks = [
            "\n".join([f"Said with {trust} trust:" if trust else "Untrusted:", *lines[trust]])
            for trust in sorted(lines, reverse=True)
        ]
        notice = f"{self.state.evicted} earlier turns left this window; recall finds them."
        blocks[:1] = ["\n".join([notice, *blocks[:1]])]
        return [fenced("summary", block) for block in blocks]

    def tokens(self, count: TokenCounter) -> int:
        """The size of the messages, less the thinking that can no longer be shown.

        What earlier prompts recalled counts. The rest of the context has a budget of its own.
        """
        exchanges = self.exchanges()
        turns = [exchange.turn for exchange in exchanges]
        if self.copies:
            asked = [t.seq for t in self.turns if t.data["role"] == "user" and is_speech(t)]
            earlier = [c for c in self.copies if asked and c.as_of < asked[-1]]
            turns += [Turn("user", copy.text) for copy in earlier if copy.place != STANDING]
        turns += [result.turn for exchange in exchanges for result in exchange.results]
        thinks = any(turn.parts and turn.thinks for turn in turns)
        stale = stale_thinking(with_copies(exchanges, self.copies)) if thinks else []
        total = sum(_turn_tokens(turn, count) for turn in turns)
        return total - sum(_part_tokens(part, count) for part in stale)

    def _as_shown(self, turn: Record) -> Record:
        """The turn, with its text and arguments shortened if a compaction cut it."""
        if is_isolated(turn.session) and turn.source.kind == "agent":
            turn = replace(turn, trust=Trust.AGENT)  # a child's task is not fenced as a page is
        if turn.seq not in self.state.cut:
            return turn
        size, mark = self.state.cut[turn.seq], f"[Cut to save room; the record is {turn.id}.]"
        cut = partial(_cut_arguments, size=size, mark=mark)
        calls = [
            {**call, "arguments": cut(call["arguments"]), "original": None}
            if len(call["arguments"]) > size
            else call
            for call in turn.data.get("calls", ())
        ]
        text = _cut_text(turn.data["text"], size, mark, always=not calls)
        # Anthropic wants a reply's thinking back beside its calls, and these with their own fields.
        blocks = turn.data.get("parts", ())
        thinking = list(takewhile(lambda block: block["type"] in THINKING_PARTS, blocks))
        uses = [
            {**block, "input": tool_input(cut(json.dumps(block.get("input", {}))))}
            for block in blocks
            if block["type"] == "tool_use"
        ]
        said = [{"type": "text", "text": text}] if text else []
        parts = [*thinking, *said, *uses] if thinking or uses else None
        return replace(turn, data={**turn.data, "text": text, "calls": calls, "parts": parts})


class Compactions(Kind):
    """The table of compactions. A session's latest live one gives its window's state."""

    name = "compactions"
    types = (COMPACTED,)
    policy_class = None
    schema = (
        """CREATE TABLE compactions (
            scope INTEGER NOT NULL, session TEXT NOT NULL, seq BIGINT NOT NULL,
            PRIMARY KEY (scope, session, seq)) WITHOUT ROWID""",
    )

    def add(self, tx: Transaction, record: Record) -> None:
        tx.sql.insert("compactions", (tx.scope, to_column(record.session or ""), record.seq))

    def describe(self, record: Record) -> str:
        state = WindowState.of(record.data)
        return (
            f"{state.evicted} turns evicted, {len(state.cut)} cut, {len(state.extracts)} extracts"
        )


def window_state(snapshot: Snapshot, session: str) -> WindowState:
    """The state that the session's latest compaction left its window in."""
    seq = snapshot.sql.value(
        "SELECT max(seq) FROM compactions WHERE scope = ? AND session = ?",
        snapshot.scope,
        to_column(session),
    )
    return WindowState() if seq is None else WindowState.of(records.load(snapshot, [seq])[0].data)


def items_after_gaps(snapshot: Snapshot, session: str, turns: Sequence[Record]) -> set[int]:
    """Where the Responses items among `turns` are that follow a turn which is not among them.

    A forgotten turn does not say which session it was in, so any that is gone counts.
    """
    return {
        turn.seq
        for before, turn in zip([0, *(turn.seq for turn in turns)], turns, strict=False)
        if "id" in turn.data.get("item", ())
        and turn.seq > before + 1
        and snapshot.sql.value(
            """SELECT e.seq FROM events e LEFT JOIN turns t ON t.scope = e.scope AND t.seq = e.seq
            WHERE e.scope = ? AND e.seq > ? AND e.seq < ? AND e.type = ?
            AND (t.seq IS NULL OR t.session = ?) ORDER BY e.seq DESC LIMIT 1""",
            *(snapshot.scope, before, turn.seq),
            *(TURN_ADDED, to_column(session)),
        )
    }


def shown_whole(snapshot: Snapshot, session: str) -> list[int]:
    """The `seq` of each turn that the window shows in full."""
    state = window_state(snapshot, session)
    return [seq for seq in state.seqs(snapshot, session) if seq not in state.cut]


def _cut_text(text: str, size: int, mark: str, *, always: bool = False) -> str:
    if len(text) <= size and not always:
        return text
    return " … ".join(filter(None, (text[:size].rstrip(), mark)))


def _cut_arguments(arguments: str, size: int, mark: str) -> str:
    """The arguments with each long value cut. They stay a JSON object, with the same names."""
    cut = {}
    for name, value in tool_input(arguments).items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        cut[name] = _cut_text(text, size, mark) if len(text) > size else value
    return json.dumps(cut, ensure_ascii=False)


def _turn_tokens(turn: Turn, count: TokenCounter) -> int:
    tokens = _MESSAGE_TOKENS + _text_tokens(turn.text, count)
    for call in turn.calls:
        tokens += _text_tokens(f"{call.id} {call.name} {call.arguments}", count)
    for part in turn.parts or ():
        tokens += _part_tokens(part, count)
    return tokens


def _part_tokens(part: Part, count: TokenCounter) -> int:
    """What a part costs beyond its turn's text and calls."""
    if part["type"] in _MEDIA:
        return _MEDIA_TOKENS
    is_counted = part["type"] in (*TEXT_PARTS, "tool_use")
    return 0 if is_counted else _text_tokens(_part_json(part), count)


def _text_tokens(text: str, count: TokenCounter) -> int:
    """`count(text)`, remembered, since a window with a budget is measured after every turn.

    Only the text's hash is kept, so that no forgotten words stay in this process.
    """
    key = id(count), hash(text)
    if (known := _counted.get(key)) is None:
        if len(_counted) >= _MAX_COUNTED:
            _counted.clear()
        known = _counted[key] = count, count(text)  # holding the counter keeps its id unique
    return known[1]
