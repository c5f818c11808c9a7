"""How a later statement bears on an earlier one: it repeats, ends or amends it, or may do.

A statement is cut into clauses. Each names something, is for or against it, and may say outright
that this is a change. Two statements are compared clause by clause. A wrong ending loses what
someone said, so whatever falls short of clear evidence is only `amends` or `unclear`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache, lru_cache
from typing import Literal, TypeAlias

from evoca.language.claims import claims
from evoca.language.lexicon import (
    Language,
    calendar_names,
    compile_patterns,
    languages,
    listed,
    pattern,
    table,
)
from evoca.language.prose import CODE, QUOTED, Sentence, prose_sentences
from evoca.language.statements import Category
from evoca.language.terms import base_forms, fold, snowball_stem, words

Bearing: TypeAlias = Literal["repeats", "ends", "amends", "unclear"]
"""`amends` is a clear change to a part of a statement, or one whose object is not certain."""

_TOPIC = "changes"
_CUES = ("withdraws", "any_more", "corrects", "lately")
_ONE_VALUE = ("lives_in", "works_at")
_LONGEST_LIST_ITEM = 3
_LONGEST_READ = 4_000
_ANY_DAY = datetime(2000, 1, 1, tzinfo=UTC)


@dataclass(frozen=True, slots=True)
class _Clause:
    keys: tuple[str, ...]
    terms: tuple[str, ...]
    """The stems of all that it names, in order."""
    named: dict[str, str]
    """The stems that tell its matter from another, each with its word."""
    slot: frozenset[str]
    """In "X is Y", the stems of X."""
    who: str
    """Whom it is about: "i", the word for a relative or another person, or nothing."""
    is_for: bool
    is_taste: bool
    cues: frozenset[str]
    """The names of the patterns for a change that it matches."""
    stands_alone: bool
    """Whether it says a thing of its own, and does not only go on about the clause before."""
    language: Language
    is_unsure: bool = False

    @property
    def withdraws(self) -> bool:
        """Whether it says outright that the opposite held before."""
        return "withdraws" in self.cues

    @property
    def core(self) -> frozenset[str]:
        return frozenset(self.named)

    def has(self, name: str) -> bool:
        return not _list(name, self.language).isdisjoint(self.keys)


@dataclass(frozen=True, slots=True)
class _Parsed:
    clauses: tuple[_Clause, ...]
    cues: frozenset[str]
    terms: frozenset[str]
    keys: frozenset[str]


def tells_of_change(text: str) -> bool:
    """Whether `text` has any word that marks a change."""
    return not _parse(text).cues.isdisjoint(_CUES)


def search_text(text: str) -> str:
    """The words by which the statements on the same matter as `text` are found."""
    parsed = _parse(text)
    # The stop words show the language, in which the rest may be no stop words.
    named = [
        key
        for clause in parsed.clauses
        for key in clause.keys
        if key in clause.language.stop_words or key in clause.named.values()
    ]
    return " ".join(
        named + [word for row in _matters() if row & parsed.keys for word in sorted(row)]
    )


def withdrawn(text: str) -> list[str]:
    """What `text` says outright has stopped holding, each as the folded words that name it."""
    parsed = _parse(text)
    gone = [c for c in parsed.clauses if c.withdraws and not c.is_for and "adds" not in parsed.cues]
    gone = [c for c in gone if not _list("sorts", c.language).issuperset(c.named.values())]
    named = [c.named.values() for c in gone if not c.has("pointers") and c.who in ("", "i")]
    return list(dict.fromkeys(" ".join(dict.fromkeys(each)) for each in named))


def is_for(text: str, thing: str) -> bool:
    """Whether `text` speaks of one of the words of `thing` as its writer's own, and not against."""
    clauses = _parse(text[:_LONGEST_READ].replace("_", " ")).clauses
    naming = [c for c in clauses if not set(words(thing)).isdisjoint(words(" ".join(c.keys)))]
    return any(c.is_for and c.who in ("", "i") for c in naming)


def bearing(later: str, earlier: str, category: Category) -> Bearing | None:
    """How `later` bears on `earlier`, which is of this category. `None` if it does not."""
    new, old = _parse(later), _parse(earlier)
    if _gist(new) == _gist(old) and (new.clauses or fold(later) == fold(earlier)):
        return "repeats"
    moved = _replaced_values(later, earlier) if _share_a_matter(new, old) else set()
    verdicts = [
        {_on_clause(this, that, new, category) for this in new.clauses}
        | ({"ends"} if moved & that.core else set())
        for that in old.clauses
    ]
    if any("ends" in each for each in verdicts):
        rest = [c for c, each in zip(old.clauses, verdicts, strict=True) if "ends" not in each]
        is_first = "ends" in verdicts[0]
        stays = any(_still_says(c, old, new, category, is_first) for c in rest)
        return "amends" if stays else "ends"
    if any("amends" in each for each in verdicts) or _puts_right(new, old):
        return "amends"
    is_near = _share_a_matter(new, old) and not new.cues.isdisjoint(_CUES)
    if "corrects" in new.cues and category != "preference":
        shared = _named(new) & _named(old)
        is_near = is_near or bool(shared - _numbers(shared))
    return "unclear" if is_near or any("unclear" in each for each in verdicts) else None


def _on_clause(new: _Clause, old: _Clause, whole: _Parsed, category: Category) -> Bearing | None:
    shared = new.core & old.core
    if not shared or new.is_unsure or not _same_person(new, old):
        return None
    if new.is_for != old.is_for:
        return _on_reversal(new, old, whole, category)
    if new.withdraws or old.withdraws or "adds" in whole.cues or new.core <= old.core:
        return None
    is_cued = not whole.cues.isdisjoint(_CUES)
    has_numbers = bool(_numbers(new.core - shared) and _numbers(old.core - shared))
    if new.slot and new.slot == old.slot and old.core - shared:
        is_single = new.has("single") and old.has("single") and not new.has("pointers")
        is_thing = "updated" in new.keys or (is_cued and new.has("places") and old.has("places"))
        if is_single or (is_thing and not new.who):
            return "ends" if new.who in ("", "i") or is_cued else "unclear"
    if has_numbers and new.core - _numbers(new.core) == old.core - _numbers(old.core):
        return "ends" if is_cued else "unclear"
    if is_cued and len(new.core - shared) == len(old.core - shared) == 1:
        # The same frame with another value. "I play the piano now" need not end the guitar.
        is_choice = all(_holds("chooses", " ".join([*c.keys, ""]), c.language) for c in (new, old))
        if is_choice and new.is_for and category != "constraint":
            return "ends"
        if new.cues and (new.is_for or category == "preference"):
            return "amends" if len(shared) > 1 else "unclear"
    if new.is_taste or old.is_taste or not old.core - shared:
        return None
    is_same_frame = new.terms[0] == old.terms[0] or 2 * len(shared) > len(new.core)
    return "unclear" if is_same_frame and (new.cues or has_numbers) else None


def _on_reversal(new: _Clause, old: _Clause, whole: _Parsed, category: Category) -> Bearing | None:
    """One clause is for what the other is against, if the two name the same thing."""
    is_cued = not whole.cues.isdisjoint(_CUES)
    is_binding = category in ("rule", "constraint")
    if not (is_cued or is_binding or (new.is_taste and old.is_taste and new.core == old.core)):
        return None
    if not new.core <= old.core:
        # "No tabs in Makefiles" is an exception to "use tabs", and does not withdraw it.
        is_most = 2 * len(new.core & old.core) > len(new.core)
        return "unclear" if old.core <= new.core or (new.withdraws and is_most) else None
    is_exact = new.core == old.core and _sorts_agree(new, old)
    if new.is_taste and not old.is_taste and (category != "preference" or not new.withdraws):
        return "unclear" if new.withdraws or is_exact else None
    if not new.withdraws:
        if is_exact and new.is_taste == old.is_taste and "adds" not in whole.cues:
            # "Push to main" may be an order for today, and a hard limit needs more than a hint.
            is_lasting = category != "rule" or not new.is_for or new.has("permits")
            return "ends" if is_cued or (is_lasting and category != "constraint") else "unclear"
        return "unclear" if is_exact or is_cued else None
    if "adds" in whole.cues or not _sorts_agree(new, old):
        return "unclear"
    if is_exact:
        return "ends"
    is_narrower = category == "constraint" or (is_binding and not old.is_for)
    return "amends" if is_narrower or _is_part_of_a_name(new, old) else "ends"


def _sorts_agree(new: _Clause, old: _Clause) -> bool:
    """False of "French food" and "French films", whose one telling word is the same."""
    ours, theirs = (set(clause.terms) - clause.core for clause in (new, old))
    return not ours or not theirs or bool(ours & theirs) or len(new.core) > 1


def _is_part_of_a_name(new: _Clause, old: _Clause) -> bool:
    """Whether `old` has the words only within a longer name, as "coffee" is in "coffee cake"."""
    if new.language.code == "en" and not {"the", "my", "our"}.isdisjoint(new.keys):
        return False  # "the Subaru" points at one that has been named in full
    stems = [set(_stems(key, old.language)) & old.core for key in old.keys]
    last = max(n for n, each in enumerate(stems) if each & new.core)
    return len(new.core) == 1 and any(stems[last + 1 : last + 2])


def _still_says(
    clause: _Clause, old: _Parsed, new: _Parsed, category: Category, is_first_ended: bool
) -> bool:
    """Whether a clause that has not been ended says something that would be lost."""
    if clause.withdraws or clause.core <= new.terms:
        return False
    if category == "preference" and any(each.is_taste for each in old.clauses):
        return clause.is_taste and clause.stands_alone
    if category == "constraint" or clause.stands_alone or not is_first_ended:
        return True
    return category == "rule" and clause.core.isdisjoint(new.terms)


def _puts_right(new: _Parsed, old: _Parsed) -> bool:
    """Whether a correction or a bare update, such as "doc upped it to 7.5", is about `old`."""
    if "corrects" not in new.cues:
        return False
    ours, theirs = _named(new), _named(old)
    shared = ours & theirs
    # One that gives the wrong number beside the right one is about a statement that has it.
    has_numbers = bool(_numbers(ours) and _numbers(shared if len(_numbers(ours)) > 1 else theirs))
    names_a_clause = any(clause.core <= shared for clause in new.clauses)
    return bool(shared - _numbers(shared)) and (has_numbers or names_a_clause or len(shared) > 2)


def _named(parsed: _Parsed) -> set[str]:
    return {stem for clause in parsed.clauses for stem in clause.core}


def _same_person(new: _Clause, old: _Clause) -> bool:
    if new.who == old.who:
        return True
    if {new.who, old.who} != {"", "i"}:
        return False
    # "Tom works at Gusto" is not about the speaker, though "Tom" is in no list.
    other = old if new.who else new
    opens_with_name = other.keys[0] in other.named.values() and len(other.keys) > 2
    opens_with_name = opens_with_name and other.keys[1] not in _list("sorts", other.language)
    return not (opens_with_name and re.fullmatch(r"\w{3,}s|has|does", other.keys[1]))


def _share_a_matter(new: _Parsed, old: _Parsed) -> bool:
    return any(row & new.keys and row & old.keys for row in _matters())


def _replaced_values(later: str, earlier: str) -> set[str]:
    """The stems of a home or an employer that `earlier` gives and `later` gives another for."""
    new, old = (
        {(c.subject, c.predicate): fold(c.object) for c in claims(text, _ANY_DAY) if not c.ended}
        for text in (later, earlier)
    )
    gone = [v for slot, v in old.items() if slot[1] in _ONE_VALUE and new.get(slot, v) != v]
    return {stem for value in gone for each in languages() for stem in _stems(value, each)}


def _gist(parsed: _Parsed) -> list[object]:
    return [(c.terms, c.is_for, c.is_taste, c.withdraws, c.who.strip("i")) for c in parsed.clauses]


def _numbers(stems: frozenset[str] | set[str]) -> set[str]:
    return {stem for stem in stems if stem[0].isdigit() or stem in _calendar()}


@lru_cache(maxsize=4_096)
def _parse(text: str) -> _Parsed:
    clauses: list[_Clause] = []
    cues: set[str] = set()
    for sentence in prose_sentences(text):
        language, spelt = _spell(sentence)
        for rewrite, replacement in _rewrites(language):
            spelt = rewrite.sub(replacement, spelt)
        before, is_unsure = None, _holds("for_a_while", spelt, language)
        cut = list(_cut(spelt, language))
        for place, (joiner, keys) in enumerate(cut):
            follows = {later for later, _ in cut[place:]} & _list("lists", language)
            is_listed = joiner in follows or (joiner == "," and bool(follows or not keys[1:]))
            stretch = " ".join([*keys, ""])
            is_unsure = is_unsure or "?" in keys or _holds("unsure", stretch, language)
            before = _clause(keys, before, is_listed, language)
            if is_unsure:
                before = replace(before, cues=frozenset(), is_unsure=True)
            clauses += [before] if before.named else []
            cues |= before.cues
    terms = frozenset(term for clause in clauses for term in clause.terms)
    sure = frozenset(key for clause in clauses if not clause.is_unsure for key in clause.keys)
    return _Parsed(tuple(clauses), frozenset(cues), terms, sure)


def _spell(sentence: Sentence) -> tuple[Language, str]:
    """The sentence's language, and its keys. Quoted words count, since they often name a value."""
    plain = words(sentence.text)
    language = max(languages(), key=lambda each: sum(map(_known(each).__contains__, plain)))
    keys = (
        " ".join(words(word.text)) if word.key in (QUOTED, CODE) else word.key
        for word in sentence.spelt_out(language)
    )
    return language, " ".join([*filter(None, keys), ""])


def _cut(spelt: str, language: Language) -> Iterator[tuple[str, list[str]]]:
    """The keys of each clause, after the word or mark that joins it to the one before."""
    joiner, keys = "", list[str]()
    for key in [*spelt.split(), "."]:
        if key in _list("joiners", language) or key in ",;:.!()-–—…":
            if keys:
                yield joiner, keys
            joiner, keys = key, []
        else:
            keys.append(key)


def _clause(
    keys: list[str], before: _Clause | None, is_listed: bool, language: Language
) -> _Clause:
    def among(name: str) -> list[str]:
        return [key for key in keys if key in _list(name, language)]

    stretch = bare = " ".join([*keys, ""])
    cues = {name for name in (*_CUES, "adds") if _holds(name, stretch, language)}
    cue = pattern(_TOPIC, "withdraws", language).search(stretch)
    for name in ("withdraws", "any_more", "corrects", "adds", "lately"):
        bare = pattern(_TOPIC, name, language).sub("", bare)
    is_negated = not _list("negations", language).isdisjoint(bare.split())
    if cue and not _list("negations", language).isdisjoint(stretch[: cue.start()].split()):
        cues.remove("withdraws")  # "I never gave up chess"
    if is_negated and "any_more" in cues:
        cues.add("withdraws")
    elif not is_negated:
        cues.discard("any_more")
    reversals = is_negated + bool(cue) + bool(among("dislikes") or among("against"))

    terms = {stem: key for key in bare.split() for stem in _stems(key, language)}
    named = {s: key for s, key in terms.items() if key not in _list("sorts", language)} or terms
    copula = next((n for n, key in enumerate(keys) if key in _list("copulas", language)), 0)
    slot = frozenset(stem for key in keys[:copula] for stem in _stems(key, language))
    subject = keys[: keys.index(next(iter(terms.values()))) + 2] if terms else keys
    people = [key for key in subject if key in _list("others", language) or key in _kin(language)]
    is_own = bool(among("speaker")) and (not people or keys[0] in _list("speaker", language))
    is_taste = bool(among("likes") or among("dislikes"))
    has_subject = bool(is_own or people or copula or is_negated or is_taste or "we" in keys)
    clause = _Clause(
        tuple(keys),
        tuple(terms),
        named,
        slot & frozenset(named),
        "i" if is_own else people[0] if people else "",
        reversals % 2 == 0,
        is_taste,
        frozenset(cues),
        has_subject and not among("pointers"),
        language,
    )
    if before is None or is_own or people:
        return clause
    clause = replace(clause, who="" if copula or "we" in keys else before.who)
    is_item = len(keys) <= _LONGEST_LIST_ITEM and not has_subject and not cues
    if not is_item or among("pointers") or re.search(r"(?:ed|ing|got|ght)$", keys[0]):
        return clause
    if is_listed:
        # The next item of a list: what was said of the last is said of it.
        named_anew = replace(before, keys=clause.keys, terms=clause.terms, named=named)
        return replace(named_anew, slot=clause.slot, stands_alone=True)
    return clause


@lru_cache(maxsize=20_000)
def _stems(key: str, language: Language) -> tuple[str, ...]:
    """The stems of a word that names something. A name has the same in every language."""
    if number := re.fullmatch(r"(\d[\d.:,]*)[a-z]{0,3}", key):
        return (number[1],)
    if key in _list("telling", language):
        return (key,)
    if key in _empty(language):
        return ()
    parts = words(key.removesuffix("'s").replace("'s ", " "))
    if "-" in key and len(parts[-1] if parts else "") < 3:
        return (key,)  # "glacier-b" is not "glacier-a"
    bases = (base_forms(language).get(part, part) for part in parts)
    return tuple(re.sub(r"(?<=...)[aeo]$", "", snowball_stem(b, language.stemmer)) for b in bases)


def _holds(name: str, spelt: str, language: Language) -> bool:
    return pattern(_TOPIC, name, language).search(spelt) is not None


def _list(name: str, language: Language) -> frozenset[str]:
    return listed(_TOPIC, name, language)


@cache
def _empty(language: Language) -> frozenset[str]:
    """The words that name nothing."""
    names = ("negations", "likes", "dislikes", "fillers", "joiners")
    return language.stop_words.union(*(_list(name, language) for name in names))


@cache
def _known(language: Language) -> frozenset[str]:
    return _empty(language) | _list("sorts", language)


@cache
def _kin(language: Language) -> frozenset[str]:
    return frozenset(" ".join(table("claims", language)["kin"].values()).split())


@cache
def _calendar() -> frozenset[str]:
    return frozenset(
        stem for each in languages() for name in calendar_names(each) for stem in _stems(name, each)
    )


@cache
def _matters() -> list[frozenset[str]]:
    return [
        frozenset(row.split()) for each in languages() for row in table(_TOPIC, each)["matters"]
    ]


@cache
def _rewrites(language: Language) -> list[tuple[re.Pattern[str], str]]:
    rows = table(_TOPIC, language)["rewrites"]
    return [(compile_patterns([old], _TOPIC, language), new) for old, new in rows]
