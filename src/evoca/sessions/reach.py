"""What goes out of effect with the records that a user asks to have forgotten."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from evoca.base.trust import Trust
from evoca.core.gate import records
from evoca.core.gate.erasure import sources_of
from evoca.core.gate.kind import guard_of, kind_of_type
from evoca.core.gate.lineage import descendants
from evoca.core.gate.records import Record
from evoca.core.gate.register import Register
from evoca.core.gate.wording import content_words, said_in, words_of
from evoca.core.ledger.transaction import Snapshot
from evoca.kinds.forgetting import is_extract, replies_to, with_results
from evoca.language.prose import sentences
from evoca.language.terms import text_terms

_MOST_OF_IT = 0.6
"""A text with this share of a record's words repeats it, whoever else has used them."""

_START = 6
"""Words are compared by this many letters, so that "diabetes" is "diabetic" in any language."""

_SHORTEST_ALONE = 5
"""A shorter word, such as "week", is too common to tell of anything by itself."""

_KEPT_WHOLE = ("block", "skill")
"""Each version holds much else, so the model is told of one and may edit it."""


@dataclass(frozen=True, slots=True)
class ForgettingReach:
    """What a forgetting takes, and what it leaves that says the same."""

    going: list[str]
    """The ids of the memories, less Evoca's own notes and copies, which follow them."""

    sources: list[Record]
    """The turns that a fact or a statement was drawn from, and that say more than it does."""

    holders: list[Record]
    """The other memories that repeat one of them, and are not the agent's to take with it."""


def reach_of(
    snapshot: Snapshot, register: Register, named: Sequence[Record], request: Record | None
) -> ForgettingReach:
    """`named`, the `request`, the agent's replies and repetitions, and all drawn from any."""
    told = {term for record in named for term in text_terms(register.describe(record))}
    sources = [source for source in sources_of(snapshot, named) if source.live]
    whole = [source for source in sources if told.issuperset(text_terms(source.data["text"]))]
    secrets = [*named, *whole]
    roots = [*secrets, *filter(None, [request])]
    going = descendants(snapshot, [snapshot.ref(record.id) for record in roots])

    repeating = list(_repetitions(snapshot, secrets, going))
    replies = [reply for secret in secrets for reply in replies_to(snapshot, secret)]
    own = [record for record in (*repeating, *replies) if _is_the_agents(record)]
    going |= descendants(snapshot, [snapshot.ref(r.id) for r in with_results(snapshot, own)])
    sources = [source for source in sources if source.id not in going]
    return ForgettingReach(
        [
            record.id
            for record in records.find_oldest_first(snapshot, going)
            if kind_of_type(record.type)
            and record.status in ("stored", "held")
            and not is_extract(record)
        ],
        sources,
        [r for r in repeating if r.id not in going and r.live and r.trust and r not in sources],
    )


def _repetitions(
    snapshot: Snapshot, secrets: Sequence[Record], going: Collection[str]
) -> Iterator[Record]:
    """The records, other than those drawn from any, that say again what `secrets` say.

    Such a record has most of their words, or a name or a number of theirs and one word more. Less
    will do if it came later and no person has used the words elsewhere: any two of them, a name or
    a number alone, or a long one if its writer had them in view.
    """
    each = [_starts(words_of([secret])) for secret in secrets]
    every = set().union(*each)
    sharing: list[tuple[int, set[str]]] = []
    telling = set(every)
    for event in snapshot.events():
        is_memory = event.payload and kind_of_type(event.type) and event.id not in going
        if is_memory and not event.lineage.derived_from:
            record = Record.of(event)
            if shared := every & _starts(words_of([record])):
                sharing.append((event.seq, shared))
                if record.source.kind in ("user", "operator") and _is_live(snapshot, event.seq):
                    telling -= shared
    names, first = _names(secrets), min(secret.seq for secret in secrets)
    sessions = {secret.session for secret in secrets} - {None}
    for seq, shared in sharing:
        quotes = any(len(shared & own) >= max(2, _MOST_OF_IT * len(own)) for own in each)
        quotes = quotes or (len(shared) > 1 and not names.isdisjoint(shared))
        if quotes or (seq > first and shared & telling):
            [record] = records.load(snapshot, [seq])
            saw = record.session in sessions or any(r.id in going for r in record.lineage.saw)
            rare = shared & telling
            is_long = any(len(word) >= _SHORTEST_ALONE for word in rare)
            if quotes or len(rare) > 1 or rare & names or (saw and is_long):
                yield record


def _is_live(snapshot: Snapshot, seq: int) -> bool:
    return records.load(snapshot, [seq])[0].live


def _names(found: Sequence[Record]) -> set[str]:
    """The words that have a digit, or a capital that does not begin a sentence."""
    marked = [
        word
        for record in found
        for text in said_in(record)
        for sentence in sentences(text)
        for place, word in enumerate(sentence.split())
        if (place and word[0].isupper()) or any(map(str.isdigit, word))
    ]
    return _starts(content_words(" ".join(marked)))


def _starts(words: Iterable[str]) -> set[str]:
    return {word[:_START] if word.isalpha() else word for word in words}


def _is_the_agents(record: Record) -> bool:
    """Its own words, or what a tool told it."""
    return (
        (record.source.kind == "agent" or record.data.get("role") == "tool")
        and guard_of(record) < Trust.OPERATOR
        and kind_of_type(record.type) not in _KEPT_WHOLE
    )
