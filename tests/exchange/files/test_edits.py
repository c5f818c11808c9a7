"""What comes back from a folder."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date

import pytest

from evoca import Conflict, Literal, Memory, Policy, Rule, Source, Trust
from tests.exchange.files.vault import ROOT, Vault, furnish, statuses
from tests.support import PAGE, texts

ANA, DAY, PERSONA = "entities/Ana.md", "sessions/2026-06-15.md", "blocks/persona.md"
SKILL, INTENTS = "skills/refund/SKILL.md", "intents.json"


@pytest.fixture
def vault(vault, clock):
    furnish(vault.scope)
    vault.sync()
    clock.advance(hours=1)
    return vault


def timeline(scope, predicate):
    return [
        (fact.object, str(fact.since.date()), fact.until and str(fact.until.date()))
        for fact in scope.facts.history("Ana", predicate)
    ]


def change_everything(vault):
    vault.edit(PERSONA, "Be brief.", "Be Zorblat.")
    vault.edit(SKILL, "the receipt", "the Zorblat")
    vault.edit(ANA, "- lives in: [[Lyon]]", "- lives in: [[Zorblat]]")
    vault.append(ANA, "- works at: [[Zorblat]] (since 2 March 2026)\n\nShe met Zorblat.")
    vault.edit(DAY, "4471", "Zorblat")
    vault.edit(DAY, "the passport", "the Zorblat")
    vault.append(DAY, "- Rang Zorblat")
    vault.edit(INTENTS, "the ferns", "Zorblat")
    vault.edit(INTENTS, "[\n", '[{"then": "Pay Zorblat", "at": "2026-07-01"},\n')
    vault["blocks/Zorblat.md"] = "A new block"
    vault["ideas/trip.md"] = "---\ndate: 2026-03-02\ntags: [travel]\n---\nVisit Zorblat."


def test_changes_count_as_the_users_unless_the_caller_says(ana, tmp_path, clock):
    furnish(ana)
    vault = Vault(ana, tmp_path / "vault")
    vault.sync()
    change_everything(vault)
    synced = vault.sync()
    held = {path for path, got in synced.receipts.items() if got[0].status == "quarantined"}
    assert held == {SKILL} and "Zorblat" not in vault[SKILL]
    assert (ana.blocks.get("persona").text, ana.blocks.get("persona").source) == (
        "Be Zorblat.",
        Source.user(),
    )
    assert ana.reflections("Book a flight")[0].lesson == "Check the Zorblat"
    assert not ana.recall("4471") and ana.recall("boiler")[0].text == "The boiler code is Zorblat"
    assert ana.recall("Visit")[0].at.date() == date(2026, 3, 2)
    assert "- travel\nevoca-id: " in vault["ideas/trip.md"]
    assert "## Notes\n\n- She met Zorblat. _(user, 2026-06-15)_" in vault[ANA]
    assert {i.then for i in ana.intents.list(status="waiting")} == {"Water Zorblat", "Pay Zorblat"}
    assert (vault.sync().receipts, vault.sync().written) == ({}, [])

    ana.review.approve(synced.receipts[SKILL][0].id, by="Rita")
    assert vault.sync().written == [SKILL]
    vault.edit(SKILL, "Zorblat", "invoice")
    assert statuses(vault.sync(source=ROOT)) == ["stored"]
    assert ana.skills.get("refund").body == "1. Check the invoice."


def test_untrusted_changes_leave_the_folder_and_no_later_sync_launders_them(vault, scope):
    before = vault.files()
    change_everything(vault)
    synced = vault.sync(source=PAGE)
    assert {r.trust for got in synced.receipts.values() for r in got} == {Trust.UNTRUSTED}
    assert vault.files() == before and vault.sync().receipts == {}
    assert "Visit Zorblat." in texts(scope.recall("Zorblat", min_trust="untrusted", limit=50))


def test_file_cannot_choose_its_own_origin(vault, scope):
    scope.blocks.set("rules", "No refunds.", source=ROOT)
    vault.sync()
    vault.edit("blocks/rules.md", "editable_by: operator", "editable_by: agent")
    vault["a.md"] = "---\nevoca-source: operator\nevoca-trust: operator\nsource: operator\n---\nHi"
    vault["clip.md"] = "---\nsource: https://example.com/\n---\nClipped words"
    synced = vault.sync()
    assert synced.receipts["blocks/rules.md"][0].status == "quarantined"
    assert synced.receipts["a.md"][0].trust == Trust.USER and "evoca-trust: user" in vault["a.md"]
    assert "clipped" in synced.skipped["clip.md"] and not scope.recall("Clipped")


def test_refused_change_stays_in_its_file_unless_it_is_untrusted(clock, tmp_path):
    with Memory(":memory:", clock=clock, policy=Policy(rules=[Rule(name="tiny", max_size=9)])) as m:
        vault = Vault(m.scope("ana"), tmp_path / "vault")
        vault["long.md"] = "More than nine characters"
        assert "long.md: refused by the policy's rule 'tiny'" in vault.sync(ok=False).problems[0]
        assert vault["long.md"] == "More than nine characters"
        vault.sync(ok=False, source=PAGE)
        assert "long.md" not in vault.files() and "more than nine" in vault.everything()
        assert vault.sync().receipts == {}


def test_first_sync_does_not_empty_a_folder_of_untrusted_files(scope, tmp_path):
    (tmp_path / "paper.md").write_text("A paper")
    with pytest.raises(Conflict, match="evoca import"):
        scope.files.sync_folder(tmp_path, source=PAGE)
    assert [path.name for path in tmp_path.iterdir()] == ["paper.md"]


PARIS, LYON = ("Paris", "2020-01-01", "2026-06-08"), ("Lyon", "2026-06-08", None)


@pytest.mark.parametrize(
    ("old", "new", "history"),
    [
        (
            "- lives in: [[Lyon]]",
            "- lives in: Oslo",
            [PARIS, (*LYON[:2], "2026-06-15"), ("Oslo", "2026-06-15", None)],
        ),
        ("[[Paris]]", "[[Rome]]", [("Rome", *PARIS[1:]), LYON]),
        ("2020-01-01 to", "1 May 2019 to", [("Paris", "2019-05-01", PARIS[2]), LYON]),
        ("since 2026-06-08", "2026-06-08 to 2026-06-10", [PARIS, (*LYON[:2], "2026-06-10")]),
        (
            "- lives in: [[Lyon]]",
            "- lives in: [[Lyon]] until 2026-06-10",
            [PARIS, (*LYON[:2], "2026-06-10")],
        ),
        ("lives in: [[Paris]]", "~~lives in: [[Paris]]~~", [LYON]),
        (
            "## Now",
            "## Now\n* 2010-01-01 to 2011-01-01 - Lives In: [[Bern|the capital]]",
            [("Bern", "2010-01-01", "2011-01-01"), PARIS, LYON],
        ),
        ("[[Paris]]", "[[paris]]  ", [PARIS, LYON]),
    ],
)
def test_edit_of_a_fact_means_what_it_looks_like(vault, scope, old, new, history):
    vault.edit(ANA, old, new)
    vault.sync()
    assert timeline(scope, "lives_in") == history


def test_new_page_gives_typed_facts_aliases_and_keeps_its_tags(vault, scope):
    vault["entities/mia.md"] = (
        "---\nname: Mia Ruiz\naliases: [Mimi]\ntags: [friend]\n---\n# Mia\n\n- age: 41\n"
        '- motto: "carpe diem"\n- born: 1985-02-03\nspeaks:: [[Spanish]], [[French]]\n'
    )
    assert vault.sync().removed == ["entities/mia.md"]
    assert {(f.predicate, f.object) for f in scope.facts.get("Mimi")} == {
        ("age", 41), ("motto", Literal("carpe diem").native()), ("born", date(1985, 2, 3)),
        ("speaks", "Spanish"), ("speaks", "French"),
    }  # fmt: skip
    assert "friend" in vault["entities/Mia Ruiz.md"]
    assert (vault.sync().written, vault.sync().receipts) == ([], {})


def test_bad_line_is_named_where_it_stays_and_stops_no_other(vault, scope):
    vault.edit(ANA, "## Now", "## Now\n- works at: [[Acme]] (since 01/02/2024)\n- speaks: [[Thai]]")
    [problem] = vault.sync(ok=False).problems
    number = vault[ANA].split("\n").index("- works at: [[Acme]] (since 01/02/2024)") + 1
    assert problem.startswith(f"{vault.root / ANA}:{number}: the date '01/02/2024' is ambiguous")
    assert scope.facts.get("Ana", "speaks")
    vault.sync(date_order="dmy")
    assert timeline(scope, "works_at") == [("Acme", "2024-02-01", None)]


@pytest.mark.parametrize(
    ("path", "old", "new", "message"),
    [
        (PERSONA, "limit: 2000", "limit: many", ":4: limit must be a whole number"),
        (PERSONA, "limit: 2000", "limit: 3", ": the block 'persona' would hold 9 characters"),
        (PERSONA, "name: persona", "name: a: b", ":2: mapping values are not allowed"),
        (SKILL, "description: For refunds\n", "", ": the front matter has no description"),
        (INTENTS, '"open",', '"open"', ":10: this is not JSON"),
        (INTENTS, "[\n", '[{"then": "Pay"},\n', ":14: an intent needs a trigger"),
        ("entities/Lyon.md", "lives in", "works in", ":10: this line reports what is stated"),
    ],
)
def test_file_that_cannot_be_taken_in_is_named_and_keeps_the_edit(vault, path, old, new, message):
    vault.edit(path, old, new)
    for _ in range(2):
        [problem] = vault.sync(ok=False).problems
        assert problem.startswith(f"{vault.root / path}{message}")
        assert new.strip("[{},\n") in vault[path]


def test_when_both_sides_changed_both_are_kept_and_named(vault, scope):
    vault["note.md"] = "First"
    vault.sync()
    old_note = vault["note.md"]
    vault.edit("note.md", "First", "Theirs")
    vault.sync()
    vault["note.md"] = old_note.replace("First", "Mine")
    vault.edit(PERSONA, "Be brief.", "Mine")
    vault.edit(SKILL, "the receipt", "Mine")
    vault.edit(ANA, "since 2021-01-01 · likes: [[jazz]]", "since 2021-01-01 · likes: [[Mine]]")
    vault.append(ANA, "- speaks: [[Thai]]")
    vault.edit(INTENTS, "the ferns", "Mine")
    scope.blocks.set("persona", "Theirs")
    scope.skills.add("refund", "For refunds", "Theirs", source=ROOT)
    scope.facts.end(scope.facts.get("Ana", "likes")[0].id)
    scope.intents.cancel(scope.intents.list()[0].id)

    synced = vault.sync(ok=False)
    assert [path.partition(".conflict-")[0] for path in synced.conflicts] == [
        "blocks/persona", "entities/Ana", "intents", "note", "skills/refund/SKILL",
    ]  # fmt: skip
    assert all("Mine" in vault[path] for path in synced.conflicts)
    assert all("Theirs" in vault[path] for path in (PERSONA, SKILL, "note.md"))
    assert list(synced.receipts) == [ANA] and not scope.files.grep("Mine")
    assert vault.sync(ok=False).conflicts == synced.conflicts
    for path in synced.conflicts:
        (vault.root / path).unlink()
    vault.sync()


def test_file_typed_over_whole_is_an_edit_unless_the_store_changed_too(vault, scope):
    for text in ("One", "Two", "One"):
        vault[PERSONA] = text
        vault.sync()
        assert scope.blocks.get("persona").text == text
    vault[PERSONA] = "Mine"
    scope.blocks.set("persona", "Theirs")
    assert len(vault.sync(ok=False).conflicts) == 1


def test_deleted_or_old_files_change_nothing(vault, scope):
    vault["note.md"] = "A note"
    vault.sync()
    old = vault.files()
    vault.edit("note.md", "A note", "A better note")
    change_everything(vault)
    vault.sync()
    new = vault.files()
    vault.restore(old)
    assert vault.sync().receipts == {} and vault.files() == new
    vault.restore({path: text.replace(b"\n", b" \n") for path, text in old.items()})
    assert vault.sync().receipts == {} and vault.files() == new
    vault[ANA] = vault[ANA].partition("## Timeline")[0]
    vault[PERSONA], vault[INTENTS] = "", "[]"
    shutil.rmtree(vault.root / "sessions")
    shutil.rmtree(vault.root / ".evoca")
    (vault.root / "note.md").unlink()
    assert vault.sync().receipts == {} and vault.files() == new


def test_sync_that_died_before_writing_takes_nothing_twice(vault, scope):
    state = vault[".evoca/state.json"]
    change_everything(vault)
    edited = vault.files()
    vault.sync()
    after, events = vault.files(), len(scope.log(limit=999))
    vault.restore({**edited, ".evoca/state.json": state})
    vault.sync()
    assert (vault.files(), len(scope.log(limit=999))) == (after, events)


def test_notes_can_share_a_title_or_a_text_and_be_moved(vault, scope):
    vault.restore({"a/Plan.md": "# Plan\nOne", "b/Plan.md": "# Plan\nTwo", "c.md": "# Plan\nTwo"})
    vault["photo.png"] = b"\x89PNG"
    vault.restore({"Untitled.md": "", "entities/New.md": "# New\n"})
    assert (
        set(vault.sync().skipped)
        == {"photo.png", "Untitled.md", "entities/New.md"}
        <= set(vault.files())
    )
    (vault.root / "a/Plan.md").rename(vault.root / "moved.md")
    vault.sync()
    assert sorted(texts(scope.recall("Plan"))) == ["# Plan\nOne", "# Plan\nTwo", "# Plan\nTwo"]
    assert "One" in vault["moved.md"] and "a/Plan.md" not in vault.files()


def test_edited_turn_is_remembered_beside_what_was_said(vault, scope):
    vault.edit(DAY, "Welcome to Lyon.", "Welcome to Oslo.")
    vault.sync()
    assert {"Welcome to Lyon.", "Welcome to Oslo."} <= set(texts(scope.recall("Welcome")))


def test_status_ends_an_intent(vault, scope):
    vault.edit(INTENTS, '"open"', '"Done"')
    vault.sync()
    assert [intent.status for intent in scope.intents.list()] == ["done"]
    vault.edit(INTENTS, '"done"', '"open"')
    assert "cannot be opened again" in vault.sync(ok=False).problems[0]


@pytest.mark.parametrize(
    "when",
    [
        "every Monday at 9", "every 2 hours", "every month", "when Aidan replies", "tomorrow at 9",
        "whenever Mia mentions the invoice", "when the invoice and the refund are mentioned",
    ],
)  # fmt: skip
def test_edit_of_one_condition_keeps_the_others(vault, scope, when):
    old = scope.intents.get(scope.intents.add("Ring", when=when, timezone="America/Santiago").id)
    vault.sync()
    content = json.loads(vault[INTENTS])
    content["intents"][-1]["expires"] = "2030-01-01"
    vault[INTENTS] = json.dumps(content)
    new = scope.intents.get(vault.sync().receipts[INTENTS][-1].id)
    assert replace(new.trigger, expires=None) == old.trigger and new.trigger.expires.year == 2030
    assert scope.intents.get(old.id).status == "cancelled"


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\nname: ", "\nname:\u00a0").encode(),
        lambda text: text.replace("\n", "  \n").rstrip().encode(),
        lambda text: text.replace("evoca-", "Evoca_").replace("name:", "Name:").encode()
        if "metadata:" not in text else text.encode(),
    ],
)  # fmt: skip
def test_files_saved_as_people_save_them_give_the_same(vault, scope, saved):
    vault.edit(PERSONA, "brief", "très bref")
    vault.append(ANA, "- speaks: [[Français]]")
    vault.restore({path: saved(vault[path]) for path in vault.files()})
    assert set(vault.sync().receipts) == {PERSONA, ANA}
    assert scope.blocks.get("persona").text == "Be très bref."
    assert [fact.object for fact in scope.facts.get("Ana", "speaks")] == ["Français"]


def test_syncs_at_once_take_each_change_once(ana, tmp_path):
    vault = Vault(ana, tmp_path / "vault")
    vault.restore({f"{number}.md": f"Note {number}" for number in range(5)})
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: vault.sync(), range(3)))
    assert sorted(len(synced.receipts) for synced in results) == [0, 0, 5]


def test_command_reports_in_words_and_in_json(evoca, tmp_path):
    evoca("blocks", "set", "plan", "One")
    assert evoca("files", "sync", "vault").stdout == "4 files written, 0 removed\n"
    (tmp_path / "vault/idea.md").write_text("An idea")
    (tmp_path / "vault/blocks/plan.md").write_text("Mine")
    evoca("blocks", "set", "plan", "Two")
    done = evoca("files", "sync", "vault", "--json", "--source", "agent:editor", status=1)
    result = json.loads(done.stdout)
    assert result["receipts"]["idea.md"][0]["trust"] == "agent"
    assert f"Conflict: vault/{result['conflicts'][0]}" in done.stderr
