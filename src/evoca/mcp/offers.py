"""Review over MCP: a form that the client shows to its person, and not to the model.

In a handshake-era connection the server sends the form and waits. In a later one it returns the
form in place of the result, and the client calls again with the answers beside the arguments.
"""

from collections.abc import Mapping
from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from evoca.core.gate.review import Held
from evoca.sessions.offers import Verdict, for_a_person

KEY = "evoca-review"
"""The form's name among a result's input requests."""

_FORMS = types.ClientCapabilities(
    elicitation=types.ElicitationCapability(form=types.FormElicitationCapability())
)


def calls_again(ctx: ServerRequestContext[Any]) -> bool:
    """Whether the client takes a form in place of a result."""
    return ctx.protocol_version in MODERN_PROTOCOL_VERSIONS


def can_ask(ctx: ServerRequestContext[Any]) -> bool:
    """Whether the client shows forms, and this connection can carry one."""
    is_carried = calls_again(ctx) or ctx.session.can_send_request
    return is_carried and ctx.session.check_client_capability(_FORMS)


def form(findings: Mapping[str, Held]) -> types.ElicitRequestFormParams:
    """A choice for each finding, named by its code. None has a default, so none is kept unread."""
    parts = ["The agent has not been shown these held findings. Keep one to put it to use."]
    choices = {}
    for number, (code, held) in enumerate(findings.items(), 1):
        parts += [f"Finding {number}:", for_a_person(held)]
        choices[code] = {
            "type": "string",
            "title": f"Finding {number}",
            "enum": ["later", "keep", "drop"],
        }
    schema = {"type": "object", "properties": choices}
    return types.ElicitRequestFormParams(message="\n\n".join(parts), requested_schema=schema)


def verdicts(response: object) -> dict[str, Verdict]:
    """The verdict on each code. Declining or cancelling gives none, as clients do that unasked."""
    if not isinstance(response, types.ElicitResult) or response.action != "accept":
        return {}
    return {
        code: "keep" if choice == "keep" else "drop"
        for code, choice in (response.content or {}).items()
        if choice in ("keep", "drop")
    }
