"""The domains of life that a text touches, which tie a prompt to statements in other words.

"Suggest a film" and "I love her acting" share no word, but both touch the domain `films`.
"""

from functools import cache

from evoca.language.lexicon import Language, candidates, languages, table
from evoca.language.terms import stem, words


def domains_of(text: str) -> list[str]:
    """The name of each domain that a word of `text` belongs to, sorted."""
    found = words(text)
    return sorted(
        {
            domain
            for language in {*candidates(found), languages()[0]}
            for word in found
            if word not in language.stop_words
            for domain in _domains_by_stem(language).get(stem(word, language), ())
        }
    )


def with_domains(text: str) -> str:
    """`text`, and after it the names of its domains, as it is searched for and found."""
    return " ".join([text, *domains_of(text)])


@cache
def _domains_by_stem(language: Language) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for domain, listed in table("domains", language).items():
        for word in listed.split():
            found.setdefault(stem(word, language), []).append(domain)
    return found
