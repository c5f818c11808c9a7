"""`evoca intents`: things to do when a message, an event or a time comes."""

from typing import Any

import click

from evoca import Source
from evoca.base.zones import to_the_minute
from evoca.cli.options import DataGroup, open_scope, text_argument, write_options
from evoca.cli.output import report_table, show_receipt
from evoca.kinds.intents.states import Intent

_COLUMNS = ("id", "status", "due", "intent")
_all_option = click.option("--all", "ended", is_flag=True, help="Include those that have ended.")
_firing_option = click.option(
    "--firing", type=click.IntRange(1), metavar="N", help="Refuse unless it is the one `show` gave."
)


@click.group(invoke_without_command=True, cls=DataGroup)
@_all_option
def intents(ended: bool) -> None:
    """List, set and complete things to do later."""
    context = click.get_current_context()
    if not context.invoked_subcommand:
        context.invoke(list_, ended=ended)


@intents.command("list")
@_all_option
def list_(ended: bool) -> None:
    """List the intents that are waiting, due or snoozed."""
    every = open_scope("empty").intents.list()
    found = [each for each in every if ended or each.status in ("waiting", "due", "snoozed")]
    empty = "No intents." if ended or not every else "No open intents; try --all."
    report_table(found, _COLUMNS, [_row(each) for each in found], empty)


@intents.command()
def due() -> None:
    """List the intents to act on now."""
    found = open_scope("empty").intents.due()
    report_table(found, _COLUMNS, [_row(each) for each in found], "Nothing is due.")


@intents.command()
@click.argument("id")
def show(id: str) -> None:
    """Show the intent ID."""
    intent = open_scope("fail").intents.get(id)
    report_table(intent, (*_COLUMNS, "firing"), [(*_row(intent), intent.firing)], "")


@intents.command()
@click.argument("then")
@click.option(
    "--when", metavar="SENTENCE", help='Such as "when Aidan replies" or "mañana a las 9".'
)
@click.option("--mentions", multiple=True, metavar="PHRASE", help="Repeat it for alternatives.")
@click.option("--sender", multiple=True, metavar="NAME", help="Repeat it for alternatives.")
@click.option("--event", metavar="NAME", help="An event that `notify` will report.")
@click.option("--at", metavar="TIME", help="A time or, beside other conditions, their start.")
@click.option("--every", metavar="RULE", help='Such as daily, 2h, "monday 09:00" or a cron line.')
@click.option("--expires", metavar="TIME", help="When to give it up.")
@click.option("--timezone", metavar="ZONE", help="Such as Europe/Madrid. [default: the scope's]")
@click.option("--standing/--once", default=None, help="Whether it is armed again when done.")
@click.option("--cooldown", metavar="SPAN", help="The rest before it is armed again, such as 30m.")
@click.option("--by-meaning/--by-words", default=None, help="Whether an embedder may match it.")
@write_options
def add(then: str, mentions: tuple[str, ...], sender: tuple[str, ...], **others: Any) -> None:
    """Set THEN to be done when all the conditions hold. With -, read it from standard input."""
    receipt = open_scope().intents.add(
        text_argument(then), mentions=mentions or None, sender=sender or None, **others
    )
    show_receipt(receipt)


@intents.command()
@click.argument("event")
@write_options
def notify(event: str, source: Source | None, key: str | None) -> None:
    """Report that EVENT has happened."""
    show_receipt(open_scope("fail").intents.notify(event, source=source, key=key))


@intents.command()
@click.argument("id")
@_firing_option
@write_options
def done(id: str, **given: Any) -> None:
    """Complete the intent ID. A standing one is armed again."""
    show_receipt(open_scope("fail").intents.done(id, **given))


@intents.command()
@click.argument("id")
@click.argument("until", default="1h")
@_firing_option
@write_options
def snooze(id: str, until: str, **given: Any) -> None:
    """Quiet the intent ID for an hour, or UNTIL a time or a span such as 2d has passed."""
    show_receipt(open_scope("fail").intents.snooze(id, until, **given))


@intents.command()
@click.argument("id")
@write_options
def cancel(id: str, source: Source | None, key: str | None) -> None:
    """End the intent ID for good."""
    show_receipt(open_scope("fail").intents.cancel(id, source=source, key=key))


def _row(intent: Intent) -> tuple[object, ...]:
    due_at = intent.snoozed_until or intent.due_at
    return (
        intent.id,
        intent.status,
        due_at and to_the_minute(due_at),
        f"{intent.then} ({intent.when})",
    )
