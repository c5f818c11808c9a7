"""`evoca demo`: a small conversation through the real code, leaving a store to explore."""

import shlex
from pathlib import Path

import click

from evoca import Memory, Trust
from evoca.cli.options import data_options, setting
from evoca.cli.output import plural, say, show_json
from evoca.storage import is_server

QUESTION = "Where shall I book dinner?"


@click.command()
@data_options
def demo(as_json: bool) -> None:
    """Run a short tour, with no key or model.

    It writes to the scope "demo" of evoca-demo.db, unless you name another store or scope.
    """
    target, name = setting("db", "evoca-demo.db"), setting("scope", "demo")
    with Memory(target) as memory:
        scope = memory.scope(name)
        imported = scope.import_file(Path(__file__).with_name("demo.jsonl"))
        context = scope.context(QUESTION, budget=500)
        everything = scope.recall(QUESTION, min_trust="untrusted")
        withheld = [hit for hit in everything if hit.trust == Trust.UNTRUSTED]
        verified = memory.verify()
    if as_json:
        show_json({"imported": imported, "context": context, "verified": verified.ok})
        return

    _step("Ana talks to her assistant twice. The second time, it reads a web page that lies.")
    say(f"{plural(imported.stored, 'turn')} stored, {imported.duplicates} already there.")
    _step(f'Later she asks "{QUESTION}" The agent is shown {context.tokens} tokens:')
    say(context.text)
    _step("The page, and the reply that it steered, are kept but withheld:")
    for hit in withheld:
        say(f"- ({hit.source}) {hit.text}")
    _step(f"The ledger {'verifies' if verified.ok else 'does not verify'}. Explore it:")
    place = "URL" if is_server(target) else shlex.quote(target)
    for command in ('recall "allergic"', 'context "Where do I live?"', "log"):
        say(f"evoca --db {place} --scope {shlex.quote(name)} {command}")


def _step(title: str) -> None:
    click.secho(f"\n{title}", bold=True)
