"""Take in a block, a skill or a note that a person wrote or changed. Each is taken whole."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import PurePosixPath
from typing import Any

from evoca.base.clock import to_time
from evoca.base.credentials import Reach, redact
from evoca.base.errors import InvalidInput
from evoca.base.limits import brief, check_content, check_count, check_metadata
from evoca.base.trust import Trust
from evoca.core.gate import records
from evoca.core.gate.records import Record, Write
from evoca.core.gate.register import retraction_write
from evoca.exchange.files.front_matter import (
    Markdown,
    clipped_from,
    own_fields,
    plain_key,
    split_markdown,
)
from evoca.exchange.files.intake import Deferred, EditedFile, Intake
from evoca.exchange.files.pages import PageKind, TreeFile
from evoca.exchange.files.tree import as_body, note_body
from evoca.kinds.blocks import BLOCK_SET, MAX_BLOCK_NAME, Blocks
from evoca.kinds.episodes import episode_write
from evoca.kinds.skills import tables
from evoca.kinds.skills.content import Content, parse_markdown, render_markdown

_BLOCK_FIELDS = ("name", "label", "editableby", "limit")
_DAY = re.compile(r"(?<!\d)\d{4}-\d\d-\d\d(?!\d)")


def take_block(intake: Intake, file: EditedFile) -> None:
    """Write the block's next version. Raises what the gate raises, or `Deferred`."""
    note = split_markdown(file.text, file.place)
    here = intake.pages.get(file.path)
    name = note.get("name", "label") or (here.name if here else PurePosixPath(file.path).stem)
    name = check_content(str(name), "a block's name", limit=MAX_BLOCK_NAME)
    versions = Blocks(intake.access).history(name)
    block = versions[-1] if versions else None
    # A setting is changed if it differs from what the file was given, which may be an old one.
    given = next((each for each in versions if file.stamp and each.id == file.stamp.id), block)
    shown = {"editable_by": str(given.editable_by), "limit": given.limit} if given else {}
    changed = {key: value for key, value in _settings(note).items() if value != shown.get(key)}
    if others := [key for key in own_fields(note) if plain_key(key) not in _BLOCK_FIELDS]:
        intake.skipped[file.path] = f"a block keeps no {brief(others[0])} in its front matter"
    if not changed and is_stored_as(note.body, block.text if block else ""):
        return
    identity = ("block", name, note.body.split(), changed)
    write = Write(BLOCK_SET, {"name": name, "text": note.body, **changed})
    _take_version(intake, file, _page_named(intake, "blocks/", name), identity, write)


def take_skill(intake: Intake, file: EditedFile) -> None:
    """Propose the skill's next version. Raises what the gate raises, or `Deferred`."""
    content = parse_markdown(file.text, file.place)
    page = _page_named(intake, "skills/", content.name)
    text = render_markdown(content)
    if page is None or not _is_same(render_markdown(Content.of(_record(intake, page).data)), text):
        write = Write(tables.SKILL_ADDED, content.data())
        _take_version(intake, file, page, ("skill", text.split()), write)


def take_note(intake: Intake, file: EditedFile) -> None:
    """Remember the note, in place of its earlier wording. Raises as `take_block` does."""
    note = split_markdown(file.text, file.place)
    own, properties, page = own_fields(note), note.properties(), _note_page(intake, file)
    old = _record(intake, page) if page else None
    if not note.body and (not properties or (old and note_body(old))):
        return  # as if it had been deleted
    lead = f"{note.title()}\n{properties}\n\n" if properties else ""
    write = episode_write(lead + note.body, None, _date_of(note, intake), None, None)
    data = {**write.data, "file": file.path, "front_matter": check_metadata(own)}
    data |= {"properties": True} if properties else {}
    if page and old:
        same_text = is_stored_as(note.body, note_body(old))
        if same_text and old.data["front_matter"] == own and page.path == file.path:
            return
        data["replaces"] = old.id
        write = replace(write, at=write.at or old.at)
    before = [retraction_write(page.ids[0])] if page else []
    identity = ("note", (note.body or lead).split())
    _take_version(intake, file, page, identity, replace(write, data=data), *before)


def defer_if_clipped(intake: Intake, file: EditedFile, sort: PageKind) -> None:
    """Raise `Deferred` if the file was clipped from a page, wherever in the folder it was put."""
    if sort in ("skill", "intents") or (file.stamp and sort != "note"):
        return  # a skill waits for a review, and a link that is added to our own page is only that
    if (origin := clipped_from(split_markdown(file.text, file.place))) is None:
        return
    if file.stamp and (page := _note_page(intake, file)):
        old = _record(intake, page)
        stored = Markdown(file.place, old.data["front_matter"], note_body(old))
        if origin == clipped_from(stored):
            return  # an edit of a note that is in memory with this very link
    intake.skipped[file.path] = "it was clipped from the web; `evoca import` takes it as untrusted"
    raise Deferred


def _take_version(
    intake: Intake,
    file: EditedFile,
    page: TreeFile | None,
    identity: object,
    write: Write,
    *before: Write,
) -> None:
    """Submit `write`, unless the store's version is not the one that the person began from."""
    if intake.was_withdrawn(file, identity):
        return
    base = file.stamp and file.stamp.id
    if page is None:
        is_behind = bool(base) and not any(base in other.ids for other in intake.pages.values())
    else:
        is_behind = base not in page.ids if base else page.revision not in intake.revisions
    if is_behind and _only_repeats(intake.base(file, base) if base else None, write):
        return  # an old file that an editor saved in its own way
    if is_behind:
        intake.conflict(file, file.text, base or (page.ids[0] if page else None))
    else:
        # What is typed over a whole file owes nothing to the text that was there.
        write = replace(write, derived_from=(base,)) if base else write
        intake.take(file, identity, [*before, write], f"{file.path} {page and page.ids[0]}")


def is_stored_as(body: str, stored: str) -> bool:
    """Whether `stored` is a file's `body`, but for what the gate redacts under some policy."""
    forms = (redact(body, set(), reach) for reach in (Reach.PRIVATE, Reach.NAMES))
    return _is_same(body, stored) or any(_is_same(form, stored) for form in forms)


def _is_same(one: str, other: str) -> bool:
    """Editors add and strip spaces at the ends of lines, which is no edit."""
    first, second = ([line.rstrip() for line in as_body(t).split("\n")] for t in (one, other))
    return first == second


def _only_repeats(base: Record | None, write: Write) -> bool:
    keys = (key for key in write.data if key != "replaces")
    return base is not None and all(
        str(base.data.get(key)).split() == str(write.data[key]).split() for key in keys
    )


def _note_page(intake: Intake, file: EditedFile) -> TreeFile | None:
    """The note that this file is a wording of: the one at its path, or the one that was moved."""
    for page in intake.pages.values():
        is_moved = file.stamp and file.stamp.id in page.ids and page.path not in intake.present
        if (page.path == file.path or is_moved) and page.sort == "note":
            return page
    return None


def _page_named(intake: Intake, folder: str, name: str) -> TreeFile | None:
    pages = intake.pages.values()
    return next((p for p in pages if p.path.startswith(folder) and p.name == name), None)


def _record(intake: Intake, page: TreeFile) -> Record:
    with intake.access.read() as snapshot:
        return records.require(snapshot, page.ids[0])


def _settings(note: Markdown) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    if key := note.key("editable_by"):
        try:
            settings["editable_by"] = str(max(Trust.of(note.fields[key]), Trust.AGENT))
        except InvalidInput:
            cause = f"{key} is agent, user or operator, not {brief(note.fields[key])}"
            raise note.fault(key, cause) from None
    if key := note.key("limit"):
        given = note.fields[key]
        try:
            is_digits = isinstance(given, str) and re.fullmatch(r"[0-9]{1,9}", given)
            settings["limit"] = check_count(int(given) if is_digits else given, key)
        except InvalidInput as error:
            raise note.fault(key, str(error)) from None
    return settings


def _date_of(note: Markdown, intake: Intake) -> datetime | None:
    if dated := note.date(order=intake.order):
        return dated
    with suppress(ValueError):
        if named := _DAY.search(note.path.stem):
            return to_time(datetime.fromisoformat(named[0]))
    return None
