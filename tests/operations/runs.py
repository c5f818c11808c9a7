from contextlib import suppress

from evoca import PolicyError, Source

IDS = ["a", "b", "c", "d", "e", "f"]


def errand(run, input):
    def note():
        run.scope.remember(input["text"])
        return [hit.text for hit in run.scope.recall(input["text"], limit=1)]

    found = run.step("note", note, source=Source.tool("crm") if input["outside"] else None)
    run.sleep("rest", 30)
    action = run.wait("review", {"yes": None, "no": str}, timeout=3600)
    run.scope.session("one").add(input["text"], role="assistant")
    return run.step("divide", lambda: len(found) / (action.name != "no"), retries=1)


def _input(world):
    world.memory.workflow("errand")(errand)
    return {"text": world.text(), "outside": world.random.random() < 0.3}


def start(world):
    id = world.random.choice(IDS)
    return world.scope.runs.start("errand", _input(world), id=id, source=world.source())


def work(world):
    world.memory.workflow("errand")(errand)
    world.memory.work(until_idle=True)
    for view in world.scope.runs.list(limit=2):
        world.ids[world.scope.name].append(world.scope.runs.timeline(view.id)[-1].id)


def decide(world):
    runs, source = world.scope.runs, world.source()
    id = world.random.choice([run.id for run in runs.list()] or IDS)
    with suppress(PolicyError):
        if runs.get(id).valid_actions:
            return runs.act(id, *world.random.choice([["yes"], ["no", "why"]]), source=source)
        return world.random.choice([runs.retry, runs.retry, runs.cancel])(id, source=source)


def schedule(world):
    if world.random.random() < 0.4:
        return world.scope.runs.unschedule("errand", source=world.source())
    return world.scope.runs.schedule("errand", "0 3 * * 1", _input(world), source=world.source())


OPERATIONS = [start, work, work, decide, schedule]


def observe(scope):
    return scope.runs.schedules(), [
        (view.id, view.status, view.current_step, view.valid_actions, view.result, view.trust)
        for view in scope.runs.list()
    ]
