"""A sync keeps secrets out of memory, and never destroys the copy in a person's file."""

import pytest

from tests.exchange.files.vault import statuses

PRIVATE = "<private>The key is\nunder the Quuxly pot</private>"
SECRETS = pytest.mark.parametrize("secret", [PRIVATE, "DB_PASSWORD=Quuxly4471x"])


def saved(vault):
    return "".join(vault[path] for path in vault.files() if path.endswith(".txt"))


@SECRETS
@pytest.mark.parametrize("path", ["house.md", "blocks/house.md"])
def test_a_note_or_a_block_keeps_its_secret_in_place(vault, scope, path, secret):
    vault[path] = f"Water the ferns.\n\n{secret}\n\nFeed the cat.\n"
    assert statuses(vault.sync()) == ["stored"]
    again = vault.sync()
    assert (again.receipts, again.written, saved(vault)) == ({}, [], "")

    vault.edit(path, "ferns", "roses")
    vault.sync()
    scope.forget(scope.remember("Something else").id)
    assert f"Water the roses.\n\n{secret}\n\nFeed the cat." in vault[path]
    [kept] = scope.list()
    assert "roses" in kept.text and "Quuxly" not in kept.text and saved(vault) == ""


@SECRETS
def test_a_block_that_changed_in_memory_leaves_its_secret_beside_it(vault, scope, secret):
    vault["blocks/house.md"] = f"Water the ferns.\n\n{secret}\n"
    vault.sync()
    scope.blocks.set("house", "Sold.")
    [copy] = vault.sync(ok=False).conflicts
    assert secret in vault[copy] and "Sold." in vault["blocks/house.md"]


@SECRETS
def test_a_secret_in_a_line_or_in_front_matter_is_moved_to_a_file_of_its_own(vault, scope, secret):
    scope.remember("Porto")
    [day] = [path for path in vault.sync().written if path.startswith("sessions/")]
    secret = secret.replace("\n", " ")
    vault.append(day, f"- Lisbon {secret}")
    vault["house.md"] = f"---\nhint: {secret}\n---\nWater the ferns.\n"
    skipped = vault.sync().skipped
    assert "moved to sessions/private-" in skipped[day] and "moved to" in skipped["house.md"]
    assert saved(vault).count(secret) == 2 and vault.sync().receipts == {}
    assert "Lisbon" in str(scope.list()) and "Quuxly" not in str([r.text for r in scope.list()])


@pytest.mark.parametrize("erase", [False, True])
def test_forgetting_a_note_takes_only_what_memory_had(vault, scope, erase):
    vault["house.md"] = f"Water the ferns. {PRIVATE}\n"
    vault.sync()
    scope.erase() if erase else scope.forget(scope.list()[0].id)
    assert "ferns" not in vault.everything() and saved(vault).strip() == PRIVATE
