"""Read the clause after "when": who must write, what they must mention, or which event."""

import re
from dataclasses import replace
from functools import cache

from evoca.errors import InvalidInput
from evoca.kinds.intents.trigger import ANYONE, MAX_ALTERNATIVES, Trigger
from evoca.kinds.intents.vocabulary import listed, roles, table
from evoca.text.languages import Language
from evoca.text.terms import fold, words

SIMILARITY = 0.3
"""The default for matching by meaning, chosen with `benchmarks/intents.py meaning`."""

_LONGEST_NAME = 5
_SLOTS = {slot: f"(?P<{slot}>.+?)" for slot in ("who", "name", "topic", "event", "rest")}
_QUOTED = re.compile(r"\"[^\"]+\"|“[^”]+”|«[^»]+»|「[^」]+」|`[^`]+`|(?<!\w)['‘][^'’]+['’](?!\w)")


def masked(text: str) -> str:
    """`text` folded, with each character in its place, and quotations hidden from the grammar."""
    hidden = _QUOTED.sub(lambda match: "§" * len(match[0]), text).replace("’", "'")
    return "".join(folded if len(folded := fold(sign)) == 1 else sign for sign in hidden)


@cache
def pattern(template: str, language: Language) -> re.Pattern[str]:
    """`template`, with each `{name}` replaced by that part of the language's grammar."""
    parts = {**table(language)["parts"], **_SLOTS}
    while (filled := re.sub(r"\{([a-z]+)\}", lambda name: parts[name[1]], template)) != template:
        template = filled
    return re.compile(template)


def read_clauses(text: str, language: Language) -> Trigger | None:
    """The conditions in one clause, or in several that "and" or "or" join."""
    joints = pattern(",? (?:(?P<either>{or})|{and}) (?:(?:{once}) )?", language)
    for joint in joints.finditer(masked(text)):
        if left := _clause(text[: joint.start()], language):
            rest = text[joint.end() :]
            right = read_clauses(rest, language)
            # In "asks about refunds or support calls", support is not someone who calls.
            if right and (right.mentions or right.event or not rest.islower()):
                return _either(left, right) if joint["either"] else _both(left, right)
            break
    return _clause(text, language)


def _either(left: Trigger, right: Trigger) -> Trigger | None:
    if left.event or right.event:
        return None
    if left.mentions and right.mentions and right.senders in ((), left.senders):
        return replace(left, mentions=left.mentions + right.mentions)
    if left.mentions == right.mentions and left.senders and right.senders:
        return replace(left, senders=left.senders + right.senders)
    return None


def _both(left: Trigger, right: Trigger) -> Trigger | None:
    if (left.event and right.event) or (left.senders and right.senders not in ((), left.senders)):
        return None
    pairs = tuple(one + other for one in left.mentions for other in right.mentions)
    if len(pairs) > MAX_ALTERNATIVES:
        raise InvalidInput(f"the topics in when combine in more than {MAX_ALTERNATIVES} ways")
    return replace(
        left if left.mentions else right,
        mentions=pairs or left.mentions or right.mentions,
        senders=left.senders or right.senders,
        event=left.event or right.event,
    )


def _clause(text: str, language: Language) -> Trigger | None:
    folded, grammar = masked(text), table(language)
    for form, templates in grammar["forms"].items():
        if form == "sent" and (outcome := _outcome(text, language)):
            return outcome
        for template in templates:
            if match := pattern(template, language).fullmatch(folded):
                said = {k: text[slice(*match.span(k))] for k, v in match.groupdict().items() if v}
                if trigger := _understood(form, said, language):
                    return trigger
    return None


def _outcome(text: str, language: Language) -> Trigger | None:
    folded = masked(text)
    for outcome, verbs in table(language)["outcomes"].items():
        for template in (f"{{event}} (?:{verbs})", f"(?:{verbs}) {{event}}"):
            if match := pattern(template, language).fullmatch(folded):
                subject = words(_bare(text[slice(*match.span("event"))], language))
                is_thing = listed("anyone", language).isdisjoint(subject[:1])
                if (
                    0 < len(subject) <= _LONGEST_NAME
                    and is_thing
                    and not _is_negated(folded, language)
                ):
                    return Trigger(event=".".join([*subject, outcome]))
    return None


def _understood(form: str, said: dict[str, str], language: Language) -> Trigger | None:
    if form == "event":
        name = said["event"]
        if _QUOTED.fullmatch(name):
            return Trigger(event=name[1:-1])
        return None if " " in name else Trigger(event=name)
    senders = _senders(said.get("who") or said.get("name", ""), language, by_role=form == "sent")
    if senders is None or not said.get("name", "Name").istitle():
        return None
    if form == "sent":
        # What Ana sends can be left out; "anyone sends an invoice" would then be every turn.
        is_plain = pattern("(?:{plain})?", language).fullmatch(masked(said.get("rest", "")))
        return Trigger(senders=senders or (ANYONE,)) if senders or is_plain else None
    topic = said["topic"]
    mentions = _topics(topic, language)
    if not mentions or pattern("(?:{be}) ", language).match(masked(topic)):
        return None
    # A model finds one name or number much like another, so those must be there as written.
    plain = topic.islower() and not re.search(r"[\d§]", masked(topic))
    similarity = SIMILARITY if form == "discussed" and plain else None
    return Trigger(mentions, language.code, similarity, senders)


def _senders(text: str, language: Language, *, by_role: bool) -> tuple[str, ...] | None:
    """The names in a subject: none if it could be anyone, and `None` if it is no subject.

    "The client" is a sender only `by_role`, since a host seldom names its speakers that way.
    """
    folded = masked(text)
    if not text or pattern("{message}", language).fullmatch(folded):
        return ()
    # A verb in it shows that what the form took for the verb is a noun: "mentions a bug report".
    verbs = pattern(r"(?<!\S)(?:{reply}|{discuss}|{mention})(?!\S)", language).finditer(folded)
    if _is_negated(folded, language) or any(text[slice(*v.span())].islower() for v in verbs):
        return None
    names = []
    for part in _split(text, ",? (?:{or}|{and}) |, ", language):
        person = _split(part, " (?:{affiliation}) ", language)[0]
        bare = _trimmed(_bare(person, language), language)
        spelt = bare.split()
        capitals = [place for place, word in enumerate(spelt) if not word.islower()]
        if not spelt or len(spelt) > _LONGEST_NAME:
            return None
        is_role = fold(bare) in roles() or (not capitals and _is_common(person, bare))
        if _QUOTED.fullmatch(bare):
            names.append(bare[1:-1])
        elif fold(spelt[0]) in listed("anyone", language) or (is_role and not by_role):
            return ()
        elif capitals:
            names.append(" ".join(spelt[capitals[0] : capitals[-1] + 1]))
        elif language.stop_words.issuperset(words(bare)):
            return None
        else:
            names.append(bare)
    return tuple(names)


def _is_common(subject: str, bare: str) -> bool:
    """Whether a subject in lower case is a common noun: "my boss" or "students", not "aidan"."""
    return subject != bare or bare.endswith("s") or " " in bare


def _topics(text: str, language: Language) -> tuple[tuple[str, ...], ...]:
    text = _trimmed(text, language)
    # The commas of "A, B and C" join as its last word does.
    is_choice = pattern(" (?:{or}) ", language).search(masked(text))
    commas_join = not is_choice and pattern(" (?:{and}) ", language).search(masked(text))
    either = ",? (?:{or}) (?:(?:{about}) )?" + (
        "" if commas_join else r"|, | / |(?<=[a-z]{4})/(?=[a-z]{4})"
    )
    alternatives = tuple(
        tuple(_bare(phrase, language) for phrase in _split(part, ",? (?:{and}) |, ", language))
        for part in _split(text, either, language)
    )
    for phrase in (phrase for phrases in alternatives for phrase in phrases):
        # "When it comes up" names nothing, but "IT" does.
        vague = phrase.islower() and language.stop_words.issuperset(words(masked(phrase)) or [""])
        if vague or not words(phrase):
            return ()
    return tuple(
        tuple(phrase[1:-1].strip() if _QUOTED.fullmatch(phrase) else phrase for phrase in phrases)
        for phrases in alternatives
    )


def _bare(text: str, language: Language) -> str:
    """`text` without "the" or "the topic of" before it. "El Salvador" stays whole."""
    first, _, rest = text.partition(" ")
    if rest and not (first.istitle() and rest[0].isupper()):
        if fold(first) in listed("determiners", language):
            return _bare(rest, language)
        if lead := pattern("(?:{lead}) ", language).match(masked(text)):
            return _bare(text[lead.end() :], language)
    return text


def _trimmed(text: str, language: Language) -> str:
    """`text` without "again" and the like after it."""
    ends = pattern("(?: (?:{tail}))+$", language).search(masked(text))
    return text[: ends.start()] if ends else text


def _split(text: str, separator: str, language: Language) -> list[str]:
    parts, start = [], 0
    for match in pattern(separator, language).finditer(masked(text)):
        parts.append(text[start : match.start()])
        start = match.end()
    return [*parts, text[start:]]


def _is_negated(folded: str, language: Language) -> bool:
    return not listed("negations", language).isdisjoint(words(folded))
