"""`session.tools()`: the schemas for each provider, and one way to call any tool."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar

from evoca.api.tools.results import ToolResult
from evoca.base.errors import EvocaError, InvalidInput, StorageError
from evoca.base.limits import brief
from evoca.base.text import inert
from evoca.core.gate.access import AgentAccess
from evoca.kinds.bookkeeping import answer_write

if TYPE_CHECKING:
    from pydantic import BaseModel

    from evoca.api.tools.definitions import Tool

Provider: TypeAlias = Literal["openai", "anthropic"]
T = TypeVar("T", bound="Tool")

ERROR = "Error: "
"""How the result of a wrong call begins."""

_IN_WORDS = {"minimum": "At least", "maximum": "At most", "default": "Default"}


class Tools:
    """One session's tools. Add each result to the session unchanged, and it will not taint it."""

    def __init__(self, access: AgentAccess) -> None:
        from evoca.api.tools.definitions import TOOLS  # Pydantic is slow to import

        self._access = access
        self._tools = TOOLS

    @property
    def names(self) -> list[str]:
        """The name of each tool, for telling these from your own."""
        return list(self._tools)

    def openai(self, *, strict: bool = False) -> list[dict[str, Any]]:
        """The `tools` argument of OpenAI's Chat Completions. `strict` turns on strict mode."""
        return [{"type": "function", "function": each} for each in self._schemas(strict, "openai")]

    def responses(self, *, strict: bool = True) -> list[dict[str, Any]]:
        """The `tools` argument of OpenAI's Responses, where strict mode is the rule."""
        schemas = self._schemas(strict, "openai")
        return [{"type": "function", **each, "strict": strict} for each in schemas]

    def anthropic(self, *, strict: bool = False) -> list[dict[str, Any]]:
        """The `tools` argument of Anthropic's Messages. `strict` turns on strict mode."""
        return self._schemas(strict, "anthropic")

    def call(self, name: str, arguments: Mapping[str, Any] | str | None = None) -> str:
        """Run a tool on a dict or JSON text, and return text for the model.

        A wrong call returns a message that says how to mend it. Only `StorageError` is raised.
        """
        known = isinstance(name, str) and name in self._tools
        try:
            if not known:
                raise InvalidInput(f"there is no tool {brief(name)}; use {', '.join(self._tools)}")
            result = parse_call(self._tools[name], arguments).run(self._access)
        except StorageError:
            raise
        except EvocaError as error:
            result = ToolResult(f"{ERROR}{inert(str(error))}")
        session, tool = self._access.session, name if known else "unknown"
        write = answer_write(session, tool, result.text, result.shown, verbatim=result.verbatim)
        self._access.submit_turns([write])
        return result.text

    def _schemas(self, strict: bool, provider: Provider) -> list[dict[str, Any]]:
        flag = {"strict": True} if strict else {}
        return [_schema(name, tool, provider) | flag for name, tool in self._tools.items()]

    def __repr__(self) -> str:
        return f"Tools({', '.join(self._tools)})"


def parse_call(tool: type[T], arguments: object) -> T:
    """The call that `arguments` make. Raises `InvalidInput`, saying what the tool takes."""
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


def _schema(name: str, arguments: "type[BaseModel]", provider: Provider) -> dict[str, Any]:
    """A tool's name, description and arguments, within the rules of the provider's strict mode.

    OpenAI requires every argument, so an optional one may be null. Anthropic lets it be left out.
    """
    schema = arguments.model_json_schema()
    fields, needed = schema["properties"], schema.get("required", [])
    all_required = provider == "openai"
    parameters = {
        "type": "object",
        "properties": {
            key: _argument(field, nullable=all_required and key not in needed)
            for key, field in fields.items()
        },
        "required": list(fields) if all_required else needed,
        "additionalProperties": False,
    }
    return {
        "name": name,
        "description": " ".join((arguments.__doc__ or "").split()),
        "parameters" if provider == "openai" else "input_schema": parameters,
    }


def _argument(field: dict[str, Any], *, nullable: bool) -> dict[str, Any]:
    """A field's types and its description. Strict mode has no keyword for a bound or a default."""
    types = [each for each in field.get("anyOf", [field]) if each["type"] != "null"]
    choices = [{key: each[key] for key in ("type", "items") if key in each} for each in types]
    choices += [{"type": "null"}] * nullable
    notes = [field["description"]] if "description" in field else []
    notes += [f"{say} {field[k]}" for k, say in _IN_WORDS.items() if field.get(k) not in (None, "")]
    described = {"description": ". ".join(notes)} if notes else {}
    return (choices[0] if len(choices) == 1 else {"anyOf": choices}) | described
