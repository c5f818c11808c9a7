"""Change a few values in a file that is the user's, and leave the rest of it alone."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any, TypeVar

from evoca.base.decoding import read_text
from evoca.base.errors import Conflict, InvalidInput
from evoca.base.limits import brief

T = TypeVar("T")

_SHAPES: dict[type, str] = {dict: "an object", list: "a list", str: "text", bool: "true or false"}


class TextFile:
    """A file that need not exist, with the `text` that it had when it was read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.text = self._read()

    def replace(self, text: str) -> None:
        """Replace it in one step. Raises `Conflict` if something else has since written to it."""
        target = self.path.resolve()  # a link into someone's dotfiles stays a link
        target.parent.mkdir(parents=True, exist_ok=True)
        newline = "\r\n" if target.exists() and b"\r" in target.read_bytes() else "\n"
        descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(text.replace("\n", newline).encode("utf-8", "backslashreplace"))
                file.flush()
                os.fsync(file.fileno())
            if self._read() != self.text:
                raise Conflict(f"{self.path} has just been changed by something else; try again")
            if target.exists():
                shutil.copymode(target, draft)
            Path(draft).replace(target)
        finally:
            Path(draft).unlink(missing_ok=True)

    def _read(self) -> str:
        return read_text(self.path) if self.path.exists() else ""


class JsonFile(TextFile):
    """A JSON object. Raises `InvalidInput`, naming the file and place, if it is anything else."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._saved = _parse(path, self.text)
        self._values = deepcopy(self._saved)

    def get(self, shape: type[T], *keys: str) -> T | None:
        """The value under these keys, if any. Raises `InvalidInput` if it has another shape."""
        parent = self.get(dict, *keys[:-1]) if keys[1:] else self._values
        value = (parent or {}).get(keys[-1])
        if value is None or isinstance(value, shape):
            return value
        name = ".".join(keys)
        raise InvalidInput(f"{self.path}: {name} must be {_SHAPES[shape]}, not {brief(value)}")

    def set(self, value: object, *keys: str) -> None:
        """Put `value` under these keys. `None` removes it, with each object that held no more."""
        parent = (self.get(dict, *keys[:-1]) or {}) if keys[1:] else self._values
        if value is not None:
            parent[keys[-1]] = value
        elif parent.pop(keys[-1], None) is None:
            return
        if keys[1:]:
            self.set(parent or None, *keys[:-1])

    def command_at(self, *keys: str) -> list[str] | None:
        """The words of the `command` and `args` under these keys, if there is an entry."""
        if self.get(dict, *keys) is None:
            return None
        program = self.get(str, *keys, "command") or ""
        return [program, *map(str, self.get(list, *keys, "args") or ())]

    def set_command(self, words: Sequence[str] | None, *keys: str, **usual: str) -> None:
        """Make these the entry's `command` and `args`. A new one also has the `usual` fields."""
        entry = self.get(dict, *keys) or usual
        self.set(words and {**entry, "command": words[0], "args": list(words[1:])}, *keys)

    def save(self) -> bool:
        """Write the file if anything has changed, and say whether it had."""
        if self._values == self._saved:
            return False
        indent = re.search(r'^[ \t]+(?=")', self.text, re.M)
        text = json.dumps(self._values, indent=indent[0] if indent else 2, ensure_ascii=False)
        self.replace(f"{text}\n")
        return True


def _parse(path: Path, text: str) -> dict[str, Any]:
    def distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(values := dict(pairs)) < len(pairs):
            names = [name for name, _ in pairs]
            twice = next(name for name in names if names.count(name) > 1)
            raise InvalidInput(f"{path}: {brief(twice)} is set twice in one object; remove one")
        return values

    try:
        values = json.loads(text, object_pairs_hook=distinct) if text.strip() else {}
    except json.JSONDecodeError as error:
        raise InvalidInput(
            f"{path}:{error.lineno}:{error.colno}: this is not JSON ({error.msg}), which has no "
            "comments and no trailing commas. Nothing was changed"
        ) from None
    except RecursionError:
        raise InvalidInput(f"{path}: it is nested too deeply") from None
    if not isinstance(values, dict):
        raise InvalidInput(f"{path}: settings are a JSON object, not {brief(values)}")
    return values
