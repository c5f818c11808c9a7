"""Commands that decide what memory may hold: policy, review and erasure."""

import getpass
from dataclasses import replace

import click

from evoca import Erasure
from evoca.cli.options import confirm, data_options, open_memory, open_scope
from evoca.cli.output import note, plural, say, show_json, show_receipt, show_table

_by_option = click.option(
    "--by", default=getpass.getuser, metavar="NAME", help="The reviewer. [default: your login]"
)
_yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")


@click.command()
@click.option("--trust-tool", "trust", multiple=True, metavar="GLOB", help="Add a trusted tool.")
@click.option("--distrust-tool", "distrust", multiple=True, metavar="GLOB", help="Remove one.")
@data_options
def policy(trust: tuple[str, ...], distrust: tuple[str, ...], as_json: bool) -> None:
    """Show or change the store's write policy."""
    memory = open_memory("create" if trust or distrust else "empty")
    if trust or distrust:
        listed = {*memory.policy.trusted_tools, *trust}
        if unknown := set(distrust) - listed:
            raise click.ClickException(f"{min(unknown)!r} is not among the trusted tools")
        memory.set_policy(replace(memory.policy, trusted_tools=list(listed - set(distrust))))
    if as_json:
        show_json(memory.policy)
    else:
        say(f"trusted tools: {', '.join(memory.policy.trusted_tools) or 'none'}")
        say(f"credentials: {'redacted' if memory.policy.redact else 'stored as they are'}")


@click.group(invoke_without_command=True)
@data_options
def review(as_json: bool) -> None:
    """List held writes, and approve or reject them."""
    if click.get_current_context().invoked_subcommand:
        return
    held = open_scope("empty").review.pending()
    if as_json:
        show_json(held)
    else:
        rows = [(item.id, item.kind, item.source, f"{item.text} — {item.reason}") for item in held]
        show_table(("id", "kind", "source", "write"), rows, "Nothing waits for review.")


@review.command()
@click.argument("id")
@_by_option
@data_options
def approve(id: str, by: str, as_json: bool) -> None:
    """Put the write ID in effect, with operator trust."""
    show_receipt(open_scope("fail").review.approve(id, by=by), as_json)


@review.command()
@click.argument("id")
@_by_option
@data_options
def reject(id: str, by: str, as_json: bool) -> None:
    """Keep the write ID out for good."""
    open_scope("fail").review.reject(id, by=by)
    if as_json:
        show_json({"id": id, "status": "rejected"})
    else:
        say(f"rejected {id}")


@click.command()
@click.argument("id")
@_yes_option
@data_options
def forget(id: str, yes: bool, as_json: bool) -> None:
    """Erase the record ID, and all derived from it."""
    scope = open_scope("fail")
    confirm(f"Erase {id!r} and all that derives from it? This cannot be undone.", yes)
    _report(scope.forget(id), as_json)


@click.command()
@_yes_option
@data_options
def erase(yes: bool, as_json: bool) -> None:
    """Erase the whole scope, and its name."""
    scope = open_scope("fail")
    confirm(f"Erase everything in the scope {scope.name!r}? This cannot be undone.", yes)
    _report(scope.erase(), as_json)


def _report(erasure: Erasure, as_json: bool) -> None:
    if as_json:
        show_json(erasure)
        return
    say(f"erased {plural(erasure.records, 'record')}")
    if erasure.remains:
        note(f"Note: {erasure.remains}.")
