"""What a message is about, if anything: acknowledgements, filler and follow-ups have no subject.

The tests go by classes of words, so they hold for any sentence that is made of those words.
"""

import re
from functools import cache

from evoca.language.lexicon import all_stop_words, any_of, detect, listed
from evoca.language.mentions import is_everyday
from evoca.language.terms import contractions, search_words

_LONGEST = 200
"""The characters past which a message is taken to say something."""

_CLAUSE = re.compile(r"(?<=[,;.!?…])\s+|(?<=[，。！？\n])")
_NAME = re.compile(r"(?<=[\w,] )[A-Z][a-z]+")
_PATH = re.compile(r"\S*[/\\]\S*|\S+\.[A-Za-z]\w{0,4}\b")


def is_acknowledgement(prompt: str) -> bool:
    """Whether it only thanks, agrees or says to go on, as "thanks, that works" does."""
    if len(prompt) > _LONGEST:
        return False
    clauses = [clause for clause in _CLAUSE.split(prompt) if clause.strip()]
    rest = [clause for clause in clauses if not _is_reply(clause)]
    if len(rest) != 1 or len(clauses) == 1:
        return not rest
    found = _words(rest[0])
    if "?" in rest[0] or _has("question_words", found) or _NAME.search(rest[0]):
        return False
    # In "Perfect, that did the trick", one unknown word is a verdict on what was just done.
    is_verdict = _has("pointers", found[:1]) and not _has("failures", _words(prompt))
    is_addressee = len(found) == 1 and rest[0].istitle() and _has("thanks", _words(prompt))
    return len(_telling(found)) <= (is_verdict or is_addressee)


def without_acknowledgements(prompt: str) -> str:
    """The prompt from its first clause that says something."""
    start = 0
    for end in _CLAUSE.finditer(prompt[:_LONGEST]):
        if not _is_reply(prompt[start : end.start()]):
            break
        start = end.end()
    return prompt[start:] or prompt


def is_filler(text: str, *, by_person: bool) -> bool:
    """Whether a turn tells nothing. A tool's or an agent's may also report a bare success."""
    if len(text) > _LONGEST or _has_a_plain_subject(text) or not (found := _words(text)):
        return False
    if by_person:
        return not _telling(found) and all(map(_is_reply, _CLAUSE.split(text)))
    found = _words(_PATH.sub(" ", text))
    if not _listed("chores").union(_listed("outcomes")).issuperset(_telling(found)):
        return False
    if _has("outcomes", found):
        return not _has("failures", found)
    return _has("replies", found) and not _PATH.search(text)


def subject_words(prompt: str) -> list[str]:
    """Its words that are particular enough to tie it to a memory, each once."""
    telling = _telling(_words(prompt))
    particular = [w for w in telling if w not in _listed("common") and not is_everyday(w)]
    names = _words(" ".join(_NAME.findall(prompt)))
    return list(dict.fromkeys([*particular, *names]))


def is_follow_up(prompt: str) -> bool:
    """Whether it is short and leans on the turn before it, as "and the second one?" does."""
    if len(prompt) > _LONGEST:
        return False
    found = _words(prompt)
    own = [word for word in _telling(found) if word not in _listed("pointers")]
    if _phrases("connectors").match(" ".join(found)):
        return len(own) <= 2
    return not own or (len(own) <= 2 and _has("pointers", found))


def asks_to_resume(prompt: str) -> bool:
    """Whether it asks where things were left."""
    return _has("resuming", _words(prompt[:_LONGEST]))


def _has_a_plain_subject(text: str) -> bool:
    """Whether a word of plain letters is one that no filler has. Most turns soon show one."""
    idle = _idle_words()
    return any(w.isalpha() and w.isascii() and w.lower() not in idle for w in text.split())


def _is_reply(clause: str) -> bool:
    found = _words(clause)
    if _telling(found) or _has("question_words", _without_replies(found)[:1]):
        return False
    if _NAME.search(clause.replace(", ", ",")) and not clause.istitle():
        return False  # as in "I am in Nice"
    if "?" in clause:
        return not _without_replies(found)
    is_verdict = _has("pointers", found) or len(found) > 1
    return not found or _has("replies", found) or (is_verdict and _has("judgements", found))


def _words(text: str) -> list[str]:
    """Its folded words. An emoji says no more than a "yes"."""
    return [word for word in search_words(text) if word[0].isalnum()]


def _telling(found: list[str]) -> list[str]:
    stop_words, judgements = detect(found).stop_words, _listed("judgements")
    return [w for w in _without_replies(found) if w not in stop_words and w not in judgements]


def _without_replies(found: list[str]) -> list[str]:
    return _phrases("replies").sub("", " ".join(found)).split()


def _has(name: str, found: list[str]) -> bool:
    return bool(_phrases(name).search(" ".join(found)))


def _listed(name: str) -> frozenset[str]:
    return listed("prompts", name)


@cache
def _idle_words() -> frozenset[str]:
    lists = map(_listed, ("replies", "judgements", "chores", "outcomes"))
    return all_stop_words().union(contractions(), *(p.split() for each in lists for p in each))


@cache
def _phrases(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\S){any_of(_listed(name))}(?!\S)")
