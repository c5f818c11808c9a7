from evoca import Source

NAMES = ["brew-tea", "refund"]
TASKS = ["brew the tea", "refund invoice 892", "refund invoice 17", "riego"]


def by(world):
    return world.random.choice([Source.operator("root"), world.source()])


def propose(world):
    name, key = world.random.choice(NAMES), world.random.choice([None, None, None, "a"])
    return world.handle().skills.add(name, world.text(), world.text(), source=by(world), key=key)


def withdraw(world):
    skills = world.handle().skills
    change = world.random.choice([skills.rollback, skills.rollback, skills.retire])
    return change(world.random.choice(NAMES), source=by(world))


def restore(world):
    name, version = world.random.choice(NAMES), world.random.randint(1, 3)
    return world.handle().skills.restore(name, version, source=by(world))


def reflect(world):
    return world.handle().reflect(world.random.choice(TASKS), world.text(), source=world.source())


def record_an_outcome(world):
    return world.session().outcome(
        world.random.choice(TASKS),
        success=world.random.random() < 0.3,
        skill=world.random.choice([None, *NAMES]),
        lesson=world.random.choice([None, world.text()]),
        source=world.source(),
    )


OPERATIONS = [propose, propose, withdraw, restore, reflect, record_an_outcome]


def observe(scope):
    versions = [
        (s.name, s.version, s.status, s.body, s.trust, s.successes, s.failures, s.flagged)
        for name in NAMES
        for s in scope.skills.history(name)
    ]
    lessons = [[(r.task, r.lesson, r.trust) for r in scope.reflections(task)] for task in TASKS]
    return versions, lessons, [(skill.name, skill.version) for skill in scope.skills.list()]
