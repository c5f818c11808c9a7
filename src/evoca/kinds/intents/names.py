"""When two spellings name the same sender or the same event."""

import re

from evoca.kinds.intents.vocabulary import listed, roles
from evoca.text.terms import fold, words

_ADDRESSED = re.compile(r"([^<]*)<([^<>]+)>\s*")


def sender_key(name: str) -> str:
    """`name` without case, accents or a title."""
    parts = [part.strip(".,\"'@") or part for part in fold(name).split()]
    if len(parts) > 1 and parts[0] in listed("titles"):
        del parts[0]
    key = " ".join(parts)
    return roles().get(key, key)


def speaker_keys(speaker: str) -> set[str]:
    """The key of each sender that `speaker` is.

    `Ana Ruiz <ana@example.com>` is Ana, Ana Ruiz and ana@example.com. She is not Ruiz or Anabel.
    """
    addressed = _ADDRESSED.fullmatch(speaker)
    name, *address = addressed.groups() if addressed else (speaker,)
    parts = name.split()
    beginnings = (" ".join(parts[:length]) for length in range(1, len(parts) + 1))
    return set(map(sender_key, (speaker, *address, *beginnings)))


def event_key(name: str) -> str:
    """The same for `deploy.finished`, `deploy_finished` and `Deploy finished`."""
    return " ".join(words(name)) or name.strip()
