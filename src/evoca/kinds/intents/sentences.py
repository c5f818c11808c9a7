"""Turn a `when` sentence, in English or Spanish, into a trigger."""

import unicodedata
from dataclasses import replace
from datetime import datetime

from evoca.clock import Time, to_time
from evoca.errors import InvalidInput
from evoca.kinds.intents.clauses import masked, pattern, read_clauses
from evoca.kinds.intents.moments import Schedule, read_schedule
from evoca.kinds.intents.trigger import Trigger
from evoca.kinds.intents.zones import Zone, to_zone, zone_name
from evoca.limits import brief, check_content
from evoca.text.languages import Language, detect, languages
from evoca.text.terms import words

MAX_SENTENCE = 400

_EXAMPLES = (
    '"when the invoice is mentioned", "when Aidan replies", "cuando se hable de riego", '
    '"on the event deploy.finished", "tomorrow at 9" or "every Monday at 9"'
)


def parse_when(sentence: str, now: Time, timezone: Zone | None = None) -> Trigger:
    """What `sentence` says, with its times counted from `now`, in `timezone` or else that of `now`.

    Raises `InvalidInput`, with examples, if it cannot be understood.
    """
    check_content(sentence, "when", limit=MAX_SENTENCE)
    text = " ".join(unicodedata.normalize("NFC", sentence).split()).rstrip(" .,;:!?…").lstrip("¿¡")
    local = to_time(now) if timezone is None else to_time(now).astimezone(to_zone(timezone))
    if schedule := read_schedule(text, local):
        return _scheduled(Trigger(), schedule, local)
    spoken = detect(words(text))
    # A sentence shows its language by how it opens, whatever language its topic is in.
    for opened in (True, False):
        for language in sorted(languages(), key=lambda language: language is not spoken):
            if trigger := _conditional(text, language, local, opened):
                return trigger
    raise InvalidInput(
        f"cannot tell when {brief(sentence)} is. Write it like {_EXAMPLES}; or give mentions, "
        "sender, event, at or every"
    )


def _conditional(text: str, language: Language, now: datetime, opened: bool) -> Trigger | None:
    if request := pattern("(?:{request}) ", language).match(masked(text)):
        text = text[request.end() :]
    opener = pattern(r"\b(?:(?P<standing>{standing})|{once}) ", language).search(masked(text))
    schedule = opener and opener.start() and read_schedule(text[: opener.start()], now)
    if opener and (schedule or not opener.start()):
        trigger = _bounded(text[opener.end() :], language, now)
        if trigger is None:
            return None
        trigger = replace(trigger, standing=bool(opener["standing"]))
        return _scheduled(trigger, schedule, now) if schedule else trigger
    trigger = None if opened else _bounded(text, language, now)
    # With no "when", "please call the bank" must not wait for someone named Please.
    if trigger and trigger.senders and not trigger.mentions:
        return trigger if len(text.split()) == len(trigger.senders[0].split()) + 1 else None
    return trigger


def _bounded(text: str, language: Language, now: datetime) -> Trigger | None:
    """A clause, with any "after Monday" or "until Friday" that ends it."""
    bounds = pattern(",? (?:(?P<start>{start})|{end}) ", language).finditer(masked(text))
    for bound in reversed(list(bounds)):
        schedule = read_schedule(text[bound.end() :], now)
        if schedule and not schedule.every:
            trigger = _bounded(text[: bound.start()], language, now)
            if bound["start"]:
                return trigger and replace(trigger, at=schedule.at)
            return trigger and replace(trigger, expires=schedule.at)
    trigger = read_clauses(text, language)
    return trigger and replace(trigger, timezone=zone_name(now))


def _scheduled(trigger: Trigger, schedule: Schedule, now: datetime) -> Trigger:
    return replace(
        trigger,
        at=schedule.at,
        every=schedule.every,
        timezone=zone_name(schedule.at or now),
        standing=trigger.standing or schedule.every is not None,
    )
