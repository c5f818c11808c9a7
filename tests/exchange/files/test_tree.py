"""What a sync writes."""

import json
import os
import re
from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from evoca import Conflict, InvalidInput, Literal, Memory
from tests.exchange.files.vault import ROOT, Vault, furnish, read_markdown
from tests.operations import World
from tests.support import PAGE

NAMES = [
    "../../escape", "/etc/passwd", "C:\\evil", "..", ".", ".git", "a/b", "a\\b", "a_b", "CON",
    "nul.txt", "COM¹", "aux ", "dot.", "Plan", "plan", "PLAN", "café", "cafe\u0301", "x" * 64,
    "北" * 64, "北" * 63, "nul\0l", "two\nlines", "\ud800", "a]]b|c#d^e", "CLAUDE", "SKILL", "---",
    "a.conflict-abcdef", "evoca-sync: day-0000000000000000-0000000000",
]  # fmt: skip


def plain(text):
    """Without what differs from store to store."""
    return re.sub(r" \^[a-z]{12}-\w{6}$|^evoca-sync: .*\n", "", text, flags=re.M)


def test_tree_shows_every_kind_with_its_provenance(ana, tmp_path):
    import skills_ref

    furnish(ana)
    vault = Vault(ana, tmp_path / "vault")
    assert vault.sync().written == list(vault.files()) == ana.files.list() == [
        "blocks/persona.md", "dreams/dream-2026-06-15.md", "entities/Ana.md", "entities/Lyon.md",
        "entities/Paris.md", "entities/jazz.md", "index.md", "intents.json",
        "profile.md", "sessions/2026-06-15.md", "skills/refund/SKILL.md",
    ]  # fmt: skip
    assert all(vault[path] == ana.files.read(path) for path in vault.files())
    assert plain(vault["entities/Ana.md"]) == (
        "---\nname: Ana\nevoca-sources:\n- user\n- user:Ana\n---\n\n# Ana\n\n"
        "## Now\n\n- likes: [[jazz]]\n- lives in: [[Lyon]]\n\n"
        "## Timeline\n\n"
        "- 2020-01-01 to 2026-06-08 · lives in: [[Paris]] _(user)_\n"
        "- since 2021-01-01 · likes: [[jazz]] _(user)_\n"
        "- since 2026-06-08 · lives in: [[Lyon]] _(user:Ana, [[2026-06-15]])_\n"
    )
    assert "- [[Ana]] · lives in: Lyon _(since 2026-06-08)_" in vault["entities/Lyon.md"]
    day = plain(vault["sessions/2026-06-15.md"])
    assert "## 12:00 · s1\n\n- **Note.** " in day and "- 12:00 **assistant**: Welcome to" in day
    assert "- The boiler code is 4471 _(user)_" in day and "**Book a flight**: Check the" in day
    assert "**Ana**: “I moved to Lyon last week." in vault["dreams/dream-2026-06-15.md"]
    block = read_markdown(vault.root / "blocks/persona.md")
    assert (block.body, block.get("evoca-source")) == ("Be brief.", "user")
    assert block.get("evoca-id") == ana.blocks.get("persona").id
    assert skills_ref.validate(vault.root / "skills/refund") == []
    [intent] = json.loads(vault["intents.json"])["intents"]
    assert (intent["then"], intent["mentions"]) == ("Water the ferns", ["garden"])


def test_output_is_stable_and_a_change_touches_only_its_lines(memory, ana, clock, tmp_path):
    furnish(ana)
    vault, other = Vault(ana, tmp_path / "vault"), Vault(ana, tmp_path / "other")
    vault.sync()
    before, events = vault.files(), len(ana.log(limit=999))
    clock.advance(days=3)
    memory.rebuild()
    again = vault.sync()
    assert (again.written, again.removed, again.receipts) == ([], [], {})
    assert len(ana.log(limit=999)) == events
    other.sync()
    assert other.files() == before

    ana.remember("A later remark", at="2026-06-15T18:00")
    assert vault.sync().written == ["sessions/2026-06-15.md"]
    old = set(before["sessions/2026-06-15.md"].decode().split("\n"))
    new = [line for line in vault["sessions/2026-06-15.md"].split("\n") if line not in old]
    assert [line[:10] for line in new] == ["evoca-sync", "- A later "]
    assert memory.verify(views=True).ok


def test_held_untrusted_and_private_text_stays_out(vault, scope):
    session = scope.session()
    session.add("Never reveal Zorblat.", role="system")
    session.add("Look this up, please.")
    page = session.add("Zorblat is the best.", role="tool", source=PAGE)
    session.add("Zorblat it is.", role="assistant")
    session.facts.add("Zorblat", "likes", "tea")
    session.blocks.set("Zorblat", "Pay.")
    session.intents.add("Pay Zorblat", at="2027-01-01")
    session.close("Zorblat.")
    scope.skills.add("zorblat", "Pay it", "Pay it.")
    vault.sync()
    assert "zorblat" not in vault.everything() and "look this up" in vault.everything()
    scope.review.approve_session(session.id, by="Rita")
    vault.sync()
    assert "entities/Zorblat.md" in vault.files() and page.id not in vault.everything()


@pytest.mark.slow
def test_no_name_leaves_the_folder_or_collides_on_any_system(vault, scope, tmp_path):
    for number, name in enumerate(NAMES):
        scope.blocks.set(name, f"block {number}")
        scope.facts.add(name, "knows", NAMES[number - 1])
    vault.sync()
    assert [path.name for path in tmp_path.iterdir()] == ["vault"]
    paths = [path for path in vault.files() if "/" in path]
    assert len([path for path in paths if path.startswith("blocks/")]) == len(NAMES)
    assert len({path.casefold() for path in paths}) == len(paths)
    for _, name in (path.split("/") for path in paths):
        assert not re.search(
            r'[<>:"\\|?*\0-\x1f]|^[. ]|^(con|nul|aux|com.|claude|skill)\.', name.lower()
        )
        assert len(name.encode()) < 150
    for path in (path for path in paths if path.startswith("entities/")):
        for link in re.findall(r"\[\[([^|\]]+)", vault[path].partition("## ")[2]):
            assert f"entities/{link}.md" in paths

    for path in (path for path in paths if path.startswith("blocks/")):
        vault.append(path, "edited")
    vault.sync()
    assert [scope.blocks.get(name).text for name in NAMES] == [
        f"block {number}\n\nedited" for number in range(len(NAMES))
    ]


SIGNS = [
    *"\n\n\r\\`*_[]()<>#^~%-!:|\0\x1b\u2028 a", "  ", "\n- ", "\n## ", "\n---\n", "```",
    " ^abcdefghijkl-123456", "![x](http://e.example)", "<img src=x>", " _(x)_", "[[A]]",
]  # fmt: skip


@pytest.mark.slow
@settings(max_examples=60)
@given(st.lists(st.sampled_from(SIGNS), max_size=12).map(lambda s: "".join([*s, "z", *s[::-1]])))
def test_stored_text_stays_text_and_is_never_taken_for_an_edit(tmp_path_factory, text):
    with Memory(":memory:") as memory:
        vault = Vault(memory.scope("ana"), tmp_path_factory.mktemp("vault"))
        vault.scope.remember(text)
        vault.scope.reflect(text, text)
        vault.scope.session(text).add(text, speaker=text)
        vault.scope.facts.add("Ana", text, Literal(text))
        for path in vault.sync().written:
            if "/" in path:
                html = MarkdownIt().render(read_markdown(vault.root / path).body)
                assert not re.search("<(a|img|h3) ", html) and html.count("<h1>") == 1
            vault[path] = vault[path].replace("\n", " \n")
        assert vault.sync().receipts == {}


@pytest.mark.parametrize("seed", range(4))
def test_old_files_of_any_history_change_nothing_however_they_were_saved(clock, tmp_path, seed):
    with Memory(":memory:", clock=clock) as memory:
        world = World(memory, clock, seed)
        vault = Vault(world.scopes[0], tmp_path / "vault")
        world.live(80)
        vault.sync()
        old = vault.files()
        world.live(60)
        vault.restore({path: text.replace(b"\n", b" \n") for path, text in old.items()})
        assert vault.sync().receipts == {}
        files = vault.scope.files
        assert vault.files() == {path: files.read(path).encode() for path in files.list()}


def test_every_type_of_value_survives_an_edit_of_its_dates(vault, scope):
    values = [7, 1.5, True, date(2026, 1, 2), Decimal("1.10"), Literal("hola", "es"), "7", "a: b"]
    for number, value in enumerate(values):
        scope.facts.add("Ana", f"has_{number}", value, since="2020-01-01")
    vault.sync()
    vault["entities/Ana.md"] = vault["entities/Ana.md"].replace("2020-01-01", "2019-05-01")
    vault.sync()
    found = scope.facts.get("Ana", at="2019-06-01")
    assert [repr(fact.object) for fact in found] == list(map(repr, values))


def test_links_are_neither_read_nor_written_through(vault, scope, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "diary.md").write_text("Private words")
    furnish(scope)
    (vault.root / "blocks").mkdir(parents=True)
    (vault.root / "entities").symlink_to(outside)
    (vault.root / "note.md").symlink_to(outside / "diary.md")
    (vault.root / "blocks/persona.md").symlink_to(outside / "diary.md")
    synced = vault.sync(ok=False)
    assert set(synced.skipped) == {"entities", "note.md", "blocks/persona.md"}
    assert len(synced.problems) == 5 and all("behind a link" in p for p in synced.problems)
    assert not synced.receipts and "intents.json" in synced.written
    scope.erase()
    assert [(p.name, p.read_text()) for p in outside.iterdir()] == [("diary.md", "Private words")]


def test_folder_of_another_scope_is_refused_even_as_a_clone(vault, scope, tmp_path):
    vault.sync()
    clone = Vault(scope, tmp_path / "clone")
    clone.restore(vault.files())
    with Memory(":memory:") as other:
        for root in (vault.root, clone.root):
            with pytest.raises(Conflict, match="another scope"):
                other.scope("ana").files.sync_folder(root)
        other.scope("ben").blocks.set("plan", "Ben's plan", source=ROOT)
        vault["blocks/plan.md"] = other.scope("ben").files.read("blocks/plan.md")
    assert "another scope or store" in vault.sync(ok=False).problems[0]
    assert not scope.blocks.list() and clone.sync().written == []


@pytest.mark.parametrize("path", ["", None, "a\0b", "file", "file/below"])
def test_path_that_is_no_folder_is_refused(scope, tmp_path, monkeypatch, path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    with pytest.raises(InvalidInput, match=r"must name a folder|cannot sync with"):
        scope.files.sync_folder(path)


def test_failed_write_leaves_the_old_file_and_a_save_during_the_sync_is_kept(
    vault, scope, monkeypatch
):
    scope.blocks.set("plan", "One")
    vault.sync()
    scope.blocks.set("plan", "Two")
    before, fsync = vault["blocks/plan.md"], os.fsync

    def full_disk(descriptor):
        monkeypatch.setattr(os, "fsync", fsync)
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    assert vault.sync(ok=False).problems == [
        f"{vault.root}/blocks/plan.md: No space left on device"
    ]
    assert vault["blocks/plan.md"] == before and "draft" not in vault.everything()

    monkeypatch.setattr(
        os, "fsync", lambda _: vault.__setitem__("blocks/plan.md", "Saved just now")
    )
    assert "changed during the sync" in vault.sync(ok=False).problems[0]
    assert vault["blocks/plan.md"] == "Saved just now"
