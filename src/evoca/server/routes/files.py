"""Import an uploaded file, sync documents, and browse memory as a tree of files."""

from dataclasses import dataclass, replace
from typing import Annotated

from fastapi import Query
from pydantic import Field

from evoca import Imported, Match, SyncedDocuments
from evoca.api.listings import Page
from evoca.base.clock import DateOrder
from evoca.exchange.documents.reading import DocumentTexts
from evoca.exchange.importers.formats import FORMATS
from evoca.server.bodies import FILE_BODY, Body, Origin, as_file, parsed_source, without_folder
from evoca.server.routing import InScope, Limit, Paged, RawBody, Reader, Routes, Who

route = Routes("files")

_FileName = Annotated[str, Query(description="The file's name, which helps to tell its format.")]
_Format = Annotated[str | None, Query(description=f"One of {', '.join(FORMATS)}.")]
_InTree = Annotated[str, Query(description="A path in the scope's tree, which is on no disk.")]


@dataclass(frozen=True, slots=True)
class FileText:
    """One file of the tree."""

    text: str


class SentDocuments(Body):
    """All the documents of a folder or a file. The paths are names: the server opens none."""

    path: Annotated[str, Field(description="Its absolute path.", examples=["/srv/handbook"])]
    texts: Annotated[dict[str, str], Field(description="By each file's path from the folder.")]
    given: Annotated[str, Field(description="Another path by which a policy may trust it.")] = ""
    is_file: bool = False
    problems: dict[str, str] = Field({}, description="Unreadable paths, whose passages stay.")
    skipped: dict[str, str] = Field({}, description="Paths that were passed over, with why.")
    left: list[str] = Field([], description="Paths that it may have moved from.")
    source: Origin | None = None


@route("GET", "/documents", "write")
def list_document_paths(within: InScope, page: Paged) -> Page[str]:
    """The paths that clients have synced, so that one can tell whether its folder has moved."""
    return page.of(within.documents.paths(sent=True))


@route("POST", "/documents", "write")
def sync_documents(within: InScope, caller: Who, body: SentDocuments) -> SyncedDocuments:
    """Bring a folder's passages into step with these texts. Those of a file not sent end."""
    found = DocumentTexts(
        body.path, body.given or body.path, body.is_file, body.texts, body.problems, body.skipped
    )
    source = body.keywords()["source"]
    return within.documents.take(found, body.left, source, caller.token.trust)


@route("GET", "/files", "read")
def list_files(handle: Reader, page: Paged, path: _InTree = "") -> Page[str]:
    """The path of every file, or of those under one folder, sorted."""
    return page.of(handle.files.list(path))


@route("GET", "/files/read", "read")
def read_file(handle: Reader, path: _InTree) -> FileText:
    """The text of one file."""
    return FileText(handle.files.read(path))


@route("GET", "/files/grep", "read")
def grep_files(handle: Reader, pattern: str, path: _InTree = "", limit: Limit = 100) -> Page[Match]:
    """The first `limit` lines that match a regular expression."""
    return Page(handle.files.grep(pattern, path, limit=limit))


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
