"""The JSON Schema of an action's data, and the check of data against it.

A process without the workflow's code has only the schema. So the schema names each type that JSON
spells as a string, such as a decimal or a time, and the check reads it as Pydantic will.
"""

from collections.abc import Iterator, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Annotated, Any, NamedTuple
from uuid import UUID

import pydantic
from jsonschema import Draft202012Validator, ValidationError, validators
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import CoreSchema
from referencing import Registry

from evoca.core.storage.database import to_json

FORMATS: dict[str, tuple[type, str]] = {
    "date": (date, "a date, such as 2026-07-01"),
    "date-time": (datetime, "a date and time, such as 2026-07-01 15:00"),
    "time": (time, "a time of day, such as 15:00"),
    "duration": (timedelta, "a length of time, such as 01:30:00 or P2D"),
    "uuid": (UUID, "a UUID"),
    "uri": (pydantic.AnyUrl, "an address, such as https://example.com/"),
}
"""For each format that is checked, its type, and how a person is told of it."""

_DECIMAL = "x-decimal"
_DECIMAL_LIMITS = ("gt", "ge", "lt", "le", "multiple_of", "max_digits", "decimal_places")
_LIMITS = {
    "minimum": "Must be at least {}",
    "maximum": "Must be at most {}",
    "exclusiveMinimum": "Must be more than {}",
    "exclusiveMaximum": "Must be less than {}",
    "minLength": "Must have at least {} characters",
    "maxLength": "Must have at most {} characters",
    "pattern": "This is not in the form that the workflow expects",
}


class Fault(NamedTuple):
    """What is wrong with a part of the data."""

    path: list[str | int]
    words: str


def schema_of(adapter: Any) -> dict[str, Any]:
    """The JSON Schema of a Pydantic adapter's type."""
    return dict(adapter.json_schema(schema_generator=_WithDecimals))


def faults(schema: Mapping[str, Any], data: object) -> Iterator[Fault]:
    """Each way in which `data` does not fit `schema`."""
    # With a registry of its own, the validator fetches no reference from the network.
    for error in _Validator(schema, registry=Registry()).iter_errors(data):
        cause = _cause(error)
        limit = cause.validator_value
        template = _LIMITS.get(str(cause.validator))
        whole = int(limit) if isinstance(limit, float) and limit.is_integer() else limit
        words = template.format(whole) if template else cause.message[:200]
        yield Fault(list(cause.absolute_path), words)


class _WithDecimals(GenerateJsonSchema):
    """Pydantic describes a decimal as a number or any string, and limits only the number."""

    def decimal_schema(self, schema: CoreSchema) -> dict[str, Any]:
        given = dict(schema)
        limits = {name: str(given[name]) for name in _DECIMAL_LIMITS if given.get(name) is not None}
        limits |= {"allow_inf_nan": "1"} if given.get("allow_inf_nan") else {}
        options = super().decimal_schema(schema)["anyOf"]  # type: ignore[arg-type]
        return {"anyOf": [{**option, _DECIMAL: limits} for option in options]}


def _cause(error: ValidationError) -> ValidationError:
    """Among the alternatives that failed, the fault of one that has the value's own type."""
    typed = [each for each in error.context if each.validator != "type" or each.relative_path]
    return _cause(typed[-1]) if typed else error


def _check_format(_: object, name: str, value: object, __: object) -> Iterator[ValidationError]:
    if isinstance(value, str) and name in FORMATS:
        try:
            pydantic.TypeAdapter(FORMATS[name][0]).validate_json(to_json(value))
        except pydantic.ValidationError:
            yield ValidationError(f"Must be {FORMATS[name][1]}")


def _check_decimal(
    _: object, limits: Mapping[str, str], value: object, schema: Mapping[str, Any]
) -> Iterator[ValidationError]:
    if isinstance(value, str if schema["type"] == "string" else int | float):
        given: dict[str, Any] = {
            name: Decimal(text) if name in _DECIMAL_LIMITS[:5] else int(text)
            for name, text in limits.items()
        }
        try:
            pydantic.TypeAdapter(Annotated[Decimal, pydantic.Field(**given)]).validate_json(
                to_json(value)
            )
        except pydantic.ValidationError as error:
            problem = error.errors()[0]
            said = f"Must {problem['msg'].partition(' should ')[2]}"
            yield ValidationError("Must be a number" if "ctx" not in problem else said)


_Validator = validators.extend(  # type: ignore[no-untyped-call]
    Draft202012Validator, {"format": _check_format, _DECIMAL: _check_decimal}
)
