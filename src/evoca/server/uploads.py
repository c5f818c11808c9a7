"""Files that clients send. No path of the server's is taken from a client, or shown to one."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from evoca.errors import InvalidInput
from evoca.limits import brief

FILE_BODY: dict[str, Any] = {
    "required": True,
    "description": "The file itself, as `curl --data-binary @FILE` sends it.",
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
}

_MAX_NAME = 255
_UNFIT = re.compile(
    r"""[\x00-\x1f\ud800-\udfff/\\:*?"<>|] | [. ]\Z
    | \A(con|prn|aux|nul|com\d|lpt\d|conin\$|conout\$)[ ]*(\.|\Z)  # devices, on Windows""",
    re.I | re.X,
)


@contextmanager
def as_file(content: bytes, name: str = "upload") -> Iterator[Path]:
    """`content` in a private folder, while the block lasts. Raises `InvalidInput` for a path."""
    if _UNFIT.search(name) or not 0 < len(name.encode()) <= _MAX_NAME:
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
