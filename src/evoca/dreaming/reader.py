"""Send turns to the store's model in batches, and record what it finds."""

import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

from evoca.core.gate import records
from evoca.core.gate.access import Access
from evoca.core.gate.records import Record
from evoca.core.models.language import LanguageModel, ModelError
from evoca.dreaming.candidates import Candidate, Candidates
from evoca.kinds.bookkeeping import FactSpan, Promise, Reading, StatementSpan, recorded_readings
from evoca.language import highlights
from evoca.language.highlights import LONGEST_HIGHLIGHT, Highlight, find_quote, has_words
from evoca.language.prose import CODE, QUOTED, own_sentences, without_recalled
from evoca.language.shapes import chances, spell
from evoca.language.statements import LONGEST, speakers_own
from evoca.language.terms import fold

if TYPE_CHECKING:
    from evoca.dreaming.prompt import Answer, Fact

T = TypeVar("T")

BATCH_TURNS = 20
BATCH_CHARACTERS = 8_000
"""The model reads no more of one turn than this, either."""

MOST_FAILURES = 3
"""After this many failures in a row, the model is not asked again in this job."""


_LONGEST_NAME = 120
_LONGEST_TERM = 2
"""A quotation of more words than this is somebody's speech, and not the name of something."""

_MAY_BIND = 0.2
"""How likely the classifier must find a rule or a constraint, for a model to make it one."""

_MOST_INVENTED = 1 / 4
"""If a larger share of an answer is not in the turns, the model was guessing."""


class Reader:
    """One job's use of the model. With no model, it finds only what is already recorded."""

    def __init__(self, access: Access) -> None:
        self._access = access
        self._candidates = Candidates()
        self._failures = 0
        self.calls = self.input_tokens = self.output_tokens = 0
        self.problems: list[str] = []
        self.warnings: list[str] = []
        self.unread: list[int] = []
        """The `seq` of each turn that a failure left unread."""

    def read(self, turns: Sequence[Record]) -> dict[int, Reading]:
        """The reading of each turn, by `seq`. Call it with no transaction open."""
        with self._access.read() as snapshot:
            readings = recorded_readings(snapshot, turns)
            model = self._access.store.model
            for turn in turns if model else ():
                if turn.seq in readings:
                    self._candidates.take(snapshot, turn, readings[turn.seq])
        if model:
            new = [turn for turn in turns if turn.seq not in readings and _text(turn).strip()]
            for batch in _batches(new):
                readings |= self._ask(model, batch)
        return readings

    def read_or_warn(self, turns: Sequence[Record]) -> dict[int, Reading]:
        """As `read`, for work that goes on by rule when the model fails."""
        readings = self.read(turns)
        for problem in dict.fromkeys(self.problems):
            warnings.warn(f"{problem}; cue phrases were used instead", RuntimeWarning, stacklevel=2)
        return readings

    def _ask(self, model: LanguageModel, turns: list[Record]) -> dict[int, Reading]:
        from evoca.dreaming.prompt import INSTRUCTIONS, Answer, prompt

        if self._failures >= MOST_FAILURES:
            self.unread += [turn.seq for turn in turns]
            return {}
        said = [(_speaker(turn), " ".join(_text(turn).split())) for turn in turns]
        with self._access.read() as snapshot:
            known = self._candidates.related(snapshot, turns, " ".join(text for _, text in said))
        shown = [f"{each.speaker}: {each.text}" if each.speaker else each.text for each in known]
        try:
            reply = model.ask(INSTRUCTIONS, prompt(shown, said), Answer)
        except ModelError as error:
            self._count_call(error.input_tokens, error.output_tokens)
            self._failures += 1
            self.problems.append(str(error))
            self.unread += [turn.seq for turn in turns]
            return {}
        self._count_call(reply.input_tokens, reply.output_tokens)
        self._failures = 0
        answer = _without_guesses(reply.output, [text for _, text in said])
        readings = {}
        # Where a statement and a fact say the same, the number of either will do.
        lines = {
            n: [each, *(o for o in known if o.is_said_by(each) or each.is_said_by(o))]
            for n, each in enumerate(known, 1)
        }
        if answer != reply.output:
            self.warnings.append(
                f"The model {model.name} reported words that nobody said, so other parts of those "
                "answers were dropped too. It may be too small for this work."
            )
        with self._access.read() as snapshot:
            for turn in turns:  # each may replace what is known, or what an earlier turn said
                readings[turn.seq] = _supported(answer, _speaker(turn), _text(turn), lines)
                self._candidates.take(snapshot, turn, readings[turn.seq])
                lines[len(lines) + 1] = self._candidates.of_turn(turn)
        with self._access.transaction() as tx:
            # A turn may have been forgotten while the model was reading it.
            kept = records.find(tx, [turn.id for turn in turns])
            writes = [readings[turn.seq].write(turn, model.name) for turn in kept]
            self._access.store.gate.submit(tx, writes)
        return readings

    def _count_call(self, input_tokens: int, output_tokens: int) -> None:
        self.calls += 1
        self.input_tokens += input_tokens
        self.output_tokens += output_tokens


def _text(turn: Record) -> str:
    return without_recalled(turn.data["text"])[:BATCH_CHARACTERS]


def _speaker(turn: Record) -> str:
    return str(turn.data.get("speaker") or turn.data.get("role", "user"))


def _batches(turns: Sequence[Record]) -> Iterator[list[Record]]:
    """A batch holds one trust level of one session, so that lower trust cannot steer higher.

    The oldest comes first, so that the later can replace what it says.
    """
    groups: dict[tuple[str | None, int], list[Record]] = {}
    for turn in sorted(turns, key=lambda turn: turn.at):
        groups.setdefault((turn.session, turn.trust), []).append(turn)
    for group in groups.values():
        batch: list[Record] = []
        size = 0
        for turn in group:
            length = len(_text(turn))
            if batch and (len(batch) == BATCH_TURNS or size + length > BATCH_CHARACTERS):
                yield batch
                batch, size = [], 0
            batch.append(turn)
            size += length
        yield batch


def _without_guesses(answer: "Answer", texts: Sequence[str]) -> "Answer":
    """No check can tell whether a true quote matters, what it means or what it replaces.

    So an answer is judged by what can be checked. One slip costs it only its statements and what
    it replaces, since a closing session applies those with no report.
    """
    quotes = [each.quote for each in answer.statements]
    is_said = [any(find_quote(quote, text) for text in texts) for quote in quotes]
    is_said += [
        has_words(fact.quote, fact.object) and any(find_quote(fact.quote, text) for text in texts)
        for fact in answer.facts
    ]
    invented = is_said.count(False)
    if invented <= _MOST_INVENTED * len(is_said):
        return answer
    if invented > 1:
        return type(answer)()
    facts = [fact.model_copy(update={"replaces": None}) for fact in answer.facts]
    return answer.model_copy(update={"statements": [], "facts": facts})


def _supported(
    answer: "Answer", speaker: str, text: str, lines: Mapping[int, list[Candidate]]
) -> Reading:
    """The reading of one turn: the parts of `answer` that the turn's own words support."""
    promises = [
        Promise(*span, promise.then.strip(), promise.when.strip())
        for promise in answer.commitments
        if (span := find_quote(promise.quote, text))
        and has_words(text, promise.then)
        and has_words(promise.quote, promise.when)
    ]
    kept = [
        Highlight(span[0], min(span[1], span[0] + LONGEST_HIGHLIGHT), highlight.label)
        for highlight in answer.highlights
        if (span := find_quote(highlight.quote, text))
    ]

    def replaced(number: int | None, kind: str) -> str | None:
        """A turn's number will do, if the turn made one statement, or stated one fact."""
        named = [each.id for each in lines.get(number or 0, ()) if each.kind == kind]
        return named[0] if len(named) == 1 else None

    facts = [
        span._replace(replaces=replaced(fact.replaces, "fact")) if _own(fact.quote, text) else span
        for fact in answer.facts
        for span in _supported_fact(fact, speaker, text)
    ]
    standing = [
        _no_more_binding(
            StatementSpan(*span, each.category, replaced(each.replaces, "statement")), text
        )
        for each in answer.statements
        if (span := _own(each.quote, text, is_rule=each.category == "rule"))
    ]
    return Reading(_distinct(facts), _distinct(promises), _distinct(kept), _distinct(standing))


def _no_more_binding(span: StatementSpan, text: str) -> StatementSpan:
    """A rule or a constraint is in every context, so a model's word alone makes only a detail."""
    said = (chances(*spell(each)) for each in own_sentences(text[span.start : span.end]))
    may_bind = any(chance["rule"] + chance["constraint"] >= _MAY_BIND for chance in said)
    return span if may_bind or span.category == "preference" else span._replace(category="detail")


def _distinct(rows: list[T]) -> list[T]:
    return list(dict.fromkeys(rows))


def _own(quote: str, text: str, *, is_rule: bool = False) -> tuple[int, int] | None:
    """Where the whole sentences of a quote are, if they are the speaker's own words."""
    if not (span := find_quote(quote, text)):
        return None
    own = speakers_own(text, for_a_rule=is_rule)
    around = [s for s in own if s.start < span[1] and span[0] < s.start + len(s.text)]
    if not around:
        return None
    start, end = around[0].start, around[-1].start + len(around[-1].text)
    words = [(s.start + word.start, word) for s in around for word in s.words]
    quoted = [word for _, word in words if word.key in (QUOTED, CODE)]
    is_own = (
        span[1] <= end <= min(start + LONGEST, BATCH_CHARACTERS - 1)
        # Nothing that was left out, such as code, lies between the sentences.
        and text[start:end].split() == " ".join(sentence.text for sentence in around).split()
        and any(span[0] <= at < span[1] and not word.is_mark for at, word in words)
        and not (is_rule and any(len(word.text.split()) > _LONGEST_TERM for word in quoted))
    )
    return (start, end) if is_own else None


def _supported_fact(fact: "Fact", speaker: str, text: str) -> Iterator[FactSpan]:
    span = find_quote(fact.quote, text)
    subject, value = fact.subject.strip(), fact.object.strip()
    predicate = "_".join(re.findall(r"[^\W_]+", fold(fact.predicate)))
    own = highlights.means_speaker(subject, speaker)
    if (
        span
        and predicate
        and max(len(subject), len(predicate), len(value)) <= _LONGEST_NAME
        and has_words(fact.quote, value)
        and (own or has_words(text, subject))
        and fold(value) not in (fold(fact.quote).strip(), fold(subject))
    ):
        yield FactSpan(*span, None if own else subject, predicate, value, fact.change)
