"""The manual's two reference pages, written from the code's docstrings and help texts."""

import inspect
from pathlib import Path

import click

from tests.released import surface

DOCS = Path(__file__).parents[2] / "docs"
COMMON = ("--db", "--scope", "--embedder", "--timezone", "--help")

API = """# API reference

Import these names from `evoca`, unless a heading gives another module. They, their arguments, the
[commands](commands.md) and the [routes](server.md) keep working in every later release. Any other
name is private, as is the constructor of a result, and a member whose docstring says "Internal".

A time is a `datetime`, a `date` or an ISO string, and in the scope's zone, or UTC, if it has none.
Results are frozen,
and carry aware datetimes. A `Session` also has the `facts`, `graph`, `intents`, `skills`,
`blocks` and `files` of a scope. `help()` on any name says more, and what it raises.
[The async API](async.md) has the same names.
"""

COMMANDS = """# Command reference

[Command line](cli.md) has the options that all commands share. `--help` explains each flag.

| Command | Options | Does |
|---|---|---|
"""


def _summary(value):
    first = (inspect.getdoc(value) or "").partition("\n\n")[0]
    return " ".join(first.split()).replace("|", "\\|")


def _signature(function):
    shown = [p.replace(annotation=p.empty) for p in surface.parameters(function)]
    return str(inspect.Signature(shown)).replace("datetime.", "")


def _section(name, cls):
    lines = [f"\n### {name}\n"]
    if surface.is_made_by_users(name):
        lines.append(f"`{name.rpartition('.')[2]}{_signature(cls)}`\n")
    lines.append(_summary(cls))
    if fields := surface.fields(cls):
        lines.append(f"\nHas {', '.join(f'`{field}`' for field in fields)}.")
    if members := surface.members(cls):
        lines += ["", "| Member | |", "|---|---|"]
    for member, value in members.items():
        call = "" if isinstance(value, property) else _signature(value)
        lines.append(f"| `{member}{call}` | {_summary(value)} |")
    return "\n".join(lines) + "\n"


def api():
    first = ["Memory", "Scope", "Session"]
    found = dict(surface.objects())
    names = [*first, *(name for name in found if name.startswith("scope."))]
    parts = {title: [] for title in ("Stores, scopes and sessions", "Other classes")}
    tables = {title: [] for title in ("Functions", "Results", "Errors")}
    for name in dict.fromkeys([*names, *found]):
        value = found[name]
        if name.startswith("aio."):
            continue  # they have the members of the classes that they wrap
        if not inspect.isclass(value):
            tables["Functions"].append(f"| `{name}{_signature(value)}` | {_summary(value)} |\n")
        elif issubclass(value, Exception):
            tables["Errors"].append(f"| `{name}` | {_summary(value)} |\n")
        elif surface.members(value) or surface.is_made_by_users(name):
            title = "Stores, scopes and sessions" if name in names else "Other classes"
            parts[title].append(_section(name, value))
        else:
            fields = ", ".join(f"`{field}`" for field in surface.fields(value))
            tables["Results"].append(f"| `{name}` | {_summary(value)} {fields} |\n")
    for title, rows in tables.items():
        parts[title] = ["\n| Name | |\n|---|---|\n", *rows]
    return API + "".join(f"\n## {title}\n{''.join(texts)}" for title, texts in parts.items())


def commands():
    rows = []
    for path, command in list(surface.commands())[1:]:
        arguments = [p.human_readable_name for p in command.params if isinstance(p, click.Argument)]
        flags = [max(p.opts, key=len) for p in command.params if isinstance(p, click.Option)]
        options = " ".join(f"`{flag}`" for flag in flags if flag not in COMMON)
        usage = " ".join([path, *arguments]).replace("|", "\\|")
        rows.append(f"| `{usage}` | {options} | {command.get_short_help_str(200)} |\n")
    return COMMANDS + "".join(rows)


PAGES = {DOCS / "api.md": api, DOCS / "commands.md": commands}
