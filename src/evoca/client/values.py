"""Arguments in the form that routes take, and results as the library's own classes."""

import dataclasses
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime, timedelta, tzinfo
from functools import cache
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from evoca.base.clock import zone_name
from evoca.base.json_values import jsonable
from evoca.base.limits import check_json, check_metadata, check_text
from evoca.base.trust import Source, Trust, check_source
from evoca.core.metadata import Where
from evoca.kinds.facts import values
from evoca.kinds.facts.values import Literal, Value
from evoca.runs.values import as_json
from evoca.sessions.messages.parse import as_plain

DAY = timedelta(days=1)


def _where(where: Mapping[str, Any]) -> Any:
    Where.of(where)
    listed = {k: list(v) if isinstance(v, set | frozenset) else v for k, v in where.items()}
    return check_json(listed, "where")


def _every(span: object) -> object:
    """Whole days count on the calendar, so they keep their hour when the clocks change."""
    if isinstance(span, timedelta) and not span % DAY:
        return f"{span.days} days"
    return encoded("the recurrence", span)


def _messages(messages: Any) -> Any:
    if isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Iterable):
        return as_plain(messages, "messages")
    return [as_plain(each, f"messages[{n}]: the message") for n, each in enumerate(messages)]


_BY_NAME: dict[str, Callable[[Any], Any]] = {
    "data": lambda data: as_json(data, "the action's data"),
    "editable_by": lambda trust: str(Trust.of(trust)),
    "every": _every,
    "kinds": lambda kinds: encoded("the kinds", [kinds] if isinstance(kinds, str) else kinds),
    "message": lambda message: as_plain(message, "the message"),
    "messages": _messages,
    "metadata": check_metadata,
    "min_trust": lambda trust: str(Trust.of(trust)),
    "more": list,
    "object": values.encode,
    "pin": bool,
    "seen": lambda ids: encoded("the ids seen", [ids] if isinstance(ids, str) else ids),
    "stale_after": lambda span: span / DAY if isinstance(span, timedelta) else span,
    "tool_calls": lambda calls: as_plain(calls, "tool_calls"),
    "where": _where,
}
"""An argument's name means the same in every call."""


def encoded(name: str, value: object, hint: Any = None) -> Any:
    """An argument as JSON types. What JSON would disguise is refused here, and the rest there."""
    if value is not None and name in _BY_NAME:
        value = _BY_NAME[name](value)
    elif hint is str or (hint == str | None and value is not None):
        check_text(value, name)
    elif hint == Source | None or isinstance(value, Source):
        value = jsonable(check_source(value))
    elif isinstance(value, timedelta):
        value = f"{round(value.total_seconds())} seconds"
    elif isinstance(value, tzinfo):
        value = zone_name(datetime.now(value))
    elif isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping):
        value = list(value)
    # Each message was checked alone, at its own depth.
    return value if name == "messages" else check_json(value, name)


_SCALARS: dict[object, Callable[[Any], Any]] = {
    Trust: Trust.of,
    datetime: datetime.fromisoformat,
    timedelta: lambda seconds: timedelta(seconds=seconds),
    Value: lambda value: decoded(value, Literal).native() if isinstance(value, dict) else value,
}
_hints = cache(get_type_hints)


def decoded(value: Any, hint: Any) -> Any:
    """The inverse of `jsonable`, for a type or by a function. Unknown fields are skipped."""
    origin, parts = get_origin(hint), get_args(hint)
    if value is None:
        return None
    if hint in _SCALARS:
        return _SCALARS[hint](value)
    if inspect.isroutine(hint):
        return hint(value)
    if origin in (Union, UnionType):
        return decoded(value, next(part for part in parts if part is not NoneType))
    if origin in (list, Sequence, tuple):
        return (tuple if origin is tuple else list)(decoded(item, parts[0]) for item in value)
    if isinstance(hint, type) and (dataclasses.is_dataclass(hint) or hasattr(hint, "_fields")):
        return hint(**fields_of(value, hint))
    return value


def fields_of(value: Mapping[str, Any], record: type) -> dict[str, Any]:
    """Those of a class's public fields that `value` has, decoded."""
    known = {name: hint for name, hint in _hints(record).items() if name[0] != "_"}
    return {name: decoded(value[name], hint) for name, hint in known.items() if name in value}
