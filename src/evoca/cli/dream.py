"""`evoca dream`: consolidate what is new, and list or undo earlier dreams."""

import os
import sys
from typing import Any

import click

from evoca import Dream, EvocaError, Scope
from evoca.base.json_values import jsonable
from evoca.base.text import plural
from evoca.cli.graph import TOKEN_VARIABLE
from evoca.cli.options import DataGroup, in_local_time, open_memory, open_scope, scope_name
from evoca.cli.output import note, report_table, show_json, show_markdown, wants_json


@click.group(invoke_without_command=True, cls=DataGroup)
@click.option("--apply", is_flag=True, help="Pass the proposals through the gate.")
@click.option(
    "--only", multiple=True, metavar="ID", help="Apply this proposal, and leave the rest."
)
@click.option("--skip", multiple=True, metavar="ID", help="Apply all but this proposal.")
@click.option("--all-scopes", is_flag=True, help="Dream in every scope, as a nightly job would.")
@click.option("--model", metavar="PROVIDER:NAME", envvar="EVOCA_MODEL", help="Read with a model.")
@click.option("--push", metavar="URL", help="Afterwards, update this SPARQL endpoint.")
def dream(
    apply: bool,
    only: tuple[str, ...],
    skip: tuple[str, ...],
    all_scopes: bool,
    model: str | None,
    push: str | None,
) -> None:
    """Turn new turns into facts, intents and skills.

    With no --apply, --only or --skip, it reports and changes nothing.
    """
    if click.get_current_context().invoked_subcommand:
        return
    if all_scopes and (only or skip):
        raise click.UsageError("--only and --skip name proposals of one scope")
    memory = open_memory("empty", model=model)
    memory = memory if all_scopes else in_local_time(memory)
    results: list[dict[str, Any]] = []
    names = memory.scopes() if all_scopes else [scope_name()]
    # JSON has an entry for every scope, and so needs each one's dream.
    dreaming = set(memory.scopes_to_dream() if all_scopes and not wants_json() else names)
    for name in names:
        try:
            if name in dreaming:
                done = memory.scope(name).dream(apply=apply and not (only or skip))
                if only or skip:
                    done.apply(only or None, skip=skip)
                results.append(_fields(name, done))
                if not wants_json() and (done.proposals or done.problems or not all_scopes):
                    show_markdown(done.report)
            if push:
                _push(memory.scope(name), push)
        except EvocaError as error:
            if not all_scopes:
                raise
            # One scope's trouble must not cost the others their dreams.
            note(f"Error in the scope {name!r}: {error}")
            results.append({"scope": name, "problems": [str(error)]})
    if wants_json():
        show_json(results if all_scopes else results[0])
    sys.exit(1 if any(result["problems"] for result in results) else 0)


@dream.command("list")
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True, help="Most dreams.")
def list_(limit: int) -> None:
    """List the dreams that were applied."""
    scope = open_scope("empty")
    dreams = scope.dreams(limit=limit)
    rows = [(each.id, each.at, _records_written(each)) for each in dreams]
    result = [_fields(scope.name, each) for each in dreams]
    report_table(result, ("id", "at", "wrote"), rows, "No dream has been applied yet.")


@dream.command()
@click.argument("id")
def show(id: str) -> None:
    """Show what the dream ID wrote."""
    scope = open_scope("fail")
    _show(scope, scope.get_dream(id))


@dream.command()
@click.argument("id")
def undo(id: str) -> None:
    """Retract all that the dream ID wrote."""
    scope = open_scope("fail")
    _show(scope, scope.get_dream(id).undo())


def _push(scope: Scope, url: str) -> None:
    pushed = scope.graph.push(url, token=os.environ.get(TOKEN_VARIABLE))
    note(
        f"Pushed {scope.name!r}: {pushed.inserted:,} triples inserted, {pushed.deleted:,} deleted."
    )


def _show(scope: Scope, shown: Dream) -> None:
    if wants_json():
        show_json(_fields(scope.name, shown))
    else:
        show_markdown(shown.report)


def _fields(scope: str, shown: Dream) -> dict[str, Any]:
    return {"scope": scope, **jsonable(shown), "report": shown.report}


def _records_written(shown: Dream) -> str:
    undone = sum(proposal.status == "undone" for proposal in shown.proposals)
    return plural(len(shown.proposals), "record") + (f", {undone} undone" if undone else "")
