SENTENCES = ["I live in Oslo.", "I moved to Lyon.", "I love jazz.", "I don't like jazz any more."]


def mention_a_fact(world):
    return world.session().add(world.random.choice(SENTENCES), speaker="Ana")


def dream(world):
    world.scope.dream(apply=True)


def undo(world):
    if dreams := world.scope.dreams():
        world.random.choice(dreams).undo()


def use_own_tool(world):
    session = world.session()
    return session.add(session.tools().call("recall", {"query": world.text()}), role="tool")


OPERATIONS = [mention_a_fact, dream, undo, use_own_tool]


def observe(scope):
    return [[(p.kind, p.status) for p in dream.proposals] for dream in scope.dreams()]
