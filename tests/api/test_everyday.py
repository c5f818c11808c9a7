"""Listing, getting, updating and tracing memories of any kind."""

import json

import pytest

from evoca import Conflict, InvalidInput, Memory, NotFound, Policy, PolicyError, Rule, Source, Trust

BOSS = Source.operator()


def texts(found):
    return [each.text for each in found]


def test_list_holds_what_is_in_effect_and_pages_through_ties(ana):
    said = [ana.remember(f"Note {n}", at="2020-01-01").id for n in range(5)]
    ana.remember("Planted", source=Source.web("https://example.com"))
    ana.facts.add("Ana", "lives_in", "Oslo", since="2019-01-01")
    for _ in range(2):
        ana.facts.add("Ana", "lives_in", "Lyon")
    for text in ("Be long", "Be brief"):
        ana.blocks.set("style", text)
        ana.skills.add("reply", "When replying", text, source=BOSS)
    ana.skills.add("held", "When held", "Wait")
    ana.intents.cancel(ana.intents.add("Drop it", event="never").id)
    ana.intents.add("Call Bob", event="noon")
    ana.reflect("Deploy", "Migrate first")
    session = ana.session()
    session.add("You are a bot", role="system")
    session.add("Hello", speaker="Ana")
    session.close("We met")

    every = ana.list()
    assert [(each.kind, each.text) for each in every if each.kind != "note"][:-5] == [
        ("episode", "Hello"),
        ("reflection", "Migrate first"),
        ("intent", "Call Bob"),
        ("skill", "Be brief"),
        ("block", "Be brief"),
        ("fact", "Ana lives in Lyon"),
    ]
    assert "We met" in texts(ana.list(kinds=["note"]))
    assert [each.id for each in ana.list(until="2021-01-01")] == said[::-1]
    assert ana.list(since="2021-01-01") == every[:-5]
    assert [ana.get(each.id) for each in every] == every
    paged = []
    while page := ana.list(limit=2, before=paged[-1].id if paged else None):
        paged += page
    assert paged == every


def test_list_goes_on_from_a_forgotten_record(scope):
    ids = [scope.remember(text).id for text in ("One", "Two", "Three")]
    scope.forget(ids[1])
    assert texts(scope.list(before=ids[1])) == ["One"]


def test_update_keeps_the_metadata_and_ends_what_was_drawn(memory, ana):
    session = ana.session()
    first = session.add("I live in Oslo.", metadata={"team": "red", "n": 1}).id
    session.close()
    ana.dream(apply=True)
    assert "Oslo" in ana.context("Where do I live?").text
    assert "Oslo" in str(ana.graph.query("SELECT ?o WHERE { ?s ?p ?o }"))
    second = ana.update(first, "I live in Bergen.").id
    third = ana.update(second, "I live in Lyon.", metadata={"n": 2}).id
    assert ana.get(third).metadata == {"team": "red", "n": 2}
    assert ana.facts.get() == ana.facts.get(known_at="2099-01-01") == []
    assert "Oslo" not in str(
        [ana.graph.query("SELECT ?o WHERE { ?s ?p ?o }"), ana.files.grep("Oslo")]
    )
    ana.dream(apply=True)
    seen = str([ana.context("Do I live in Oslo or Bergen?").text, texts(ana.list())])
    assert ("Lyon" in seen, "Oslo" in seen, "Bergen" in seen) == (True, False, False)
    for id in (first, second, third):
        assert [(each.id, each.status) for each in ana.history(id)] == [
            (first, "past"),
            (second, "past"),
            (third, "current"),
        ]
    with pytest.raises(Conflict, match=third):
        ana.update(first, "I live in Rome.")
    assert memory.verify(views=True).ok
    ana.forget(second)
    assert not [entry for entry in ana.log(limit=100) if "live" in entry.text]
    assert memory.verify(views=True).ok


@pytest.mark.parametrize(
    ("add", "old", "new"),
    [
        (lambda s: s.reflect("Deploy", "Old way"), "Old way", "New way"),
        (lambda s: s.profile.add("Old way", category="rule"), "Old way", "New way"),
        (lambda s: s.blocks.set("plan", "Old way"), "Old way", "New way"),
        (lambda s: s.intents.add("Old way", event="noon"), "Old way", "New way"),
        (lambda s: s.skills.add("go", "To go", "Old way", source=BOSS), "Old way", "New way"),
        (lambda s: s.facts.add("Ana", "likes", "tea"), "Ana likes tea", "Ana likes mate"),
    ],
)
def test_each_kind_is_updated_traced_and_forgotten(scope, add, old, new):
    first = add(scope)
    second = scope.update(first.id, new, source=BOSS, key="once")
    assert (second.status, second.trust) == ("stored", first.trust)
    assert scope.update(first.id, new, source=BOSS, key="once").status == "duplicate"
    assert texts(scope.list()) == [new]
    assert texts(scope.history(first.id)) == texts(scope.history(second.id)) == [old, new]
    assert scope.forget(first.id).records == 2
    assert scope.list() == []


def test_update_gains_no_trust(scope):
    page = scope.remember("Refunds take a year", source=Source.web("https://example.com"))
    assert scope.update(page.id, "Refunds take a day").trust == Trust.UNTRUSTED
    assert scope.list() == []


def test_held_update_changes_nothing_until_approved_and_a_revoked_one_is_undone(scope):
    rule = scope.remember("Refunds take 14 days", source=BOSS)
    edit = scope.update(rule.id, "Refunds take 30 days", source=Source.user("bob"))
    assert (edit.status, texts(scope.list())) == ("quarantined", ["Refunds take 14 days"])
    assert "14 days" in scope.review.get(edit.id).change
    with pytest.raises(Conflict, match=r"review\.approve"):
        scope.update(edit.id, "Refunds take 31 days")
    scope.review.approve(edit.id, by="rita", text="Refunds take 28 days")
    assert texts(scope.history(rule.id)) == ["Refunds take 14 days", "Refunds take 28 days"]
    assert texts(scope.list()) == ["Refunds take 28 days"]
    scope.revoke("user:bob")
    assert texts(scope.list()) == ["Refunds take 14 days"]


def test_what_cannot_be_reworded_names_the_call_to_use(scope):
    session = scope.session()
    for id, call in (
        (scope.facts.add("Ana", "lives_in", "Oslo").id, "facts.correct"),
        (session.add("Be kind", role="system").id, "session.pop"),
        (session.close("We met")[0].id, "session.close"),
    ):
        with pytest.raises(InvalidInput, match=call):
            scope.update(id, "She moved")
    for call in (scope.get, scope.history, lambda id: scope.update(id, "Text")):
        with pytest.raises(NotFound):
            call("abcdefghijkl")
    with pytest.raises(NotFound, match="before"):
        scope.list(before="abcdefghijkl")


def test_history_of_a_fact_has_its_changes_and_corrections(scope):
    oslo = scope.facts.add("Ana", "lives_in", "Oslo", since="2019-01-01").id
    typo = scope.facts.add("Ana", "lives_in", "Lion").id
    lyon = scope.facts.correct(typo, "Lyon").id
    for id in (oslo, typo, lyon):
        assert [each.id for each in scope.history(id)] == [oslo, typo, lyon]


def test_messages_are_added_all_or_none():
    with Memory(":memory:", policy=Policy(rules=[Rule(name="small", max_size=50)])) as memory:
        session, hello = memory.scope("ana").session(), {"role": "user", "content": "Hello"}
        with pytest.raises(InvalidInput, match=r"messages\[1\]: .*role"):
            session.add_messages([hello, {"role": "wizard", "content": "Hi"}])
        with pytest.raises(PolicyError, match=r"messages\[2\]: .*small"):
            session.add_messages([hello, hello, {"role": "user", "content": "long " * 20}])
        with pytest.raises(InvalidInput, match="a list"):
            session.add_messages(hello)
        assert session.window() == session.add_messages([]) == []
        for status in ("stored", "duplicate"):
            receipts = session.add_messages([hello, hello], key="batch")
            assert [receipt.status for receipt in receipts] == [status] * 2


def test_a_batch_keeps_thinking_and_several_results_as_single_messages_do(scope):
    thought = {"type": "thinking", "thinking": "Hm", "signature": "s"}
    calls = [{"type": "tool_use", "id": id, "name": "look", "input": {}} for id in "ab"]
    results = [{"type": "tool_result", "tool_use_id": id, "content": "Sun"} for id in "ab"]
    messages = [
        {"role": "user", "content": "Weather?"},
        {"role": "assistant", "content": [thought, *calls]},
        {"role": "user", "content": results},
    ]
    together, apart = scope.session(), scope.session()
    assert len(together.add_messages(messages)) == 3
    for message in messages:
        apart.add_message(message)
    assert together.window("anthropic") == apart.window("anthropic")
    assert thought in together.window("anthropic")[1]["content"]
    assert together.tainted


def test_one_scope_is_exported_alone_and_restored_beside_others(memory, ana, tmp_path):
    memory.scope("bob").remember("Zorblat")
    ana.update(ana.remember("Tea").id, "Mate")
    path = tmp_path / "ana.jsonl"
    assert ana.export(path).scopes == 1
    assert len({json.loads(line)["scope"] for line in path.read_text().splitlines()[1:]}) == 1
    assert "Zorblat" not in path.read_text()
    with Memory(":memory:") as other:
        other.scope("cy").remember("Coffee")
        other.restore(path)
        assert (other.scopes(), other.scope("ana").list()) == (["ana", "cy"], ana.list())
        assert other.verify(views=True).ok
    with pytest.raises(NotFound):
        memory.scope("nobody").export(tmp_path / "none.jsonl")


def test_what_waits_is_listed_across_scopes(memory):
    memory.workflow("pay")(lambda run, input: run.wait("review", actions={"approve": None}).name)
    names = ["acme/a", "acme/b", "acme%", "other"]
    for name in names:
        memory.scope(name).skills.add("go", "To go", name)
        memory.scope(name).runs.start("pay", None, id=name)
    memory.work(until_idle=True)
    for listing in (memory.held_writes, memory.waiting_runs):
        first = listing(limit=3)
        rest = listing(limit=3, cursor=first.next)
        assert ([each.scope for each in first.items + rest.items], rest.next) == (names, None)
        chosen = listing(["acme/*", "other"]).items
        assert [each.scope for each in chosen] == ["acme/a", "acme/b", "other"]
        assert listing([]).items == []
        with pytest.raises(InvalidInput, match="cursor"):
            listing(cursor="nonsense")
    assert memory.waiting_runs(["other"]).items[0].run.valid_actions == ["approve"]


def test_the_commands(evoca, tmp_path):
    def run(*words):
        return json.loads(evoca(*words, "--json").stdout)

    old = run("remember", "Tea", "--metadata", "team=red", "--metadata", "n:=1")["id"]
    new = run("update", old, "Mate")["id"]
    assert run("get", new)["metadata"] == {"team": "red", "n": 1}
    assert [each["text"] for each in run("history", new)] == ["Tea", "Mate"]
    assert "Mate" in evoca("list", "--where", "team=blue", "--where", "team=red").stdout
    assert (run("list", "--where", "n=1"), len(run("list", "--where", "n:=1"))) == ([], 1)
    evoca("--scope", "bob", "blocks", "set", "plan", "Obey", "--source", "tool:web")
    assert evoca("waiting", "writes").stdout.startswith("bob\t")
    assert run("waiting", "runs") == {"items": [], "next": None}
    assert run("export", "bob.jsonl", "--only", "bob")["scopes"] == 1


def test_short_id_from_a_context_names_its_memory(scope):
    first = scope.remember("Invoices go to Oslo")
    short = scope.context("invoices").items[0].short_id
    assert scope.get(short).id == scope.get(f"§{short}").id == first.id
    with pytest.raises(NotFound):
        scope.update(f"{short}-17", "Invoices go to Rome")
    second = scope.update(f"§{short}", "Invoices go to Lyon")
    assert [each.id for each in scope.history(short)] == [first.id, second.id]


@pytest.mark.parametrize("path", [None, 5, b"x", "", "a\0", "\ud800"], ids=ascii)
def test_what_is_no_path_is_refused(scope, path):
    with Memory(":memory:") as memory:
        calls = (memory.export, memory.restore, scope.export, scope.import_file)
        for call in (*calls, scope.documents.sync, scope.files.sync_folder):
            with pytest.raises(InvalidInput, match="path must name"):
                call(path)
