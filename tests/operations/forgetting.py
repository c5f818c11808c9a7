def forget_in_chat(world):
    chat = world.scope.session("forgetful")
    chat.add("Forget that.")
    chat.tools().call("forget", {"ids": [world.some_id()]})
    chat.add("Done.", role="assistant")


def settle(world):
    for asked in world.scope.forgotten.list()[:1]:
        if world.random.random() < 0.5:
            world.scope.forgotten.undo(asked.id, by="rita")
        else:
            world.scope.forgotten.erase(asked.id)


OPERATIONS = [forget_in_chat, settle]


def observe(scope):
    return [[entry.type for entry in asked.records] for asked in scope.forgotten.list()]
