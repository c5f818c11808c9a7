"""What is forgotten, erased or revoked leaves every synced folder, and does not come back."""

import shutil

import pytest

from evoca import Source
from evoca.core.gate.records import Write
from tests.exchange.files.test_edits import ANA, DAY, INTENTS, PERSONA, change_everything
from tests.exchange.files.vault import ROOT, Vault, furnish
from tests.security import test_erasure_in_bulk as bulk
from tests.support import everything_stored

EDITOR = Source.user("editor")


def touch_everything(vault):
    """Make each file an edited one, which a sync cannot simply write over."""
    for path, content in vault.files().items():
        vault[path] = content.replace(b"\n", b" \n")


@pytest.mark.slow
def test_secrets_of_every_kind_leave_the_folder_and_no_old_file_brings_them_back(vault, scope):
    planters = set(bulk.PLANTERS) - {bulk.run_input, bulk.run_result, bulk.schedule}
    planted = {
        f"{each.__name__.replace('_', '')}secret": each
        for each in bulk.PLANTERS
        if each in planters
    }
    ids = [id for secret, planter in planted.items() for id in planter(scope, secret)]
    vault.sync()
    assert len([secret for secret in planted if secret in vault.everything()]) > 12
    old = vault.files()
    touch_everything(vault)
    touched = vault.files()
    for id in ids:
        scope.forget(id)
    assert "secret" not in vault.everything()
    for files in (old, touched):
        vault.restore(files)
        assert vault.sync().receipts == {}
        assert "secret" not in vault.everything()


@pytest.mark.slow
@pytest.mark.parametrize("withdraw", ["forget", "revoke"])
def test_edits_once_withdrawn_do_not_return_with_the_files_that_made_them(vault, scope, withdraw):
    furnish(scope)
    vault.sync()
    change_everything(vault)
    typed = vault.files()
    receipts = vault.sync(source=EDITOR).receipts
    stamped = vault.files()
    if withdraw == "revoke":
        assert scope.revoke(EDITOR).remains is None
    else:
        remains = [scope.forget(r.id).remains for got in receipts.values() for r in got[::-1]]
        # Other records hold some of the same words, but no file does.
        assert str(vault.root) not in str(remains)
    assert "zorblat" not in vault.everything()
    for files in (typed, stamped):
        vault.restore(files)
        touch_everything(vault)
        synced = vault.sync(source=ROOT)
        assert synced.receipts == {} and "zorblat" not in vault.everything()


def test_forgetting_keeps_other_edits_for_the_next_sync(vault, scope):
    furnish(scope)
    secret = scope.remember("The safe opens with Zorblat")
    intent = scope.intents.add("Pay Zorblat", at="2027-01-01")
    vault.sync()
    vault.edit(DAY, "with Zorblat", "with Zorblat, I think")
    vault.edit(DAY, "4471", "9999")
    vault.append(DAY, "- A new line")
    vault.edit(INTENTS, "the ferns", "the roses")
    vault.edit(PERSONA, "brief", "kind")
    events = len(scope.log(limit=999))
    scope.forget(secret.id)
    scope.forget(intent.id)
    assert "zorblat" not in vault.everything() and len(scope.log(limit=999)) == events + 2
    assert set(vault.sync().receipts) == {DAY, INTENTS, PERSONA}
    assert {match.path for match in scope.files.grep("9999|A new line|roses|kind")} >= {
        DAY,
        INTENTS,
        PERSONA,
    }


def test_forgotten_entity_loses_its_name_and_its_new_lines_are_kept(vault, scope):
    fact = scope.facts.add("Zorblat", "likes", "tea")
    vault.sync()
    vault.append("entities/Zorblat.md", "- speaks: [[Thai]]")
    scope.forget(fact.id)
    [copy] = vault.sync(ok=False).conflicts
    assert vault[copy] == "- speaks: [[Thai]]\n" and "zorblat" not in vault.everything()


def test_conflict_copy_goes_with_the_record_that_it_was_made_from(vault, scope):
    first = scope.blocks.set("plan", "Call Zorblat")
    vault.sync()
    vault.append("blocks/plan.md", "and rest")
    scope.blocks.set("plan", "Sleep")
    vault.sync(ok=False)
    scope.forget(first.id)
    assert "zorblat" not in vault.everything()


def test_forgetting_a_note_forgets_its_earlier_wordings(ana, target, tmp_path):
    vault = Vault(ana, tmp_path / "vault")
    vault["note.md"] = "Zorblat"
    vault.sync()
    vault.append("note.md", "and more")
    ana.forget(vault.sync().receipts["note.md"][-1].id)
    assert b"zorblat" not in everything_stored(target) and "note.md" not in vault.files()


def test_erase_empties_every_folder_and_old_files_start_nothing(memory, ana, target, tmp_path):
    furnish(ana)
    vaults = [Vault(ana, tmp_path / name) for name in ("private-one", "private-two")]
    vaults[0]["notes/idea.md"] = "An idea"
    for vault in vaults:
        vault.sync()
    vault.edit(ANA, "jazz", "blues")
    old = vault.files()
    vault["photo.png"] = b"mine"
    assert "synced" not in (ana.erase().remains or "")
    assert [[path.name for path in each.root.iterdir()] for each in vaults] == [[], ["photo.png"]]
    assert b"private-" not in everything_stored(target)
    vault.restore(old)
    assert vault.sync().receipts == {}
    assert list(vault.files()) == ["index.md", "intents.json", "photo.png", "profile.md"]
    assert "ferns" not in vault.everything()


def test_erasing_a_shared_scope_reaches_its_readers_folders(memory, tmp_path):
    company = memory.scope("company", shared=True)
    rule = company.remember("Pay Zorblat", source=ROOT)
    vault = Vault(memory.scope("ana", reads=["company"]), tmp_path / "vault")
    copy = Write("episode.remembered", {"text": "Pay Zorblat"}, derived_from=(rule.id,))
    vault.scope._access.submit(copy)
    vault.sync()
    assert "zorblat" in vault.everything()
    company.erase()
    assert "zorblat" not in vault.everything()


def test_erasure_says_what_it_could_not_reach(vault, scope, tmp_path):
    ids = [scope.intents.add(f"Pay {number}", at="2027-01-01").id for number in range(3)]
    vault.sync()
    vault.append(INTENTS, "broken")
    assert f"{vault.root / INTENTS} could not be read" in scope.forget(ids[0]).remains
    shutil.move(vault.root, tmp_path / "moved")
    remains = scope.forget(ids[1]).remains
    assert f"{vault.root} is not there" in remains and not vault.root.exists()
    assert scope.forget(remains.rpartition(" ")[2].strip(")")).remains is None
