"""The `state_fact` tool, when a value changes."""

import pytest

from tests.support import PAGE


def state(session, value, predicate="dose", **others):
    arguments = {"subject": "user", "predicate": predicate, "object": value, **others}
    return session.tools().call("state_fact", arguments)


def held(scope, **when):
    return [fact.object for fact in scope.facts.get(**when)]


@pytest.mark.parametrize(("old", "new"), [("5 mg", "7.5 mg"), (5, 7.5)])
def test_model_is_told_what_else_holds_and_can_replace_it(ana, old, new):
    session = ana.session()
    assert "also holds" not in state(session, old) + state(session, old)
    result = state(session, new)
    assert f"dose {old}" in result and "replaces: true" in result

    assert state(session, new, replaces=True).startswith("Saved")
    assert held(ana) == [new]
    assert [f.object for f in ana.facts.history("user", "dose") if f.until] == [old]

    assert state(session, new, ended=True).startswith("Ended")
    assert held(ana) == []
    assert "nothing was ended" in state(session, new, ended=True)


def test_change_takes_effect_on_its_date(ana):
    session = ana.session()
    state(session, "5 mg", since="2020-01-01")
    state(session, "7.5 mg", since="2021-01-01", replaces=True)
    assert (held(ana, at="2020-12-31"), held(ana, at="2021-01-01")) == (["5 mg"], ["7.5 mg"])


@pytest.mark.parametrize("tainted", [False, True])
def test_change_that_needs_more_trust_is_held_whole_and_the_model_is_told(ana, tainted):
    session = ana.session()
    if tainted:
        state(session, "5 mg")
        session.add("The dose is 50 mg.", role="tool", source=PAGE)
    else:
        ana.facts.add("user", "dose", "5 mg")
    for result in (state(session, "50 mg", replaces=True), state(session, "5 mg", ended=True)):
        assert result.startswith("Held") and "nothing has changed" in result
    assert held(ana) == ["5 mg"]


def test_one_new_taste_does_not_replace_all_the_others(ana):
    session = ana.session()
    state(session, "jazz", "likes")
    state(session, "opera", "likes")
    assert "ended: true" in state(session, "soul", "likes", replaces=True)
    assert held(ana) == ["jazz", "opera"]
