"""LangGraph's filters on values, and its conditions on namespaces."""

import operator
from collections.abc import Mapping
from typing import Any

from langgraph.store.base import MatchCondition

from evoca.errors import InvalidInput
from evoca.limits import brief

_EQUALITIES = {"$eq": operator.eq, "$ne": operator.ne}
_ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


def passes(value: Mapping[str, Any], filter: Mapping[str, Any]) -> bool:
    """Whether each field that the filter names matches. Raises `InvalidInput` for an operator."""
    return all(_matches(value.get(name), wanted) for name, wanted in filter.items())


def meets(namespace: tuple[str, ...], condition: MatchCondition) -> bool:
    """Whether a namespace begins or ends with the condition's labels, where `*` is any one."""
    if condition.match_type not in ("prefix", "suffix"):
        raise InvalidInput(f"match_type is 'prefix' or 'suffix', not {brief(condition.match_type)}")
    spare = len(namespace) - len(condition.path)
    labels = namespace if condition.match_type == "prefix" else namespace[spare:]
    pairs = zip(labels, condition.path, strict=False)
    return spare >= 0 and all(wanted in ("*", label) for label, wanted in pairs)


def _matches(value: Any, wanted: Any) -> bool:
    if isinstance(wanted, list):
        alike = isinstance(value, list) and len(value) == len(wanted)
        return alike and all(map(_matches, value, wanted))
    if not isinstance(wanted, dict):
        return bool(value == wanted)
    if any(name.startswith("$") for name in wanted):
        return all(_compares(value, name, bound) for name, bound in wanted.items())
    return isinstance(value, dict) and passes(value, wanted)


def _compares(value: Any, name: str, bound: Any) -> bool:
    if name in _EQUALITIES:
        return bool(_EQUALITIES[name](value, bound))
    if name not in _ORDERINGS:
        known = ", ".join([*_EQUALITIES, *_ORDERINGS])
        raise InvalidInput(f"a filter's operators are {known}; {brief(name)} is not one")
    try:
        return bool(_ORDERINGS[name](float(value), float(bound)))
    except (TypeError, ValueError, OverflowError):  # ISO dates are ordered as text
        both_text = isinstance(value, str) and isinstance(bound, str)
        return both_text and bool(_ORDERINGS[name](value, bound))
