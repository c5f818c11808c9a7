"""A fact's object: an entity's name, or a literal, which is stored as RDF would spell it."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import TypeAlias

from evoca.clock import to_time
from evoca.errors import InvalidInput
from evoca.kinds.facts.names import iri_of
from evoca.limits import brief, check_content, check_json, check_text

XSD = "http://www.w3.org/2001/XMLSchema#"
MAX_VALUE = 100_000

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


def in_words(value: Value) -> str:
    """An object as it reads in a sentence."""
    if isinstance(value, bool):
        return str(value).lower()
    return value.isoformat() if isinstance(value, date) else str(value)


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
