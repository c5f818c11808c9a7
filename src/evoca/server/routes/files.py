"""Import an uploaded file, and browse memory as a tree of files."""

from dataclasses import replace
from typing import Annotated

from fastapi import Query

from evoca import Imported
from evoca.importers.formats import FORMATS
from evoca.server.bodies import parsed_source
from evoca.server.routing import InScope, RawBody, Routes
from evoca.server.uploads import FILE_BODY, as_file, without_folder
from evoca.text.dates import DateOrder

route = Routes("files")

_FileName = Annotated[str, Query(description="The file's name, which helps to tell its format.")]
_Format = Annotated[str | None, Query(description=f"One of {', '.join(FORMATS)}.")]


@route("POST", "/import", "write", requestBody=FILE_BODY)
def import_file(
    within: InScope,
    content: RawBody,
    name: _FileName = "upload",
    format: _Format = None,
    dry_run: bool = False,
    source: str | None = None,
    user: str | None = None,
    date_order: DateOrder | None = None,
) -> Imported:
    """Import a transcript, an export, a note or a zip archive. Doing it again repeats nothing."""
    with as_file(content, name) as path:
        done = within.import_file(
            path,
            format=format,
            dry_run=dry_run,
            source=parsed_source(source),
            user=user,
            date_order=date_order,
        )
    return replace(done, path=name, problems=[without_folder(p, path) for p in done.problems])
