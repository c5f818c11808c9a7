"""File names that are safe on every system, and stay apart where case and accents are folded."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable

CONFLICT = re.compile(r"\.conflict-(?:[a-z]{12}-)?[0-9a-f]{6}(?:\.\w+)?$")
"""Ends the name of a conflict copy."""

_MAX_BYTES = 120
_NOT_IN_A_NAME = re.compile(r'[<>:"/\\|?*]')
_NOT_IN_A_LINK = re.compile(r"[#^\[\]`%]")
_DEVICE = re.compile(r"(?:con|prn|aux|nul|conin\$|conout\$|(?:com|lpt)\d) *(?:\.|$)")
# Coding agents obey a file with one of these names, wherever they find it.
_OBEYED = ("agents", "claude", "claude.local", "gemini", "skill")


class Names:
    """Hands out the paths of one tree. Whoever asks first gets the plain name."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def reserve(self, paths: Iterable[str]) -> None:
        """Keep these paths from being handed out."""
        self._taken.update(map(folded, paths))

    def named(self, folder: str, name: str) -> str:
        """The path of the page for `name`, which may be any text."""
        stem = _safe(_NOT_IN_A_LINK.sub("_", name))
        if stem != unicodedata.normalize("NFC", name) or folded(stem) in _OBEYED:
            stem = f"{stem}~{digest(name, 6)}"
        return self._free(f"{folder}/{stem}", ".md")

    def chosen(self, path: str) -> str:
        """A path that a person chose, as close to their spelling as every system allows."""
        stem, dot, suffix = path.rpartition(".")
        ending = f".{suffix}" if dot and suffix.lower() in ("md", "markdown") else ".md"
        return self._free("/".join(map(_safe, (stem or path).split("/"))), ending)

    def _free(self, stem: str, ending: str) -> str:
        path, number = f"{stem}{ending}", 1
        while folded(path) in self._taken:
            number += 1
            path = f"{stem}~{number}{ending}"
        self._taken.add(folded(path))
        return path


def conflict_name(path: str, text: str, id: str | None) -> str:
    """Where `text` is kept beside the file at `path`. `id` is the record that it was made from."""
    stem, _, suffix = path.rpartition(".")
    return f"{stem}.conflict-{f'{id}-' if id else ''}{digest(text, 6)}.{suffix}"


def folded(path: str) -> str:
    """The same for any two paths that some file system takes for one."""
    return unicodedata.normalize("NFKC", path).upper().casefold()


def digest(text: str, length: int = 64) -> str:
    """A hash of `text`, in hexadecimal."""
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:length]


def _safe(name: str) -> str:
    shown = "".join(c if c.isprintable() else "_" for c in unicodedata.normalize("NFC", name))
    short = _NOT_IN_A_NAME.sub("_", shown).encode()[:_MAX_BYTES].decode(errors="ignore")
    plain = short.strip(". ").replace(".conflict-", "_conflict-") or "_"
    return f"_{plain}" if _DEVICE.match(folded(plain)) else plain
