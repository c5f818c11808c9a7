"""`session.tools()`: the schemas for each provider, and one way to call any tool."""

import inspect
import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from evoca.errors import EvocaError, InvalidInput, StorageError
from evoca.gate.access import AgentAccess
from evoca.kinds.answers import answered
from evoca.limits import brief
from evoca.text.quoting import inert
from evoca.tools.reading import Result

if TYPE_CHECKING:
    from evoca.tools.definitions import Tool


class Tools:
    """One session's tools. Add each result to the session unchanged, and it will not taint it."""

    def __init__(self, access: AgentAccess) -> None:
        from evoca.tools.definitions import TOOLS  # Pydantic is slow to import

        self._access = access
        self._tools = TOOLS

    @property
    def names(self) -> list[str]:
        """The name of each tool, for telling these from your own."""
        return list(self._tools)

    def openai(self) -> list[dict[str, Any]]:
        """The `tools` argument of OpenAI's Chat Completions."""
        return [
            {"type": "function", "function": _schema(tool, "parameters")}
            for tool in self._tools.values()
        ]

    def anthropic(self) -> list[dict[str, Any]]:
        """The `tools` argument of Anthropic's Messages."""
        return [_schema(tool, "input_schema") for tool in self._tools.values()]

    def call(self, name: str, arguments: Mapping[str, Any] | str | None = None) -> str:
        """Run a tool on a dict or JSON text, and return text for the model.

        A wrong call returns a message that says how to mend it. Only `StorageError` is raised.
        """
        known = isinstance(name, str) and name in self._tools
        try:
            if not known:
                raise InvalidInput(f"there is no tool {brief(name)}; use {', '.join(self._tools)}")
            result = _parsed(self._tools[name], arguments).run(self._access)
        except StorageError:
            raise
        except EvocaError as error:
            result = Result(f"Error: {inert(str(error))}")
        session, tool = self._access.session, name if known else "unknown"
        write = answered(session, tool, result.text, result.shown, verbatim=result.verbatim)
        self._access.submit_turns([write])
        return result.text

    def __repr__(self) -> str:
        return f"Tools({', '.join(self._tools)})"


def _parsed(tool: "type[Tool]", arguments: object) -> "Tool":
    from pydantic import ValidationError

    fields = tool.model_fields
    usage = ", ".join(
        name if f.is_required() else f"{name} (optional)" for name, f in fields.items()
    )
    try:
        given = json.loads(arguments or "{}") if isinstance(arguments, str) else arguments or {}
    except (ValueError, RecursionError):
        given = None
    if not isinstance(given, Mapping):
        raise InvalidInput(f"the arguments must be one JSON object, with: {usage}")
    try:
        # Models write null for what they mean to leave out.
        return tool.model_validate({k: v for k, v in given.items() if v is not None})
    except ValidationError as error:
        faults = {
            str(e["loc"][0])[:40] if e["loc"] else "arguments": e["msg"] for e in error.errors()
        }
        listed = "; ".join(f"{place}: {fault}" for place, fault in list(faults.items())[:5])
        raise InvalidInput(f"{listed}. {tool.tool} takes: {usage}") from None


def _schema(tool: "type[Tool]", key: str) -> dict[str, Any]:
    schema = tool.model_json_schema()
    parameters = {
        "type": "object",
        "properties": {name: _plain(field) for name, field in schema["properties"].items()},
        "required": schema.get("required", []),
        "additionalProperties": False,
    }
    description = " ".join(inspect.cleandoc(tool.__doc__ or "").split())
    return {"name": tool.tool, "description": description, key: parameters}


def _plain(field: dict[str, Any]) -> dict[str, Any]:
    """A field's schema without its title, or the null that only marks it as optional."""
    kept = {k: v for k, v in field.items() if k not in ("title", "anyOf") and v not in (None, "")}
    choices = [choice for choice in field.get("anyOf", ()) if choice["type"] != "null"]
    return {**(choices[0] if len(choices) == 1 else {"anyOf": choices} if choices else {}), **kept}
