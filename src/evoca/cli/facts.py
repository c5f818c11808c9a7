"""`evoca facts`: list facts, and change them."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import click

from evoca import InvalidInput
from evoca.base.clock import to_time
from evoca.base.limits import brief
from evoca.cli.options import DataGroup, open_scope, source_option, write_options
from evoca.cli.output import receipt_in_words, report, report_table, show_receipt
from evoca.kinds.facts.queries import Fact
from evoca.kinds.facts.values import Literal, Value


def _number(text: str) -> Value:
    value = json.loads(text)
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError(text)
    return value


_TYPES: dict[str, Callable[[str], Value]] = {
    "entity": str,
    "text": Literal,
    "number": _number,
    "boolean": lambda text: {"true": True, "false": False}[text.lower()],
    "date": lambda text: to_time(text).date(),
    "time": to_time,
}
_type_option = click.option(
    "--type", type=click.Choice(list(_TYPES)), default="entity", help="Of OBJECT. [default: entity]"
)


class _ListByDefault(DataGroup):
    """`evoca facts Ana` and `evoca facts --at DATE` mean `evoca facts list ...`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        place = 0  # of the first argument that is not one of the shared options
        while place < len(args) and args[place].startswith(("--db", "--scope", "--json")):
            place += 2 if args[place] in ("--db", "--scope") else 1
        if place < len(args) and args[place] in (*self.commands, *ctx.help_option_names):
            return super().parse_args(ctx, [args[place], *args[:place], *args[place + 1 :]])
        return super().parse_args(ctx, ["list", *args])


@click.group(cls=_ListByDefault)
def facts() -> None:
    """List facts, and add, end, correct or retract them."""


@facts.command("list")
@click.argument("subject", required=False)
@click.argument("predicate", required=False)
@click.option("--at", metavar="TIME", help="True at this time. [default: now]")
@click.option("--known-at", metavar="TIME", help="As believed at this time. [default: now]")
def list_(subject: str | None, predicate: str | None, **times: str | None) -> None:
    """List the facts that hold. This is the default command."""
    _show(open_scope("empty").facts.get(subject, predicate, **times), "No fact matches.")


@facts.command()
@click.argument("subject")
@click.argument("predicate")
def history(subject: str, predicate: str) -> None:
    """List every value of SUBJECT's PREDICATE, oldest first."""
    _show(open_scope("empty").facts.history(subject, predicate), "No fact matches.")


@facts.command()
@click.argument("subject")
@click.argument("predicate")
@click.argument("object")
@_type_option
@click.option("--since", metavar="TIME", help="When it began to hold. [default: now]")
@click.option("--until", metavar="TIME", help="When it stopped, or will.")
@write_options
def add(subject: str, predicate: str, object: str, type: str, **given: Any) -> None:
    """State a fact."""
    value = _typed(object, type)
    show_receipt(open_scope().facts.add(subject, predicate, value, **given))


@facts.command()
@click.argument("id")
@click.option("--at", metavar="TIME", help="When it stopped. [default: now]")
@write_options
def end(id: str, **given: Any) -> None:
    """Say that the fact ID stopped being true."""
    show_receipt(open_scope("fail").facts.end(id, **given))


@facts.command()
@click.argument("id")
@click.argument("object")
@_type_option
@write_options
def correct(id: str, object: str, type: str, **given: Any) -> None:
    """Say that the fact ID's value was OBJECT all along."""
    show_receipt(open_scope("fail").facts.correct(id, _typed(object, type), **given))


@facts.command()
@click.argument("id")
@write_options
def retract(id: str, **given: Any) -> None:
    """Say that the fact ID never was true."""
    show_receipt(open_scope("fail").facts.retract(id, **given))


@facts.command()
@click.argument("id")
@source_option
def settle(id: str, **given: Any) -> None:
    """Keep the fact ID, and end or retract those that it conflicts with."""
    receipts = open_scope("fail").facts.settle(id, **given)
    report(receipts, "\n".join(map(receipt_in_words, receipts)))


@facts.command()
@click.argument("predicate")
@click.option("--many/--single", default=None, help="How many values it holds at a time.")
@click.option("--stale-after", type=float, metavar="DAYS", help="Flag facts older than this.")
@write_options
def define(predicate: str, many: bool | None, **given: Any) -> None:
    """Define PREDICATE, for its past facts too."""
    if many is None:
        raise click.UsageError("give --many or --single")
    show_receipt(open_scope().facts.define(predicate, many=many, **given))


@facts.command()
@click.argument("name")
@click.argument("into")
@write_options
def merge(name: str, into: str, **given: Any) -> None:
    """Make NAME and INTO one entity, called INTO."""
    show_receipt(open_scope().facts.merge(name, into, **given))


@facts.command()
@click.argument("entity")
@click.argument("name")
@write_options
def alias(entity: str, name: str, **given: Any) -> None:
    """Give ENTITY another NAME."""
    show_receipt(open_scope().facts.alias(entity, name, **given))


@facts.command()
@click.argument("id")
@write_options
def unmerge(id: str, **given: Any) -> None:
    """Undo the merge or alias ID."""
    show_receipt(open_scope("fail").facts.unmerge(id, **given))


@facts.command()
def conflicts() -> None:
    """List values that are claimed for the same time."""
    disputes = open_scope("empty").facts.conflicts()
    rows = [
        (fact.id, fact.since.date(), fact.source, standing, fact)
        for dispute in disputes
        for standing, group in (
            ("tied" if len(dispute.holding) > 1 else "holds", dispute.holding),
            ("outranked", dispute.outranked),
        )
        for fact in group
    ]
    empty = "Nothing is in conflict."
    report_table(disputes, ("id", "since", "source", "standing", "fact"), rows, empty)


@facts.command()
def stale() -> None:
    """List the facts that are due to be confirmed."""
    _show(open_scope("empty").facts.stale(), "No fact is stale.")


@facts.command()
def entities() -> None:
    """List the entities that facts mention."""
    found = open_scope("empty").facts.entities()
    rows = [(entity.name, entity.facts, ", ".join(entity.aliases)) for entity in found]
    report_table(found, ("entity", "facts", "aliases"), rows, "No fact mentions an entity.")


@facts.command()
def predicates() -> None:
    """List the predicates that have a definition."""
    found = open_scope("empty").facts.predicates()
    rows = [(each.name, "many" if each.many else "single", each.stale_after) for each in found]
    report_table(found, ("predicate", "values", "stale after"), rows, "No predicate is defined.")


def _typed(text: str, type: str) -> Value:
    try:
        return _TYPES[type](text)
    except InvalidInput:
        raise
    except (ValueError, KeyError, RecursionError):
        raise InvalidInput(f"{brief(text)} is not a {type}") from None


def _show(found: Sequence[Fact], empty: str) -> None:
    rows = []
    for fact in found:
        text = f"{fact}{' [stale]' * fact.stale}{' [conflict]' * fact.conflict}"
        until = fact.until and fact.until.date()
        rows.append((fact.id, fact.since.date(), until, fact.source, text))
    report_table(found, ("id", "since", "until", "source", "fact"), rows, empty)
