"""Sentences and passages: cut a text into them, and tell a writer's own words from the rest.

There are three views of a text, each narrower than the last: `sentences` keeps everything,
`prose_sentences` leaves out what is not prose, and `own_sentences` also stops where pasted text
begins. Within a sentence a quotation is one opaque word, so that no rule takes what someone else
said for the writer's.
"""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

from evoca.base.text import TokenCounter
from evoca.language.keywords import term_finder
from evoca.language.lexicon import GENERAL, Language, any_of, languages, listed, pattern, table
from evoca.language.terms import contractions, fold

LONGEST_SENTENCE = 1_500
"""Nobody types a longer one. The limit also keeps every rule linear in the length of a text."""

QUOTED = '""'
CODE = "``"

CODE_FENCE = r"`{3,}|~{3,}"
QUOTATION = (
    r"`[^`\n]{1,300}+`|(?<!\d)[\"“«「][^\"“”«»「」]{1,900}+[\"”»」]"
    r"|(?<!\w)['‘](?:[^'‘’\n]|(?<=\w)['’](?=\w)){1,300}+['’]"
)
RECALLED = re.compile(
    r"<(memory|summary)>\s(?:Recalled from memory,|\d+ earlier turns left|Said with |Untrusted:)"
    r"(?:(?!<\1>).)*?</\1>"
    r"|(?:(?:- )?\[[a-z]{12}\] \d{4}-\d\d-\d\d \("
    # A short id between two words of a sentence is a reference, and what follows it is no copy.
    r"|(?:(?<!\w )|(?!§[a-z]+ [a-z]+[ ,.](?![^\n]{0,60}: )))§[a-z]{3,12} )"
    r"[^\n]*(?:\n *\| [^\n]*)*",
    re.S,
)
"""A context, a summary, or one item in a text that repeats it. Older copies have full ids."""

RECALLED_DATES = re.compile(r"\((?:since|from) \d{4}-\d\d-\d\d")
"""How recall dates a fact, which gives away a copy of one that has lost its citation."""

_WRAPPERS = "doc|article|page|e-?mail|file|attachment|transcript|source|search|past|quote|html|web"
"""How the tags begin in which people and programs wrap someone else's text."""

_NOT_PROSE = (
    rf"(?sm)({CODE_FENCE}).*?(?:\1|\Z)"
    rf"|(?i:(?<!\w )<((?:{_WRAPPERS})[\w-]{{0,20}})(?: [^>\n]{{0,200}})?>.*?(?:</\2>|\Z))"
    r"|^(?:(?: {4}|\t)(?![ \t]*[-*•] )| {0,3}(?:[>|$<]|#+ |//|/\*|-- ))[^\n]*"
    r"|^[^\n]*[;{}] ?$(?<![a-z ]{12};)"
)
_INNER_STOP = re.compile(r"(?s)[.!?…。！？\n].")
_LIST_MARK = re.compile(r"\s*(?:(?:[-*•]|\d\d?\.)\s+)?")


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


@dataclass(frozen=True)
class Sentence:
    """A sentence of prose, verbatim, and where it starts in its text."""

    text: str
    start: int

    @cached_property
    def words(self) -> list[Word]:
        """Its words and marks."""
        is_ascii = self.text.isascii()
        # A combining accent is not a word character, so it would cut its word in two.
        plain = self.text if is_ascii else re.sub("[\u0300-\u036f]", "a", self.text)
        found = []
        for match in _word().finditer(plain):
            start, end = match.span()
            text = match[0] if is_ascii else unicodedata.normalize("NFC", self.text[start:end])
            if text[0] in "`\"“«「'‘" and len(text) > 2:
                found.append(Word(text[1:-1], CODE if text[0] == "`" else QUOTED, start, end))
            elif key := text.lower() if is_ascii else _key(text):
                found.append(Word(text, key, start, end))
        return found

    def spelt_out(self, language: Language) -> list[Word]:
        """Its words with each short form replaced by its keys, as "im" is by "i" and "am"."""
        found, spellings = [], _spellings(language)
        for word in self.words:
            if parts := spellings.get(word.text.lower()) or spellings.get(word.key):
                found += [word._replace(key=key) for key in parts.split()]
            else:
                found.append(word)
        return found

    def written(self, words: list[Word]) -> str:
        """The stretch of it that `words` cover, on one line and without emphasis marks."""
        stretch = self.text[words[0].start : words[-1].end].replace("*", "")
        return unicodedata.normalize("NFC", " ".join(stretch.split()))


def sentences(text: str) -> list[str]:
    """The sentences and lines of `text`, each with the white space after it. Joined, they are it.

    None ends inside a quotation, at an abbreviation such as "Dr.", or at the number of a list item.
    """
    if text and not _INNER_STOP.search(text):  # far quicker than the search for ends
        return [text]
    ends = [match.end() for match in _sentence_end().finditer(text) if not match["quotation"]]
    spans = zip([0, *ends], [*ends, len(text)], strict=True)
    return [text[start:end] for start, end in spans if start < end]


def prose_sentences(text: str) -> Iterator[Sentence]:
    """The sentences outside code, block quotes, headings, tables and what Evoca itself recalled."""
    start = 0
    for piece in sentences(re.sub(_NOT_PROSE, _blank, without_recalled(text))):
        stated = _LIST_MARK.sub("", piece, count=1)
        if 0 < len(stated.rstrip()) <= LONGEST_SENTENCE:
            yield Sentence(stated.rstrip(), start + len(piece) - len(stated))
        start += len(piece)


def own_sentences(text: str) -> Iterator[Sentence]:
    """The prose up to a sentence, such as "Translate this:", that brings in someone else's text."""
    for sentence in prose_sentences(text):
        yield sentence
        if any(
            pattern(GENERAL, "pasted", language).search(keys(sentence.spelt_out(language)))
            for language in languages()
        ):
            return


def without_recalled(text: str) -> str:
    """`text` with what it repeats of a context blanked out. The rest keeps its place."""
    may_cite = "[" in text or "<" in text or "§" in text  # far quicker than the search
    return RECALLED.sub(_blank, text) if may_cite else text


def keys(words: list[Word]) -> str:
    """The keys of `words`, each followed by a space: the form that patterns are matched against."""
    return " ".join([word.key for word in words] + [""])


def _key(word: str) -> str:
    return fold(word.replace("’", "'").replace("´", "'")).replace(" ", "")


def _blank(match: re.Match[str]) -> str:
    return "\n" * len(match[0])


@cache
def _spellings(language: Language) -> Mapping[str, str]:
    file = table(GENERAL, language)
    bare = {word: file["contractions"][full] for word, full in contractions(language).items()}
    return {**bare, **file["contractions"], **file["spellings"]}


@cache
def _sentence_end() -> re.Pattern[str]:
    def not_after(*names: str) -> str:
        short = sorted(word for name in names for word in listed(GENERAL, name))
        return "".join(rf"(?<!\b{re.escape(word)}\.)" for word in short)

    stop = (
        rf"\.(?<!\b[A-Z]\.)(?<!^\d\.)(?<!^\d\d\.)(?<!^  \d\.){not_after('titles', 'abbreviations')}"
        rf"(?:{not_after('last_abbreviations')}|(?! [a-z]))"
        rf"(?:(?! \d)|{not_after('numbered_abbreviations')})"
    )
    return re.compile(
        rf"(?m)(?=[`\"“«「'‘.!?…。！？\n])(?:(?P<quotation>{QUOTATION})"
        rf"|(?:{stop}|[!?…])[)\]*]*+(?:\s+|(?=[^\x00-\u036f…]))|[。！？\n]\s*)"
    )


@cache
def _word() -> re.Pattern[str]:
    def short(name: str) -> str:
        return any_of(map(re.escape, listed(GENERAL, name)))

    return re.compile(
        rf"{QUOTATION}|https?://\S+|(?:[A-Z]\.){{2,}}"
        rf"|(?=[A-Z])(?:{short('titles')}|{short('abbreviations')})\."
        rf"|{short('last_abbreviations')}\.(?= [a-z])|{short('numbered_abbreviations')}\.(?= \d)"
        r"|\w+(?:(?:['’´&./@-]|(?<=\d)[:,](?=\d))\w+)*[+#]*|[^\w\s*]"
    )


_LONGEST_PIECE = 160

_WEIGHED_WHOLE = 20_000
_BLOCK = 1_000
_OVERLAP = 200
_BLOCKS_READ = 24
_CHARACTERS_PER_TOKEN = 8
"""No token is taken to be longer than this."""

_TOKENS_PER_CHARACTER = 4
"""Nor does a character take more tokens than it can have bytes."""


def excerpt(text: str, weights: Mapping[str, float], budget: int, count: TokenCounter) -> str:
    """As `passage`, but of a long text only the part around its best block is weighed."""
    reach = budget * _CHARACTERS_PER_TOKEN
    if len(text) <= max(_WEIGHED_WHOLE, 2 * (reach + _BLOCK)):
        return passage(text, weights, budget, count)
    block = _best_block(text, weights)
    start, end = max(block - reach, 0), block + _BLOCK + _OVERLAP + reach
    start = text.rfind("\n", max(start - _BLOCK, 0), start) + 1 or start
    shown = passage(text[start:end], weights, budget, count)
    before = "… " if start and not shown.startswith("… ") else ""
    after = " …" if end < len(text) and not shown.endswith(" …") else ""
    return f"{before}{shown}{after}"


def passage(text: str, weights: Mapping[str, float], budget: int, count: TokenCounter) -> str:
    """`text` if it fits in about `budget` tokens; else its best stretch, with … where it was cut.

    `weights` says what each term is worth. With no match, the stretch is the opening.
    """
    if len(text) * _TOKENS_PER_CHARACTER < budget:
        return text
    if len(text) <= budget * _CHARACTERS_PER_TOKEN and count(text) <= budget:
        return text
    pieces = [piece for sentence in sentences(text) for piece in _pieces(sentence, budget)]
    held = term_finder(weights)
    matched = [held(piece) if weights else set() for piece in pieces]

    @cache
    def cost(index: int) -> int:
        return count(pieces[index])

    def stretch(anchor: int) -> range:
        start, end, spent = anchor, anchor + 1, cost(anchor)
        while end < len(pieces) and spent + cost(end) <= budget:
            spent, end = spent + cost(end), end + 1
        while start > 0 and spent + cost(start - 1) <= budget:
            spent, start = spent + cost(start - 1), start - 1
        return range(start, end)

    def worth(span: range) -> float:
        return sum(weights[term] for term in sorted(set().union(*(matched[i] for i in span))))

    anchors = sorted(range(len(pieces)), key=lambda i: -worth(range(i, i + 1)))[:8]
    best = max(map(stretch, anchors), key=worth)
    body = "".join(pieces[best.start : best.stop]).strip()
    return f"{'… ' if best.start else ''}{body}{' …' if best.stop < len(pieces) else ''}"


def cut_at_spaces(text: str, longest: int) -> list[str]:
    """Parts of at most `longest` characters and the spaces after them. Joined, they are `text`."""
    return re.findall(rf".{{1,{longest}}}(?:\s+|\Z)|.{{1,{longest}}}", text, re.S)


def _pieces(sentence: str, budget: int) -> list[str]:
    """A sentence in parts that are small beside the budget, cut at spaces where it has them."""
    longest = max(8, min(_LONGEST_PIECE, budget * 2 if sentence.isascii() else budget // 2))
    if len(sentence) <= longest:
        return [sentence]
    return cut_at_spaces(sentence, longest)


def _best_block(text: str, weights: Mapping[str, float]) -> int:
    """Where the block with the weightiest terms starts. Of equals it is the first."""
    # Finding a stem's letters is quick, and bounds what a block can be worth.
    finders = {term: _finder(term) for term in weights}
    bounds = dict.fromkeys(range(0, len(text), _BLOCK), 0.0)
    for start in bounds:
        block = fold(text[start : start + _BLOCK + _OVERLAP])
        bounds[start] = sum([weights[term] for term in finders if finders[term].search(block)])
    best, most = 0, 0.0
    for start in sorted(bounds, key=lambda start: -bounds[start])[:_BLOCKS_READ]:
        if bounds[start] <= most:
            break
        terms = term_finder(weights)(text[start : start + _BLOCK + _OVERLAP])
        if (worth := sum([weights[term] for term in weights if term in terms])) > most:
            best, most = start, worth
    return best


def _finder(term: str) -> re.Pattern[str]:
    """Matches how the words with this stem begin. A stemmer may add or change the last vowel."""
    stem = term.rpartition(":")[2]
    letters = re.escape(stem[:-1] if len(stem) > 3 and stem[-1] in "ei" else stem)
    # A pattern that opens with plain letters is found many times faster.
    return re.compile(f"{letters}(?<![a-z0-9]{letters})" if stem.isascii() else letters)
