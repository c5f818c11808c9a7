"""For your own tests: `Memory(":memory:", model=ScriptedModel([...]))` needs no key or network."""

from evoca.models.scripted import Call, ScriptedModel

__all__ = ["Call", "ScriptedModel"]
