"""What a page says about the action that led to it, and how that travels in the page's address.

A notice is encrypted for one sign-in. So a link cannot put words on a page, and a proxy's log does
not learn what a notice quotes.
"""

import base64
import hmac
import json
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Literal, Self

from cryptography.fernet import Fernet, InvalidToken

from evoca import Receipt
from evoca.base.text import one_line

_LONGEST_QUOTE = 100


@dataclass(frozen=True, slots=True)
class Notice:
    """What was decided, and what came of it."""

    words: str
    tone: Literal["good", "warn"] = "good"
    undo: str | None = None
    """The address of the action that takes it back, if there is one."""

    @classmethod
    def of(cls, receipts: Sequence[Receipt], done: str, undo: str | None = None) -> Self:
        """`done` if the writes took effect, and otherwise what became of them."""
        if not (held := [each for each in receipts if each.status == "quarantined"]):
            return cls(done, "good", undo)
        what = "Part of that" if len(held) < len(receipts) else "Nothing has changed yet. That"
        return cls(f"{what} waits for review: {held[0].reason}.", "warn")

    def encrypt(self, cookie: str) -> str:
        """The notice as a parameter of an address."""
        return _cipher(cookie).encrypt(json.dumps(astuple(self)).encode()).decode()

    @classmethod
    def decrypt(cls, sealed: str, cookie: str) -> Self | None:
        """The notice in a parameter, or `None` if it was not made for this sign-in."""
        try:
            return cls(*json.loads(_cipher(cookie).decrypt(sealed.encode())))
        except InvalidToken:
            return None


def quoted(text: str) -> str:
    """Stored text as a notice names it: on one line, short, and in quotation marks."""
    line = one_line(text)
    return f"“{line[:_LONGEST_QUOTE]}{'…' * (len(line) > _LONGEST_QUOTE)}”"


def _cipher(cookie: str) -> Fernet:
    return Fernet(base64.urlsafe_b64encode(hmac.digest(cookie.encode(), b"notice", "sha256")))
