"""Keep a context from showing what has changed as if it held.

Whatever tells of a change is offered before what it changed, so the old never fits without the
new. A superseded turn is left out or marked, and so is any item that echoes a withdrawn thing.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial

from evoca.base.trust import Trust
from evoca.core.gate import records
from evoca.core.gate.records import Record
from evoca.kinds import profile
from evoca.kinds.episodes import is_speech
from evoca.kinds.facts.queries import self_name
from evoca.language.changes import is_for
from evoca.language.terms import fold, words
from evoca.retrieval.context.once import split_mark, with_mark
from evoca.retrieval.context.packing import Candidate, Section, with_speaker
from evoca.retrieval.context.sections import Request
from evoca.retrieval.recall.superseded import (
    Supersession,
    asks_about_the_past,
    ended_values,
    supersessions,
)

_LONGEST_CHAIN = 4
_WITHDRAWALS = 200
"""Echoes are looked for of this many of the latest withdrawals."""

_LONGEST_READ = 4_000
_WHOLE = 0.8
"""A turn is superseded as a whole if this much of its text has ended."""


def with_changes(request: Request, sections: Sequence[Section]) -> list[Section]:
    """The sections, with what has changed left out, marked, or joined by its change."""
    withdrawals: dict[str, list[profile.Withdrawal]] = {}
    for withdrawal in profile.latest_withdrawals(request.snapshot, _WITHDRAWALS):
        for first in words(withdrawal.words)[:1]:
            withdrawals.setdefault(first, []).append(withdrawal)
    done = []
    for section in sections:
        candidates = _with_partners(request, section.candidates)
        if not section.untrusted:
            candidates = _with_successors(request, candidates)
        candidates = [_marked_if_echo(request, each, withdrawals) for each in candidates]
        candidates = _with_ended_values(request, candidates)
        done.append(replace(section, candidates=candidates))
    return done


def _with_partners(request: Request, candidates: Sequence[Candidate]) -> list[Candidate]:
    """Each statement with those that may have changed it, or that it may have changed."""
    seqs = [each.seq for each in candidates if each.item.kind == "statement"]
    partners = profile.partners(request.snapshot, seqs)
    offered = {each.item.id: each for each in candidates}
    found: dict[str, Candidate] = {}
    for each in candidates:
        others = partners.get(each.item.id, ())
        group = [each, *(offered.get(r.id) or _candidate(r, "statement") for r in others)]
        for member in sorted(group, key=lambda c: (c.item.at, c.seq), reverse=True):
            found.setdefault(member.item.id, member)
    return list(found.values()) if partners else list(candidates)


def _with_ended_values(request: Request, candidates: list[Candidate]) -> list[Candidate]:
    """Mark each statement that holds the value of a fact that was drawn from it and has ended."""
    seqs = [each.seq for each in candidates if each.item.kind == "statement"]
    ended = ended_values(request.snapshot, seqs)

    def mark(candidate: Candidate) -> Candidate:
        at, value = ended[candidate.seq]
        text = candidate.item.text
        is_told = set(words(text)).issuperset(words(value)) and not split_mark(text)[0]
        return marked(candidate, _no_longer(value, at)) if is_told else candidate

    return [mark(each) if each.seq in ended else each for each in candidates]


def _no_longer(thing: str, since: datetime) -> str:
    return f"“{' '.join(words(thing))}” no longer holds since {since.date()}"


def _with_successors(request: Request, candidates: list[Candidate]) -> list[Candidate]:
    """Each superseded turn after the turn that superseded it, or in its place that turn alone."""
    snapshot = request.snapshot
    offered = {each.item.id: each for each in candidates if each.item.kind == "episode"}
    ends = supersessions(snapshot, offered)
    if not ends:
        return candidates
    keeps_old = asks_about_the_past(request.query, snapshot.now)

    def chain(candidate: Candidate, steps: int) -> Iterator[Candidate]:
        if (end := ends.get(candidate.item.id)) is None:
            yield candidate
            return
        later = records.find(snapshot, [end.by] if end.by and steps else [])
        later = [r for r in later if r.live and r.trust > Trust.UNTRUSTED and is_speech(r)]
        for turn in later:
            if turn.seq not in request.in_window:
                ends.update({} if turn.id in offered else supersessions(snapshot, [turn.id]))
                yield from chain(offered.get(turn.id) or _candidate(turn, "episode"), steps - 1)
        if keeps_old or not later or not _is_whole(candidate, end):
            part = "" if _is_whole(candidate, end) else "partly "
            yield marked(candidate, f"{part}superseded on {end.at.date()}")

    chained = (each for candidate in candidates for each in chain(candidate, _LONGEST_CHAIN))
    return list({each.item.id: each for each in chained}.values())


def _is_whole(candidate: Candidate, end: Supersession) -> bool:
    return len(end.words) >= _WHOLE * len(candidate.item.text)


def _marked_if_echo(
    request: Request, candidate: Candidate, withdrawals: Mapping[str, list[profile.Withdrawal]]
) -> Candidate:
    """`withdrawals` are under the first of their words."""
    item = candidate.item
    if not withdrawals or item.kind not in ("episode", "fact", "note", "statement"):
        return candidate
    held = set(words(item.text[:_LONGEST_READ]))
    for each in sorted(each for word in held for each in withdrawals.get(word, ())):
        if each.at <= item.at or not held.issuperset(words(each.words)):
            continue
        for record in records.find(request.snapshot, [item.id]):
            [change] = records.load(request.snapshot, [each.seq])
            if _echoes(request, record, item.text, each.words, change):
                echo = marked(candidate, _no_longer(each.words, each.at))
                return replace(echo, rests_on=(*echo.rests_on, change.id))
    return candidate


def _echoes(request: Request, record: Record, text: str, thing: str, change: Record) -> bool:
    """Whether a record that names a withdrawn thing may be taken to say that it holds."""
    speaker, data = change.data.get("speaker"), record.data
    if not profile.same_owner(record.metadata, change.metadata):
        return False
    if data.get("category") in profile.ALWAYS_SHOWN:
        return False  # it binds until it is ended, and a partner says what may have changed
    if "subject" in data:
        is_own = fold(data["subject"]) == fold(speaker or self_name(request.snapshot))
        return is_own and " until " not in text and is_for(f"{data['predicate']} {thing}", thing)
    if record.source.kind == "agent":
        return True
    return record.source == change.source and data.get("speaker") == speaker and is_for(text, thing)


def marked(candidate: Candidate, mark: str) -> Candidate:
    """The candidate with a dated remark before its text."""
    item = replace(candidate.item, text=with_mark(candidate.item.text, mark))
    return replace(candidate, item=item, remark=partial(_remark, candidate.remark))


def _remark(usual: Callable[[str], str] | None, shown: str) -> str:
    """A cut may take the mark off the text."""
    text = split_mark(shown)[1]
    return "since changed" if text == shown else usual(text) if usual else ""


def _candidate(record: Record, kind: str) -> Candidate:
    return Candidate.of(record, kind, with_speaker(record))
