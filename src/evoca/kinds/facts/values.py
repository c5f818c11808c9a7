"""The names and values in a fact, and the keys under which they match."""

import hashlib
import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache
from typing import TypeAlias
from urllib.parse import quote

from evoca.base.clock import to_time
from evoca.base.errors import InvalidInput
from evoca.base.limits import brief, check_content, check_json, check_text
from evoca.language.terms import fold

XSD = "http://www.w3.org/2001/XMLSchema#"
MAX_VALUE = 100_000

_MAX_KEY = 160  # three keys share an index entry
_IRI_TEXT = r'[^\x00-\x20<>"{}|^`\\\ud800-\udfff]'
_IRI = re.compile(
    rf"(?P<bare>(?:https?://|urn:|mailto:){_IRI_TEXT}+)"
    rf"|<(?P<bracketed>[A-Za-z][A-Za-z0-9+.-]*:{_IRI_TEXT}*)>"
)
_GAP = re.compile(r"[\s_]+")
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=\w)-(?=\w)")
_UNSAFE = re.compile(r"[^\w.~-]+")
_LANGUAGE = re.compile(r"[A-Za-z]{1,8}(-[A-Za-z0-9]{1,8})*")
_READERS: dict[str, Callable[[str], "Value"]] = {
    f"{XSD}string": str,
    f"{XSD}boolean": {"true": True, "1": True, "false": False, "0": False}.__getitem__,
    f"{XSD}integer": int,
    f"{XSD}decimal": Decimal,
    f"{XSD}double": float,
    f"{XSD}date": date.fromisoformat,
    f"{XSD}dateTime": lambda text: to_time(datetime.fromisoformat(text)),
}


@dataclass(frozen=True, slots=True)
class Literal:
    """Text that is a value and not an entity, with a language or a datatype's IRI if it has one."""

    text: str
    language: str | None = None
    datatype: str | None = None

    def __post_init__(self) -> None:
        check_text(self.text, "a literal", limit=MAX_VALUE)
        if self.language is not None and self.datatype is not None:
            raise InvalidInput("a literal has a language or a datatype, not both")
        if self.language is not None and not _LANGUAGE.fullmatch(str(self.language)):
            raise InvalidInput(f"{brief(self.language)} is not a language tag, such as es-CL")
        if self.datatype is not None and not iri_of(f"<{self.datatype}>"):
            raise InvalidInput(f"a datatype is an IRI, not {brief(self.datatype)}")

    def __str__(self) -> str:
        return self.text

    def native(self) -> "Value":
        """Internal: the Python value that it spells, or itself if Python has no type for it."""
        if self.language:
            return self
        try:
            return _READERS[self.datatype or f"{XSD}string"](self.text)
        except (KeyError, ValueError, ArithmeticError):
            return self


Value: TypeAlias = str | bool | int | float | Decimal | date | Literal
Stored: TypeAlias = str | Mapping[str, str]


def encode(value: object) -> Stored:
    """An object as a payload holds it. Raises `InvalidInput` for any other type."""
    if isinstance(value, str):
        return check_content(value, "the object", limit=MAX_VALUE).strip()
    literal = value if isinstance(value, Literal) else _typed(value)
    if literal.language:
        return {"text": literal.text, "language": literal.language.lower()}
    if literal.datatype in (None, f"{XSD}string"):
        return {"text": literal.text}
    return {"text": literal.text, "datatype": str(literal.datatype)}


def like(old: Stored, text: str) -> Stored:
    """`text` as an object of the same type as `old`, if it can be read as one."""
    if isinstance(old, str):
        return encode(text)
    text, datatype = text.strip(), old.get("datatype")
    if datatype not in _READERS:
        return {**old, "text": text}
    for each in (datatype, f"{XSD}decimal"):
        with suppress(KeyError, ValueError, ArithmeticError):
            return encode(_READERS[each](text))
    return encode(Literal(text))


def in_words(value: Value) -> str:
    """An object as it reads in a sentence."""
    if isinstance(value, bool):
        return str(value).lower()
    return value.isoformat() if isinstance(value, date) else str(value)


def retyped(text: str, like: Value) -> Value:
    """What a person typed, as a value of the type of `like`. Raises `InvalidInput`."""
    stored, text = encode(like), check_content(text, "the value", limit=MAX_VALUE).strip()
    if isinstance(stored, str):
        return text
    if isinstance(like, Literal):
        return Literal(text, like.language, like.datatype)
    datatypes = [stored["datatype"], *[f"{XSD}double"] * (type(like) is int)]
    for datatype in datatypes:
        spelt = text.lower() if isinstance(like, bool) else text
        if not isinstance(value := Literal(spelt, datatype=datatype).native(), Literal):
            return value
    raise InvalidInput(f"the value must be written like {in_words(like)}, and not {brief(text)}")


def iri_of(name: str) -> str | None:
    """The IRI that `name` is, if it is a web address, a URN or any IRI in angle brackets."""
    match = _IRI.fullmatch(name)
    return match and (match["bare"] or match["bracketed"])


def name_of(iri: str) -> str:
    """The inverse of `iri_of`."""
    return iri if iri_of(iri) else f"<{iri}>"


@lru_cache(maxsize=4096)
def entity_key(name: str) -> str:
    """`São Paulo` gives `sao_paulo`. An IRI keeps its case, and its key begins with `<`."""
    if iri := iri_of(name):
        return f"<{iri if len(iri) <= _MAX_KEY else digest(iri)}"
    folded = fold(name)
    joined = _GAP.sub("_", folded).strip("_") or "_"
    key = _UNSAFE.sub(lambda match: quote(match[0], safe="", errors="surrogatepass"), joined)
    return key if len(key) <= _MAX_KEY else f"~{digest(key)}"


def predicate_key(name: str) -> str:
    """`lives in`, `Lives-In` and `livesIn` all give `lives_in`."""
    return entity_key(name if iri_of(name) else _WORD_BREAK.sub("_", name))


def predicate_words(name: str) -> str:
    """A predicate as it reads in a sentence. Of an IRI, that is its last part."""
    if iri := iri_of(name):
        name = re.split("[/#:]", iri.rstrip("/#:"))[-1]
    return _GAP.sub(" ", _WORD_BREAK.sub(" ", name)).strip()


def literal_key(stored: str) -> str:
    """The key of a literal in its stored form."""
    return f'"{digest(stored)}'


def is_literal(key: str) -> bool:
    """Whether `key` is a literal's, not an entity's."""
    return key.startswith('"')


def is_iri_key(key: str) -> bool:
    """Whether `key` is that of a name which is an IRI."""
    return key.startswith("<")


def digest(text: str) -> str:
    """A short, fixed-length stand-in for `text`."""
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:32]


def _typed(value: object) -> Literal:
    if isinstance(value, bool):
        text, datatype = in_words(value), "boolean"
    elif isinstance(value, int):
        text, datatype = str(int(check_json(value, "the object"))), "integer"
    elif isinstance(value, float) and math.isfinite(value):
        text, datatype = repr(float(value)), "double"
    elif isinstance(value, Decimal) and value.is_finite() and abs(value.adjusted()) < 1000:
        text, datatype = f"{value:f}", "decimal"
    elif isinstance(value, datetime):
        text, datatype = to_time(value).isoformat(), "dateTime"
    elif isinstance(value, date):
        text, datatype = value.isoformat(), "date"
    else:
        raise InvalidInput(
            "an object is a string, a finite number, a boolean, a date or a Literal, "
            f"not {brief(value)}"
        )
    return Literal(text, datatype=f"{XSD}{datatype}")
