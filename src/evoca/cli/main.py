"""The root command. It loads a subcommand's module only when that command is asked for."""

import io
import logging
import os
import sys

import click

from evoca import EvocaError, __version__
from evoca.base.text import printable
from evoca.cli.options import LazyGroup, store_options

COMMANDS = {
    "demo": "demo:demo",
    "import": "importing:import_",
    "documents": "documents:documents",
    "remember": "episodes:remember",
    "recall": "episodes:recall",
    "context": "episodes:context",
    "list": "everyday:list_",
    "get": "everyday:get",
    "update": "everyday:update",
    "sessions": "working:sessions",
    "profile": "profile:profile",
    "blocks": "working:blocks",
    "skills": "skills:skills",
    "intents": "intents:intents",
    "facts": "facts:facts",
    "sparql": "graph:sparql",
    "graph": "graph:graph",
    "files": "files:files",
    "runs": "runs:runs",
    "worker": "runs:worker",
    "mcp": "serve:mcp",
    "hook": "hook:hook",
    "status": "status:status",
    "dream": "dream:dream",
    "policy": "control:policy",
    "share": "control:share",
    "timezone": "control:timezone",
    "review": "control:review",
    "explain": "control:explain",
    "history": "control:history",
    "revoke": "control:revoke",
    "forget": "forgetting:forget",
    "forgotten": "forgetting:forgotten",
    "erase": "forgetting:erase",
    "scopes": "store:scopes",
    "waiting": "store:waiting",
    "log": "store:log",
    "verify": "store:verify",
    "rebuild": "store:rebuild",
    "reindex": "episodes:reindex",
    "export": "store:export",
    "restore": "store:restore",
    "serve": "serve:serve",
    "token": "tokens:token",
}
"""Each command, in the order of the help text, with its `module:function` in this package."""


@click.group(cls=LazyGroup, lazy=COMMANDS, context_settings={"help_option_names": ["-h", "--help"]})
@store_options
@click.version_option(__version__, message="evoca %(version)s")
def evoca() -> None:
    """Durable memory for LLM agents. Try `evoca demo`."""


def main() -> None:
    """Run the command. Exit with 0, 1 for a refused or failed request, or 2 for wrong usage."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows gives a pipe its legacy code page, which cannot hold most stored text.
            chosen = stream.isatty() or os.environ.get("PYTHONIOENCODING")
            stream.reconfigure(encoding=None if chosen else "utf-8", errors="backslashreplace")
    logging.getLogger("psycopg").addHandler(logging.NullHandler())
    try:
        evoca(prog_name="evoca")
    except SystemExit as stop:
        # To Claude Code, a hook's status 2 means "block the prompt".
        if stop.code == 2 and {"hook", "install", "uninstall"}.intersection(sys.argv) == {"hook"}:
            sys.exit(1)
        raise
    except Exception as error:
        if os.environ.get("EVOCA_DEBUG"):
            raise
        expected = isinstance(error, EvocaError | OSError)
        message = str(error) if expected else f"{error!r}. Set EVOCA_DEBUG=1 to see where"
        click.echo(f"Error: {printable(message)}", err=True)
        sys.exit(1)
