"""One language's `claims` table, compiled. languages/claims/en.toml explains each entry."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from evoca.text.languages import Language, languages


@dataclass(frozen=True, slots=True)
class Rule:
    """The words that come between a subject and the object of one predicate."""

    predicate: str
    object: str
    says: re.Pattern[str]
    about: str = "speaker"
    event: bool = False
    ended: bool = False
    bare: bool = False


class Grammar:
    """The rules of one language, and the word lists that they lean on."""

    def __init__(self, language: Language) -> None:
        table, dates = language.table("claims"), language.table("dates")
        slots: Mapping[str, str] = table["slots"]
        self.spellings: Mapping[str, str] = table["spellings"]
        self.subjects: list[str] = table["subjects"]
        self.duration: list[str] = table["duration"]
        self.kin = {word: tie for tie, row in table["kin"].items() for word in row.split()}
        self.rules = [_rule(row, slots) for row in table["rules"]]
        self.calendar = frozenset(row.split()[0] for row in (*dates["months"], *dates["weekdays"]))
        self.times = self.calendar | word_set([*dates["units"].values(), table["words"]["times"]])

        def words(name: str) -> frozenset[str]:
            return word_set([table["words"][name]])

        def shared(name: str) -> frozenset[str]:
            return word_set(each.table("claims")["words"][name] for each in languages())

        def pattern(name: str) -> re.Pattern[str]:
            return phrases(table["phrases"][name], slots)

        self.adverbs, self.joiners = words("adverbs"), words("joiners")
        self.ands, self.articles = words("ands"), words("articles")
        self.pointers, self.verbs = words("pointers"), words("verbs")
        self.links, self.vague = words("links"), words("vague")
        self.common, self.workplaces = words("common"), words("workplaces")
        self.tongues, self.peoples = words("tongues"), words("peoples")
        self.generic, self.not_jobs = words("generic"), words("not_jobs")
        self.jobs, self.tools, self.places = shared("jobs"), shared("tools"), shared("places")
        self.particles, self.companies = shared("particles"), shared("companies")
        self.not_allergens, self.particular = words("not_allergens"), words("particular")
        self.clubs, self.incomplete = words("clubs"), words("incomplete")
        self.instead, self.myself = pattern("instead"), pattern("myself")
        self.label, self.activity = pattern("label"), pattern("activity")
        self.endings = tuple(words("endings"))
        self.demonyms = tuple(words("demonyms"))
        self.job_endings = tuple(words("job_endings"))
        self.head_first: bool = table["head_first"]
        self.openers = words("openers") | self.adverbs | self.times | word_set(dates["numbers"])
        self.stops = (
            words("stops") | self.links | self.joiners | self.adverbs | self.verbs | self.pointers
        )
        self.lead_in, self.hedge = pattern("lead_in"), pattern("hedge")
        self.contrast, self.unreal = pattern("contrast"), pattern("unreal")
        self.passing, self.momentary = pattern("passing"), pattern("momentary")
        self.undone, self.joke = pattern("undone"), pattern("joke")
        self.since, self.degree = pattern("since"), pattern("degree")
        self.statement, self.kinship = pattern("statement"), pattern("kinship")
        self.copula = pattern("copula")
        self.named, self.is_my = pattern("named"), pattern("is_my")
        self.binding, self.parting = pattern("binding"), pattern("parting")
        self.doubt, self.pasted = pattern("doubt"), pattern("pasted")


@cache
def grammars() -> tuple[Grammar, ...]:
    """The grammar of every language."""
    return tuple(map(Grammar, languages()))


def phrases(patterns: Iterable[str], slots: Mapping[str, str] | None = None) -> re.Pattern[str]:
    """Matches any of `patterns` as whole words of `prose.keys`, with each <slot> filled."""
    source = "|".join(patterns)
    for name, filling in (slots or {}).items():
        source = source.replace(f"<{name}>", f"(?:{filling})")
    return re.compile(rf"(?<!\S)(?:{source})(?: |(?<!\S))")


def word_set(rows: Iterable[str]) -> frozenset[str]:
    """The words of `rows`. An underscore joins the words of a phrase."""
    return frozenset(word.replace("_", " ") for row in rows for word in row.split())


def _rule(row: Mapping[str, Any], slots: Mapping[str, str]) -> Rule:
    return Rule(**{**row, "says": phrases(row["says"], slots)})
