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

RECORD = Path(__file__).with_name("surface.txt")
MODULES = ["evoca", "evoca.testing"]


def objects():
    """Each public class or function by its name, then the class behind each `scope.NAME`."""
    for name in MODULES:
        module = import_module(name)
        for each in module.__all__:
            value = getattr(module, each)
            yield f"{name}.{each}".removeprefix("evoca."), getattr(value, "__origin__", value)
    with evoca.Memory(":memory:") as memory:
        for name, part in vars(memory.scope("any")).items():
            if not name.startswith("_") and not isinstance(part, str):
                yield f"scope.{name}", type(part)


def members(cls):
    """The public methods and properties that Evoca gives a class."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith("evoca")]
    names = dict.fromkeys(name for base in ours for name in vars(base) if name[0] != "_")
    found = {name: inspect.getattr_static(cls, name) for name in names}
    return {
        name: value if isinstance(value, property) else getattr(cls, name)
        for name, value in found.items()
        if isinstance(value, property | classmethod) or inspect.isfunction(value)
    }


def fields(cls):
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls) if field.name[0] != "_"]
    return list(getattr(cls, "__members__", ()))


def parameters(function):
    return [p for p in inspect.signature(function).parameters.values() if p.name != "self"]


def is_made_by_users(name, cls):
    """Results are only read, so their constructors are private."""
    return name in ("Memory", "Policy", "Rule", "Source", "Literal", "Reply") or (
        "." in name and not name.startswith("scope.") and "__init__" in vars(cls)
    )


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
        lines += _call(name, value) if is_made_by_users(name, value) else [name]
        lines += [f"{name}.{field}" for field in fields(value)]
        for member, function in members(value).items():
            path = f"{name}.{member}"
            lines += [path] if isinstance(function, property) else _call(path, function)
    for path, command in commands():
        lines.append(path)
        for parameter in command.params:
            flags = (*parameter.opts, *parameter.secondary_opts)
            lines += [f"{path} {flag if flag[0] == '-' else flag.upper()}" for flag in flags]
    return set(lines)


def recorded():
    return set(RECORD.read_text("utf-8").splitlines())


if __name__ == "__main__":
    from tests.released.reference import PAGES

    RECORD.write_text("".join(f"{line}\n" for line in sorted(recorded() | current())), "utf-8")
    for page, write in PAGES.items():
        page.write_text(write(), "utf-8")
