def set_block(world):
    name = world.random.choice(["human", "plan"])
    editable_by = world.random.choice([None, None, "agent", "operator"])
    blocks = world.handle().blocks
    return blocks.set(name, world.text(), editable_by=editable_by, source=world.source())


def extend_block(world):
    return world.handle().blocks.edit("plan", "", world.text())


def decide(world):
    role = world.random.choice(["user", "assistant"])
    return world.session().add(f"We decided on {world.text()}.", role=role)


def compact(world):
    world.session().compact(budget=world.random.choice([60, 200]))


def close(world):
    return next(iter(world.session().close(world.random.choice([None, None, "a note"]))), None)


OPERATIONS = [set_block, extend_block, decide, compact, close]


def observe(scope):
    blocks = [(b.name, b.text, b.version, b.trust, b.editable_by) for b in scope.blocks.list()]
    notes = scope.recall("decided note", kinds=["note"], limit=100, min_trust="untrusted")
    return blocks, sorted((note.session, note.trust) for note in notes)
