"""Describe a result's JSON to OpenAPI, from the library's own types, so the two cannot drift."""

import dataclasses
from collections.abc import Mapping, Sequence
from datetime import timedelta
from decimal import Decimal
from functools import cache, reduce
from operator import or_
from types import UnionType
from typing import Any, ForwardRef, Literal, Union, get_args, get_origin, get_type_hints

from pydantic import create_model

from evoca.trust import Trust

TrustName = Literal["untrusted", "agent", "user", "operator"]

_PLAIN: dict[object, Any] = {Trust: TrustName, timedelta: float, Decimal: str}


def described(hint: Any, within: Any = None) -> Any:
    """The type of what `jsonable` makes of a `hint`."""
    origin, parts = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return reduce(or_, (described(part, within) for part in parts))
    if origin in (list, tuple, Sequence):
        return list.__class_getitem__(described(parts[0], within))
    if origin in (dict, Mapping):
        return dict.__class_getitem__((str, described(parts[1], within)))
    if within is not None and hint is within:  # a tree
        return ForwardRef(hint.__name__)
    if dataclasses.is_dataclass(origin or hint) or hasattr(hint, "_fields"):
        return _model(hint)
    return _PLAIN.get(hint, hint)


@cache
def _model(hint: Any) -> Any:
    record, given = get_origin(hint) or hint, get_args(hint)
    variables = dict(zip(getattr(record, "__parameters__", ()), given, strict=True))
    fields: dict[str, Any] = {
        name: (described(_filled(field, variables), record), ...)
        for name, field in get_type_hints(record).items()
        if not name.startswith("_")
    }
    name = "".join(part.__name__.title() if part is str else part.__name__ for part in given)
    return create_model(name + record.__name__, __doc__=record.__doc__, **fields)


def _filled(hint: Any, variables: Mapping[object, object]) -> Any:
    wanted = getattr(hint, "__parameters__", ()) if variables else ()
    return hint[tuple(variables[each] for each in wanted)] if wanted else hint
