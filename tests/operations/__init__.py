"""Random operations for the property tests, one module for each kind.

A module offers `OPERATIONS`, functions of a `World` that act on it, and `observe(scope)`, which
returns what a caller can read of that kind. Neither may depend on the database or on ids.
"""

import pkgutil
import random
from contextlib import suppress
from importlib import import_module

from evoca import Conflict, NotFound, Source

WORDS = ["tea", "jazz", "invoice", "Oslo", "refund", "riego", "北京", "Łódź", "the", "running"]
SOURCES = [
    None,
    None,
    Source.operator("root"),
    Source.user("ana"),
    Source.agent("helper"),
    Source.tool("crm"),
    Source.web("https://example.com/"),
]


class World:
    """A store under random use, with the ids that its writes have been given."""

    def __init__(self, memory, clock, seed):
        self.memory, self.clock, self.random = memory, clock, random.Random(seed)
        self.scopes = [memory.scope("ana"), memory.scope("ben")]
        self.scope = self.scopes[0]
        self.ids = {scope.name: [] for scope in self.scopes}

    def live(self, steps):
        operations = [operation for module in modules() for operation in module.OPERATIONS]
        for _ in range(steps):
            self.clock.advance(minutes=self.random.choice([0, 1, 600]))
            self.scope = self.scopes[self.random.random() < 0.2]
            with suppress(NotFound, Conflict):
                receipt = self.random.choice(operations)(self)
                if hasattr(receipt, "id"):
                    self.ids[self.scope.name].append(receipt.id)

    def observe(self):
        return [module.observe(scope) for module in modules() for scope in self.scopes]

    def text(self):
        return " ".join(self.random.choices(WORDS, k=self.random.randint(1, 6)))

    def source(self):
        return self.random.choice(SOURCES)

    def session(self):
        return self.scope.session(self.random.choice(["one", "two", "three"]))

    def handle(self):
        """The scope, or one of its sessions."""
        return self.session() if self.random.random() < 0.4 else self.scope

    def some_id(self):
        return self.random.choice(self.ids[self.scope.name] or ["nosuchrecord"])


def modules():
    return [import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)]
