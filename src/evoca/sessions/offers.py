"""Put held findings before a person, each under a code, and act on the answer.

A code is random, and names one record in one session. The ledger has only its keyed hash, so
nothing that a model can recall gives it away. A record's text never changes, so an answer is to the
text that was shown. A code that may have reached the model is void.
"""

import re
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from evoca.base.errors import InvalidInput
from evoca.base.limits import brief
from evoca.base.text import one_line, printable
from evoca.base.trust import EVOCA, Trust
from evoca.core.gate import records
from evoca.core.gate.access import AgentAccess
from evoca.core.gate.records import Record, Write
from evoca.core.gate.review import Held, Review, held_of
from evoca.core.ledger.transaction import Snapshot, Transaction
from evoca.kinds.bookkeeping import TOOL_ANSWERED
from evoca.kinds.findings import record_offers

Verdict: TypeAlias = Literal["keep", "drop"]
Decision: TypeAlias = Literal["keep", "drop", "later"]

# With these in turn, a code is never a word, a version or a commit's hash.
_LETTERS, _DIGITS = "ghjkmnpqrstvwxz", "23456789"
_PLACES = (_LETTERS, _DIGITS, _LETTERS, _DIGITS, _LETTERS)
CODE = "".join(f"[{place}]" for place in _PLACES)
"""The pattern of a code."""

_MOST_SOURCES = 3
# Python calls these printable, but they draw nothing: fillers, joiners and variation selectors.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\U000e0100-\U000e01ef]"
)


@dataclass(frozen=True, slots=True)
class AnswerResult:
    """What an answer came to."""

    remark: str
    """For the person."""

    kept: Held | None = None
    """The finding, if it is in effect."""


def decide(access: AgentAccess, id: str, decision: Decision | None, *, by: str) -> None:
    """Act on a person's answer about the held finding `id`. Raises `InvalidInput` for any other."""
    if decision == "keep":
        Review(access).approve(id, by=by)
    elif decision == "drop":
        Review(access).reject(id, by=by)
    elif decision in ("later", None):
        record_offers(access, [id])
    else:
        raise InvalidInput(f"the answer is 'keep', 'drop' or 'later', not {brief(decision)}")


class Offers:
    """One session's offers. Nothing that it returns is for the model, except what was kept."""

    def __init__(self, access: AgentAccess) -> None:
        self._access = access

    def make(self, held: Sequence[Held]) -> dict[str, Held]:
        """Each of these by a new code. They count as shown, so that they do not nag."""
        if not held:
            return {}
        offered: dict[str, Held] = {}
        with self._access.transaction() as tx:
            for each in held:
                code = _new_code()
                while self._is_marked(tx, "given", code):
                    code = _new_code()
                self._mark(tx, "given", code, each.id)
                offered[code] = each
        record_offers(self._access, [each.id for each in held])
        return offered

    def answer(self, code: str, verdict: Verdict, *, by: str) -> AnswerResult:
        """Keep or drop the finding with this code. Giving the same answer again changes nothing."""
        with self._access.read() as snapshot:
            record, is_void = self._named(snapshot, code), self._is_marked(snapshot, "void", code)
            if record is None or (is_void and record.standing == "held"):
                return AnswerResult(
                    f"No finding has the code {code} now; `evoca review` lists them."
                )
            held = held_of(snapshot, self._access.store.gate.register, record)
        if record.standing == "held":
            decide(self._access, record.id, verdict, by=by)
            with self._access.transaction() as tx:
                self._mark(tx, "void", code, record.id)
        elif not _is_as_asked(record, verdict):
            standing = "kept" if _is_as_asked(record, "keep") else record.standing
            return AnswerResult(f"{code} was left as it is: {record.id} is {standing}.")
        if verdict == "drop":
            return AnswerResult(f"Dropped {code}; it will not be offered again.")
        return AnswerResult(f"Kept {code}; `evoca review undo {record.id}` takes that back.", held)

    def withdraw(self, codes: Iterable[str]) -> list[Held]:
        """Make these codes void, and return the findings of those that were still open."""
        if not (codes := list(codes)):
            return []
        withdrawn = []
        with self._access.transaction() as tx:
            for code in dict.fromkeys(codes):
                record = self._named(tx, code)
                if record and record.standing == "held" and not self._is_marked(tx, "void", code):
                    self._mark(tx, "void", code, record.id)
                    withdrawn.append(held_of(tx, self._access.store.gate.register, record))
        return withdrawn

    def _named(self, snapshot: Snapshot, code: str) -> Record | None:
        given = records.find(snapshot, [snapshot.new_id(TOOL_ANSWERED, self._key("given", code))])
        ids = [ref.id for mark in given for ref in mark.lineage.derived_from]
        return next(iter(records.find(snapshot, ids)), None)

    def _mark(self, tx: Transaction, state: str, code: str, id: str) -> None:
        # The write is outside the session, which it would taint: the model saw nothing.
        write = Write(
            TOOL_ANSWERED,
            {"tool": "review code"},
            EVOCA,
            self._key(state, code),
            derived_from=(id,),
            extracted=True,
        )
        self._access.store.gate.submit(tx, [write])

    def _is_marked(self, snapshot: Snapshot, state: str, code: str) -> bool:
        return snapshot.event(snapshot.new_id(TOOL_ANSWERED, self._key(state, code))) is not None

    def _key(self, state: str, code: str) -> str:
        return f"code/{state}/{code}/{self._access.session}"


def for_a_person(held: Held) -> str:
    """All of its text, and where its taint came from, in a form in which nothing can hide.

    Every line is indented, so none can pose as the host's, and Markdown takes it all for code.
    """
    read = [one_line(str(source), 200) for source in held.tainted_by]
    more = f" and {len(read) - _MOST_SOURCES} more" * (len(read) > _MOST_SOURCES)
    why = f"after reading {', '.join(read[:_MOST_SOURCES])}{more}" if read else held.reason
    lines = [f"> {line}" for line in visible_lines(held.text)]
    lines += visible_lines(f"Written on {held.at.date()}{', ' if read else '; '}{why}")
    return "\n".join(f"    {line}" for line in lines)


def visible_lines(text: str) -> list[str]:
    """The lines, with an escape for what draws nothing, and no gap to push words out of view."""
    lines = (re.sub(r"[ \t]{9,}", " " * 8, line).expandtabs(4) for line in text.splitlines())
    return ["".join(map(_visible, printable(line))) for line in lines if line.strip(" ")]


def _visible(character: str) -> str:
    is_seen = character.isprintable() and not _BLANK.match(character)
    return character if is_seen else ascii(character)[1:-1]


def _new_code() -> str:
    return "".join(map(secrets.choice, _PLACES))


def _is_as_asked(record: Record, verdict: Verdict) -> bool:
    if verdict == "drop":
        return record.status == "rejected"
    return record.live and record.trust == Trust.OPERATOR
