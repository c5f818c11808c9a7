"""Commands for skills, and for the outcomes and lessons that improve them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from evoca import NotFound, Receipt, Source
from evoca.base.limits import brief
from evoca.base.text import plural
from evoca.cli.options import DataGroup, open_scope, source_option, text_argument, write_options
from evoca.cli.output import receipt_in_words, report, report_table, show_receipt
from evoca.kinds.skills.folders import export_text
from evoca.kinds.skills.versions import Skill

_VERSION = click.IntRange(1)
_PATH = click.Path(path_type=Path)
_current_option = click.option(
    "--current", type=click.IntRange(0), metavar="VERSION", help="Refuse unless this is in use."
)


@click.group(invoke_without_command=True, cls=DataGroup)
def skills() -> None:
    """List skills, change them, and record how tasks went."""
    context = click.get_current_context()
    if not context.invoked_subcommand:
        context.invoke(list_)


@skills.command("list")
def list_() -> None:
    """List the skills in use."""
    found = open_scope("empty").skills.list()
    rows = [(skill.name, skill.version, _score(skill), skill.description) for skill in found]
    empty = "No skill is in use. `evoca review` lists any that wait for approval."
    report_table(found, ("name", "version", "outcomes", "description"), rows, empty)


@skills.command()
@click.argument("name")
@click.argument("description")
@click.argument("body")
@write_options
def add(name: str, description: str, body: str, **given: Any) -> None:
    """Propose a skill, or its next version.

    Give - as BODY for standard input. It waits for review, unless --source is operator.
    """
    receipt = open_scope().skills.add(name, description, text_argument(body), **given)
    report(receipt, receipt_in_words(receipt), _how_to_approve([receipt]))


@skills.command()
@click.argument("name")
@click.argument("version", type=_VERSION, required=False)
def show(name: str, version: int | None) -> None:
    """Print a skill, or an approved VERSION, as a SKILL.md."""
    skill = open_scope("fail").skills.get(name, version)
    report(skill, export_text(skill))


@skills.command()
@click.argument("name")
def history(name: str) -> None:
    """List every version of a skill, and where it stands."""
    found = open_scope("fail").skills.history(name)
    if not found:
        raise NotFound(f"this scope has no skill {brief(name)}")
    rows = [(s.version, s.id, s.at.date(), s.status, _score(s), s.source) for s in found]
    report_table(found, ("version", "id", "date", "status", "outcomes", "source"), rows, "")


@skills.command()
@click.argument("name")
@click.argument("old", type=_VERSION, required=False)
@click.argument("new", type=_VERSION, required=False)
def diff(name: str, old: int | None, new: int | None) -> None:
    """Compare two versions; by default, the latest change."""
    changes = open_scope("fail").skills.diff(name, old, new)
    same = None if changes else "The two versions say the same."
    report({"name": name, "diff": changes}, changes, same)


@skills.command()
@click.argument("name")
@click.option("--to", type=_VERSION, metavar="VERSION", help="[default: the previous one]")
@_current_option
@write_options
def rollback(name: str, source: Source | None, **given: Any) -> None:
    """Go back to an earlier version, as the operator."""
    scope = open_scope("fail")
    show_receipt(scope.skills.rollback(name, source=_operator(source), **given))


@skills.command()
@click.argument("name")
@_current_option
@write_options
def retire(name: str, source: Source | None, **given: Any) -> None:
    """Take a skill out of use, as the operator."""
    show_receipt(open_scope("fail").skills.retire(name, source=_operator(source), **given))


@skills.command()
@click.argument("name")
@click.argument("version", type=_VERSION)
@_current_option
@write_options
def restore(name: str, version: int, source: Source | None, **given: Any) -> None:
    """Use an approved VERSION again, as the operator."""
    scope = open_scope("fail")
    show_receipt(scope.skills.restore(name, version, source=_operator(source), **given))


@skills.command("import")
@click.argument("path", type=_PATH)
@source_option
def import_(path: Path, source: Source | None) -> None:
    """Propose each SKILL.md at or under PATH.

    They wait for review, unless --source is operator. A skill's other files are not stored.
    """
    result = open_scope().skills.import_folder(path, source=source)
    lines = [f"{name}: {receipt_in_words(each)}" for name, each in result.receipts.items()]
    skipped = [f"Not stored: {each}" for each in result.skipped]
    report(result, "\n".join(lines), *skipped, _how_to_approve(result.receipts.values()))


@skills.command()
@click.argument("folder", type=_PATH)
@click.option("--overwrite", is_flag=True, help="Replace files that were edited.")
def export(folder: Path, overwrite: bool) -> None:
    """Write each skill in use to FOLDER/NAME/SKILL.md."""
    result = open_scope("fail").skills.export_folder(folder, overwrite=overwrite)
    report(
        result,
        f"{folder}: {plural(len(result.written), 'skill')} written, "
        f"{len(result.unchanged):,} unchanged, {len(result.removed):,} removed",
    )


@skills.command()
@click.argument("task")
@click.argument("result", type=click.Choice(["success", "failure"], case_sensitive=False))
@click.option("--session", required=True, metavar="ID", help="The session that attempted it.")
@click.option("--skill", metavar="NAME", help="The skill that was followed.")
@click.option("--lesson", help="What to do differently next time.")
@write_options
def outcome(task: str, result: str, session: str, **given: Any) -> None:
    """Record how TASK went."""
    show_receipt(open_scope().session(session).outcome(task, success=result == "success", **given))


@skills.command()
@click.argument("task")
@click.argument("lesson")
@write_options
def reflect(task: str, lesson: str, source: Source | None, key: str | None) -> None:
    """Keep a LESSON for the next task like TASK."""
    show_receipt(open_scope().reflect(task, text_argument(lesson), source=source, key=key))


@skills.command()
@click.argument("task")
@click.option("--limit", type=click.IntRange(1), default=3, show_default=True, help="Most lessons.")
def lessons(task: str, limit: int) -> None:
    """List the latest lessons from tasks like TASK."""
    found = open_scope("empty").reflections(text_argument(task), limit)
    rows = [(item.id, item.at.date(), item.task, item.lesson) for item in found]
    empty = "No similar task has left a lesson."
    report_table(found, ("id", "date", "task", "lesson"), rows, empty)


def _how_to_approve(receipts: Iterable[Receipt]) -> str | None:
    is_held = any(receipt.status == "quarantined" for receipt in receipts)
    return "`evoca review approve ID` puts a held version in use." if is_held else None


def _operator(source: Source | None) -> Source:
    """Whoever has the command line could approve the change too, and it adds no unreviewed text."""
    return source or Source.operator()


def _score(skill: Skill) -> str:
    return f"{skill.successes}/{skill.successes + skill.failures} ok{', flagged' * skill.flagged}"
