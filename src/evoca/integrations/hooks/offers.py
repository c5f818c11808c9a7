"""Review through a hook: the message that offers held findings, and the prompt that answers it.

The host must show the message to the person alone, and take answers only from what they typed.
"""

import re
from collections.abc import Mapping, Sequence

from evoca.base.text import plural
from evoca.core.gate.review import Held
from evoca.integrations.hooks.events import HookEvent
from evoca.sessions.offers import CODE, Offers, Verdict, for_a_person

_ANSWER = re.compile(rf"(?:(?:keep|drop)(?:[\s,]+{CODE}\b)+[\s,;.]*)+")
_AROUND_A_FINDING = 50
_OPENING = 250


def offer(offers: Offers, prompt: str, held: Sequence[Held], room: int) -> str:
    """The message for the person, in at most `room`, or nothing.

    A code in the `prompt` is about to reach the model, so its finding comes again with a new one.
    """
    again = offers.withdraw(re.findall(rf"\b{CODE}\b", prompt.lower()))
    whole, room = [], room - _OPENING
    for each in (*again, *held):
        # The host cuts a longer message, and nobody should keep a text that they saw only part of.
        if (size := HookEvent.length(for_a_person(each)) + _AROUND_A_FINDING) <= room:
            whole.append(each)
            room -= size
    return _message(offers.make(whole), is_again=bool(again)) if whole else ""


def answers_in(typed: str) -> dict[str, Verdict]:
    """The verdict on each code, if what the person `typed` is an answer and nothing else."""
    if not _ANSWER.fullmatch(typed := typed.strip().lower()):
        return {}
    return {
        code: "keep" if verdict == "keep" else "drop"
        for verdict, codes in re.findall(rf"(keep|drop)((?:[\s,]+{CODE})+)", typed)
        for code in re.findall(CODE, codes)
    }


def _message(findings: Mapping[str, Held], *, is_again: bool) -> str:
    opening = (
        "that prompt held more than an answer, so nothing was decided, and its code is now void."
        if is_again
        else f"{plural(len(findings), 'held finding')}, hidden from the model, may bear on this."
    )
    each = [
        f"{for_a_person(held)}\n\nkeep {code}  or  drop {code}" for code, held in findings.items()
    ]
    return "\n\n".join([f"{opening} To decide, send an answer as your whole prompt.", *each])
