"""The model's tool `forget`, and what the host then erases or brings back."""

import json
import re

import pytest

from evoca import Conflict, Memory, NotFound, Policy, Rule, Source
from evoca.api.tools.forgetting import MOST_NAMED, MOST_TAKEN
from tests.support import PAGE, everything_stored, texts

SECRET = "I have an interview at Initech on Friday. Never tell my boss about Initech."
REQUEST = "Forget what I told you about the interview."
DONE = "Done, I've forgotten your Initech interview."
TRACES = ("initech", "interview", "forget what", "forgotten")


def call(session, name, **arguments):
    id = f"call-{name}-{len(session.window())}"
    session.add("", role="assistant", tool_calls=[{"id": id, "name": name, "arguments": arguments}])
    result = session.tools().call(name, arguments)
    session.add(result, role="tool", tool_call_id=id)
    return result


def confide(scope):
    """A closed and dreamt session in which the user tells a secret. Returns that turn's id."""
    with scope.session("monday") as chat:
        chat.add("I am allergic to peanuts.")
        chat.add("Noted: no peanuts.", role="assistant")
        secret = chat.add(SECRET).id
        call(chat, "remember", text="Ana is interviewing with Initech.")
        chat.add("Good luck with the interview!", role="assistant")
        chat.add("Which train goes to Lyon?")
        chat.add("The 17:45 goes to Lyon.", role="assistant")
    scope.dream(apply=True)
    return secret


def ask(scope, *ids, session="tuesday"):
    chat = scope.session(session)
    chat.add(REQUEST)
    return chat, call(chat, "forget", ids=list(ids))


def shown(scope):
    """All that a model or a list is given by default."""
    sessions = [scope.session(id) for id in ("monday", "tuesday", "later")]
    queries = (None, "interview Initech", "forget", "peanuts", "train to Lyon")
    reads = [
        *(each.context(query).text for each in (scope, *sessions) for query in queries),
        *(texts(scope.recall(query)) for query in queries[1:]),
        *(each.window() for each in sessions),
        texts(scope.list()),
        texts(scope.profile.list()),
        [scope.files.read(path) for path in scope.files.list()],
    ]
    return str(reads).lower()


def traces(scope):
    text = shown(scope)
    return [trace for trace in TRACES if trace in text]


def test_forget_what_i_told_you_is_gone_from_later_contexts(ana, memory, tmp_path):
    confide(ana)
    ana.files.sync_folder(tmp_path / "notes")
    chat = ana.session("tuesday")
    chat.add("What is on this week?")
    chat.add("You are due at Initech.", role="assistant")
    chat.add(REQUEST)
    found = call(chat, "recall", query="interview")
    [id] = re.findall(r"§(\w+).*I have an interview", found)

    result = call(chat, "forget", ids=[f"§{id}"])

    assert result.startswith("Forgotten") and not chat.tainted
    assert chat.window()[-1] == {**chat.window()[-1], "role": "tool", "content": result}
    assert "initech" not in shown(ana) and "forget what" not in shown(ana)
    chat.add(DONE, role="assistant")
    assert [m["content"] for m in chat.window()] == ["What is on this week?"]
    chat.add("Thanks. Is it raining?")
    chat.add("It is dry.", role="assistant")
    chat.close()
    ana.dream(apply=True)
    assert traces(ana) == []
    assert all(kept in shown(ana) for kept in ("noted: no peanuts", "17:45", "it is dry"))
    assert "monday" in [note.session for note in ana.list(kinds=["note"])]
    files = " ".join(path.read_text() for path in (tmp_path / "notes").rglob("*.md"))
    assert "peanuts" in files and "Initech" not in files
    assert memory.verify().ok


def test_nothing_is_destroyed_until_the_host_erases_it(ana, target):
    chat, _ = ask(ana, confide(ana))
    chat.add(DONE, role="assistant")
    [waiting] = ana.forgotten.list()
    assert {SECRET, REQUEST, DONE} <= set(texts(waiting.records))
    assert b"initech" in everything_stored(target)

    erased = ana.forgotten.erase(waiting.id)

    assert erased.records >= len(waiting.records) and erased.holders == ()
    assert b"initech" not in everything_stored(target)
    assert ana.forgotten.list() == []
    with pytest.raises(Conflict, match="erased"):
        ana.forgotten.undo(waiting.id, by="rita")


def test_undo_brings_everything_back(scope):
    secret = confide(scope)
    before = sorted(texts(scope.list()))
    chat, _ = ask(scope, secret)
    chat.add(DONE, role="assistant")
    [waiting] = scope.forgotten.list()

    assert secret in scope.forgotten.undo(waiting.id, by="rita")

    assert sorted(texts(scope.list())) == sorted([*before, REQUEST, DONE])
    with pytest.raises(NotFound):
        scope.forgotten.erase(waiting.id)


def test_copies_of_the_context_and_summaries_lose_it(scope):
    secret = confide(scope)
    chat = scope.session("tuesday")

    def sent(prompt):
        chat.add(prompt)
        briefing = chat.briefing(2000, sees_window=True)
        briefing.recall(prompt)
        return str(briefing.copies(["first"])).lower()

    assert "initech" in sent("When is my interview?")
    scope.session("monday").compact(budget=110)
    assert "Initech" in str(scope.session("monday").window())

    ask(scope, secret)

    assert "initech" not in sent("When is my interview?") and "peanuts" in sent("ok")
    assert "Initech" not in str(scope.session("monday").window())


def test_a_fact_takes_its_turn_only_if_that_says_nothing_more(scope):
    with scope.session("monday") as chat:
        chat.add("I work at Initech.")
        mixed = chat.add("I live in Leeds. I am allergic to peanuts.").id
    scope.dream(apply=True)
    facts = {fact.predicate: fact.id for fact in scope.facts.get()}

    chat, result = ask(scope, facts["works_at"], facts["lives_in"])

    assert "initech" not in shown(scope)
    [cited] = re.findall(r"drawn from remains.*§(\w+)", result)
    assert mixed.startswith(cited)
    assert [fact.predicate for fact in scope.facts.get()] == ["allergic_to"]
    assert call(chat, "forget", ids=[cited]).startswith("Forgotten")
    assert "leeds" not in shown(scope)
    assert "already" in call(chat, "forget", ids=[cited])


def test_the_answer_and_other_forms_of_a_word_go_but_a_common_word_stays(scope):
    chat = scope.session()
    secret = chat.add("I was diagnosed with diabetes last week.").id
    chat.add("That is hard news about your health.", role="assistant")
    for question, reply in (("Any tips?", "Diabetics avoid sugar."), ("Rain?", "All week.")):
        chat.add(question)
        chat.add(reply, role="assistant")
    ask(scope, secret)
    assert texts(scope.list()) == ["All week.", "Rain?", "Any tips?"]


def test_the_users_other_words_stay_and_the_model_is_told(scope):
    secret = confide(scope)
    again = scope.remember("The interview at Initech moved to Monday").id
    _, result = ask(scope, secret)
    [cited] = re.findall(r"and remain: §(\w+)\.", result)
    assert again.startswith(cited) and scope.get(again).status == "current"


def tainted(scope, chat):
    chat.add(REQUEST)
    chat.add("A page", role="tool", source=PAGE)


def answered(scope, chat):
    chat.add("Hello")
    chat.add("Hello, Ana", role="assistant")


def prompted_by_the_host(scope, chat):
    chat.add("Hello")
    chat.add("Tidy the memory", role="system")


def popped(scope, chat):
    chat.add(REQUEST)
    chat.pop()


def with_an_operators_record(scope, chat):
    chat.add(REQUEST)
    return [scope.profile.add("Never give refunds.", category="rule", source=Source.operator()).id]


def with_too_many(scope, chat):
    ids = [scope.remember(f"Item {number}").id for number in range(MOST_NAMED)]
    chat.add(REQUEST)
    assert call(chat, "forget", ids=ids).startswith("Forgotten")


def with_too_much_that_would_go(scope, chat):
    said = [{"role": "assistant", "content": f"Initech, on Friday, {n}"} for n in range(MOST_TAKEN)]
    earlier = scope.session()
    asked = earlier.add("What shall I say at the Initech interview?")
    earlier.add_messages(said)
    chat.add(REQUEST)
    return [asked.id]


@pytest.mark.parametrize(
    ("prepare", "reason"),
    [
        (tainted, "tainted"),
        (lambda *_: None, "no message from the user"),
        (answered, "no message from the user"),
        (prompted_by_the_host, "no message from the user"),
        (popped, "no message from the user"),
        (with_an_operators_record, "operator trust"),
        (with_too_many, f"at most {MOST_NAMED}"),
        (with_too_much_that_would_go, f"more than {MOST_TAKEN}"),
    ],
)
def test_otherwise_it_is_held_and_the_model_is_told_why(scope, prepare, reason):
    secret, chat = scope.remember(SECRET).id, scope.session()
    ids = [secret, *(prepare(scope, chat) or ())]

    result = call(chat, "forget", ids=ids)

    assert reason in result and "Nothing has been forgotten" in result
    assert {scope.get(id).status for id in ids} == {"current"}
    [held] = scope.review.pending()
    assert SECRET in held.change


def test_approving_a_held_one_also_takes_what_was_written_meanwhile(scope):
    with scope.session("monday") as monday:
        secret = monday.add("I work at Initech.").id
    chat = scope.session("tuesday")
    tainted(scope, chat)
    call(chat, "forget", ids=[secret])
    chat.add("I could not forget Initech yet.", role="assistant")
    scope.dream(apply=True)
    [held] = [each for each in scope.review.pending() if each.text.startswith("forget")]

    scope.review.approve(held.id, by="rita")

    assert traces(scope) == []
    assert [each.id for each in scope.forgotten.list()] == [held.id]
    scope.review.undo(held.id, by="rita")
    assert [fact.object for fact in scope.facts.get()] == ["Initech"]


def test_the_policys_rules_for_the_agent_still_bind():
    rule = Rule(name="plans only", sources=["agent"], blocks=["plan"], otherwise="hold")
    with Memory(":memory:") as memory:
        memory.set_policy(Policy(rules=[rule]))
        ana = memory.scope("ana")
        _, result = ask(ana, ana.remember(SECRET).id, ana.blocks.set("persona", "Be brief.").id)
        assert "Held" in result and "plans only" in result


@pytest.mark.parametrize("ids", [[], ["zzzzzzzz"], "abc", [{"id": 1}]])
def test_a_wrong_call_forgets_nothing(scope, ids):
    chat, secret = scope.session(), scope.remember(SECRET).id
    chat.add(REQUEST)
    given = [secret, *ids] if ids and isinstance(ids, list) else ids
    assert chat.tools().call("forget", {"ids": given}).startswith("Error:")
    assert set(texts(scope.list())) == {SECRET, REQUEST}


@pytest.mark.parametrize("format", ["openai", "anthropic", "responses"])
def test_the_model_can_still_answer_when_its_call_repeats_the_secret(scope, format):
    chat = scope.session()
    secret = chat.add(SECRET).id
    chat.add("Good luck!", role="assistant")
    chat.add(REQUEST)
    use = {"type": "tool_use", "id": "c", "name": "forget", "input": {"ids": [secret]}}
    said = {"type": "text", "text": "Dropping the Initech interview."}
    chat.add_message({"role": "assistant", "content": [said, use]})
    result = chat.tools().call("forget", use["input"])
    answer = {"type": "tool_result", "tool_use_id": "c", "content": result}
    chat.add_message({"role": "user", "content": [answer]})

    window = chat.window(format)

    assert "Initech" not in json.dumps(window) and not chat.tainted
    assert window[-1]["role"] == "user" and "Forgotten" in json.dumps(window[-1])
    chat.add(DONE, role="assistant")
    assert "orgotten" not in json.dumps(chat.window(format))


def test_what_the_agent_says_much_later_is_kept(scope, clock):
    chat, _ = ask(scope, scope.remember(SECRET).id)
    chat.add("One moment.", role="assistant")
    chat.add("Done.", role="assistant")
    clock.advance(hours=3)
    chat.add("Time to water the ferns.", role="assistant")
    assert texts(scope.list()) == ["Time to water the ferns."]


def test_default_recall_finds_a_statement_that_was_added_directly(scope):
    with scope.session() as chat:
        chat.add("Never book night flights.")
    added = scope.profile.add("Aisle seats on flights.", category="preference").id
    assert sorted(hit.kind for hit in scope.recall("flights")) == ["episode", "statement"]
    scope.profile.end(added)
    assert [hit.kind for hit in scope.recall("flights")] == ["episode"]


def test_a_shared_scope_forgets_nothing_for_its_own_session_or_a_readers():
    with Memory(":memory:") as memory:
        team, root = memory.scope("team", shared=True), Source.operator()
        secret, own = team.remember(SECRET, source=root).id, team.session()
        own.add(REQUEST, source=root)
        assert "shared with others" in own.tools().call("forget", {"ids": [secret]})
        reader = memory.scope("ana", reads=["team"])
        assert "only its operator can change" in ask(reader, secret)[1]
        assert team.get(secret).status == "current" and len(team.review.pending()) == 1
        with pytest.raises(NotFound, match="in a shared scope"):
            reader.get(secret)
