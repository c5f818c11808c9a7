"""What Evoca needs of an embedding model."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable


@runtime_checkable
class Embedder(Protocol):
    """Turns texts into vectors that lie close together when the texts mean the same."""

    def embed(self, texts: list[str]) -> Sequence[Sequence[float]]:
        """One vector for each text, all of the same length."""
