"""Decide what bears on a prompt. The budget is a ceiling, so nothing is shown only to fill it."""

from collections.abc import Collection

from evoca.core import index
from evoca.core.gate import records
from evoca.core.gate.records import Record
from evoca.core.ledger.transaction import Snapshot
from evoca.kinds.episodes import is_speech
from evoca.language import prompts
from evoca.language.prose import without_recalled
from evoca.language.questions import stems_of
from evoca.language.terms import text_terms, words
from evoca.retrieval.context.once import lists_only_topics
from evoca.retrieval.recall.facts import ANSWERS, FoundFact
from evoca.retrieval.recall.search import Ranking
from evoca.retrieval.recall.signals import RELEVANT

_CLEAR = 0.5
"""The relevance of the best episode from which a prompt plainly asks about the scope."""

_MOST_DOUBTFUL = 8
"""How many episodes or facts are shown when the best is `RELEVANT`, but not `_CLEAR`."""

_MOST_GUESSES = 3
"""How many are shown when none is relevant, but some share a subject with the prompt."""

_FAINT = 0.12
"""The relevance under which an episode is not even a guess."""

_ALIKE = 0.25
"""The likeness in meaning that counts as a shared subject."""

_TYPICAL_TERMS = 5
"""No one turn holds much of a longer prompt, so less is asked of it."""

_SHARE_OF_BEST = 0.45
"""An episode that scores less than this share of the best one is left out."""

_PEOPLE = ("user", "operator")
_TURNS_BACK = 8
_QUOTED_LENGTH = 300

_NEVER_IDLE = ("allergic_to",)
"""Predicates that matter to prompts which share no word with them."""


def query_for(snapshot: Snapshot, prompt: str, in_window: Collection[int]) -> str:
    """What to search for: the prompt and, if it is a follow-up, what it follows in the window."""
    query = prompts.without_acknowledgements(prompt)
    if not in_window or not prompts.is_follow_up(query):
        return query
    needs_reply, earlier = not prompts.subject_words(query), []
    for turn in records.load(snapshot, sorted(in_window, reverse=True)[:_TURNS_BACK]):
        text = without_recalled(turn.data["text"]).strip()
        # What the agent wrote after reading untrusted text must not choose what is recalled.
        if not is_speech(turn) or not turn.live or not turn.trust or text == prompt:
            continue
        if prompts.is_acknowledgement(text):
            continue
        if turn.data["role"] == "user":
            earlier.append(text[:_QUOTED_LENGTH])
            if not prompts.is_follow_up(text):
                break
        elif needs_reply and not earlier:
            earlier.append(text[:_QUOTED_LENGTH])
    return "\n".join([*reversed(earlier), query])


def episodes(
    snapshot: Snapshot, query: str, wanted: index.Filter, ranking: Ranking
) -> tuple[list[Record], bool]:
    """Those of the ranked episodes that bear on the query, and whether later ones may too."""
    found = _without_stray_output(ranking, without_filler(ranking.records))
    if not found:
        return [], False
    lenience = max(len(ranking.search.terms) / _TYPICAL_TERMS, 1) ** 0.5
    relevance = {each.seq: ranking.relevance[each.seq] * lenience for each in found}
    floor = _SHARE_OF_BEST * ranking.scores[found[0].seq]
    strong = [each for each in found if ranking.scores[each.seq] >= floor]
    if max(relevance.values()) >= _CLEAR:
        return strong, len(strong) == len(found)
    if max(relevance.values()) >= RELEVANT:
        return strong[:_MOST_DOUBTFUL], False
    faint = [each.seq for each in found if relevance[each.seq] >= _FAINT]
    if not faint:
        return [], False
    subject = " ".join(prompts.subject_words(query)) or query
    held = index.Search(snapshot, subject, wanted).held_shares(faint)
    guesses = {seq for seq in faint if held[seq] or ranking.likeness.get(seq, 0) >= _ALIKE}
    return [each for each in found if each.seq in guesses][:_MOST_GUESSES], False


def without_filler(found: list[Record]) -> list[Record]:
    """The episodes that tell something."""
    return [
        each
        for each in found
        if not prompts.is_filler(each.data["text"], by_person=each.source.kind in _PEOPLE)
    ]


def _without_stray_output(ranking: Ranking, found: list[Record]) -> list[Record]:
    """Talk near a match goes on with its subject, but a tool's result must match by itself."""
    outputs = [each.seq for each in found if each.source.kind == "tool"]
    held = ranking.search.held_shares(outputs) if outputs else {}
    stray = {seq for seq in outputs if not held[seq] and ranking.likeness.get(seq, 0) < _ALIKE}
    return [each for each in found if each.seq not in stray]


def facts(query: str, found: list[FoundFact]) -> list[FoundFact]:
    """The facts that bear on the query. It has few that only a name reached, and none for "my"."""
    subject = prompts.subject_words(query)
    names = {word for each in found for word in words(each.fact.subject)}
    if names.issuperset(subject) and all(each.relevance < ANSWERS for each in found):
        return found
    has_answer = any(each.relevance >= RELEVANT for each in found)
    is_on_subject = has_answer or _shares_a_subject(query, [str(each.fact) for each in found])
    asked = set(text_terms(query))

    def may_bear(each: FoundFact) -> bool:
        return each.relevance >= RELEVANT or not asked.isdisjoint(text_terms(str(each.fact)))

    return [
        each
        for place, each in enumerate(found)
        if each.relevance >= _CLEAR
        or each.fact.predicate in _NEVER_IDLE
        or (is_on_subject and place < _MOST_DOUBTFUL and may_bear(each))
    ]


def notes(query: str | None, found: list[Record], *, at_start: bool) -> list[Record]:
    """The closing notes that hold more than topics, for a session's start or a prompt on them."""
    found = [note for note in found if not _holds_only_topics(note)]
    if not found or not query or at_start or prompts.asks_to_resume(query):
        return found
    return found if _shares_a_subject(query, [note.data["text"] for note in found]) else []


def _shares_a_subject(query: str, texts: list[str]) -> bool:
    subject = prompts.subject_words(query)
    asked = stems_of(subject).union(text_terms(" ".join(subject)))
    return any(asked.intersection(text_terms(text)) for text in texts)


def _holds_only_topics(note: Record) -> bool:
    return bool(note.lineage.derived_from) and lists_only_topics(note.data["text"])
