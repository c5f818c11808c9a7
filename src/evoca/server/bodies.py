"""What the bodies of requests share, and the files that clients send."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from evoca.base.errors import InvalidInput
from evoca.base.limits import brief
from evoca.base.trust import Source, SourceKind
from evoca.server.idempotency import write_key

FILE_BODY: dict[str, Any] = {
    "required": True,
    "description": "The file itself, as `curl --data-binary @FILE` sends it.",
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
}

_MAX_NAME = 255
_BAD_FILE_NAME = re.compile(
    r"""[\x00-\x1f\ud800-\udfff/\\:*?"<>|] | [. ]\Z
    | \A(con|prn|aux|nul|com\d|lpt\d|conin\$|conout\$)[ ]*(\.|\Z)  # devices, on Windows""",
    re.I | re.X,
)


@contextmanager
def as_file(content: bytes, name: str = "upload") -> Iterator[Path]:
    """`content` in a private folder, while the block lasts. Raises `InvalidInput` for a path."""
    if _BAD_FILE_NAME.search(name) or not 0 < len(name.encode()) <= _MAX_NAME:
        raise InvalidInput(f"name must be a file's name, with no folder, not {brief(name)}")
    with tempfile.TemporaryDirectory(prefix="evoca-") as folder:
        path = Path(folder, name)
        path.write_bytes(content)
        try:
            yield path
        except InvalidInput as error:
            raise InvalidInput(without_folder(str(error), path)) from None


def without_folder(message: str, upload: Path) -> str:
    """`message`, naming the upload as its sender does."""
    return message.replace(f"{upload.parent}{os.sep}", "")


When = Annotated[
    str, Field(description="An ISO 8601 date or time; with no zone, in the scope's or else UTC.")
]


class Body(BaseModel):
    """A misspelt field is refused, not dropped."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)

    def keywords(self) -> dict[str, Any]:
        """The fields, as keyword arguments for the library."""
        return dict(self)


class NamedSource(Body):
    """A source, in the form that responses give it."""

    kind: SourceKind
    name: str


def parsed_source(given: str | None) -> Source | None:
    """The source that a query string names, if it names one."""
    return None if given is None else Source.parse(given)


def _source(given: str | NamedSource) -> Source:
    return Source.parse(given) if isinstance(given, str) else Source(given.kind, given.name)


Origin = Annotated[
    str | NamedSource,
    AfterValidator(_source),
    Field(description="Such as user:ana, tool:crm or a URL.", examples=["user:ana"]),
]


class Written(Body):
    """What every write takes. A source above the token's trust is replaced by the token's name."""

    source: Origin | None = None
    key: Annotated[str | None, Field(description="The same key again stores nothing.")] = None

    def keywords(self) -> dict[str, Any]:
        return {**dict(self), "key": write_key() if self.key is None else self.key}
