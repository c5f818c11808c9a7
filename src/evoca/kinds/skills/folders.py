"""Import and export folders in the Agent Skills format: one `NAME/SKILL.md` for each skill.

An export passes the reference validator, `skills-ref`, unless the skill's own front matter goes
beyond the format. It puts provenance under `metadata`, in `evoca-` keys that an import drops, so
that a file cannot vouch for itself. Neither follows a link out of the folder.
"""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from evoca.base.credentials import redact
from evoca.base.decoding import read_text
from evoca.base.errors import Conflict, InvalidInput
from evoca.base.trust import Source
from evoca.core.gate import records
from evoca.core.gate.access import Access
from evoca.core.gate.records import Receipt, Write
from evoca.core.ledger.transaction import Snapshot
from evoca.kinds.skills import tables, versions
from evoca.kinds.skills.content import MAX_BODY, Content, parse_markdown, render_markdown
from evoca.kinds.skills.versions import Skill

FILE = "SKILL.md"

_MAX_BYTES = 8 * MAX_BODY
_REPEAT = "this text was imported before; the skill's history says where it stands"
_NOT_SEARCHED = (".git", "node_modules")


@dataclass(frozen=True, slots=True)
class SkillImport:
    """What an import took, and what it left."""

    receipts: dict[str, Receipt]
    """By the skill's name."""

    skipped: list[str]
    """Paths that were not read: whatever lies beside a SKILL.md, and links out of the folder."""


@dataclass(frozen=True, slots=True)
class SkillExport:
    """The paths that an export dealt with."""

    written: list[str]
    unchanged: list[str]
    removed: list[str]
    """Unedited exports of skills that are no longer in use."""


def import_folder(access: Access, root: Path, source: Source | None) -> SkillImport:
    """Propose every skill under `root`: all of them, or none."""
    files, skipped = _find_files(root)
    contents = _read_all(files)
    receipts: dict[str, Receipt] = {}
    writes: dict[str, Write] = {}
    with access.read() as snapshot:
        for path, content in zip(files, contents, strict=True):
            known = versions.history(snapshot, content.name)
            if same := _repeated_version(path, content, known):
                reason = f"the same as version {same.version}, which is {same.status}"
                receipts[content.name] = Receipt(same.id, "duplicate", same.trust, reason)
            else:
                data = {**content.data(), "imported": True}
                key = _import_key(snapshot, content, source)
                writes[content.name] = Write(tables.SKILL_ADDED, data, source, key)
    submitted = access.submit_all(list(writes.values())) if writes else []
    for name, receipt in zip(writes, submitted, strict=True):
        is_repeat = receipt.status == "duplicate"
        receipts[name] = replace(receipt, reason=_REPEAT) if is_repeat else receipt
    return SkillImport(dict(sorted(receipts.items())), sorted(map(str, skipped)))


def export_folder(access: Access, root: Path, overwrite: bool) -> SkillExport:
    """Make `root` hold the current version of every skill. Only files named SKILL.md change."""
    with access.read() as snapshot:
        approved = records.load(snapshot, tables.approved_seqs(snapshot))
        names = sorted({record.data["name"] for record in approved})
        histories = {root / name / FILE: versions.history(snapshot, name) for name in names}
    current = {
        path: skill
        for path, known in histories.items()
        for skill in known
        if skill.status == "current"
    }
    access.record_exposure(current.values())
    try:
        for path in current:
            _check_target(path, histories[path], overwrite)
        root.mkdir(parents=True, exist_ok=True)
        changed = {path: _write(path, export_text(skill)) for path, skill in current.items()}
        stale = [p for p, known in histories.items() if p not in current and _is_export(p, known)]
        for path in stale:
            path.unlink()
            if not any(path.parent.iterdir()):
                path.parent.rmdir()
    except OSError as error:
        raise InvalidInput(f"cannot write {error.filename or root}: {error.strerror}") from None
    return SkillExport(
        [str(path) for path in changed if changed[path]],
        [str(path) for path in changed if not changed[path]],
        list(map(str, stale)),
    )


def export_text(skill: Skill) -> str:
    """A version as a SKILL.md, with where it came from. Scores are left out, to keep it stable."""
    provenance = {
        "id": skill.id,
        "version": str(skill.version),
        "source": str(skill.source),
        "added": skill.at.isoformat(timespec="seconds"),
    }
    return render_markdown(skill.content, provenance)


def read_skill(path: Path) -> Content:
    """The skill in one file. Raises `InvalidInput`, naming the file and the cause."""
    if not path.is_file():
        raise InvalidInput(f"{path} is not a file")
    if path.stat().st_size > _MAX_BYTES:
        raise InvalidInput(f"{path} is over {_MAX_BYTES:,} bytes, too large for a skill")
    return parse_markdown(read_text(path), path)


def _find_files(root: Path) -> tuple[list[Path], list[Path]]:
    """Each skill's file, and the paths that are passed over."""
    if not root.is_dir():
        if not root.exists():
            raise InvalidInput(f"there is no file or folder at {root}")
        return [root], []

    def refuse(error: OSError) -> None:
        raise InvalidInput(f"cannot read {error.filename}: {error.strerror}")

    def is_inside(path: Path) -> bool:
        return Path(os.path.realpath(path)).is_relative_to(root.resolve())

    files: list[Path] = []
    skipped: list[Path] = []
    for folder, subfolders, names in os.walk(root, onerror=refuse):
        subfolders[:] = sorted(set(subfolders).difference(_NOT_SEARCHED))
        below = [Path(folder, name) for name in subfolders]
        beside = [Path(folder, name) for name in sorted(names)]
        skill = next((path for path in beside if path.name.lower() == FILE.lower()), None)
        if skill is None:
            skipped += [path for path in below if not is_inside(path)]
        else:
            subfolders.clear()
            taken = [skill] if is_inside(skill) else []
            files += taken
            skipped += [path for path in (*beside, *below) if path not in taken]
    if not files:
        links = f"; links out of it, such as {skipped[0]}, are not followed" if skipped else ""
        raise InvalidInput(f"there is no {FILE} in {root} or below it{links}")
    return files, skipped


def _read_all(files: Sequence[Path]) -> list[Content]:
    contents, problems = [], []
    first: dict[str, Path] = {}
    for path in files:
        try:
            contents.append(content := read_skill(path))
            if first.setdefault(content.name, path) != path:
                problems.append(f"{path}: {first[content.name]} is named {content.name} too")
        except InvalidInput as error:
            problems.append(str(error))
    if problems:
        raise InvalidInput("\n  ".join(["no skill was imported:", *problems]))
    return contents


def _repeated_version(path: Path, content: Content, known: Sequence[Skill]) -> Skill | None:
    """The version that this file only repeats: the current one, or one that it is an export of."""
    text = read_text(path)
    for skill in reversed(known):
        if skill.status == "current" and _say_the_same(content, skill.content):
            return skill
        if skill.id in text and text == export_text(skill):
            return skill
    return None


def _import_key(snapshot: Snapshot, content: Content, source: Source | None) -> str:
    """Names the step from the last different import to this one.

    So an unchanged file undoes no later version, rollback, rejection or erasure, while a file that
    is edited back to an earlier text is a change.
    """
    earlier = records.load(snapshot, tables.version_seqs(snapshot, content.name)[::-1])
    imports = (record for record in earlier if record.data.get("imported"))
    before = next((r.id for r in imports if not _say_the_same(content, Content.of(r.data))), None)
    step = ascii((before, content.data(), source and source.kind))
    return f"import/{hashlib.sha256(step.encode()).hexdigest()}"


def _say_the_same(read: Content, stored: Content) -> bool:
    """Whether they differ in no more than surrounding white space and redacted credentials."""
    # The stored one too, since it may be from before a rule of redaction.
    one, other = (render_markdown(Content.of(redact(c.data(), set()))) for c in (read, stored))
    return one == other


def _is_link(path: Path) -> bool:
    """Whether a skill's file, or its folder, is a link of any kind."""
    root = os.path.realpath(path.parent.parent)
    return Path(os.path.realpath(path)) != Path(root, path.parent.name, path.name)


def _is_export(path: Path, known: Sequence[Skill]) -> bool:
    """Whether `path` is, byte for byte, what an export of one of these versions wrote."""
    if _is_link(path) or not path.is_file():
        return False
    return any(_has_bytes(path, export_text(skill).encode()) for skill in known)


def _check_target(path: Path, known: Sequence[Skill], overwrite: bool) -> None:
    if _is_link(path):
        raise Conflict(f"{path} is behind a link, which an export does not follow")
    if overwrite or not path.exists() or _is_export(path, known):
        return
    try:
        content = read_skill(path)
        is_kept = any(_say_the_same(content, skill.content) for skill in known)
    except InvalidInput:
        is_kept = False
    if not is_kept:
        raise Conflict(
            f"{path} holds text that is in no version of the skill, so nothing was written. "
            "Import it first, or export with overwrite"
        )


def _write(path: Path, text: str) -> bool:
    """Replace the file in one step, if it differs, and say whether it did."""
    data = text.encode()
    if _has_bytes(path, data):
        return False
    path.parent.mkdir(exist_ok=True)
    draft = path.with_name(f".{FILE}.{os.urandom(6).hex()}")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    return True


def _has_bytes(path: Path, data: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data
