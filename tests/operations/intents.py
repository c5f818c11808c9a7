from datetime import timedelta

from tests.operations import WORDS


def intend(world):
    word = world.random.choice(WORDS)
    conditions = world.random.choice(
        [
            {"mentions": [word, world.text()]},
            {"mentions": word, "sender": "Ana", "standing": True},
            {"mentions": word, "event": "paid", "cooldown": "1m"},
            {"event": "paid", "expires": timedelta(days=2)},
            {"at": timedelta(hours=1)},
            {"when": "every day at 9", "timezone": "Europe/Madrid"},
        ]
    )
    key = world.random.choice([None, None, None, "a"])
    return world.handle().intents.add(world.text(), source=world.source(), key=key, **conditions)


def notify(world):
    return world.handle().intents.notify("paid", source=world.source())


def settle(world):
    intents = world.handle().intents
    ids = [intent.id for intent in intents.due() or intents.list()] or [world.some_id()]
    change = world.random.choice([intents.done, intents.done, intents.snooze, intents.cancel])
    return change(world.random.choice(ids), source=world.source())


OPERATIONS = [intend, intend, notify, settle, settle]


def observe(scope):
    return [
        (intent.then, intent.when, intent.status, intent.trust, intent.due_at)
        for intent in (*scope.intents.list(), *scope.intents.due())
    ]
