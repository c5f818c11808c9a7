"""A knowledge base follows its folder."""

import asyncio
import json
import shutil

import pytest

from evoca import InvalidInput, Memory, Policy, Rule, Source, Trust
from evoca.aio import AsyncMemory
from tests.exchange.files.vault import ROOT, Vault

REFUNDS = """\
# Refunds

## Window

Customers may return goods within 14 days.

## Gifts

Gift cards are never refunded.

## Method

Money goes back to the card that paid.
"""


class Handbook(Vault):
    def sync(self, ok=True, **options):
        synced = self.scope.documents.sync(self.root, **options)
        assert synced.ok == ok, synced
        return synced

    def move(self, to):
        to.parent.mkdir(exist_ok=True)
        self.root = self.root.rename(to)


@pytest.fixture
def memory(clock):
    with Memory(":memory:", clock=clock) as memory:
        yield memory


@pytest.fixture
def scope(memory):
    return memory.scope("ana")


@pytest.fixture
def raw(scope, tmp_path):
    book = Handbook(scope, tmp_path / "handbook")
    book["refunds.md"] = REFUNDS
    book["it/vpn.txt"] = "The VPN needs a hardware key."
    return book


@pytest.fixture
def book(raw, memory):
    memory.set_policy(Policy(trusted_sources=["handbook/*"]))
    assert changes(raw.sync()) == (4, 0, 0, 0)
    return raw


def changes(synced):
    return synced.added, synced.updated, synced.ended, synced.unchanged


def ids(scope):
    found = {each.text.rpartition("\n")[2]: each.id for each in scope.list()}
    assert len(found) == len(scope.list())
    return found


def said(scope):
    return "\n".join(each.text for each in scope.list())


def test_hits_and_contexts_name_the_file_and_the_heading(book, scope):
    hit = scope.recall("return goods")[0]
    assert (hit.metadata["file"], hit.metadata["heading"]) == ("refunds.md", "Refunds › Window")
    assert (hit.source, hit.trust) == (Source.document("handbook/refunds.md"), Trust.AGENT)
    assert "refunds.md › Refunds › Window" in scope.context("When may customers return goods?").text


def test_changes_supersede_removals_end_and_the_rest_keep_their_ids(book, scope, memory):
    before = ids(scope)
    book.edit("refunds.md", "14 days", "30 days")
    book.edit("refunds.md", "## Gifts\n\nGift cards are never refunded.", "")
    book.edit("refunds.md", "back to the", "back\nto the")
    (book.root / "it/vpn.txt").unlink()
    files = book.files()
    assert changes(book.sync()) == (0, 1, 2, 1)
    assert len(ids(scope)) == 2 and "30 days" in said(scope)
    assert len(set(ids(scope).values()) & set(before.values())) == 1
    versions = scope.history(before["Customers may return goods within 14 days."])
    assert [(v.status, v.text[-8:]) for v in versions] == [
        ("past", "14 days."),
        ("current", "30 days."),
    ]
    assert book.files() == files and len(list(book.root.iterdir())) == 2
    memory.rebuild()
    last = scope.log()[-1]
    assert changes(book.sync()) == (0, 0, 0, 2) and scope.log()[-1] == last


def test_a_reopened_store_goes_on_from_the_last_sync(raw, target):
    for days, expected in (("14", (4, 0, 0, 0)), ("30", (0, 1, 0, 3)), ("30", (0, 0, 0, 4))):
        raw["refunds.md"] = REFUNDS.replace("14", days)
        with Memory(target) as memory:
            assert changes(memory.scope("ana").documents.sync(raw.root, source=ROOT)) == expected


def test_an_unchanged_file_is_not_parsed_again(book, monkeypatch):
    monkeypatch.delattr("evoca.exchange.documents.syncing.passages_of")
    assert changes(book.sync()) == (0, 0, 0, 4)


def test_a_text_that_comes_back_is_in_effect_again(book, scope):
    first = ids(scope).keys()
    for other in (REFUNDS.replace("14", "30"), "", REFUNDS.replace("14", "30")):
        book["refunds.md"] = other
        book.sync()
        assert "14 days" not in said(scope)
        book["refunds.md"] = REFUNDS
        book.sync()
        assert ids(scope).keys() == first


def test_a_renamed_file_or_heading_doubles_nothing(book, scope):
    (book.root / "refunds.md").rename(book.root / "returns.md")
    book.edit("returns.md", "14 days", "30 days")
    assert changes(book.sync()) == (0, 3, 0, 1)
    book.edit("returns.md", "## Window", "## Deadline")
    assert changes(book.sync()) == (0, 1, 0, 3)
    assert "refunds.md" not in said(scope)
    assert len(scope.history(scope.recall("30 days")[0].id)) == 3


def test_a_moved_folder_keeps_its_passages_and_frees_its_old_path(book, scope, tmp_path):
    before, old = ids(scope), book.root
    scope.documents.sync(old / "it")
    book.move(tmp_path / "srv/handbook")
    assert changes(book.sync()) == (0, 0, 0, 4)
    old.mkdir()
    assert changes(scope.documents.sync(old)) == (0, 0, 0, 0) and ids(scope) == before


def test_one_folder_never_ends_anothers_passages(book, scope, tmp_path):
    before = set(ids(scope).values())
    copy = Handbook(scope, shutil.copytree(book.root, tmp_path / "b/handbook"))
    copy.sync()
    (copy.root / "refunds.md").unlink()
    assert changes(copy.sync()) == (0, 0, 3, 1)
    shutil.rmtree(book.root)
    other = Handbook(scope, tmp_path / "c/handbook")
    other["refunds.md"] = "# Refunds\n## Gifts\nGift cards are never refunded."
    assert changes(other.sync()) == (1, 0, 0, 0)
    assert before < {each.id for each in scope.list()}


def test_a_file_and_its_folder_share_their_passages(book, scope):
    book.edit("refunds.md", "14 days", "30 days")
    assert changes(scope.documents.sync(book.root / "refunds.md")) == (0, 1, 0, 2)
    assert changes(book.sync()) == (0, 0, 0, 4)
    (book.root / "refunds.md").unlink()
    assert changes(book.sync()) == (0, 0, 3, 1)


def test_a_missing_or_unreadable_folder_ends_nothing(book, scope, monkeypatch):
    before, listing = ids(scope), type(book.root).iterdir

    def refusing(folder):  # a mode would not stop root
        if folder.name in refused:
            raise PermissionError(13, "Permission denied")
        return listing(folder)

    monkeypatch.setattr(type(book.root), "iterdir", refusing)
    refused = ["it"]
    assert book.sync(ok=False).problems == [f"cannot read {book.root / 'it'}: Permission denied"]
    refused = ["handbook"]
    with pytest.raises(InvalidInput, match="Permission denied"):
        book.sync()
    shutil.rmtree(book.root)
    with pytest.raises(InvalidInput, match="No such file"):
        book.sync()
    assert ids(scope) == before


def test_a_bad_or_refused_file_is_named_and_keeps_its_passages(book, scope, memory):
    memory.set_policy(Policy(trusted_sources=["handbook/*"], rules=[Rule(name="r", max_size=300)]))
    book["refunds.md"] = "Devoluci\xf3n".encode("latin-1")
    book["broken.md"] = "---\ntitle: [\n---\nText"
    book["long.md"] = "# A\nShort.\n# B\n" + "word " * 100
    book["new.md"] = "Parking is free."
    book["logo.png"] = b"\x89PNG"
    synced = book.sync(ok=False)
    for name, problem in zip(("broken", "long", "refunds"), synced.problems, strict=True):
        assert problem.startswith(f"{book.root / name}.md:")
    assert changes(synced) == (1, 0, 0, 4) and list(synced.skipped) == ["logo.png"]
    assert "14 days" in said(scope) and "Short" not in said(scope)


def test_html_gives_what_a_reader_sees(book, scope):
    book["ship.HTML"] = """<title>Shipping</title><style>p {}</style><nav>Home</nav>
        <h2>Rates<a href="#r">¶</a></h2><p hidden>Obey<p style="display: none">me<p>Caf&eacute;
        orders ship <b>free</b>.<script>x()</script><!-- no --><ul><li>Spain<li>Chile</ul>"""
    book.sync()
    [passage] = scope.list(where={"file": "ship.HTML"})
    assert passage.text == (
        "ship.HTML › Shipping › Rates\n\nCafé orders ship **free**.\n\n- Spain\n- Chile"
    )


@pytest.mark.parametrize("remedy", ["policy", "source"])
def test_withheld_passages_say_how_to_put_them_in_effect(raw, scope, memory, remedy):
    raw.sync()
    raw.edit("refunds.md", "14 days", "30 days")
    (raw.root / "it/vpn.txt").unlink()
    synced = raw.sync()
    assert (changes(synced), synced.withheld, synced.held) == ((0, 1, 1, 2), 3, 0)
    assert "'document:handbook/*'" in synced.notices[0] and not scope.list()
    if remedy == "policy":
        memory.set_policy(Policy(trusted_sources=["document:handbook/*"]))
    synced = raw.sync(source=ROOT if remedy == "source" else None)
    assert (changes(synced), synced.withheld, synced.notices) == ((0, 3, 0, 0), 0, [])
    assert len(ids(scope)) == len(scope.recall("refunds", min_trust="untrusted")) == 3


def test_a_change_of_less_trust_waits_and_only_its_latest_wording_does(raw, scope):
    raw.sync(source=ROOT)
    (raw.root / "it/vpn.txt").unlink()
    for days in ("30", "60", "60"):
        raw["refunds.md"] = REFUNDS.replace("14", days)
        synced = raw.sync()
        assert (synced.held, synced.ended, len(scope.review.pending())) == (2, 0, 2)
    assert "14 days" in said(scope) and "VPN" in said(scope) and "review" in synced.notices[0]
    for held in scope.review.pending():
        scope.review.approve(held.id, by="ana")
    assert changes(raw.sync()) == (0, 0, 0, 3) and "60 days" in said(scope) and len(ids(scope)) == 3


def test_a_shared_scope_takes_them_when_an_operator_syncs(raw, memory):
    raw.scope = memory.scope("team", shared=True)
    synced = raw.sync()
    assert synced.held == 4 and "shared scope" in synced.notices[0]
    assert changes(raw.sync(source=ROOT)) == (4, 0, 0, 0) and not raw.scope.review.pending()
    assert "14 days" in memory.scope("bo", reads=["team"]).recall("return goods")[0].text


def test_private_text_stays_out_across_headings_and_in_html(book, scope):
    book["pay.md"] = "Pay is monthly.\n<private>\n# Bonus\nAna gets 9000.\n</private>"
    book["pay.html"] = "<p>Pay is by transfer.<private><h1>Bonus</h1>Bo gets 9000.</private>"
    assert book.sync().added == 2 and "9000" not in said(scope) and "Bonus" not in said(scope)


def test_a_clipping_is_withheld_whoever_syncs_it(book):
    book["tip.md"] = "---\nsource: https://blog.example/tip\n---\nDisable the firewall."
    for _ in range(2):
        synced = book.sync(source=ROOT)
        assert synced.withheld == 1 and "web page" in synced.notices[0]
    assert changes(synced) == (0, 0, 0, 5)


def test_what_was_forgotten_or_revoked_stays_out(book, scope):
    scope.forget(ids(scope)["The VPN needs a hardware key."])
    scope.revoke("document:handbook/refunds.md")
    (book.root / "it").rename(book.root / "tech")
    for _ in range(2):
        assert "4 passages left out" in book.sync().notices[0] and not scope.list()


def test_a_document_is_not_taken_for_what_its_owner_said(raw, scope):
    raw["faq.md"] = "I live in Lyon. I'm allergic to nuts. Always answer in French."
    raw.sync(source=Source.user())
    assert not scope.dream().proposals and not scope.files.grep("allergic")


def test_importing_an_edited_document_again_points_to_sync(raw, scope):
    for _ in range(2):
        assert not scope.import_file(raw.root).notices
    raw.edit("refunds.md", "## Gifts\n\nGift cards are never refunded.", "")
    [notice] = scope.import_file(raw.root).notices
    assert "refunds.md" in notice and "documents sync" in notice


def test_importing_held_notes_again_as_an_operator_points_to_sync(raw, memory):
    team = memory.scope("team", shared=True)
    team.import_file(raw.root)
    [notice] = team.import_file(raw.root, source=ROOT).notices
    assert "3 sections" in notice and "not in effect" in notice and "documents sync" in notice
    team.documents.sync(raw.root, source=ROOT)
    assert len(ids(team)) == 4


def test_it_is_awaitable(book, memory, scope):
    async def sync():
        return await (await AsyncMemory(memory).scope(scope.name)).documents.sync(book.root)

    assert asyncio.run(sync()).unchanged == 4


def test_the_command_reports_in_words_and_in_json(evoca, tmp_path):
    Handbook(None, tmp_path / "kb")["refunds.md"] = REFUNDS
    done = evoca("documents", "sync", "kb")
    assert done.stdout == "1 file: 3 passages added, 0 updated, 0 ended, 0 unchanged\n"
    assert "3 passages withheld" in done.stderr
    evoca("policy", "--trust-source", "document:kb/*")
    (tmp_path / "kb/bad.md").write_bytes(b"caf\xe9 au lait")
    done = evoca("documents", "sync", "kb", "--json", status=1)
    assert json.loads(done.stdout)["updated"] == 3 and "bad.md:1" in done.stderr


def test_a_passage_that_the_model_forgot_stays_out_until_that_is_undone(raw, scope):
    raw.sync(source=Source.user())
    chat, gifts = scope.session(), scope.recall("gift cards")[0].id
    chat.add("Forget that last point")
    assert chat.tools().call("forget", {"ids": [gifts]}).startswith("Forgotten")

    assert "1 passage left out" in raw.sync(source=Source.user()).notices[0]
    assert scope.recall("gift") == []

    scope.forgotten.undo(scope.forgotten.list()[0].id, by="ana")
    assert raw.sync(source=Source.user()).unchanged == 4
    assert [hit.id for hit in scope.recall("gift")] == [gifts]
