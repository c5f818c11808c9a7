"""Find the sentences that a turn's writer means as their own, and split them into words.

Code, block quotes and tables are left out. A quotation is one opaque word, so that no rule takes
what someone else said for the writer's.
"""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from evoca.text.terms import fold

LONGEST_SENTENCE = 1_500
"""Nobody types a longer one. The limit also keeps every rule linear in the length of a text."""
QUOTED = '""'
CODE = "``"

_NOT_PROSE = re.compile(
    r"(```|~~~).*?(?:\1|\Z)"
    r"|^(?: {4}|\t| {0,3}(?:[>|$<]|#+ |//|/\*|-- ))[^\n]*"
    r"|^[^\n]*[;{}] ?$(?<![a-z ]{12};)",
    re.DOTALL | re.MULTILINE,
)
_QUOTATION = (
    r"`[^`\n]{1,300}+`|(?<!\d)[\"“«][^\"“”«»]{1,900}+[\"”»]"
    r"|(?<!\w)['‘](?:[^'‘’\n]|(?<=\w)['’](?=\w)){1,300}+['’]"
)
_SHORT = r"\b(?:[A-Z]|Mrs?|Ms|Dra?|Sra?|St|Mt|Prof|vs|e\.g|i\.e|[ap]\.m(?=\. [a-z]))\."
_SHORT += r"|\b(?:Inc|Ltd|Co|Corp)\.(?= [a-z])"
_SENTENCE = re.compile(
    rf"(?=\S)(?:{_QUOTATION}|{_SHORT}|\w+|[^.!?…\n]|[.!?…]++(?=[\w/]))*+[.!?…]*+"
)
_WORD = re.compile(
    rf"{_QUOTATION}|https?://\S+|(?:[A-Z]\.){{2,}}|(?:St|Mt|Dra?|Mrs?|Ms|Sra?)\."
    r"|(?:Inc|Ltd|Co|Corp)\.(?= [a-z])"
    r"|\w+(?:(?:['’´&./@-]|(?<=\d)[:,](?=\d))\w+)*[+#]*|[^\w\s*]"
)


class Word(NamedTuple):
    """A word or a mark, and where it stands in its sentence."""

    text: str
    key: str
    """What rules compare: the word folded, or `QUOTED` or `CODE`."""
    start: int
    end: int

    @property
    def is_mark(self) -> bool:
        return not self.key[:1].isalnum()

    @property
    def is_capitalised(self) -> bool:
        """True of "Lyon", and also of "iPhone" and "3M"."""
        return not self.is_mark and self.text != self.text.lower()


def sentences(text: str) -> Iterator[str]:
    """Each sentence of prose in `text`, verbatim."""
    start = 0
    gaps = [match.span() for match in _NOT_PROSE.finditer(text)]
    for end, resume in [*gaps, (len(text), 0)]:
        for match in _SENTENCE.finditer(text, start, end):
            if 0 < match.end() - match.start() <= LONGEST_SENTENCE:
                yield match[0].rstrip()
        start = resume


def split(sentence: str) -> list[Word]:
    """The words and marks of `sentence`."""
    # A combining accent is not a word character, so it would cut its word in two.
    plain = sentence if sentence.isascii() else re.sub("[\u0300-\u036f]", "a", sentence)
    found = []
    for match in _WORD.finditer(plain):
        start, end = match.span()
        text = unicodedata.normalize("NFC", sentence[start:end])
        if len(text) > 2 and text[0] in "`\"“«'‘":
            found.append(Word(text[1:-1], CODE if text[0] == "`" else QUOTED, start, end))
        elif key := fold(text.replace("’", "'").replace("´", "'")).replace(" ", ""):
            found.append(Word(text, key, start, end))
    return found


def respell(words: list[Word], spellings: Mapping[str, str]) -> list[Word]:
    """`words` with each listed spelling replaced by its keys, as "im" is by "i" and "am"."""
    found = []
    for word in words:
        if keys := spellings.get(word.text.lower()) or spellings.get(word.key):
            found += [word._replace(key=key) for key in keys.split()]
        else:
            found.append(word)
    return found


def written(sentence: str, words: list[Word]) -> str:
    """The stretch of `sentence` that `words` cover, on one line and without emphasis marks."""
    stretch = sentence[words[0].start : words[-1].end].replace("*", "")
    return unicodedata.normalize("NFC", " ".join(stretch.split()))


def keys(words: list[Word]) -> str:
    """The keys of `words`, each followed by a space: the form that patterns are matched against."""
    return "".join(f"{word.key} " for word in words)
