"""What all the scopes of an open store share."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

from evoca.gate.gate import Gate
from evoca.ledger.ledger import Ledger
from evoca.models.embedder import Embedder
from evoca.models.language import LanguageModel
from evoca.text.tokens import TokenCounter

T = TypeVar("T")


class Store:
    """The ledger, the gate, and the parts that higher layers keep for as long as it is open."""

    def __init__(
        self,
        ledger: Ledger,
        gate: Gate,
        count_tokens: TokenCounter,
        embedder: Embedder | None,
        model: LanguageModel | None,
    ) -> None:
        self.ledger = ledger
        self.gate = gate
        self.count_tokens = count_tokens
        self.embedder = embedder
        self.model = model
        self._parts: dict[object, Any] = {}
        self._lock = threading.RLock()

    def part(self, make: Callable[[], T]) -> T:
        """This store's one instance of a class, such as a cache. It is made on first use."""
        with self._lock:
            if make not in self._parts:
                self._parts[make] = make()
            part: T = self._parts[make]
            return part

    def close(self) -> None:
        """Close each part that has a `close`, and then the database."""
        with self._lock:
            for part in self._parts.values():
                if hasattr(part, "close"):
                    part.close()
        self.ledger.database.close()
