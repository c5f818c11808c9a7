"""The host's ways to see what an erasure would take, and to erase by words."""

import json

import pytest

from evoca import InvalidInput, NotFound
from tests.support import PAGE, everything_stored, texts


def said(scope, text):
    with scope.session() as session:
        id = session.add(text).id
    scope.dream(apply=True)
    return id


def test_dry_run_changes_nothing_and_foretells_the_erasure(scope):
    turn = said(scope, "I live in Leeds.")
    other = scope.remember("I live in Leeds, as I said.").id
    before = scope.log(limit=1000)

    preview = scope.forget(turn, dry_run=True)

    assert scope.log(limit=1000) == before
    assert {"turn.added", "fact.added", "note.written"} <= {e.type for e in preview.preview}
    erased = scope.forget(turn)
    assert (preview.records, preview.holders) == (erased.records, erased.holders)
    assert other in [holder.id for holder in preview.holders]
    assert (preview.dry_run, erased.dry_run, erased.preview) == (True, False, ())
    with pytest.raises(NotFound):
        scope.forget("abcdefghijkl", dry_run=True)


@pytest.mark.parametrize(
    ("text", "kind"), [("I live in Leeds.", "fact"), ("Never book night flights.", "statement")]
)
def test_forgetting_what_was_drawn_from_a_turn_says_that_the_turn_remains(scope, text, kind):
    turn = said(scope, text)
    [drawn] = scope.list(kinds=[kind])

    erased = scope.forget(drawn.id)

    assert erased.sources == (turn,)
    assert f"the turn that it was drawn from remains: {turn}" in erased.remains
    assert scope.forget(turn).sources == ()


def test_matching_erases_every_record_with_the_words_whatever_its_standing(ana, target):
    ana.remember("Call ZORBLÁT on Monday")
    ana.remember("A lead", metadata={"firm": "Zorblat"})
    ana.facts.add("Zorblat", "owes", 40, source=PAGE)
    ana.facts.end(ana.facts.add("Ana", "works_at", "Zorblat", since="2020-01-01").id)
    ana.profile.end(ana.profile.add("Never mail Zorblat.", category="rule").id)
    call = {"id": "c", "name": "mail", "arguments": json.dumps({"to": "Hi\nZorblát"})}
    ana.session().add("", role="assistant", tool_calls=[call])
    kept = ana.remember("Call Ben on Monday").id

    assert len(ana.forget_matching("zorblat", dry_run=True).preview) == 6
    assert ana.forget_matching("zorblat").records == 6

    assert b"zorbl" not in everything_stored(target)
    assert [each.id for each in ana.list()] == [kept]


def test_matching_needs_every_word_whole_and_spares_what_evoca_filled_in(memory):
    ana = memory.scope("ana", timezone="Europe/Madrid")
    for text in ("The code is 4471", "The code is 44710", "Room 4471", "我住在北京市"):
        ana.session("chat").add(text)

    def matching(text):
        return texts(ana.forget_matching(text, dry_run=True).preview)

    assert matching("4471, code") == ["The code is 4471"]
    assert matching("北京") == ["我住在北京市"]
    assert matching("user") == matching("Madrid") == []
    with pytest.raises(InvalidInput, match="no word"):
        ana.forget_matching(" ? ")
