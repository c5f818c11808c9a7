"""Find and read the times that a text speaks of: "yesterday", "hace dos años", "every Monday at 9".

There is one grammar. Each language lists phrases, and each phrase gives some parts of a time, such
as a weekday or an hour. Phrases that stand side by side make one expression, which `schedules`
works out as a `Period` or a `Timing`. In running text "may" or "sat" must not be taken for a
date, so only some phrases can open an expression. A text that is known to be a time may use any.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, lru_cache, partial
from typing import Any, Generic, Literal, NamedTuple, TypeAlias, TypeVar

from evoca.base.clock import MONTHS, WEEKDAYS, to_zone
from evoca.base.errors import InvalidInput
from evoca.base.zones import zone_of
from evoca.language import lexicon
from evoca.language.lexicon import GENERAL, Language, any_of, detect, languages, listed, table
from evoca.language.schedules import UNITS, Parts, Period, Timing, to_period, to_schedule, to_span
from evoca.language.terms import fold, words

Direction: TypeAlias = Literal["back", "ahead"]
T = TypeVar("T")

_LONGEST = 200
"""The most characters in a text that is all a time, and in a clause that is searched for tense."""

_LONGEST_REMEMBERED = 2_000
_MOST_PHRASES = 10
_PERIOD_PARTS = ("year", "month", "weekday", "days", "numeric", "shift", "toward")
_PIECE = re.compile(r"[a-z]+|(?<!\d)(?:19|20)(?=\d\d(?!\d))")
"""A word, or the century of a year."""

_GROUP = r"\(\?P<(\w+)>"
_ZONE = r"\b(?:[A-Za-z]{3,}(?:/[A-Za-z_-]{3,})+|(?:UTC|GMT)(?:[+-][\d:]+)?)$"
_ISO = r"(?:\w+ )?(\d{4}-\d\d-\d\d[T ]\d\d:\S+)"
# Phrases in figures, which are the same in every language. words/times/en.toml explains the form.
_FIGURES: dict[str, list[list[Any]]] = {
    "anywhere": [
        [r"{year}[-/](?P<month>[01]\d)[-/](?P<day>[0-3]\d)(?:t\d\d)?"],
        [r"(?P<numeric>\d\d?[/.-]\d\d?[/.-]\d{4})"],
        [r"(?<![:+-])(?=\d\d?(?::\d\d|(?:\.\d\d)? ?[ap]\.? ?m\b)){clock}"],
    ],
    "after_preposition": [[r"{year}-(?P<month>0[1-9]|1[0-2])(?!-)"], ["{year}"]],
    "inside": [[r"(?<![.-])(?P<count>\d{1,9}(?:\.\d+)?) ?(?P<unit>mo|[smhdwy])"]],
}


@dataclass(frozen=True, slots=True)
class TimePhrase(Generic[T]):
    """What an expression means, and where it stands in the folded text."""

    value: T
    start: int
    end: int


class _Phrase(NamedTuple):
    parts: Parts
    start: int
    end: int
    place: str
    """Where it may stand in running text: `anywhere`, `after_preposition` or `inside`."""
    preposition: str


def find_period(text: str, said_at: datetime, looking: Direction | None = None) -> Period | None:
    """The first period that `text` names, counted from `said_at` in that time's own zone.

    "In May" or "on Friday" is the latest one when `looking` back, and the next when looking ahead.
    By default the tense of its clause decides. With no sign of the future there, it is the latest
    one, and a day with no year is the nearest.
    """
    folded, cues = fold(text), _cues()
    if not (pieces := cues.keys() & _PIECE.findall(folded)):
        return None
    cued = {language for piece in pieces for language in cues[piece]}
    possible = list(filter(cued.__contains__, languages()))
    if possible[1:]:
        spoken = detect(words(folded))
        possible.sort(key=lambda language: language is not spoken)

    def period(language: Language, parts: Parts, start: int, end: int) -> Period | None:
        return to_period(parts, said_at, lambda: looking or _tense(folded, start, end, language))

    for language in possible:
        grammar = _grammar(language, periods_only=True)
        for found in grammar.expressions(folded, partial(period, language)):
            return found.value
    return None


def period_in_record(text: str, said_at: datetime) -> Period | None:
    """As `find_period`, for a stored text. It is remembered, since records are read many times."""
    if len(text) > _LONGEST_REMEMBERED:
        return find_period(text, said_at)
    return _remembered_period(text, said_at, said_at.utcoffset(), zone_of(said_at))


@lru_cache(maxsize=4_096)
def _remembered_period(text: str, said_at: datetime, *zone: object) -> Period | None:
    """Times are equal whatever their zones, and their days are not, so `zone` is in the key."""
    return find_period(text, said_at)


def find_schedules(text: str, now: datetime, language: Language) -> Iterator[TimePhrase[Timing]]:
    """The times to come and the recurrences in `text`, each as `read_schedule` would read it."""
    return _grammar(language).expressions(
        fold(text), lambda parts, _start, _end: to_schedule(parts, now), bare_weekdays=True
    )


def read_schedule(text: str, now: datetime, *, repeats: bool = False) -> Timing | None:
    """What `text` says, counted from `now` in its zone; `None` if any of it is not about time.

    With `repeats` it is a recurrence even with no "every". Raises `InvalidInput` for an unknown
    zone or an ambiguous date.
    """
    text = " ".join(text.split())
    zone = re.search(_ZONE, text) if len(text) <= _LONGEST else None
    if zone and read_schedule(text[: zone.start()], now, repeats=repeats):
        local = now.astimezone(to_zone(zone[0]))
        schedule = read_schedule(text[: zone.start()], local, repeats=repeats)
        if schedule and schedule.every and not schedule.at:
            return Timing(schedule.every.after(local, local), schedule.every)
        return schedule
    if not repeats and (iso := re.fullmatch(_ISO, text)):
        with suppress(ValueError):
            time = datetime.fromisoformat(iso[1])
            return Timing(time if time.tzinfo else time.replace(tzinfo=now.tzinfo))
    readings = (parts | {"every": True} if repeats else parts for parts in _whole(text))
    return next(filter(None, (to_schedule(parts, now) for parts in readings)), None)


def read_span(text: str) -> timedelta | None:
    """The length of time in "90m", "two hours" or "3 días"; `None` if that is not what it is."""
    return next((span for span in map(to_span, _whole(text)) if span is not None), None)


def calendar_units(language: Language) -> set[str]:
    """The words for a day, a week, a weekend, a month and a year."""
    units = _named(table("times", language)["units"])
    return {word for word, unit in units.items() if unit in UNITS}


def _whole(text: str) -> Iterator[Parts]:
    """The parts of `text` in each language that understands every word of it."""
    # Part "1h30m", and take the designators off the ISO 8601 "PT2H" and "P1D".
    text = re.sub(r"(?<=\d[hmd])(?=\d)|^p(?:t(?=\d+[hms])|(?=\d+[dwy]$))", " ", fold(text))
    for language in languages() if len(text) <= _LONGEST else ():
        phrases = list(_grammar(language).phrases(text))
        edges = [0, *(edge for phrase in phrases for edge in (phrase.start, phrase.end)), len(text)]
        rest = [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
        rest += [phrase.preposition for phrase in phrases]
        is_spent = listed("times", "fillers", language).issuperset(words(" ".join(rest)))
        if is_spent and (parts := _joined(phrases)):
            yield parts


def _joined(phrases: Sequence[_Phrase]) -> Parts | None:
    """The parts of all the phrases, or `None` if two disagree. Weekdays and amounts add up."""
    joined: Parts = {}
    for name, value in (part for phrase in phrases for part in phrase.parts.items()):
        if isinstance(value, list):
            joined[name] = joined.get(name, []) + value
        elif joined.setdefault(name, value) != value:
            return None
    return joined


class _Grammar:
    """One language's phrases. words/times/en.toml explains them."""

    def __init__(self, language: Language, periods_only: bool) -> None:
        self._language, file = language, table("times", language)
        months, weekdays = _numbered(MONTHS[language.code]), _numbered(WEEKDAYS[language.code])
        rows = table(GENERAL, language)["numbers"]
        counts = _numbered(rows) | file["counts"]
        digits = any_of(row.split()[0] for row in rows[:9])
        tens = any_of(word for word, count in counts.items() if count >= 20 and not count % 10)
        spelt = rf"{tens}[ -](?:y )?{digits}|"
        numbers, ordinals = counts | _numbered(file["ordinals"]), " ".join(file["ordinals"]).split()
        self._values: dict[str, dict[str, Any]] = {
            "month": months,
            "weekday": weekdays,
            "through": weekdays,
            "days": file["days"],
            "shift": file["shift"],
            "toward": file["toward"],
            "part": _named(file["parts_of_day"]),
            "unit": _named(file["units"]),
        } | dict.fromkeys(("count", "hour", "minute", "day"), numbers)
        self._slots = {name: any_of(values) for name, values in self._values.items()} | {
            "clock": r"{hour}(?:[:.](?P<minute>\d\d)(?::00)?)?(?: ?(?P<half>[ap])\.? ?m\b\.?)?",
            "count": rf"(?<![.-])\d{{1,9}}(?:\.\d+)?|{spelt}{any_of(counts)}",
            "number": rf"\d\d?|{spelt}{any_of(w for w, count in counts.items() if count >= 1)}",
            "hour": rf"\d\d?|{any_of(row.split()[0] for row in rows)}",
            "day": r"[0-3]?\d(?:st|nd|rd|th)?(?![:.]?\d)",
            "ordinal": rf"[0-3]?\d(?:st|nd|rd|th)|{any_of(ordinals)}",
            "year": r"(?:19|2\d)\d\d(?![.,]?\d)",
        }
        self._slots |= file["slots"]
        self._rows = [
            (place, row[0], row[1] if row[1:] else {})
            for place in _FIGURES
            for row in (*file["phrases"][place], *_FIGURES[place])
        ]
        # Recall looks only for periods, and should not wait for the other phrases to compile.
        if periods_only:
            self._rows = [row for row in self._rows if self._is_of_period(*row)]
        # One search finds any phrase. Its groups end in its number, which an empty last one gives.
        choices = (
            re.sub(_GROUP, rf"(?P<\1_{number}>", f"(?:{self._filled(row[1])})(?P<row>)")
            for number, row in enumerate(self._rows)
        )
        self._search = re.compile(rf"\b(?=\w)(?:{'|'.join(choices)})(?!\w)")
        self._groups: dict[str, list[tuple[str, int]]] = {}
        for numbered, group in self._search.groupindex.items():
            name, _, number = numbered.rpartition("_")
            self._groups.setdefault(number, []).append((name, group))
        self._links, self._ands = (listed("times", name, language) for name in ("links", "ands"))
        leads = (any_of(listed("times", name, language)) for name in ("prepositions", "articles"))
        self._lead = re.compile(r"\b(?:({})[ -])?(?:{} )?$".format(*leads))

    def expressions(
        self, text: str, read: Callable[[Parts, int, int], T | None], bare_weekdays: bool = False
    ) -> Iterator[TimePhrase[T]]:
        """Each longest run of phrases, from one that can open it, of which `read` makes sense."""
        for run in self._runs(text):
            done = 0
            for first, opener in enumerate(run):
                opens = opener.place == "anywhere" or (bare_weekdays and "weekdays" in opener.parts)
                if first < done or not opens:
                    continue
                for last in range(min(len(run), first + _MOST_PHRASES), first, -1):
                    span, value = (opener.start, run[last - 1].end), None
                    with suppress(InvalidInput):  # 01/02/2026 is ambiguous
                        parts = _joined(run[first:last])
                        value = read(parts, *span) if parts else None
                    if value:
                        yield TimePhrase(value, *span)
                        done = last
                        break

    def phrases(self, text: str) -> Iterator[_Phrase]:
        """The phrases of a folded text, each with the preposition and article before it."""
        end = 0
        for match in self._search.finditer(text):
            row = str(match.lastgroup).removeprefix("row_")
            place, _, fixed = self._rows[int(row)]
            captured = {name: match[group] for name, group in self._groups[row] if match[group]}
            lead = self._lead.search(text, max(end, match.start() - 16), match.start())
            start, before = (lead.start(), lead[0].split()) if lead else (match.start(), [])
            # "In March" is a date, and "in the march" is not.
            near = before[-1].rstrip("-") if before else ""
            if place == "after_preposition" and self._introduces(near, match[0]):
                place = "anywhere"
            end = match.end()
            parts = self._parts(captured, fixed)
            yield _Phrase(parts, start, end, place, (lead and lead[1]) or "")

    def _is_of_period(self, place: str, source: str, fixed: Parts) -> bool:
        names = {*fixed, *re.findall(_GROUP, self._filled(source))}
        return place != "inside" and "every" not in names and not names.isdisjoint(_PERIOD_PARTS)

    def _introduces(self, word: str, phrase: str) -> bool:
        """Whether `word` makes a date of `phrase`. A short name, as in "del mar", is never one."""
        first = re.split(r"\W", phrase)[0]
        is_full = first.isdigit() or first in lexicon.calendar_names(self._language)
        return is_full and word in listed("times", "prepositions", self._language)

    def _runs(self, text: str) -> Iterator[list[_Phrase]]:
        """The phrases in groups that nothing parts but a comma or a word such as "at"."""
        run: list[_Phrase] = []
        for phrase in self.phrases(text):
            if run:
                is_list = {"weekdays", "amounts"}.intersection(phrase.parts, run[-1].parts)
                gap = set(re.findall("[^ ,]+", text[run[-1].end : phrase.start]))
                if not gap <= (self._links | self._ands if is_list else self._links):
                    yield run
                    run = []
            run.append(phrase)
        yield run

    def _parts(self, captured: dict[str, str], fixed: Parts) -> Parts:
        parts = {name: self._value(name, said) for name, said in captured.items()} | fixed
        if "ordinal" in parts:
            parts["day"] = parts.pop("ordinal")
        if "count" in parts:
            count = parts.pop("count") + 0.5 * bool(parts.pop("and_a_half", None))
            parts["amounts"] = [(count, parts.pop("unit"))]
        if "weekday" in parts:
            first = parts.pop("weekday")
            more = (parts.pop("through", first) - first) % 7
            parts["weekdays"] = [(first + step - 1) % 7 + 1 for step in range(more + 1)]
        if "hour" in parts:
            parts["is_padded"] = captured.get("hour", "").startswith("0")
        return parts

    def _value(self, name: str, said: str) -> Any:
        values = self._values.get("day" if name == "ordinal" else name, {})
        if said in values or name in ("numeric", "half", "and_a_half", "unit"):
            return values.get(said, said)
        if figures := re.match(r"\d+(\.\d+)?", said):
            return float(figures[0]) if figures[1] else int(figures[0])
        return sum(values.get(word, 0) for word in words(said))  # "twenty-five"

    def _filled(self, source: str) -> str:
        """`source` with its slots filled. {name} captures a part, and {-name} only matches it."""

        def filling(slot: re.Match[str]) -> str:
            inner = self._filled(self._slots[slot[2]])
            if slot[1]:
                return f"(?:{re.sub(_GROUP, '(?:', inner)})"
            is_part = slot[2] in (*self._values, "ordinal", "year")
            return f"(?P<{slot[2]}>{inner})" if is_part else f"(?:{inner})"

        return re.sub(r"\{(-?)([a-z_]+)\}", filling, source)


def _tense(text: str, start: int, end: int, language: Language) -> Direction | None:
    """Ahead, if the last sign of tense in the clause up to `end`, or else the next, is a future."""
    signs, clause_end = _tense_patterns(language)
    before = clause_end.split(text[max(start - _LONGEST, 0) : start])[-1]
    after = clause_end.split(text[end : end + _LONGEST])[0]
    found = [*signs.finditer(before + text[start:end])][-1:] or [*signs.finditer(after)]
    return "ahead" if found and found[0]["future"] else None


@cache
def _tense_patterns(language: Language) -> tuple[re.Pattern[str], re.Pattern[str]]:
    file = table("times", language)
    return (
        re.compile(rf"\b(?:(?P<future>{any_of(file['future'])})|{'|'.join(file['past'])})\b"),
        re.compile(rf"[.!?;\n]|\b{any_of(file['clauses'].split())}\b"),
    )


@cache
def _cues() -> dict[str, list[Language]]:
    """Every period holds one of these pieces of its language. Most texts hold none."""
    cues: dict[str, list[Language]] = {}
    for language in languages():
        file, calendar = table("times", language), lexicon.calendar_names(language, short=True)
        names = " ".join([*calendar, *calendar_units(language), *file["days"], file["cues"]])
        for piece in {*_PIECE.findall(names), "19", "20"} - language.stop_words:
            cues.setdefault(piece, []).append(language)
    return cues


@cache
def _grammar(language: Language, periods_only: bool = False) -> _Grammar:
    return _Grammar(language, periods_only)


def _numbered(rows: Sequence[str]) -> dict[str, int]:
    return {word: number for number, row in enumerate(rows, 1) for word in row.split()}


def _named(rows: dict[str, str]) -> dict[str, str]:
    return {word.replace("_", " "): name for name, row in rows.items() for word in row.split()}
