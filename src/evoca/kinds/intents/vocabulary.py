"""The word lists that intents use, for one language or for all of them together."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from evoca.text.languages import Language, languages


def table(language: Language) -> Mapping[str, Any]:
    """All that `language` knows of intents."""
    return language.table("intents")


@cache
def listed(name: str, language: Language | None = None) -> frozenset[str]:
    """The words of one list, in `language` or else in any."""
    chosen = [language] if language else languages()
    return frozenset(word for each in chosen for word in table(each)["words"][name].split())


@cache
def roles() -> Mapping[str, str]:
    """Each name of a role, such as `cliente`, with the one that stands for them all."""
    return {
        name: role
        for language in languages()
        for role, names in table(language)["roles"].items()
        for name in names.split()
    }
