"""Walk a person through the held writes, one at a time."""

import sys
from collections import Counter
from contextlib import suppress
from getpass import getuser

import click

from evoca import Conflict, Held, InvalidInput, NotFound, PolicyError
from evoca.cli.output import note, say, wants_json
from evoca.core.gate.review import Review
from evoca.sessions.offers import for_a_person, visible_lines

_CHOICES = ("keep", "drop", "reword", "skip", "quit")


def has_person() -> bool:
    """Whether someone is there to read and to answer. A script gets the list."""
    return sys.stdin.isatty() and sys.stdout.isatty() and not wants_json()


def walk(review: Review, waiting: list[Held]) -> None:
    """Ask about each write, findings first. Each answer takes effect at once."""
    waiting = sorted(waiting, key=lambda held: not _is_finding(held))
    done: Counter[str] = Counter()
    with suppress(click.Abort):
        for number, listed in enumerate(waiting, 1):
            # An earlier answer, or another reviewer, may have settled it or altered its effect.
            with suppress(Conflict, NotFound):
                _show(held := review.get(listed.id), f"{number} of {len(waiting)}")
                done[_decide(review, held)] += 1
    left = len(review.pending())
    say(f"\nKept {done['keep']:,} and dropped {done['drop']:,}; {left:,} still held.")


def _is_finding(held: Held) -> bool:
    return held.kind == "statement" and held.source.kind == "agent"


def _show(held: Held, place: str) -> None:
    [source] = visible_lines(" ".join(str(held.source).split()))
    say(f"\n{place}: {'finding' if _is_finding(held) else held.kind} {held.id}, from {source}")
    say(for_a_person(held))
    if change := visible_lines(held.change):
        say("\n    ".join(["If you keep it:", *change]))


def _decide(review: Review, held: Held) -> str:
    """Ask until an answer has been carried out, and return it."""
    while True:
        given = click.prompt("[k]eep, [d]rop, [r]eword, [s]kip or [q]uit", default="s")
        choice = next((each for each in _CHOICES if given.strip().lower() in (each, each[0])), None)
        try:
            match choice:
                case "keep":
                    review.approve(held.id, by=getuser())
                case "drop":
                    review.reject(held.id, by=getuser())
                case "reword":
                    text = click.prompt("Keep it as (nothing goes back)", "", show_default=False)
                    if not text.strip():
                        continue
                    review.approve(held.id, by=getuser(), text=text)
                    return "keep"
                case "quit":
                    raise click.Abort
        except (InvalidInput, PolicyError) as error:
            note(f"Not done: {error}")
            continue
        except (Conflict, NotFound) as error:
            note(f"Not done: {error}")
            return "skip"
        if choice:
            return choice
