"""Put a fact into an English sentence, going by the form of its predicate."""

from evoca.language.lexicon import languages, listed
from evoca.language.shapes import shape

_PREPOSITIONS = ("of", "in", "at", "on", "to", "by", "for", "from", "with", "as", "about", "into")
_VERBS = ("is", "has", "was", "had", "can", "will", "must", "should", "left", "met", "went", "won")
_STATES = ("based", "called", "employed", "engaged", "headquartered", "interested", "located",
           "married", "named", "related")  # fmt: skip
_NOUN_ENDINGS = ("ss", "us", "is", "ies", "eed")


def as_sentence(subject: str, predicate: str, value: str) -> str:
    """As "Ana lives in Lyon", "Ana is allergic to nuts" or "Ana's motto is carpe diem"."""
    words = predicate.lower().split() or [""]
    first, last, said = words[0], words[-1], " ".join(words)
    is_passive = first in _STATES or last == "by"
    is_inflected = first.endswith(("s", "ed")) and not first.endswith(_NOUN_ENDINGS)
    is_bare_verb = len(words) == 1 and first in listed("mentions", "verbs")
    if first in _VERBS or ((is_inflected or is_bare_verb) and not is_passive):
        return f"{subject} {said} {value}"
    if words[1:] == ["of"] and shape(first, languages()[0]) == "KIN":
        return f"{subject} is {value}'s {first}"
    if is_passive or last in _PREPOSITIONS:
        return f"{subject} {'was' if first == 'born' else 'is'} {said} {value}"
    if last in ("a", "con", "de", "en"):  # Spanish, which is left as it is
        return f"{subject} {said} {value}"
    return f"{subject}'s {said} is {value}"
