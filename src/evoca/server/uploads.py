"""Files that clients send and fetch. No path of the server's is taken from, or shown to, one."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from evoca.errors import InvalidInput

FILE_BODY: dict[str, Any] = {
    "required": True,
    "description": "The file itself, as `curl --data-binary @FILE` sends it.",
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
}


@contextmanager
def as_file(content: bytes, name: str = "upload") -> Iterator[Path]:
    """`content` in a private folder, for as long as the block lasts. `name` is never a client's."""
    with tempfile.TemporaryDirectory(prefix="evoca-") as folder:
        path = Path(folder, name)
        path.write_bytes(content)
        try:
            yield path
        except InvalidInput as error:
            raise InvalidInput(str(error).replace(str(path), name)) from None
