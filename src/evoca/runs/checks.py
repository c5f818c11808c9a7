"""Check the names, durations and typed values that workflows and their callers give."""

from datetime import timedelta
from typing import Any, TypeAlias

from evoca.errors import InvalidInput
from evoca.limits import MAX_NAME, brief, check_content
from evoca.storage.columns import to_json
from evoca.text.credentials import redact

Duration: TypeAlias = float | timedelta

MAX_SECONDS = 100 * 365 * 86_400


def check_label(value: object, what: str) -> str:
    """Return `value` if it is a name that the journal will give back unchanged."""
    name = check_content(value, what, limit=MAX_NAME)
    found: set[str] = set()
    if redact(name, found) != name:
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
