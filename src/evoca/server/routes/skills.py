"""Skills and their versions."""

from dataclasses import dataclass
from typing import Any

from evoca import Receipt, Skill
from evoca.api.listings import Page
from evoca.server.bodies import Written
from evoca.server.routing import Name, Paged, Reader, Routes, Writer

route = Routes("skills")


class NewSkill(Written):
    name: str
    description: str
    body: str
    front_matter: dict[str, Any] | None = None


class SkillChange(Written):
    current: int | None = None


class SkillRollback(SkillChange):
    to: int | None = None


class SkillVersion(SkillChange):
    version: int


@dataclass(frozen=True, slots=True)
class SkillDiff:
    """A unified diff."""

    diff: str


@route("GET", "/skills", "read")
def list_skills(handle: Reader, page: Paged) -> Page[Skill]:
    """The current version of every skill."""
    return page.of(handle.skills.list())


@route("POST", "/skills", "write")
def add_skill(handle: Writer, body: NewSkill) -> Receipt:
    """Propose a skill, or its next version."""
    return handle.skills.add(**body.keywords())


@route("GET", "/skills/{name}", "read")
def get_skill(handle: Reader, name: Name, version: int | None = None) -> Skill:
    """The current version, or the approved one with this number."""
    return handle.skills.get(name, version)


@route("GET", "/skills/{name}/history", "read")
def get_skill_history(handle: Reader, name: Name, page: Paged) -> Page[Skill]:
    """Every version, approved or not, oldest first."""
    return page.of(handle.skills.history(name))


@route("GET", "/skills/{name}/diff", "read")
def diff_skill(
    handle: Reader, name: Name, old: int | None = None, new: int | None = None
) -> SkillDiff:
    """What changed between two versions; by default, in the latest."""
    return SkillDiff(handle.skills.diff(name, old, new))


@route("POST", "/skills/{name}/rollback", "write")
def rollback_skill(handle: Writer, name: Name, body: SkillRollback = SkillRollback()) -> Receipt:
    """Go back to an earlier approved version."""
    return handle.skills.rollback(name, **body.keywords())


@route("POST", "/skills/{name}/retire", "write")
def retire_skill(handle: Writer, name: Name, body: SkillChange = SkillChange()) -> Receipt:
    """Take a skill out of use, and keep its history."""
    return handle.skills.retire(name, **body.keywords())


@route("POST", "/skills/{name}/restore", "write")
def restore_skill(handle: Writer, name: Name, body: SkillVersion) -> Receipt:
    """Propose an approved version's text again."""
    return handle.skills.restore(name, **body.keywords())
