"""A session as an adapter follows it: each turn is recorded once, and taint is never late."""

import hashlib
import json
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count, zip_longest
from typing import Any

from evoca.base.errors import PolicyError
from evoca.base.trust import Source, Trust
from evoca.core.gate import records, taint
from evoca.core.gate.access import AgentAccess
from evoca.core.gate.kind import kind_of_type
from evoca.core.gate.lineage import descendants
from evoca.core.gate.policy import current_policy
from evoca.core.gate.records import Receipt, Record, Write
from evoca.core.gate.register import RETRACTED, retraction_write
from evoca.core.ledger.transaction import Snapshot, Transaction
from evoca.core.metadata import having_value
from evoca.core.storage.database import from_column, to_column
from evoca.kinds.bookkeeping import TOOL_ANSWERED, answer_to, answer_write
from evoca.kinds.episodes import TURN_ADDED, Turn, is_speech, turn_seqs
from evoca.kinds.findings import record_offers
from evoca.sessions import closing, extracts
from evoca.sessions.copies import copies_of
from evoca.sessions.extracts import Extract
from evoca.sessions.offers import Offers
from evoca.sessions.window import Window, WindowState, window_state


class StandaloneAccess(AgentAccess):
    """One request's access. It refuses writes if `read_only`, and holds them for review if `hold`.

    If a host, such as Claude Code's hook, has recorded the call `call_id` in a session of this
    scope, the request acts as that session: it carries its taint, and its result is known there.
    """

    def __init__(
        self, own: AgentAccess, call_id: str | None, *, read_only: bool, hold: bool
    ) -> None:
        calling = _session_that_called(own, call_id) if call_id else None
        super().__init__(own.store, own.scope, calling or own.session)
        self.read_only, self._hold = read_only, hold
        self.is_followed = calling is not None
        """Whether a host records this session's turns."""

    def stamp(self, write: Write) -> Write:
        write = super().stamp(write)
        if not kind_of_type(write.type) and write.type != RETRACTED:
            return write  # Evoca's own bookkeeping
        if self.read_only:
            raise PolicyError("this memory is read-only here, so nothing was saved")
        if self._hold:
            return replace(write, hold="writes over MCP wait for review")
        return write

    def submit_turns(self, writes: Sequence[Write]) -> list[Receipt]:
        if self.read_only and not self.is_followed:
            # No host will add these results to the session, and a reader must not grow the ledger.
            writes = [write for write in writes if write.type != TOOL_ANSWERED]
        return super().submit_turns(writes) if writes else []


def _session_that_called(access: AgentAccess, call_id: str) -> str | None:
    with access.read() as snapshot:
        session = snapshot.sql.value(
            "SELECT session FROM tool_calls WHERE scope = ? AND id = ? ORDER BY seq DESC LIMIT 1",
            snapshot.scope,
            to_column(call_id),
        )
    return None if session is None else from_column(session)


@dataclass(frozen=True, slots=True)
class SeenTurn:
    """A turn that an adapter has seen in its framework. With no `source`, its role decides."""

    turn: Turn
    source: Source | None = None
    carries: tuple[Source, ...] = ()

    @property
    def fingerprint(self) -> str:
        """A hash that is the same whenever this turn is seen, in any process."""
        turn = self.turn
        calls = [(call.id, call.name) for call in turn.calls]
        carries = [(source.kind, source.name) for source in self.carries]
        return hash_of(turn.role == "assistant", turn.text, calls, turn.answers, carries)


@dataclass(frozen=True, slots=True)
class PoppedItem:
    """The turn that was retracted, as a Responses item."""

    item: dict[str, Any]
    receipt: Receipt


class Transcript:
    """One session's turns and taint. `append` submits turns and keeps the window in its budget."""

    def __init__(self, access: AgentAccess, append: Callable[[list[Write]], object]) -> None:
        self._access, self._id, self._append = access, access.session, append
        self._numbering = threading.Lock()

    def add(self, turns: Sequence[SeenTurn], keys: Sequence[str] = ()) -> None:
        """Append these turns: all of them, or none."""
        writes = [
            each.turn.write(self._id, source=each.source, key=key, carries=each.carries)
            for each, key in zip_longest(turns, keys)
        ]
        if writes:
            self._append(writes)

    def add_history(self, turns: Sequence[SeenTurn]) -> None:
        """Append what the session lacks of a conversation's past. A forgotten turn stays out.

        A turn's key is its fingerprint, numbered by how often the same has been said before it.
        """
        repeats: Counter[str] = Counter()
        keys = []
        for fingerprint in (each.fingerprint for each in turns):
            keys.append(hash_of(self._id, fingerprint, repeats[fingerprint]))
            repeats[fingerprint] += 1
        self.add(turns, keys)

    def add_new(self, turns: Sequence[SeenTurn]) -> None:
        """Append turns that have just happened, under the keys that `add_history` will give them.

        A prompt that repeats the unanswered last turn is a second attempt at it, and is not added.
        """
        with self._numbering:
            keys: list[str] = []
            with self._access.read() as snapshot:
                last = turn_seqs(snapshot, self._id)[-1:]
                for each in turns:
                    retried = last if each.turn.role == "user" and not keys else []
                    keys.append(self._next_key(snapshot, each.fingerprint, keys, retried))
            self.add(turns, keys)

    def pop(self) -> tuple[Turn, Receipt] | None:
        """Retract the last turn and what was drawn from it. Returns the turn and the receipt."""
        with self._access.transaction() as tx:
            last = records.load(tx, turn_seqs(tx, self._id)[-1:])
            return (Turn.of(last[0].data), self._retract(tx, last)[0]) if last else None

    def clear(self) -> None:
        """Retract every turn, and drop the summary and the copies of the context."""
        with self._access.transaction() as tx:
            self._retract(tx, records.load(tx, turn_seqs(tx, self._id)))
            if window_state(tx, self._id) != WindowState() or copies_of(tx, self._id):
                self._access.store.gate.submit(tx, [WindowState().write(self._id)])

    def evict_all(self, fits: Callable[[str], bool]) -> str:
        """Empty the window, as the host has emptied its own, and return a summary that `fits`."""
        with self._access.transaction() as tx:
            window = Window.load(tx, self._id)
            before, turns = window.state, {**window.quoted, **{t.seq: t for t in window.turns}}
            through, evicted = max([before.through, *turns]), before.evicted + len(window.turns)
            found = [*before.extracts, *extracts.found_in(window.turns, {})]
            found += [] if before.evicted else extracts.opening(window.turns)
            # The model takes the summary for the host's own text, so none of it may be untrusted.
            found = [each for each in found if turns[each.seq].trust > Trust.UNTRUSTED]

            def state(chosen: list[Extract]) -> WindowState:
                return WindowState(through, extracts=tuple(sorted(chosen)), evicted=evicted)

            def summary(chosen: list[Extract]) -> str:
                return "\n".join(Window(state(chosen), [], turns).summaries())

            kept = extracts.choose(found, turns, lambda some: fits(summary(some)))
            if window.turns or copies_of(tx, self._id):
                self._access.store.gate.submit(tx, [state(kept).write(self._id)])
            return summary(kept)

    def size(self) -> int:
        """How many turns the session has."""
        with self._access.read() as snapshot:
            return len(turn_seqs(snapshot, self._id))

    def last_prompts(self, limit: int) -> list[str]:
        """The last `limit` things that the user said, newest first."""
        prompts: list[str] = []
        with self._access.read() as snapshot:
            seqs = snapshot.sql.column(
                """SELECT seq FROM turns WHERE scope = ? AND session = ? AND role = 'user'
                ORDER BY seq DESC""",
                snapshot.scope,
                to_column(self._id),
            )
            for seq in seqs:
                prompts += [t.data["text"] for t in records.load(snapshot, [seq]) if is_speech(t)]
                if len(prompts) == limit:
                    break
        return prompts

    def last_turn_not_by(self, role: str) -> int | None:
        """The `seq` of the last turn in any other role, if there is one."""
        with self._access.read() as snapshot:
            seq: int | None = snapshot.sql.value(
                "SELECT max(seq) FROM turns WHERE scope = ? AND session = ? AND role <> ?",
                snapshot.scope,
                to_column(self._id),
                role,
            )
        return seq

    def imported(self, program: str, prompt_id: str) -> list[Turn]:
        """What importing that program's transcript stored of one exchange of this session."""
        with self._access.read() as snapshot:
            seqs = snapshot.sql.column(having_value(snapshot, "prompt", prompt_id))
            found = records.load(snapshot, seqs)
        ours = (TURN_ADDED, f"{program}:{self._id}")
        return [Turn.of(each.data) for each in found if (each.type, each.session) == ours]

    def record_result(
        self, tool: str, text: str, shown: Sequence[str] = (), *, verbatim: bool = False
    ) -> None:
        """Record that Evoca gave `text`, which shows these records, so that it does not taint.

        A `verbatim` result holds nothing that the agent wrote.
        """
        self._access.submit_turns([answer_write(self._id, tool, text, shown, verbatim=verbatim)])

    def record_offered(self, ids: Iterable[str]) -> None:
        """Record that the person was shown these of `context.held`.

        None is offered again in this session, nor in any after three showings. It stays in review.
        """
        record_offers(self._access, ids)

    def offers(self) -> Offers:
        """For a host that shows held findings in one request, and has the answer in another."""
        return Offers(self._access)

    def take_statements(self) -> None:
        """Take the statements and findings of the latest exchanges, as closing would."""
        closing.take_latest_statements(self._access)

    def in_window(self, ids: Sequence[str]) -> set[str]:
        """Those of these records that were drawn from a turn that is still in the window."""
        with self._access.read() as snapshot:
            found, through = records.find(snapshot, ids), window_state(snapshot, self._id).through
            cited = records.find(
                snapshot, [ref.id for r in found for ref in r.lineage.derived_from]
            )
        own = {
            r.id for r in cited if (r.type, r.session) == (TURN_ADDED, self._id) and r.seq > through
        }
        return {r.id for r in found if any(ref.id in own for ref in r.lineage.derived_from)}

    def is_own_result(self, text: str) -> bool:
        """Whether Evoca gave exactly this text in this session."""
        with self._access.read() as snapshot:
            return answer_to(snapshot, self._id, text) is not None

    def trusts(self, source: Source) -> bool:
        """Whether the policy lets text from `source` into the session without tainting it."""
        with self._access.read() as snapshot:
            return current_policy(snapshot.sql).trust_of(source) > Trust.UNTRUSTED

    def taint(self) -> None:
        """Taint the session for text that Evoca never saw."""
        with self._access.transaction() as tx:
            if not taint.is_tainted(tx, self._id):
                taint.taint(tx, self._id, ())

    def expose(self, read: Iterable[SeenTurn]) -> None:
        """Taint the session now for what the model has read, whether or not it is ever added."""
        with self._access.read() as snapshot:
            if taint.is_tainted(snapshot, self._id):
                return
            policy = current_policy(snapshot.sql)
            sources = list(self._origins(snapshot, read))
        id = self._id
        writes = [
            Write(TOOL_ANSWERED, {"tool": each.name}, each, hash_of(id, each), session=id)
            for each in dict.fromkeys(sources)
            if policy.trust_of(each) == Trust.UNTRUSTED
        ]
        if writes:
            self._access.submit_turns(writes)

    def _origins(self, snapshot: Snapshot, read: Iterable[SeenTurn]) -> Iterator[Source]:
        called: dict[str | None, str] = {}
        for each in read:
            turn = each.turn
            yield from each.carries
            called |= {call.id: call.name for call in turn.calls}
            if turn.role == "tool" and not (
                turn.is_plain and answer_to(snapshot, self._id, turn.text)
            ):
                yield each.source or Source.tool(called.get(turn.answers) or turn.speaker or "tool")

    def _next_key(
        self, snapshot: Snapshot, fingerprint: str, taken: list[str], retried: list[int]
    ) -> str:
        keys = (hash_of(self._id, fingerprint, number) for number in count())
        while True:
            event = snapshot.event(snapshot.new_id(TURN_ADDED, key := next(keys)))
            if key not in taken and (event is None or event.seq in retried):
                return key

    def _retract(self, tx: Transaction, turns: Sequence[Record]) -> list[Receipt]:
        drawn = records.find(tx, list(descendants(tx, [tx.ref(turn.id) for turn in turns])))
        writes = [
            retraction_write(record.id, source=Source.operator())
            for record in sorted(drawn, key=lambda record: record.seq)
            if kind_of_type(record.type) and not record.retractions
        ]
        return self._access.store.gate.submit(tx, writes)


def derived_call_id(tool: str, arguments: Mapping[str, object]) -> str:
    """The id by which a hook and the MCP server both know a call that its host gave none."""
    return hash_of(tool, json.dumps(arguments, sort_keys=True))[:32]


def hook_key(program: str, session: str, *parts: object) -> str:
    """The key under which that program's hook records a turn, and by which an import knows it."""
    return f"{program}/{hash_of(session, *parts)[:32]}"


def hash_of(*values: object) -> str:
    """A hash of `values` that is the same in every process, to make a key from."""
    return hashlib.sha256(ascii(values).encode()).hexdigest()
