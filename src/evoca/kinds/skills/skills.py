"""`scope.skills`: propose, read, compare, roll back and retire skills."""

import builtins
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from evoca.base.errors import NotFound
from evoca.base.limits import check_count
from evoca.base.trust import Source, check_source
from evoca.core.gate.access import Access
from evoca.core.gate.records import Receipt, Write
from evoca.core.gate.sharing import shared_with
from evoca.kinds.skills import folders, tables, versions
from evoca.kinds.skills.content import check_lookup
from evoca.kinds.skills.folders import SkillExport, SkillImport
from evoca.kinds.skills.versions import Skill


class Skills:
    """Procedures that the agent follows. Only an operator's change takes effect without review."""

    def __init__(self, access: Access) -> None:
        self._access = access

    def add(
        self,
        name: str,
        description: str,
        body: str,
        *,
        front_matter: Mapping[str, Any] | None = None,
        source: Source | None = None,
        key: str | None = None,
    ) -> Receipt:
        """Propose a skill, or its next version. With no source, it counts as the agent's.

        `description` says when to use it, and `body` how. Raises `InvalidInput` for what a
        SKILL.md cannot hold.
        """
        write = tables.skill_write(
            name, description, body, front_matter=front_matter, source=source, key=key
        )
        return self._access.submit(write)

    def get(self, name: str, version: int | None = None) -> Skill:
        """The current version, or the approved one with this number. Raises `NotFound`.

        A name that this scope has no skill for is looked up in the shared scopes that it reads.
        """
        name = check_lookup(name)
        with self._access.read() as own:
            scopes = (own, *shared_with(own).values())
            snapshot = next((each for each in scopes if tables.available(each, name)), own)
            if version is not None:
                number = check_count(version, "version")
                skill = versions.numbered(name, versions.history(snapshot, name), number)
            elif current := tables.current_record(snapshot, name):
                skill = versions.skill_of(snapshot, current, "current")
            else:
                raise tables.not_in_use(snapshot, name)
        if skill.status not in versions.APPROVED:
            raise NotFound(f"version {version} of {name} is {skill.status}; only history shows it")
        self._access.record_exposure([skill])
        return skill

    def list(self) -> builtins.list[Skill]:
        """The current version of every skill, by name."""
        with self._access.read() as snapshot:
            skills = versions.current_skills(snapshot)
        self._access.record_exposure(skills)
        return skills

    def history(self, name: str) -> builtins.list[Skill]:
        """Every version, approved or not, oldest first. An untrusted one taints a session.

        A version's `status` is `current` or `superseded` while a rollback can reach it,
        `rolled_back` or `retired` when only `restore` can, and otherwise `held`, `rejected`,
        `revoked` or `retracted`.
        """
        with self._access.read() as snapshot:
            skills = versions.history(snapshot, check_lookup(name))
        self._access.record_exposure(skills)
        return skills

    def diff(self, name: str, old: int | None = None, new: int | None = None) -> str:
        """A unified diff between two versions, approved or not. Raises `NotFound`.

        `new` defaults to the latest that is held or current, and `old` to the one that it replaces.
        """
        name = check_lookup(name)
        with self._access.read() as snapshot:
            if not (known := versions.history(snapshot, name)):
                raise tables.not_in_use(snapshot, name)
        if new is None:
            after = _last(known, "held", "current") or known[-1]
        else:
            after = versions.numbered(name, known, check_count(new, "new"))
        if old is None:
            earlier = known[: known.index(after)]
            before = _last(earlier, "current", "superseded") or _last(earlier, *versions.APPROVED)
        else:
            before = versions.numbered(name, known, check_count(old, "old"))
        self._access.record_exposure([before, after] if before else [after])
        return _diff(before, after)

    def rollback(
        self,
        name: str,
        *,
        to: int | None = None,
        current: int | None = None,
        source: Source | None = None,
        key: str | None = None,
    ) -> Receipt:
        """Go back to the previous approved version, or `to` an earlier one.

        Approved versions have operator trust, so anyone else's rollback is held for review. Raises
        `NotFound` if the skill is not in use, and `Conflict` if it has no such earlier version,
        or the version in use is not `current`, the one that the caller saw.
        """
        data = {"name": check_lookup(name), "to": None if to is None else check_count(to, "to")}
        return self._change(Write(tables.ROLLED_BACK, data, source, key), current)

    def retire(
        self,
        name: str,
        *,
        current: int | None = None,
        source: Source | None = None,
        key: str | None = None,
    ) -> Receipt:
        """Take a skill out of use, and keep its history. It is held as a rollback is.

        Raises `NotFound` if the skill is not in use, and `Conflict` if not at version `current`.
        """
        return self._change(
            Write(tables.RETIRED, {"name": check_lookup(name)}, source, key), current
        )

    def restore(
        self,
        name: str,
        version: int,
        *,
        current: int | None = None,
        source: Source | None = None,
        key: str | None = None,
    ) -> Receipt:
        """Propose an approved version's text again, as the next version.

        Raises `NotFound`, and `Conflict` if the version in use is not `current`, where 0 is none.
        """
        skill = self.get(name, check_count(version, "version"))
        data = skill.content.data()
        write = Write(tables.SKILL_ADDED, data, source, key, derived_from=(skill.id,))
        return self._change(write, current)

    def import_folder(
        self, path: str | os.PathLike[str], *, source: Source | None = None
    ) -> SkillImport:
        """Propose each SKILL.md at or under `path`. Doing it again repeats nothing.

        Other files are not stored; the result lists them. Raises `InvalidInput`, naming each bad
        file, before anything is stored.
        """
        return folders.import_folder(self._access, Path(path), check_source(source))

    def export_folder(
        self, path: str | os.PathLike[str], *, overwrite: bool = False
    ) -> SkillExport:
        """Write each current skill to `path/NAME/SKILL.md`, and remove those of withdrawn skills.

        Raises `Conflict`, before writing, if that would lose an edit, unless `overwrite` is set.
        """
        return folders.export_folder(self._access, Path(path), overwrite)

    def _change(self, write: Write, current: int | None) -> Receipt:
        if current is not None:
            seen = check_count(current, "current", least=0)
            write = replace(write, data={**write.data, "current": seen})
        receipt = self._access.submit(write)
        if receipt.status != "quarantined":
            return receipt
        remedy = "nothing changes until a reviewer approves this, or an operator makes the call"
        return replace(receipt, reason=f"{receipt.reason}; {remedy}")


def _last(skills: Sequence[Skill], *standings: str) -> Skill | None:
    return next((skill for skill in reversed(skills) if skill.status in standings), None)


def _diff(before: Skill | None, after: Skill) -> str:
    from difflib import unified_diff

    def lines(skill: Skill | None) -> list[str]:
        return skill.content.in_words().splitlines() if skill else []

    def label(skill: Skill | None) -> str:
        return f"{skill.name} version {skill.version} ({skill.status})" if skill else "nothing"

    changes = unified_diff(lines(before), lines(after), label(before), label(after), lineterm="")
    return "\n".join(changes)
