"""A form for the JSON Schema of an action's data, and that data from the filled form."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

from evoca.runs.schemas import FORMATS, faults

Schema: TypeAlias = Mapping[str, Any]
Control: TypeAlias = Literal["text", "date", "integer", "number", "choice", "json"]

_DEEPEST_REFERENCE = 8


@dataclass(frozen=True, slots=True)
class Field:
    """One control. What no simpler control can hold, such as a list, is written as JSON."""

    name: str
    key: str | None
    """The property that it fills, or `None` if it is the whole of the data."""

    label: str
    hint: str
    control: Control
    required: bool
    nullable: bool
    choices: Sequence[Any] = ()
    """A choice's value is its place among these."""

    value: str = ""
    error: str | None = None


@dataclass(frozen=True, slots=True)
class Form:
    """An action's fields and, once it is filled in, its data or what is wrong with that."""

    fields: list[Field] = field(default_factory=list)
    data: Any = None
    error: str | None = None
    """A fault that belongs to no one field."""

    @property
    def faulty(self) -> bool:
        return bool(self.error or any(each.error for each in self.fields))


def blank(schema: Schema | None, data: Any = None) -> Form:
    """The form for `schema`, holding `data` or its defaults. With no schema it has no fields."""
    if schema is None:
        return Form()
    whole = _resolved(schema, schema)
    if "properties" not in whole:
        return Form([_field("field-0", None, whole, schema, data, required=True)])
    required, given = whole.get("required", ()), data or {}
    fields = [
        _field(f"field-{place}", key, part, schema, given.get(key), required=key in required)
        for place, (key, part) in enumerate(whole["properties"].items())
    ]
    return Form(fields)


def filled(schema: Schema | None, given: Mapping[str, str]) -> Form:
    """The form as it was sent, with each error beside its field."""
    if schema is None:
        return Form()
    fields = [replace(f, value=given.get(f.name, "")) for f in blank(schema).fields]
    values: dict[str | None, Any] = {}
    errors: dict[str | None, str] = {}
    for each in fields:
        if each.value.strip():
            try:
                values[each.key] = _value(each)
            except ValueError as error:
                errors[each.key] = str(error)
        elif each.nullable:
            values[each.key] = None
        elif each.required:
            errors[each.key] = "This is required."
    whole = any(each.key is None for each in fields)
    data = values.get(None) if whole else values
    for path, words in faults(schema, data):
        key = None if whole or not path else str(path.pop(0))
        sentence = f"At {'.'.join(map(str, path))}: {words}." if path else f"{words}."
        if whole or key is not None or not errors:
            errors.setdefault(key, sentence)
    fields = [replace(each, error=errors.pop(each.key, None)) for each in fields]
    return Form(fields, data, errors.get(None))


def _field(
    name: str, key: str | None, part: object, root: Schema, given: Any, *, required: bool
) -> Field:
    own = _resolved(part, root)
    options = [_resolved(option, root) for option in own.get("anyOf", [own])]
    real = [option for option in options if option.get("type") != "null"]
    control, choices = _control(real)
    default = own.get("default") if given is None else given
    if default is None:
        value = ""
    elif control == "choice":
        value = str(choices.index(default)) if default in choices else ""
    else:
        as_is = control != "json" and isinstance(default, str)
        value = default if as_is else json.dumps(default, ensure_ascii=False)
    # A referenced type's title names the type, and not this field.
    title = part.get("title") if isinstance(part, Mapping) else None
    label = str(title or (key or "value").replace("_", " ").capitalize())
    nullable = len(real) < len(options)
    example = FORMATS.get(real[0].get("format", "")) if control == "text" else None
    hint = str(own.get("description", f"Give {example[1]}." if example else ""))
    return Field(
        name, key, label, hint, control, required and not nullable, nullable, choices, value
    )


def _control(options: Sequence[Schema]) -> tuple[Control, list[Any]]:
    types = {str(option.get("type")) for option in options}
    if len(options) != 1:
        # A decimal is a number or a string. Sent as a string, it keeps every digit.
        return "text" if types == {"number", "string"} else "json", []
    [option] = options
    if "enum" in option or "const" in option or types == {"boolean"}:
        return "choice", option.get("enum") or (
            [option["const"]] if "const" in option else [True, False]
        )
    if types == {"string"}:
        return "date" if option.get("format") == "date" else "text", []
    return "integer" if types == {"integer"} else "number" if types == {"number"} else "json", []


def _resolved(part: object, root: Schema) -> Schema:
    schema = dict(part) if isinstance(part, Mapping) else {}
    for _ in range(_DEEPEST_REFERENCE):
        if "$ref" in schema:
            name = str(schema.pop("$ref")).removeprefix("#/$defs/")
            schema = {**root.get("$defs", {}).get(name, {}), **schema}
    return schema


def _value(each: Field) -> object:
    """What was typed, as JSON. Raises `ValueError` with a sentence for whoever typed it."""
    text = each.value
    try:
        if each.control == "choice":
            return {str(place): choice for place, choice in enumerate(each.choices)}[text]
        if each.control == "integer":
            return int(text)
        if each.control == "number":
            return _finite(text)
        if each.control == "json":
            return json.loads(text, parse_float=_finite, parse_constant=_finite)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"This is not JSON: {error.msg.lower()}, at line {error.lineno}."
        ) from None
    except (KeyError, ValueError, RecursionError):
        wanted = {"choice": "one of those listed", "integer": "a whole number", "json": "JSON"}
        raise ValueError(f"Must be {wanted.get(each.control, 'a number')}.") from None
    return text


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number
