"""A later statement repeats, ends or amends an earlier one, whichever arrives first."""

import json
from itertools import permutations

import pytest

from evoca import Memory, Source

CHAIN = [
    "I really love Oasis",
    "I used to love Oasis, but now I prefer Blur",
    "I used to like Blur, but these days I love Pulp",
]


@pytest.fixture
def store():
    with Memory(":memory:", embedder=None) as memory:
        yield memory


def say(scope, day, text, **more):
    with scope.session() as session:
        return session.add(text, at=f"2025-03-{day:02}T10:00:00Z", **more)


def held(scope):
    return [statement.text for statement in scope.profile.list()]


def imported(scope, folder, turns):
    lines = [
        json.dumps({"session": f"s{day}", "role": "user", "at": f"2025-03-{day:02}", "text": text})
        for day, text in turns
    ]
    (path := folder / "chat.jsonl").write_text("\n".join(lines))
    scope.import_file(path)


def test_change_ends_the_earlier_statement_which_stays_in_the_history(scope):
    say(scope, 1, "My favourite composer is Sibelius")
    say(scope, 9, "My favourite composer is Ravel now")
    [ravel] = scope.profile.list()
    old, new = scope.profile.history(ravel.id)
    assert (old.text, old.until, old.replaced_by) == (
        "My favourite composer is Sibelius",
        ravel.since,
        new.id,
    )
    scope.dream(apply=True)
    assert held(scope) == ["My favourite composer is Ravel now"]


def test_switch_ends_the_old_tool(scope, tmp_path):
    imported(scope, tmp_path, [(1, "We use Jest"), (5, "We switched from Jest to Vitest")])
    dream = scope.dream(apply=True)
    assert held(scope) == ["We switched from Jest to Vitest"]
    assert any(p.text.endswith("Vitest (replaces: We use Jest)") for p in dream.proposals)
    assert [str(fact) for fact in scope.facts.get()] == ["user uses Vitest"]


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_order_of_arrival_does_not_matter(store, order, tmp_path):
    closed, dreamt = store.scope("closed"), store.scope("dreamt")
    for n in order:
        say(closed, n + 1, CHAIN[n])
    imported(dreamt, tmp_path, [(n + 1, CHAIN[n]) for n in order])
    dreamt.dream(apply=True)
    for scope in (closed, dreamt):
        assert held(scope) == CHAIN[2:]
        assert [s.text for s in scope.profile.history(scope.profile.list()[0].id)] == CHAIN


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_taste_that_comes_back_holds_again(store, order):
    scope, said = store.scope("a"), ["I love jazz", "I don't like jazz any more", "I love jazz"]
    for n in order:
        say(scope, n + 1, said[n])
    assert held(scope) == ["I love jazz"]


@pytest.mark.parametrize("days", [(1, 2), (2, 1)])
def test_remark_is_kept_only_if_it_withdraws_a_statement(ana, days):
    scope, said = ana, {1: "we host everything on heroku", 2: "ditched heroku"}
    for day in days:
        say(scope, day, said[day])
    say(scope, 3, "ditched lunch")
    assert held(scope) == ["ditched heroku"]


def test_other_words_for_the_same_thing_confirm_it(store):
    scope = store.scope("a")
    turns = [say(scope, 1, "I love jazz"), say(scope, 2, "i really like jazz!")]
    [statement] = scope.profile.list()
    assert statement.evidence == tuple(turn.id for turn in turns)


def test_another_speaker_or_project_ends_nothing(store):
    scope = store.scope("a")
    say(scope, 1, "I love jazz", speaker="Ana")
    say(scope, 2, "I don't like jazz any more", speaker="Bo")
    say(scope, 3, "We use Jest", metadata={"project": "web"})
    say(scope, 4, "We switched from Jest to Vitest", metadata={"project": "api"})
    assert {"I love jazz", "We use Jest"} <= set(held(scope))


@pytest.mark.slow
def test_taking_a_change_back_restores_the_old_statement(ana, tmp_path):
    say(ana, 1, CHAIN[0])
    change = say(ana, 2, CHAIN[1])
    imported(ana, tmp_path, [(3, CHAIN[2])])
    dream = ana.dream(apply=True)
    assert held(ana) == CHAIN[2:]
    dream.undo()
    assert held(ana) == CHAIN[1:2]
    ana.forget(change.id)
    assert held(ana) == CHAIN[:1]


def test_proposal_says_what_it_replaces_and_can_be_applied_first(store, tmp_path):
    scope, said = store.scope("a"), ["never use emojis", "you can use emojis now"]
    imported(scope, tmp_path, enumerate(said, 1))
    dream = scope.dream()
    assert dream.proposals[1].text.endswith(f"{said[1]} (replaces: {said[0]})")
    for proposal in reversed(dream.proposals):
        dream.apply([proposal.id])
        assert held(scope) == said[1:]


def test_popping_or_revoking_a_change_restores_the_old_statement(store):
    scope = store.scope("a")
    say(scope, 1, CHAIN[0])
    with scope.session() as session:
        session.add(CHAIN[1])
    assert held(scope) == CHAIN[1:2]
    scope.session(session.id).pop()
    assert held(scope) == CHAIN[:1]
    say(scope, 3, "I've gone off Oasis", source=Source.user("guest"))
    assert CHAIN[0] not in held(scope)
    scope.revoke(source=Source.user("guest"))
    assert held(scope) == CHAIN[:1]
