from evoca.exchange.documents.reading import DocumentTexts


def sync_documents(world):
    path = world.random.choice(["/kb", "/kb/it", "/moved"])
    names = world.random.sample(["a.md", "b.txt", "it/a.md"], world.random.randint(0, 2))
    texts = {name: f"# Tea\ntea\n# Jazz\n{world.text()}" for name in names}
    world.scope.documents.take(DocumentTexts(path, path, False, texts), ["/kb"], world.source())
    passages = world.scope.list(where={"heading": "Jazz"})
    return passages[0] if passages else None


OPERATIONS = [sync_documents]


def observe(scope):
    passages = scope.list(where={"heading": ["Tea", "Jazz"]})
    return scope.documents.paths(), [(each.text, each.trust) for each in passages]
