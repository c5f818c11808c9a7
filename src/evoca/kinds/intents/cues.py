"""The index from what a turn or an event holds to the few intents that it could fire.

Each alternative of an intent is filed under just one of the things that it needs: the one under
which the fewest were filed when it was added. So "project 1" to "project 10000" go under their
numbers, and a turn that says "project" meets one of them at most.
"""

from collections.abc import Iterable, Sequence

from evoca.kinds.intents.names import event_key, sender_key
from evoca.kinds.intents.phrases import Phrase
from evoca.kinds.intents.trigger import Trigger
from evoca.ledger.transaction import Transaction
from evoca.storage.columns import to_column
from evoca.storage.database import batches, marks

SCHEMA = (
    """CREATE TABLE intent_cues (
        scope INTEGER NOT NULL, cue TEXT NOT NULL, intent TEXT NOT NULL,
        PRIMARY KEY (scope, cue, intent)) WITHOUT ROWID""",
)

_LONGEST_CUE = 200
_CHOICES = 6
_CROWD = 64
"""Counting stops here: a cue that so many intents share is a poor one, however many more do."""


def sender_cue(key: str) -> str:
    """The cue of a sender's key. No word's key starts as it does."""
    return to_column(f"@{key}"[:_LONGEST_CUE])


def event_cue(name: str) -> str:
    """The cue of an event's name."""
    return to_column(f"!{event_key(name)}"[:_LONGEST_CUE])


def choose_anchors(tx: Transaction, trigger: Trigger) -> list[int]:
    """For each alternative, which of its choices is the least crowded. Any would be correct."""
    anchors = []
    for choices in _choices(trigger):
        crowds = [_crowd(tx, sorted(cues)) for cues in choices] if len(choices) > 1 else [0]
        anchors.append(crowds.index(min(crowds)))
    return anchors


def file(tx: Transaction, id: str, trigger: Trigger, anchors: Sequence[int]) -> None:
    """Let turns and events find this intent."""
    tx.sql.insert("intent_cues", *((tx.scope, cue, id) for cue in _cues(trigger, anchors)))
    tx.memo.pop(any_filed, None)


def unfile(tx: Transaction, id: str, trigger: Trigger, anchors: Sequence[int]) -> None:
    """Undo `file`."""
    for batch in batches(_cues(trigger, anchors)):
        tx.sql.run(
            f"DELETE FROM intent_cues WHERE scope = ? AND cue IN ({marks(batch)}) AND intent = ?",
            tx.scope,
            *batch,
            id,
        )


def any_filed(tx: Transaction) -> bool:
    """Whether a turn is worth reading at all."""
    if any_filed not in tx.memo:
        statement = "SELECT min(cue) FROM intent_cues WHERE scope = ?"
        tx.memo[any_filed] = tx.sql.value(statement, tx.scope) is not None
    return bool(tx.memo[any_filed])


def filed_under(tx: Transaction, cues: Iterable[str]) -> set[str]:
    """The ids of the intents that are filed under any of `cues`."""
    return {
        id
        for batch in batches(list(cues))
        for id in tx.sql.column(
            f"SELECT intent FROM intent_cues WHERE scope = ? AND cue IN ({marks(batch)})",
            tx.scope,
            *batch,
        )
    }


def _cues(trigger: Trigger, anchors: Sequence[int]) -> list[str]:
    cues = set() if trigger.event is None else {event_cue(trigger.event)}
    for place, choices in enumerate(_choices(trigger)):
        cues |= choices[anchors[place] % len(choices) if place < len(anchors) else 0]
    return sorted(cues)


def _choices(trigger: Trigger) -> list[list[set[str]]]:
    """For each alternative, sets of cues. A turn that meets it has a cue from every set."""
    senders = [{sender_cue(sender_key(name)) for name in trigger.senders}] * bool(trigger.senders)
    alternatives = []
    for phrases in trigger.mentions:
        anchors = [keys for phrase in phrases for keys in Phrase(phrase).anchors()]
        # Among equals the first is chosen, and a long word is in fewer turns than a short one.
        anchors.sort(key=lambda keys: -min(map(len, keys)))
        alternatives.append([*anchors[:_CHOICES], *senders])
    return [choices for choices in alternatives or [senders] if choices]


def _crowd(tx: Transaction, cues: Sequence[str]) -> int:
    crowd: int = tx.sql.value(
        f"""SELECT count(*) FROM (SELECT 1 FROM intent_cues
        WHERE scope = ? AND cue IN ({marks(cues)}) LIMIT {_CROWD}) AS filed""",
        tx.scope,
        *cues,
    )
    return crowd
