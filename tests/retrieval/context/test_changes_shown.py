"""What has changed is never shown alone as if it held."""

import pytest

from evoca import Memory


@pytest.fixture
def store():
    with Memory(":memory:", embedder=None) as memory:
        yield memory


def tell(scope, *texts, reply=None):
    for day, text in enumerate(texts, 1):
        with scope.session() as session:
            session.add(text, at=f"2025-03-{day:02}T10:00:00Z")
            if reply and day == 1:
                session.add(reply, role="assistant", at="2025-03-01T10:01:00Z")
    scope.dream(apply=True)
    return scope


def shown(scope, prompt, **more):
    return [item.text for item in scope.context(prompt, **more).items]


@pytest.mark.slow
def test_job_that_was_left_is_marked_and_the_new_one_comes(ana):
    tell(ana, "i work at gusto, im a product designer", "i quit gusto, starting at notion monday")
    texts = shown(ana, "where do i work now")
    assert "i quit gusto, starting at notion monday" in texts
    old = [text for text in texts if "i work at gusto" in text]
    assert old == [
        "[“gusto” no longer holds since 2025-03-02] i work at gusto, im a product designer"
    ]
    [hit] = ana.recall("where do i work now", kinds=["episode"])
    assert str(hit.superseded_at.date()) == "2025-03-02"


@pytest.mark.slow
def test_new_value_comes_first_and_the_old_one_is_marked(ana):
    old = "The backup bucket is called coldstore-a"
    new = "We switched the backup bucket over to glacier-b"
    tell(ana, old, new)
    hits = ana.recall("what is the backup bucket called", kinds=["episode"])
    assert [(hit.text, bool(hit.superseded_at)) for hit in hits] == [(new, False), (old, True)]
    assert all(hit.score == pytest.approx(sum(hit.explanation.values())) for hit in hits)
    assert "coldstore-a" not in ana.context("what is the backup bucket called").text
    past = shown(ana, "what was the backup bucket called before?")
    assert {new, f"[superseded on 2025-03-02] {old}"} <= set(past)
    with ana.session() as session:
        found = session.tools().call("recall", {"query": "backup bucket"})
    assert f"[superseded on 2025-03-02] {old}" in str(found)


def test_one_favourite_is_shown(store):
    said = ("My favourite composer is Sibelius", "My favourite composer is Ravel now")
    texts = shown(tell(store.scope("a"), *said), "who is my favourite composer")
    assert said[1] in texts
    assert not any("is Sibelius" in text for text in texts)


@pytest.mark.parametrize(
    ("old", "new", "prompt"),
    [
        ("doc put me on warfarin, 5mg every evening", "doc upped it to 7.5", "my warfarin dose"),
        (
            "my daughter mia turns 7 on march 14",
            "oops i said mias bday was the 14th, its the 15th",
            "when does my daughter turn 7",
        ),
        (
            "never touch the migrations folder, priya owns that",
            "priya left, tomasz reviews db stuff now",
            "add a column",
        ),
    ],
)
def test_unclear_change_comes_after_what_it_may_change_at_any_budget(store, old, new, prompt):
    scope = tell(store.scope("a"), old, new)
    assert len(scope.profile.list()) == 2
    text = scope.context(prompt).text
    assert text.index(old) < text.index(new)
    for budget in range(60, 400, 20):
        texts = shown(scope, prompt, budget=budget)
        assert old not in texts or new in texts


def test_reply_that_echoes_a_withdrawn_taste_is_marked(store):
    said = ("I love Nina Simone", "my brother loves Nina Simone", "I've gone off Nina Simone")
    scope = tell(store.scope("a"), *said, reply="Nina Simone is a wonderful choice.")
    texts = shown(scope, "play some Nina Simone")
    assert (
        "[“nina simone” no longer holds since 2025-03-03] Nina Simone is a wonderful choice."
        in texts
    )
    assert set(said[1:]) <= set(texts)
    assert not any(said[0] in text for text in texts)


def test_a_statement_that_holds_an_ended_facts_value_is_marked(memory):
    scope = memory.scope("ana", owner="Ana")
    said = {"2025-01-05": "I live in Lyon, and I work at Acme.", "2025-06-05": "I moved to Oslo."}
    for day, text in said.items():
        with scope.session() as session:
            session.add(text, at=day)
    scope.dream(apply=True)
    mark = "[“lyon” no longer holds since 2025-06-05]"
    assert f"{mark} I live in Lyon, and I work at Acme." in scope.context("hello").standing


def test_facts_that_only_the_word_my_reaches_are_left_out(memory):
    scope = memory.scope("ana", owner="Ana")
    for predicate, value in (("lives_in", "Lyon"), ("dislikes", "Mondays"), ("drives", "a van")):
        scope.facts.add("Ana", predicate, value)
    [item] = scope.context("where do I live?").items
    assert "Lyon" in item.text


def test_turn_whose_rule_is_shown_does_not_bring_back_the_few_words_that_changed(store):
    said = ("Never book me a flight before 9am. I live in Lyon.", "I moved to Porto.")
    text = tell(store.scope("ana", owner="Ana"), *said).context("Book a flight").text
    assert "before 9am" in text and "I live in Lyon" not in text
