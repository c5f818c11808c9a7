"""The MCP SDK's own client, for tests that do not await."""

import os
import sys
from contextlib import contextmanager
from functools import partial

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp_types import ElicitResult

from evoca.mcp.server import Caller, create_server


class Connection:
    """Has each method of the client, and waits for its result."""

    def __init__(self, portal, client):
        self._portal, self.client = portal, client

    def __getattr__(self, name):
        method = getattr(self.client, name)
        return lambda *args, **named: self._portal.call(partial(method, *args, **named))

    def text(self, tool, arguments, meta=None):
        [content] = self.call_tool(tool, arguments, meta=meta).content
        return content.text

    def resource(self, uri):
        [contents] = self.read_resource(uri).contents
        return contents.text


class Person:
    """An elicitation callback that gives one answer to every field, and keeps the forms."""

    def __init__(self, choice, action="accept"):
        self.choice, self.action, self.forms = choice, action, []

    async def __call__(self, _, form):
        self.forms.append(form)
        content = dict.fromkeys(form.requested_schema["properties"], self.choice)
        return ElicitResult(action=self.action, content=content)


@contextmanager
def connect(server, **options):
    client = Client(server, read_timeout_seconds=120, **options)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client):
        yield Connection(portal, client)


def in_process(session, **limits):
    return connect(create_server(Caller(session, **limits)))


def on_stdio(*arguments, **options):
    command = StdioServerParameters(
        command=sys.executable,
        args=["-m", "evoca", "mcp", *map(str, arguments)],
        env={name: value for name, value in os.environ.items() if not name.startswith("EVOCA_")},
    )
    return connect(command, **options)
