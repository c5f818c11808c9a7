"""A Python value as plain JSON, with a note of its types beside it, and back again.

Nothing is pickled, and reading a value imports none of the caller's modules: a class is looked
for among those that the process has already loaded. Evoca's own classes go by their name alone,
so that a module can move without stranding a run.

If a class was renamed, the step's return annotation is used. A step's first call returns the value
rebuilt from its stored form, as a replay does, so a time keeps its offset and not its zone's name.
"""

import dataclasses
import sys
import typing
from collections.abc import Callable, Iterator, Mapping
from datetime import date, datetime, time, timedelta
from enum import Enum
from functools import cache, reduce
from typing import Any, TypeAlias

from evoca.base.credentials import Reach, redact
from evoca.base.errors import InvalidInput
from evoca.base.limits import MAX_NAME, MAX_NESTING, brief, check_content, check_json
from evoca.core.storage.database import to_json

Duration: TypeAlias = float | timedelta

MAX_SECONDS = 100 * 365 * 86_400


Shape: TypeAlias = list[Any] | None
"""`None` for plain JSON; else a tag, and what that tag needs to rebuild the value."""

Classes: TypeAlias = dict[str, type]

PACKAGE = "evoca"

_COLLECTIONS: dict[str, type] = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}


class UnknownClass(InvalidInput):
    """A stored value names a class that this process does not have."""


def check_label(value: object, what: str) -> str:
    """Return `value` if it is a name that the journal will give back unchanged."""
    name = check_content(value, what, limit=MAX_NAME)
    found: set[str] = set()
    if redact(name, found, Reach.FORMATS) != name:
        raise InvalidInput(f"{what} looks like a credential ({min(found)}); choose another")
    return name


def check_seconds(value: object, what: str, *, least: float = 0) -> float:
    """A number of seconds, or a `timedelta`, as seconds."""
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    if isinstance(seconds, bool) or not isinstance(seconds, int | float):
        raise InvalidInput(f"{what} must be seconds or a timedelta, not {brief(value)}")
    if not least <= seconds <= MAX_SECONDS:
        raise InvalidInput(f"{what} must be from {least} seconds to 100 years, not {brief(value)}")
    return float(seconds)


def adapter_for(type: Any, what: str) -> Any:
    """Pydantic's validator for `type`. Raises `InvalidInput` if it has none."""
    from pydantic import PydanticUserError, TypeAdapter

    try:
        adapter: Any = TypeAdapter(type)
        adapter.json_schema()
    except (PydanticUserError, TypeError, AttributeError, SyntaxError):
        raise InvalidInput(
            f"{what} must be a Pydantic model, or another type with a JSON Schema, "
            f"not {brief(type)}"
        ) from None
    return adapter


def validated(adapter: Any, stored: object, what: str) -> Any:
    """The JSON value `stored`, as the adapter's type. Raises `InvalidInput`, naming each field."""
    from pydantic import ValidationError

    try:
        return adapter.validate_json(to_json(stored))
    except ValidationError as error:
        problems = [
            ": ".join(filter(None, (".".join(map(str, problem["loc"])), problem["msg"])))
            for problem in error.errors()[:5]
        ]
        raise InvalidInput(f"{what} is not valid: {'; '.join(problems)}") from None


def encode(value: Any, what: str, classes: Classes, depth: int = 0) -> tuple[Any, Shape]:
    """`value` as JSON, and its shape. The classes in it go into `classes`.

    Raises `InvalidInput` if it holds anything that could not be rebuilt.
    """
    kind = type(value)
    if depth > MAX_NESTING:
        raise InvalidInput(f"{what} is nested more than {MAX_NESTING} levels deep")
    if _is_rebuildable(kind):
        name = f"{PACKAGE if _is_ours(kind.__module__) else kind.__module__}:{kind.__qualname__}"
        classes[name] = kind
        plain, shape = encode(_contents(value, what), what, classes, depth + 1)
        return plain, ["class", name, shape]
    if value is None or isinstance(value, str | int | float):
        return check_json(value, what), None
    if isinstance(value, Mapping):
        if not all(type(key) is str for key in value):
            plain, shape = encode([list(pair) for pair in value.items()], what, classes, depth)
            return plain, ["pairs", shape]
        fields = {key: encode(item, what, classes, depth + 1) for key, item in value.items()}
        shapes = {key: shape for key, (_, shape) in fields.items() if shape}
        return {key: pair[0] for key, pair in fields.items()}, ["dict", shapes] if shapes else None
    for tag, collection in _COLLECTIONS.items():
        if isinstance(value, collection):
            items = [encode(item, what, classes, depth + 1) for item in typing.cast(Any, value)]
            each = [shape for _, shape in items] if any(shape for _, shape in items) else []
            return [item for item, _ in items], [tag, each] if each or tag != "list" else None
    for tag, (scalar, write, _) in _scalars().items():
        if isinstance(value, scalar):
            return write(value), [tag]
    raise InvalidInput(
        f"{what} holds a {kind.__name__}, which cannot be stored; use JSON types, a dataclass or "
        "a Pydantic model"
    )


def as_json(value: object, what: str) -> Any:
    """`value` as JSON that needs no shape, spelt as Pydantic would read it back."""
    plain, shape = encode(value, what, {})
    if shape is None:
        return plain
    from pydantic_core import to_jsonable_python

    try:
        return to_jsonable_python(value, round_trip=True)
    except (ValueError, TypeError) as error:
        raise InvalidInput(f"{what} cannot be stored as JSON: {error}") from None


def decode(plain: Any, shape: Shape, classes: Classes) -> Any:
    """The inverse of `encode`. A class in `classes` is preferred to any other of its name."""
    if shape is None:
        return plain
    tag, *details = shape
    if tag == "class":
        return _rebuild(_find(details[0], classes), decode(plain, details[1], classes))
    if tag == "pairs":
        return dict(decode(plain, details[0], classes))
    if tag == "dict":
        return {key: decode(item, details[0].get(key), classes) for key, item in plain.items()}
    if tag in _COLLECTIONS:
        pairs = zip(plain, details[0] or [None] * len(plain), strict=True)
        return _COLLECTIONS[tag](decode(item, each, classes) for item, each in pairs)
    return _scalars()[tag][2](plain)


def restore(plain: Any, shape: Shape, function: Callable[..., object]) -> Any:
    """A result of `function` from an earlier process. Its annotation finds a renamed class."""
    if shape is None:
        return plain
    try:
        annotation = typing.get_type_hints(function).get("return")
    except (NameError, TypeError, AttributeError):
        annotation = None
    try:
        return decode(plain, shape, {kind.__qualname__: kind for kind in _classes_in(annotation)})
    except UnknownClass:
        if annotation in (None, Any):
            raise
        return validated(adapter_for(annotation, "its return annotation"), plain, "its result")


@cache
def _scalars() -> dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]]:
    """By tag, each other type that can be stored, with how to write it and how to read it."""
    from decimal import Decimal
    from pathlib import Path, PurePath
    from uuid import UUID

    return {
        "datetime": (datetime, datetime.isoformat, datetime.fromisoformat),
        "date": (date, date.isoformat, date.fromisoformat),
        "time": (time, time.isoformat, time.fromisoformat),
        "timedelta": (timedelta, timedelta.total_seconds, lambda span: timedelta(seconds=span)),
        "decimal": (Decimal, str, Decimal),
        "uuid": (UUID, str, UUID),
        "bytes": (bytes, bytes.hex, bytes.fromhex),
        "path": (PurePath, str, Path),
    }


def _is_model(kind: type) -> bool:
    return "pydantic" in sys.modules and issubclass(kind, sys.modules["pydantic"].BaseModel)


def _is_rebuildable(kind: type) -> bool:
    if kind.__module__ == "builtins":
        return False
    named = issubclass(kind, tuple) and hasattr(kind, "_fields")
    return named or issubclass(kind, Enum) or dataclasses.is_dataclass(kind) or _is_model(kind)


def _contents(value: Any, what: str) -> object:
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, tuple):
        return typing.cast(Any, value)._asdict()
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    try:
        return value.model_dump(mode="json", by_alias=True, round_trip=True, warnings=False)
    except ValueError as error:
        raise InvalidInput(f"{what} cannot be stored: {error}") from None


def _rebuild(kind: Any, contents: Any) -> object:
    if _is_model(kind):
        from pydantic import TypeAdapter

        return validated(TypeAdapter(kind), contents, f"its {kind.__name__}")
    try:
        if issubclass(kind, Enum):
            return kind(contents)
        fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
        late = {field.name for field in fields if not field.init} & contents.keys()
        value = kind(**{name: item for name, item in contents.items() if name not in late})
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"its {kind.__name__} cannot be rebuilt: {error}") from None
    for name in late:
        object.__setattr__(value, name, contents[name])
    return value


def _classes_in(annotation: object) -> Iterator[type]:
    if isinstance(annotation, type):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _classes_in(argument)


def _find(name: str, classes: Classes) -> type:
    """The loaded class that a journal calls `name`. Raises `UnknownClass`."""
    module, _, path = name.partition(":")
    if _is_ours(module):
        return _find_ours(path)
    found: object = classes.get(name) or classes.get(path)
    if found is None:
        holder: object = sys.modules.get(module)
        found = reduce(lambda outer, part: getattr(outer, part, None), path.split("."), holder)
    if not (isinstance(found, type) and _is_rebuildable(found)):
        # It is local to a function or has moved, or its module was run as `__main__`.
        alike = [k for k in _loaded_classes() if k.__qualname__ == path and _is_rebuildable(k)]
        in_module = [kind for kind in alike if kind.__module__ == module]
        if not in_module and len(alike) != 1:
            raise UnknownClass(f"its class {name} is not loaded; annotate what the step returns")
        found = (in_module or alike)[-1]
    classes[name] = found
    return found


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] == PACKAGE


@cache
def _find_ours(name: str) -> type:
    """Evoca's class of this name, whichever module a journal says that it was in."""
    public = getattr(sys.modules[PACKAGE], name, None)
    # Some parts of results, such as a trigger's `Recurrence`, have no public name.
    for kind in [public] if isinstance(public, type) else _loaded_classes():
        if kind.__qualname__ == name and _is_ours(kind.__module__) and _is_rebuildable(kind):
            return kind
    raise UnknownClass(f"Evoca's class {name} is not loaded; import it, or upgrade Evoca")


def _loaded_classes() -> list[type]:
    found: list[type] = [object]
    seen = set()
    for kind in found:
        children: list[type] = type.__subclasses__(kind)
        for child in children:
            if id(child) not in seen:
                seen.add(id(child))
                found.append(child)
    return found
