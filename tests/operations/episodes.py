from tests.operations import WORDS


def remember(world):
    key = world.random.choice([None, None, "a", "b"])
    at = world.random.choice([None, "2025-01-01", "2026-02-03T04:05:06+02:00"])
    tags = {"team": world.random.choice(["red", "blue"])}
    return world.handle().remember(
        world.text(), source=world.source(), key=key, at=at, metadata=tags
    )


def update(world):
    handle = world.handle()
    listed = handle.list(kinds=["episode", "reflection", "statement"])
    if found := [each for each in listed if each.role not in ("tool", "system")]:
        return handle.update(world.random.choice(found).id, world.text(), source=world.source())
    return None


def say(world):
    role = world.random.choice(["user", "user", "user", "assistant", "assistant", "system"])
    speaker = world.random.choice([None, "Ana"])
    return world.session().add(world.text(), role=role, speaker=speaker)


def use_a_tool(world):
    session, id = world.session(), world.random.choice(["c1", "c2"])
    call = {"id": id, "name": world.random.choice(["crm", "crm", "fetch"]), "arguments": "{}"}
    session.add("", role="assistant", tool_calls=[call])
    return session.add(world.text(), role="tool", tool_call_id=id)


def pop(world):
    return world.session().pop()


def read_through_a_session(world):
    world.session().recall(world.text(), min_trust=world.random.choice(["agent", "untrusted"]))


OPERATIONS = [remember, remember, say, say, say, use_a_tool, pop, update, read_through_a_session]


def observe(scope):
    hits = [
        [(hit.text, hit.trust, hit.at, hit.score) for hit in scope.recall(query, min_trust=trust)]
        for query in (*WORDS, "tea in Oslo", "running invoices")
        for trust in ("untrusted", "agent")
    ]
    sessions = [scope.session(id) for id in scope.sessions()]
    red = [each.text for each in scope.list(where={"team": "red"})]
    return hits, red, [(session.id, session.tainted, len(session.window())) for session in sessions]
