"""Everything that a program may rely on: names, arguments, commands, flags and routes.

`python -m tests.released.surface` adds what is new to surface.txt, and rewrites the two reference
pages. It never removes a line.
"""

import dataclasses
import inspect
from importlib import import_module
from pathlib import Path

import click

import evoca
from evoca.cli.main import evoca as root_command
from tests.server.serving import document

RECORD = Path(__file__).with_name("surface.txt")
ADAPTERS = ["anthropic", "langgraph", "openai_agents", "pydantic_ai"]
MODULES = [
    "evoca",
    *(f"evoca.{name}" for name in ("testing", "server", "mcp.server", "aio")),
    *(f"evoca.integrations.{name}" for name in ADAPTERS),
]
MADE_BY_USERS = {"Memory", "AsyncMemory", "Policy", "Rule", "Source", "Literal", "Reply"}
MADE_BY_USERS |= {
    "Client",
    "AsyncClient",
    "testing.ScriptedModel",
    "server.Tokens",
    "mcp.server.Caller",
}


def objects():
    """Each public class or function by its name, then the class behind each `scope.NAME`."""
    for name in MODULES:
        module = import_module(name)
        for each in module.__all__:
            value = getattr(module, each)
            if name == "evoca" or each not in evoca.__all__:
                yield f"{name}.{each}".removeprefix("evoca."), getattr(value, "__origin__", value)
    with evoca.Memory(":memory:") as memory:
        for name, part in vars(memory.scope("any")).items():
            if not name.startswith("_") and not isinstance(part, str):
                yield f"scope.{name}", type(part)


def members(cls):
    """The methods and properties that Evoca gives a class, less a framework's own hooks."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith("evoca")]
    names = dict.fromkeys(name for base in ours for name in vars(base) if name[0] != "_")
    theirs = {name for base in cls.__mro__ if base not in ours for name in vars(base)}
    found = {name: inspect.getattr_static(cls, name) for name in names if name not in theirs}
    return {
        name: value if isinstance(value, property) else getattr(cls, name)
        for name, value in found.items()
        if isinstance(value, property | classmethod) or inspect.isfunction(value)
        if not (value.__doc__ or "").startswith("Internal:")
    }


def _frameworks_own(cls):
    """The fields that a class inherits from outside Evoca, which are not ours to keep."""
    theirs = [base for base in getattr(cls, "__mro__", ()) if base.__module__[:5] != "evoca"]
    return {name for base in theirs for name in getattr(base, "__dataclass_fields__", ())}


def fields(cls):
    if dataclasses.is_dataclass(cls):
        names = (field.name for field in dataclasses.fields(cls))
        return [name for name in names if name[0] != "_" and name not in _frameworks_own(cls)]
    return list(getattr(cls, "__members__", ()))


def parameters(function):
    hidden = {"self", *_frameworks_own(function)}
    return [p for p in inspect.signature(function).parameters.values() if p.name not in hidden]


def is_made_by_users(name):
    """Results are only read, so their constructors are private."""
    return name in MADE_BY_USERS or name.startswith("integrations.")


def commands(command=root_command, path="evoca"):
    yield path, command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), f"{path} {name}")


def _call(name, function):
    """A line for each way to pass each argument. `?` marks one that may be left out."""
    yield name
    for place, p in enumerate(parameters(function)):
        if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD):
            yield f"{name}({place}: {p.name})"
        if p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD):
            yield f"{name}({'*' if p.kind == p.VAR_POSITIONAL else '**'})"
        elif p.kind == p.KEYWORD_ONLY:
            yield f"{name}({p.name}=)"
        if p.default is not p.empty:
            yield f"{name}({p.name}?)"


def current():
    lines = []
    for name, value in objects():
        if not inspect.isclass(value):
            lines += _call(name, value)
            continue
        lines += _call(name, value) if is_made_by_users(name) else [name]
        lines += [f"{name}.{field}" for field in fields(value)]
        for member, function in members(value).items():
            path = f"{name}.{member}"
            lines += [path] if isinstance(function, property) else _call(path, function)
    for path, command in commands():
        lines.append(path)
        for parameter in command.params:
            flags = (*parameter.opts, *parameter.secondary_opts)
            lines += [f"{path} {flag if flag[0] == '-' else flag.upper()}" for flag in flags]
    with evoca.Memory(":memory:") as memory:
        for tool in memory.scope("any").session().tools().anthropic():
            name = f"tool {tool['name']}"
            lines += [name, *(f"{name} {each}" for each in tool["input_schema"]["properties"])]
    return {*lines, *routes()}


def routes():
    """Each route, with its parameters and the fields of its body and of its answer."""
    api = document()

    def fields_in(part):
        schema = part.get("content", {}).get("application/json", {}).get("schema", {})
        found = [each.get("$ref", "").rpartition("/")[2] for each in schema.get("anyOf", [schema])]
        schemas = api["components"]["schemas"]
        return [field for name in found if name for field in schemas[name].get("properties", ())]

    for path, methods in api["paths"].items():
        for method, operation in methods.items():
            route = f"{method.upper()} {path}"
            given = [p["name"] for p in operation.get("parameters", ()) if p["in"] == "query"]
            yield from (route, f"{route} is {operation['operationId']}")
            yield from (f"{route} ?{name}" for name in given)
            yield from (f"{route} <{name}" for name in fields_in(operation.get("requestBody", {})))
            yield from (f"{route} >{n}" for n in fields_in(operation["responses"].get("200", {})))


def recorded():
    return set(RECORD.read_text("utf-8").splitlines())


if __name__ == "__main__":
    from tests.released.reference import PAGES

    RECORD.write_text("".join(f"{line}\n" for line in sorted(recorded() | current())), "utf-8")
    for page, write in PAGES.items():
        page.write_text(write(), "utf-8")
