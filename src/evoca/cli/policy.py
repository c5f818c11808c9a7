"""Commands that say who may write what, and who may read a shared scope."""

from dataclasses import replace

import click

from evoca import Policy, Rule
from evoca.cli.options import DEFAULT_SCOPE, data_options, open_memory, setting
from evoca.cli.output import jsonable, say, show_json


@click.command()
@click.option("--set", "chosen", metavar="FILE", help="A TOML file, or default, or strict.")
@click.option("--trust-tool", "trust", multiple=True, metavar="GLOB", help="Add a trusted tool.")
@click.option("--distrust-tool", "distrust", multiple=True, metavar="GLOB", help="Remove one.")
@data_options
def policy(
    chosen: str | None, trust: tuple[str, ...], distrust: tuple[str, ...], as_json: bool
) -> None:
    """Show or change the store's write policy.

    Setting default or strict keeps the trusted tools.
    """
    changing = bool(chosen or trust or distrust)
    memory = open_memory("create" if changing else "empty")
    wanted = memory.policy
    if chosen in ("default", "strict"):
        preset = Policy.strict if chosen == "strict" else Policy.default
        wanted = preset(trusted_tools=wanted.trusted_tools)
    elif chosen:
        wanted = Policy.from_toml(chosen)
    listed = {*wanted.trusted_tools, *trust}
    if unknown := set(distrust) - listed:
        raise click.ClickException(f"{min(unknown)!r} is not among the trusted tools")
    wanted = replace(wanted, trusted_tools=list(listed - set(distrust)))
    if changing:
        memory.set_policy(wanted)
    if as_json:
        show_json(wanted)
        return
    say(f"trusted tools: {', '.join(wanted.trusted_tools) or 'none'}")
    say(f"credentials: {'redacted' if wanted.redact else 'stored as they are'}")
    for rule in wanted.rules:
        say(f"rule {rule.name!r}: {_settings(rule)}")


@click.command()
@click.option("--open", "open_", is_flag=True, help="Let other scopes read this one, for good.")
@click.option("--read", multiple=True, metavar="NAME", help="Read this shared scope too.")
@click.option("--stop", multiple=True, metavar="NAME", help="Stop reading this shared scope.")
@data_options
def share(open_: bool, read: tuple[str, ...], stop: tuple[str, ...], as_json: bool) -> None:
    """Show or change what the scope shares and reads."""
    memory = open_memory("create" if open_ or read or stop else "empty")
    name = setting("scope", DEFAULT_SCOPE)
    wanted = [each for each in (*memory.scope(name).reads, *read) if each not in stop]
    scope = memory.scope(name, shared=open_, reads=wanted)
    if as_json:
        show_json({"shared": scope.shared, "reads": scope.reads})
    else:
        say(f"shared: {'yes' if scope.shared else 'no'}")
        say(f"reads: {', '.join(scope.reads) or 'no other scope'}")


def _settings(rule: Rule) -> str:
    given = {key: value for key, value in jsonable(rule).items() if value is not None}
    return "; ".join(
        f"{key} = {', '.join(value) or 'none' if isinstance(value, list) else value}"
        for key, value in given.items()
        if key != "name"
    )
