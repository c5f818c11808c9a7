"""Find and count the names and topics that texts mention, and tell when two names are one."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from itertools import groupby

from evoca.language import lexicon
from evoca.language.grammar import grammars
from evoca.language.lexicon import Language, calendar_names, detect, languages, listed
from evoca.language.prose import Sentence, Word, keys, prose_sentences, without_recalled
from evoca.language.terms import fold, stem, text_terms, words

_LONGEST_NAME = 5
_LONGEST_WORD = 30
_READ = 2_000
"""The characters of each text that are read: its subject shows early."""

_listed = partial(listed, "mentions")


@dataclass(slots=True)
class Tally:
    """One topic or name, as first written, and the places of the texts that hold it."""

    key: str
    name: str
    places: list[int] = field(default_factory=list)


def tally(
    texts: Mapping[int, str], *finders: Callable[[list[Sentence]], dict[str, str]]
) -> list[list[Tally]]:
    """For each finder, the tallies of what it finds, the commonest first. A text counts once."""
    distinct: dict[str, int] = {}
    for place, text in texts.items():
        distinct.setdefault(without_recalled(text).strip()[:_READ], place)
    found: list[dict[str, Tally]] = [{} for _ in finders]
    for text, place in distinct.items():
        prose = list(prose_sentences(text))
        for find, tallies in zip(finders, found, strict=True):
            for key, name in find(prose).items():
                tallies.setdefault(key, Tally(key, name)).places.append(place)
    return [sorted(each.values(), key=lambda one: -len(one.places)) for each in found]


def names_by_key(prose: list[Sentence]) -> dict[str, str]:
    """The distinct proper names, as written and in order.

    A capital that only opens a sentence is no evidence. Such a word counts if it is a known place
    or product, is capitalised elsewhere too, or does what people do: "Marta said".
    """
    runs = [run for sentence in prose for run in _names(sentence)]
    sure = {name for name, certain in runs if certain}
    return {fold(name): name for name in dict(runs) if name in sure}


def topics_by_key(prose: list[Sentence]) -> dict[str, str]:
    """The distinct things that it is about, in order: nouns and pairs of them, mostly.

    Topics are in lower case, apart from names that are written with inner capitals. People and
    other plain names are left to `names_by_key`. "Invoice" and "invoices" have one key.
    """
    language = detect([word.key for sentence in prose for word in sentence.words])
    found = (topic for sentence in prose for topic in _topics(sentence.words, language))
    return {_topic_key(topic): topic for topic in dict.fromkeys(found)}


def same_entity(a: str, b: str) -> bool:
    """Whether two names differ only in case, accents, spacing, an article or a legal form."""
    (one, one_form), (other, other_form) = name_core(a), name_core(b)
    # Acme Inc. and Acme GmbH are two companies.
    return bool(one) and one == other and (one_form == other_form or not (one_form and other_form))


def name_core(name: str) -> tuple[str, str]:
    """A name without its spacing, and its legal form."""
    parts = words(name.replace(".", ""))
    form = parts.pop() if len(parts) > 1 and parts[-1] in _listed("legal_forms") else ""
    if len(parts) > 1 and parts[0] == "the":
        parts.pop(0)
    # Digits keep their separators, since Python 3.11 is not Python 31.1.
    numbers = "".join(c for c in name.rstrip(".") if c.isdigit() or c == ".")
    suffix = numbers if any(map(str.isdigit, numbers)) else ""
    return "".join(parts) + suffix, form[:3].replace("lim", "ltd")


def key_prefixes(key: str) -> tuple[str, str]:
    """How the entity keys begin that may name the same as `key`: with no article, and with one."""
    opening = key.removeprefix("the_")[:4]
    return opening, f"the_{opening}"


@lru_cache(maxsize=20_000)
def _topic_key(topic: str) -> str:
    return " ".join(text_terms(topic))


def _names(sentence: Sentence) -> Iterator[tuple[str, bool]]:
    """Each run of capitalised words, and whether it is certainly a name."""
    found, end = sentence.words, 0
    if _is_heading(sentence.text, found):
        return
    for start in [at for at, word in enumerate(found) if word.text != word.text.lower()]:
        if start < end or (end := _run(found, start)) == start:
            continue
        run, before = found[start:end], found[start - 1]
        opens = start == 0 or (before.is_mark and before.key not in (",", "(", "&"))
        after = found[end].key if end < len(found) else ""
        if len(run) > _LONGEST_NAME or (opens and after == ":"):
            continue
        key = " ".join(_bare(word.key) for word in run)
        if key in calendar_names(short=True) and (
            after[:1].isdigit() or key not in _listed("also_names")
        ):
            continue
        if key in _listed("not_names") or (len(run) == 1 and _is_ordinary(key)):
            continue
        if opens and len(run) > 1 and is_everyday(run[0].key) and key not in _known():
            run, opens = run[1:], False  # "Thanks Marta"
        if not run[0].is_capitalised or _is_addressed(found, start, end):
            continue
        name = sentence.written(run)
        inner = run[0].text[1:] != run[0].text[1:].lower()
        acts = after in _listed("acts") and not key.endswith("ing")
        certain = not opens or inner or acts or len(run) > 1 or key in _known()
        yield (name[:-2] if run[-1].key.endswith("'s") else name), certain


def _run(found: list[Word], start: int) -> int:
    """Where the name that begins at `start` ends, which is `start` if none does."""
    end = start
    for at in range(start, len(found)):
        word = found[at]
        following = found[at + 1] if at + 1 < len(found) else word
        article = word.key in _listed("articles") and at > 0 and _is_name_word(following)
        if _is_name_word(word) or (article and word.is_capitalised):
            end = at + 1
            if word.key.endswith("'s"):
                break
        else:
            joiners = grammars()[0].words.particles if at == end else _listed("inner")
            if end == start or at - end > 1 or word.key not in joiners:
                break
    return end


def _is_name_word(word: Word) -> bool:
    key = _bare(word.key)
    if not word.is_capitalised or not 1 < len(key) <= _LONGEST_WORD or key[0].isdigit():
        return False
    if "_" in key or "/" in key or "@" in key or "'" in key[2:] or key.startswith("i'"):
        return False
    hyphenated = "-" in word.text and word.text.rpartition("-")[2].islower()  # "ATS-friendly"
    camel = word.text[:2].islower() and word.text[0].islower() and word.text[1].islower()
    return not (hyphenated or camel or key in _never_names())


@lru_cache(maxsize=20_000)
def _is_ordinary(key: str) -> bool:
    """Whether a word that stands alone is something other than a name, despite its capital."""
    if key in _known():
        return False
    lists = (
        (g.words.tongues, g.words.peoples, g.kin, g.words.jobs, g.words.vague, g.words.common)
        for g in grammars()
    )
    return len(key) < 3 or is_everyday(key) or any(key in each for group in lists for each in group)


def _is_heading(sentence: str, found: list[Word]) -> bool:
    is_shouted = sentence.isupper()
    if sentence[-1] in ".!?" and not is_shouted:
        return False
    long = [word for word in found if len(word.key) > 3]
    is_titled = all(word.is_capitalised for word in long)
    return len(long) > 1 and (is_shouted or (is_titled and not _has_verb(found)))


def _has_verb(found: list[Word]) -> bool:
    return any(
        word.key in grammar.words.verbs or word.key in _listed("acts")
        for word in found
        for grammar in grammars()
    )


def _is_addressed(found: list[Word], start: int, end: int) -> bool:
    """Whether the name is only the listener's: "Hey Mel", "Thanks, Mel!"."""
    before = [word.key for word in found[max(start - 2, 0) : start + 1]]
    greeted = any(key in _listed("greetings") for key in before)
    last = all(word.is_mark for word in found[end : end + 2]) and end - start == 1
    in_list = start > 2 and found[start - 2].is_capitalised
    return greeted or (last and start > 0 and found[start - 1].key == "," and not in_list)


def _topics(found: list[Word], language: Language) -> Iterator[str]:
    tools = grammars()[0].words.tools

    def is_content(at: int) -> bool:
        word = found[at]
        key = _bare(word.key)
        if key in tools and (word.is_capitalised or not is_everyday(key)):
            return True
        if not _may_be_topic(key, language):
            return False
        if word.is_capitalised:
            second = found[1].key if len(found) > 1 else ""
            is_someone = second in (",", "!") or second in _listed("acts")
            if at > 0 or not word.text[1:].islower() or is_someone:
                return False
        is_verb = at > 0 and found[at - 1].key in _listed("before_verbs", language)
        # In "a bowl of soup" and "a sense of calm" the topic comes second.
        around = keys(found[max(at - 1, 0) : at] + found[at + 1 : at + 2]).strip()
        return not (is_verb or around in _listed("measures", language))

    for content, group in groupby(range(len(found)), is_content):
        if content:
            run = [_shown(found[at]) for at in group]
            yield from [" ".join(run)] if len(run) == 2 else run


@lru_cache(maxsize=20_000)
def _may_be_topic(key: str, language: Language) -> bool:
    """Whether a word can be part of a topic, whatever stands around it."""
    is_word = key.replace("-", "").isalpha() and 2 < len(key) <= _LONGEST_WORD
    return (
        is_word and not is_everyday(key) and not key.endswith(tuple(_listed("endings", language)))
    )


def _shown(word: Word) -> str:
    text = word.text[:-2] if word.key.endswith("'s") else word.text
    return text if word.key in grammars()[0].words.tools else text.lower()


def is_everyday(key: str) -> bool:
    """Whether a folded word is too common to be a subject, as "new" and "think" are."""
    return key in _never_names() or any(
        key in _listed("filler", language) or stem(key, language) in _verb_stems(language)
        for language in languages()
    )


def _bare(key: str) -> str:
    return key.removesuffix("'s")


@cache
def _verb_stems(language: Language) -> frozenset[str]:
    return frozenset(stem(verb, language) for verb in _listed("verbs", language))


@cache
def _known() -> frozenset[str]:
    lists = grammars()[0].words
    return lists.places | lists.companies | (lists.tools - _listed("filler"))


@cache
def _never_names() -> frozenset[str]:
    return _listed("greetings").union(
        lexicon.all_stop_words(), *(g.times | g.words.pointers for g in grammars())
    )
