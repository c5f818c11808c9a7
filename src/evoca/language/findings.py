"""Findings: the few sentences of an agent's reply that say what it found out.

A reply is cut into passages, each a sentence with those that lean on it. A passage gets points for
each kind of content that it shows, such as a cause or a dead end, and for naming something exactly.
A plan, a question, a pleasantry or a report that all went well gets none.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from evoca.language.lexicon import Language, candidates, languages, listed, pattern
from evoca.language.prose import Sentence, cut_at_spaces, keys, own_sentences, prose_sentences
from evoca.language.terms import text_terms, words

LONGEST = 500
LONGEST_REQUEST = 160

_POINTS = {
    "discovery": 4, "dead_end": 4, "decision": 2, "cause": 2, "need": 2, "flag": 2, "fault": 1,
    "contrast": 1,
}  # fmt: skip
_REASONS = frozenset(name for name in _POINTS if _POINTS[name] > 1)
_SHAPES = ("aside", "status", "action", "hedge", "leans", "stands")
_ENOUGH = 2
_ENOUGH_UNSEEN = 7
"""What a passage needs when no work was seen. It must also tell of a discovery or a dead end."""

_PICKED = 4
_FEWEST_TERMS = 4
_MOST_SENTENCES = 3
_LONGEST_JOINED = 300
_MOST_READ = 20_000
_REPEATED = 0.7

_EXACT = re.compile(
    r"`|\w[_/]\w|\w\(\)|[a-z][A-Z]|[a-z]{2}\.[a-z]{2}|(?<!\S)(?:--?|[/.$])[a-zA-Z]|[A-Za-z]\d|\w=\w"
)
"""Code, a path, a flag or an identifier."""

_NAMED = re.compile(r"\d|[\w,] [A-Z]\w")
_HEADING = re.compile(r"(?m)^(?:#+ .*|\*\*[^*\n]+\*\*:?|.{1,80}:\**)[ \t]*$")
_SHORT_CODE = re.compile(r"\s*```\w*\n[^`]{1,160}```")


@dataclass(frozen=True, slots=True)
class Found:
    """A finding, in the agent's words."""

    text: str
    points: int


@dataclass(frozen=True, slots=True)
class _Part:
    """A sentence of a reply, with the names of the patterns that it matches."""

    start: int
    end: int
    marks: frozenset[str]


def find_findings(
    reply: str, *, worked: bool, picked: Sequence[tuple[int, int]] = ()
) -> list[Found]:
    """The findings in a reply, in order. `picked` are the stretches that a model would keep.

    Unless the agent `worked` with tools, what it says is taken for general knowledge.
    """
    reply, found = reply[:_MOST_READ], []
    if not worked and not _EXACT.search(reply):
        return []
    for passage in _passages(reply):
        start, end = passage[0].start, passage[-1].end
        text, marks = reply[start:end], frozenset[str]().union(*(part.marks for part in passage))
        points = _points(passage, marks)
        if worked and any(first < end and start < last for first, last in picked):
            points = max(points, 0) + _PICKED
        is_first_hand = points >= _ENOUGH_UNSEEN and marks & {"discovery", "dead_end"}
        is_kept = points >= _ENOUGH if worked else is_first_hand and "hedge" not in marks
        if is_kept and len(text) <= LONGEST and len(text_terms(text)) >= _FEWEST_TERMS:
            found.append(Found(text, points))
    return found


def short_request(prompt: str) -> str:
    """The opening of a prompt in the user's own words; empty if it only answers the agent."""
    said = " ".join(" ".join(s.text for s in own_sentences(prompt[:_MOST_READ])).split())
    if len(set(words(said)) - _idle_words()) < 2:
        return ""
    first = cut_at_spaces(said, LONGEST_REQUEST)[0].rstrip()
    return first if first == said else f"{first} …"


def repeats(text: str, earlier: str) -> bool:
    """Whether `text` says little that `earlier` does not. Another number or name is news."""
    ours, theirs = set(text_terms(text)), set(text_terms(earlier))
    return len(ours & theirs) >= _REPEATED * len(ours) and set(words(_exact_words(text))) <= set(
        words(earlier)
    )


def names_in(text: str) -> str:
    """The capitalised words of `text`, with its code, paths, identifiers and numbers."""
    return " ".join([_exact_words(text), *(each for each in text.split() if each[0].isupper())])


def _exact_words(text: str) -> str:
    return " ".join(each for each in text.split() if _EXACT.search(each) or re.search(r"\d", each))


def is_legible(text: str) -> bool:
    """Whether a person who is shown `text` sees all that a model would read in it."""
    is_hidden = re.search("[\U000e0100-\U000e01ef]|[\ufe00-\ufe0f]{2}", text)
    return "".join(text.split()).isprintable() and not is_hidden


def _points(passage: list[_Part], marks: frozenset[str]) -> int:
    telling = [part.marks for part in passage if _tells(part.marks)]
    if not telling:
        return 0
    points = sum(_POINTS[name] for name in _POINTS if any(name in each for each in telling))
    points += (
        ("exact" in marks or (points > 0 and "named" in marks))
        + ("headed" in marks)
        - 2 * ("hedge" in marks)
    )
    # A plain statement of how some named thing behaves needs no cue.
    is_plain = any("exact" in each and not each & {"action", "status"} for each in telling)
    return max(points, _ENOUGH) if is_plain and "hedge" not in marks else points


def _tells(marks: frozenset[str]) -> bool:
    """What the agent did, and how it went, are news only with a reason."""
    reasons = {"discovery", "dead_end", "cause"} | ({"flag"} if "status" in marks else {"decision"})
    return not marks & {"action", "status"} or bool(marks & reasons)


def _passages(reply: str) -> Iterator[list[_Part]]:
    passage: list[_Part] = []
    for part in _parts(reply):
        if passage and _continues(reply, passage, part):
            passage.append(part)
            continue
        if passage:
            yield passage
        passage = [] if "aside" in part.marks else [part]
    if passage:
        yield passage


def _continues(reply: str, passage: list[_Part], part: _Part) -> bool:
    """Whether a sentence leans on the passage before it, or the passage is too slight alone."""
    last, marks = passage[-1], part.marks
    if (
        "aside" in marks
        or part.end - passage[0].start > LONGEST
        or "\n" in reply[last.end : part.start]
    ):
        return False
    if "leans" in marks and "stands" not in marks:
        return "status" not in marks or _tells(marks)
    if len(passage) >= _MOST_SENTENCES or "status" in marks or not _tells(last.marks):
        return False
    if "action" in marks or len(text_terms(reply[passage[0].start : last.end])) < _FEWEST_TERMS:
        return "action" in marks or not last.marks.isdisjoint(_POINTS)
    # A sentence with no cue of its own is the ground or the upshot of its neighbour.
    is_bare = marks.isdisjoint(_REASONS) or all(each.marks.isdisjoint(_REASONS) for each in passage)
    return is_bare and "flag" not in marks and part.end - passage[0].start <= _LONGEST_JOINED


def _parts(reply: str) -> Iterator[_Part]:
    spoken = candidates(words(reply[:2000]))
    headings = [(match.end(), match[0]) for match in _HEADING.finditer(reply)]
    for sentence in prose_sentences(reply):
        end = sentence.start + len(sentence.text)
        marks = _marks(sentence, (*_POINTS, *_SHAPES), spoken)
        bare = sentence.text.rstrip("*_")
        if bare.endswith(":") and (code := _SHORT_CODE.match(reply, end)):
            end = code.end()
        elif bare.endswith((":", "?")) or any(end <= at < end + 3 for at, _ in headings):
            marks.add("aside")
        if _EXACT.search(reply, sentence.start, end):
            marks.add("exact")
        if _NAMED.search(sentence.text):
            marks.add("named")
        above = [Sentence(text, 0) for at, text in headings if at <= sentence.start][-1:]
        if any(_marks(each, ("heading", "flag", "dead_end", "decision"), spoken) for each in above):
            marks.add("headed")
        yield _Part(sentence.start, end, frozenset(marks))


def _marks(sentence: Sentence, names: Sequence[str], spoken: Sequence[Language]) -> set[str]:
    said = {language: keys(sentence.spelt_out(language)) for language in spoken}
    return {
        name
        for name in names
        if any(pattern("findings", name, language).search(said[language]) for language in spoken)
    }


@cache
def _idle_words() -> frozenset[str]:
    return listed("findings", "assent").union(*(each.stop_words for each in languages()))
