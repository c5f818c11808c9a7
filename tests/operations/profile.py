CATEGORIES = ["rule", "constraint", "preference", "detail", "finding"]


def add_statement(world):
    text, category = world.random.choice(["tea", world.text()]), world.random.choice(CATEGORIES)
    return world.handle().profile.add(text, category=category, source=world.source())


def change_statement(world):
    profile = world.handle().profile
    id = world.random.choice([s.id for s in world.scope.profile.list()] or [world.some_id()])
    if world.random.random() < 0.4:
        return profile.end(id, source=world.source())
    return profile.update(id, world.text(), source=world.source())


OPERATIONS = [add_statement, change_statement]


def observe(scope):
    return [
        (s.text, s.category, s.trust, s.since, len(s.evidence), len(scope.profile.history(s.id)))
        for s in scope.profile.list()
    ]
