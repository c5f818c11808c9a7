"""Commands that set the policy, review writes, explain records and take them back."""

from dataclasses import replace
from textwrap import indent

import click

from evoca import Policy, Revocation, Rule, Source
from evoca.base.json_values import jsonable
from evoca.base.text import one_line, plural, printable
from evoca.base.zones import check_zone
from evoca.cli import options, walkthrough
from evoca.cli.everyday import show_history
from evoca.cli.options import DataCommand, DataGroup, confirm, open_memory, open_scope, scope_name
from evoca.cli.output import note, report, report_table, show_receipt, wants_json
from evoca.core.ledger.transaction import is_id

_yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")


@click.command(cls=DataCommand)
@click.option("--set", "chosen", metavar="FILE", help="A TOML file, or default, or strict.")
@click.option("--trust-tool", "trust", multiple=True, metavar="GLOB", help="Add a trusted tool.")
@click.option("--distrust-tool", "distrust", multiple=True, metavar="GLOB", help="Remove one.")
@click.option("--trust-source", multiple=True, metavar="PATTERN", help="Add a site or a folder.")
@click.option("--distrust-source", multiple=True, metavar="PATTERN", help="Remove one.")
def policy(
    chosen: str | None,
    trust: tuple[str, ...],
    distrust: tuple[str, ...],
    trust_source: tuple[str, ...],
    distrust_source: tuple[str, ...],
) -> None:
    """Show or change the store's write policy.

    Setting default or strict keeps the trusted tools and sources.
    """
    changing = bool(chosen or trust or distrust or trust_source or distrust_source)
    memory = open_memory("create" if changing else "empty")
    wanted = memory.policy
    if chosen in ("default", "strict"):
        preset = Policy.strict if chosen == "strict" else Policy.default
        wanted = preset(trusted_tools=wanted.trusted_tools, trusted_sources=wanted.trusted_sources)
    elif chosen:
        wanted = Policy.from_toml(chosen)
    wanted = replace(
        wanted,
        trusted_tools=_changed({*wanted.trusted_tools, *trust}, distrust, "tools"),
        trusted_sources=_changed(
            {*wanted.trusted_sources, *trust_source}, distrust_source, "sources"
        ),
    )
    if changing:
        memory.set_policy(wanted)
    lines = [
        f"trusted tools: {', '.join(wanted.trusted_tools) or 'none'}",
        *[f"trusted sources: {', '.join(wanted.trusted_sources)}"] * bool(wanted.trusted_sources),
        f"credentials: {'redacted' if wanted.redact else 'stored as they are'}",
        *["held findings: shown to the model, labelled"] * (wanted.unverified == "label"),
        *(f"rule {rule.name!r}: {_rule_in_words(rule)}" for rule in wanted.rules),
    ]
    report(wanted, "\n".join(lines))


def _changed(listed: set[str], removed: tuple[str, ...], what: str) -> list[str]:
    if unknown := set(removed) - listed:
        raise click.ClickException(f"{min(unknown)!r} is not among the trusted {what}")
    return list(listed - set(removed))


@click.command(cls=DataCommand)
@click.option("--open", "open_", is_flag=True, help="Let other scopes read this one, for good.")
@click.option("--read", multiple=True, metavar="NAME", help="Read this shared scope too.")
@click.option("--stop", multiple=True, metavar="NAME", help="Stop reading this shared scope.")
def share(open_: bool, read: tuple[str, ...], stop: tuple[str, ...]) -> None:
    """Show or change what the scope shares and reads."""
    memory = open_memory("create" if open_ or read or stop else "empty")
    name = scope_name()
    wanted = [each for each in (*memory.scope(name).reads, *read) if each not in stop]
    scope = memory.scope(name, shared=open_, reads=wanted)
    shared, reads = "yes" if scope.shared else "no", ", ".join(scope.reads) or "no other scope"
    report({"shared": scope.shared, "reads": scope.reads}, f"shared: {shared}\nreads: {reads}")


@click.command(cls=DataCommand)
@click.argument("zone", required=False)
def timezone(zone: str | None) -> None:
    """Show the scope's time zone, or set it to ZONE."""
    zone = options.chosen_zone() if zone is None else check_zone(zone)
    stored = open_memory("create" if zone else "empty").scope(scope_name(), timezone=zone).timezone
    text = stored or f"none; commands here use {options.default_zone() or 'UTC'}"
    report({"timezone": stored}, text)


@click.group(invoke_without_command=True, cls=DataGroup)
@options.source_option
@click.option("--list", "only_list", is_flag=True, help="List them, even at a terminal.")
def review(source: Source | None, only_list: bool) -> None:
    """List held writes, and approve or reject them.

    At a terminal, this asks about each in turn.
    """
    if click.get_current_context().invoked_subcommand:
        return
    scope = open_scope("empty")
    held = scope.review.pending(source)
    if held and not only_list and walkthrough.has_person():
        walkthrough.walk(scope.review, held)
        return
    rows = [
        (h.id, h.kind, h.source, " — ".join(filter(None, (h.text, h.reason, h.change))))
        for h in held
    ]
    report_table(held, ("id", "kind", "source", "write"), rows, "Nothing waits for review.")
    if not wants_json() and (asked := len(open_scope("empty").forgotten.list())):
        note(f"To erase or undo {plural(asked, 'request')} to forget, run `evoca forgotten`.")


@review.command()
@click.argument("id")
def show(id: str) -> None:
    """Show the write ID in full, with what it would change and where it came from."""
    scope = open_scope("fail")
    held = scope.review.get(id)
    parts = [
        (f"{held.kind.capitalize()} from {held.source}, {held.at.date()}", held.text),
        ("Held because", held.reason),
        ("Approving it", held.change or "It takes effect, with operator trust."),
        ("Lineage", str(scope.explain(id))),
    ]
    # Indented, so that no line of the text can pose as one of these headings.
    blocks = [f"{one_line(title)}:\n{indent(printable(body), '    ')}" for title, body in parts]
    report(held, "\n\n".join(blocks))


@review.command()
@click.argument("id", required=False)
@click.option("--text", help="Reword it first. Give - for standard input.")
@options.source_option
@click.option("--session", metavar="ID", help="All that the agent wrote in this session.")
@click.option("--dry-run", is_flag=True, help="List what a source's or a session's would be.")
@options.seen_option
@options.by_option
def approve(
    id: str | None,
    text: str | None,
    source: Source | None,
    session: str | None,
    dry_run: bool,
    seen: tuple[str, ...],
    by: str,
) -> None:
    """Put the write ID, or a source's or a session's, in effect."""
    _require_one_of(id, source, session)
    if text is not None and id is None:
        raise click.UsageError("--text rewords one write; give its ID")
    if dry_run and id is not None:
        raise click.UsageError("--dry-run is for --source or --session; for one write, use `show`")
    if seen and id is not None:
        raise click.UsageError("--seen is for --source or --session")
    queue = open_scope("fail").review
    if id is not None:
        show_receipt(queue.approve(id, by=by, text=text and options.text_argument(text)))
        return
    if source:
        done = queue.approve_source(source, by=by, dry_run=dry_run, seen=seen or None)
    else:
        done = queue.approve_session(session or "", by=by, dry_run=dry_run, seen=seen or None)
    lines = [f"[{each.id}] {printable(each.reason or '')}" for each in done if dry_run]
    summary = f"{'would approve' if dry_run else 'approved'} {plural(len(done), 'write')}"
    report(done, "\n".join([*(line.replace("\n", "\n    ") for line in lines), summary]))


@review.command()
@click.argument("id")
@options.by_option
def undo(id: str, by: str) -> None:
    """Take back the approval of ID, with what has been drawn from it."""
    ids = open_scope("fail").review.undo(id, by=by)
    report({"undone": ids}, f"{plural(len(ids), 'record')} held or withheld again")


@review.command()
@click.argument("id", required=False)
@options.source_option
@options.by_option
def reject(id: str | None, source: Source | None, by: str) -> None:
    """Keep the write ID, or a source's, out for good."""
    _require_one_of(id, source)
    queue = open_scope("fail").review
    if id is not None:
        queue.reject(id, by=by)
    ids = queue.reject_source(source, by=by) if source else [id]
    report({"rejected": ids}, f"rejected {plural(len(ids), 'write')}")


@click.command(cls=DataCommand)
@click.argument("id")
def explain(id: str) -> None:
    """Show the lineage of the record ID."""
    explanation = open_scope("fail").explain(id)
    report(explanation, str(explanation))


@click.command(cls=DataCommand)
@click.argument("time", metavar="ID|TIME")
@click.argument("later", required=False)
def history(time: str, later: str | None) -> None:
    """Show the versions of the memory ID, or what memory held at TIME.

    With LATER, which may be "now", show the changes since TIME.
    """
    if later is None and is_id(time):
        show_history(time)
        return
    scope = open_scope("fail")
    if later is None:
        with scope.as_of(time) as past:
            held = past.holdings()
        shown: object = held
        rows = [("", each.id, each.kind, each.text) for each in held]
    else:
        shown = changes = scope.diff(time, None if later == "now" else later)
        signed = (("-", changes.removed), ("+", changes.added))
        rows = [(sign, each.id, each.kind, each.text) for sign, listed in signed for each in listed]
    empty = "Nothing changed." if later else "Nothing."
    report_table(shown, ("", "id", "kind", "text"), rows, empty)


@click.command(cls=DataCommand)
@click.argument("source")
@click.option("--dry-run", is_flag=True, help="Only list what would be withdrawn.")
@options.by_option
@_yes_option
def revoke(source: str, dry_run: bool, by: str, yes: bool) -> None:
    """Withdraw SOURCE, and all that rests on it.

    SOURCE is KIND:NAME or a URL. End it with * for every name that begins so.
    """
    scope = open_scope("fail")
    result = scope.revoke(source, dry_run=True)
    if result.records and not dry_run:
        confirm(f"Withdraw {_extent(result)}? --dry-run lists them.", yes)
        result = scope.revoke(source, by=by)
    rows = [(entry.id, entry.type, entry.source, entry.text) for entry in result.records]
    empty = "Nothing in effect rests on that source."
    report_table(result, ("id", "type", "source", "text"), rows, empty)
    if wants_json():
        return
    if rows:
        note(f"{'Would withdraw' if dry_run else 'Withdrew'} {_extent(result)}.")
    if result.remains:
        note(f"Note: {result.remains}.")


def _extent(result: Revocation) -> str:
    others = f", and {result.elsewhere:,} in scopes that read this one" if result.elsewhere else ""
    return plural(len(result.records), "record") + others


def _rule_in_words(rule: Rule) -> str:
    given = {key: value for key, value in jsonable(rule).items() if value is not None}
    return "; ".join(
        f"{key} = {', '.join(value) or 'none' if isinstance(value, list) else value}"
        for key, value in given.items()
        if key != "name"
    )


def _require_one_of(*choices: object) -> None:
    if sum(choice is not None for choice in choices) != 1:
        raise click.UsageError("name the writes in exactly one way: by ID, or with one option")
