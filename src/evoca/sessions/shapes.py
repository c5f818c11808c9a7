"""Check a value from an isolated session against the shape that its caller asked for.

What comes out is built afresh from the caller's own names and choices and from plain numbers and
dates. An error never quotes the value, since the parent's model may be shown it.
"""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from enum import EnumMeta
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from evoca.base.errors import InvalidInput
from evoca.base.limits import brief

MOST_VALUES = 32
LARGEST = 10**12
"""Digits can spell text, so a result has few numbers, and none of them is long."""

_WORDS: dict[type, str] = {
    bool: "true or false",
    int: f"a whole number of at most {LARGEST:,}",
    float: f"a number of at most {LARGEST:,}",
    date: "a date, as in 2026-03-02",
    datetime: "a time, as in 2026-03-02T09:00",
    str: "text",
}


@dataclass(frozen=True, slots=True)
class Checked:
    """A value in the caller's shape."""

    value: Any
    has_text: bool
    """Whether any of it is free text."""


def check_shape(value: object, shape: object) -> Checked:
    """`value`, or the JSON in it, as `shape`. Raises `InvalidInput` if it does not fit."""
    checker = _Checker()
    return Checked(checker.check(value, shape, "the result"), checker.has_text)


class _Checker:
    def __init__(self) -> None:
        self.has_text, self._count = False, 0

    def check(self, value: object, shape: object, place: str) -> Any:
        if isinstance(value, str):
            value = str.__str__(value)  # a subclass could compare equal to anything
        origin, inner = get_origin(shape), get_args(shape)
        if origin in (Union, UnionType) and len(inner) == 2 and inner[1] is NoneType:
            return None if _parsed(value) is None else self.check(value, inner[0], place)
        if origin is list and len(inner) == 1:
            items = _parsed(value)
            if not isinstance(items, list | tuple) or len(items) > MOST_VALUES:
                raise InvalidInput(f"{place} must be a list of at most {MOST_VALUES} items")
            return [self.check(each, inner[0], f"{place}[{n}]") for n, each in enumerate(items)]
        if isinstance(shape, Mapping):
            fields = _parsed(value)
            if not isinstance(fields, Mapping):
                raise InvalidInput(f"{place} must have the fields {', '.join(map(str, shape))}")
            return {k: self.check(fields.get(k), of, f"{place}[{k!r}]") for k, of in shape.items()}
        self._count += 1
        if self._count > MOST_VALUES:
            raise InvalidInput(f"the result holds more than {MOST_VALUES} values")
        if origin is Literal or isinstance(shape, list | tuple | set | frozenset | EnumMeta):
            return _choice(value, inner or [*shape], place)  # type: ignore[misc]  # it is iterable
        if not isinstance(shape, type) or shape not in _WORDS:
            raise InvalidInput(
                "a shape is bool, int, float, date, datetime, str, a list of choices, "
                f"list[shape], shape | None or a dict of shapes, not {brief(shape)}"
            )
        if (plain := _plain(value, shape)) is None:
            raise InvalidInput(f"{place} must be {_WORDS[shape]}")
        self.has_text |= shape is str
        return plain


def _parsed(value: object) -> object:
    """What a model's answer holds, if it is JSON."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            word = value.strip().lower()
            return json.loads(word if word in ("true", "false") else value)
    return value


def _plain(value: object, shape: type) -> object:
    if shape is str:
        return value if type(value) is str else None
    value = _parsed(value)
    if shape is date or shape is datetime:
        # Through text, which leaves behind a subclass, and the name of a time zone.
        text = value.isoformat() if isinstance(value, date) else value
        with suppress(TypeError, ValueError):
            return (date if shape is date else datetime).fromisoformat(str.strip(text))  # type: ignore[arg-type]
    elif shape is bool:
        return value if type(value) is bool else None
    elif (type(value) is int or type(value) is float) and abs(value) <= LARGEST:
        return shape(value) if shape(value) == value else None
    return None


def _choice(value: object, choices: Sequence[Any], place: str) -> Any:
    """The caller's own object, so nothing of the child's rides on a loose comparison."""
    named = [(choice, getattr(choice, "value", choice)) for choice in choices]
    for given in (value, _parsed(value)):
        for choice, name in named:
            if given is choice or (type(given) is type(name) and given == name):
                return choice
    word = value.strip().casefold() if isinstance(value, str) else None
    close = [c for c, name in named if isinstance(name, str) and name.casefold() == word]
    if len(close) != 1:
        raise InvalidInput(f"{place} must be one of {', '.join(repr(n) for _, n in named)}")
    return close[0]
