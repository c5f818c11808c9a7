from evoca import Policy


def approve(world):
    held = [item.id for item in world.scope.review.pending()]
    world.scope.review.approve(world.random.choice([*held, world.some_id()]), by="rita")


def reject(world):
    held = [item.id for item in world.scope.review.pending()]
    world.scope.review.reject(world.random.choice([*held, world.some_id()]), by="rita")


def forget(world):
    world.scope.forget(world.some_id())


def change_policy(world):
    world.memory.set_policy(Policy(trusted_tools=world.random.choice([[], ["crm"], ["c*"]])))


def erase(world):
    if world.scope.name == "ben" and world.random.random() < 0.3:
        world.scope.erase()


def revoke(world):
    if world.random.random() < 0.5:
        world.scope.revoke(world.source() or "user:Ana")


OPERATIONS = [revoke, approve, reject, forget, change_policy, erase]


def observe(scope):
    return [(item.kind, item.source, item.trust) for item in scope.review.pending()]
