"""A Markdown text as its front matter and its body, however the keys are spelt."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from evoca.clock import to_time
from evoca.errors import InvalidInput
from evoca.limits import brief
from evoca.text.dates import DateOrder, parse_date

DATE_KEYS = ("date", "at", "created", "created_at", "created_on", "timestamp", "fecha")
"""The keys under which people date a note, the likeliest first."""


@dataclass(frozen=True, slots=True)
class Markdown:
    """One Markdown file. With no front matter, `fields` is empty and `body` is all of it."""

    path: Path
    fields: Mapping[str, Any]
    """JSON types, under the keys as they were typed. A date is still text."""

    body: str
    """Without the blank lines around it."""

    line: int
    """The number, in the file, of the body's first line."""

    head: str = ""
    """The text of the front matter, with its two lines."""

    def key(self, *names: str) -> str | None:
        """The first of `names` that has a value, as the file spells it."""
        spelt = {plain_key(key): key for key, v in self.fields.items() if v not in (None, "", [])}
        return next((spelt[name] for name in map(plain_key, names) if name in spelt), None)

    def get(self, *names: str) -> Any:
        """The value of the first of `names` that has one, or `None`."""
        key = self.key(*names)
        return None if key is None else self.fields[key]

    def date(self, *names: str, order: DateOrder | None = None) -> datetime | None:
        """That value as a time; by default, the note's date. Raises `InvalidInput`."""
        if (key := self.key(*names or DATE_KEYS)) is None:
            return None
        value = self.fields[key]
        while isinstance(value, list) and len(value) == 1:  # YAML reads [[2026-03-02]] as a list
            value = value[0]
        try:
            if isinstance(value, bool | list | dict):
                raise InvalidInput(f"{key} must be a date, not {brief(value)}")
            return to_time(parse_date(str(value).strip("[]"), order))
        except InvalidInput as error:
            raise self.fault(key, str(error)) from None

    def fault(self, key: str, cause: str) -> InvalidInput:
        """The error for a field, naming the file and the field's line."""
        found = re.search(rf"^\W*{re.escape(key)}\W*:", self.head, re.M)
        line = self.head.count("\n", 0, found.end() if found else 0) + 1
        return InvalidInput(f"{self.path}:{line}: {cause}")


def split_markdown(text: str, path: Path) -> Markdown:
    """`text`, which has plain line ends, as the content of `path`. Raises `InvalidInput`."""
    from evoca.text import fenced_yaml

    fields: Any = {}
    head = ""
    # A note may also open with a rule, and have prose before the next one.
    if (fenced := fenced_yaml.FENCED.match(text)) and _has_fields(fenced[2]):
        fields, head = fenced_yaml.load(fenced, path) or {}, fenced[0]
        if not isinstance(fields, dict):
            fields, head = {}, ""
    rest = text[len(head) :]
    before = text[: len(text) - len(rest.lstrip())]
    return Markdown(path, fields, fenced_yaml.trimmed(rest), before.count("\n") + 1, head)


def plain_key(key: str) -> str:
    """`key` without case, spaces, hyphens or underscores, which is how keys are matched."""
    return re.sub(r"[\s_-]", "", key.casefold())


def _has_fields(text: str) -> bool:
    """Whether the first line that is not blank or a comment has a key, or there is none."""
    lines = (line.strip() for line in text.split("\n"))
    first = next((line for line in lines if line and not line.startswith("#")), None)
    return not text.strip() if first is None else bool(re.match(r"[^:]{1,200}:(\s|$)", first))
