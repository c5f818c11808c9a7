"""Every operation of the API in use, with what it must give. Every text holds `SECRET`."""

import json

from tests.server.serving import each

SECRET = "Zorblat"
SCOPE = f"{SECRET}/ana"
PAGE = f"https://example.com/{SECRET}"
UPDATE = {"Content-Type": "application/sparql-update"}


class Lengths:
    """An embedder with as little in it as one can have."""

    def embed(self, texts):
        return [[1.0, len(text) % 7] for text in texts]


def prepare(memory):
    """Register the application's code, as `evoca serve app:memory` would have it."""

    @memory.workflow("pay")
    def pay(run, invoice):
        if run.wait("review", actions={"approve": None, "fail": None}).name == "fail":
            raise ValueError("it was told to")
        return invoice

    memory.projection("count")(lambda scope: len(scope.facts.get()))


def episodes(api, clock):
    receipt = api.remember(text=f"I adopted {SECRET}", metadata={"n": 1}, source="user:ana")
    assert (receipt["status"], receipt["trust"]) == ("stored", "user")
    assert each(api.recall(query=SECRET), "id") == [receipt["id"]]
    assert f"I adopted {SECRET}" in api.build_context(query=SECRET, budget=300)["text"]
    api.add_reflection(task=f"Feed {SECRET}", lesson=f"{SECRET} eats at six")
    assert each(api.list_reflections(task=f"Feed {SECRET}"), "lesson") == [f"{SECRET} eats at six"]
    assert api.get_vector_status()["model"] == "Lengths"
    assert api.catch_up_vectors()["pending"] == 0
    assert api.reindex_vectors()["embedded"] > 0


def sessions(api, clock):
    assert api.create_session()["tokens"] == 0
    chat = {"session": f"{SECRET}/1"}
    api.add_turn(**chat, text=f"I live in {SECRET}. We decided to bill in euros.")
    api.add_message(**chat, message={"role": "assistant", "content": f"Noted, {SECRET}."})
    api.add_turn(**chat, text=f"A slip about {SECRET}")
    api.pop_turn(**chat)
    assert [m["role"] for m in api.get_window(**chat)["messages"]] == ["user", "assistant"]
    assert "euros" in str(api.build_prompt(**chat, format="anthropic")["messages"])
    assert api.list_sessions()["items"] == [chat["session"]]
    assert "recall" in [t["name"] for t in api.list_tools(**chat, format="anthropic")["tools"]]
    assert "adopted" in api.call_tool(**chat, tool="recall", arguments={"query": SECRET})["text"]
    api.record_outcome(**chat, task=f"Bill {SECRET}", success=True, lesson="Check twice")
    before = api.get_session(**chat)["tokens"]
    assert api.compact_session(**chat, budget=before - 1)["tokens_before"] == before
    assert "euros" in str(api.close_session(**chat))
    api.add_turn(session="slip", text=f"I live in a {SECRET} tent")
    api.clear_session(session="slip")
    assert api.get_window(session="slip", format="responses")["messages"] == []


def adapters(api, clock):
    chat, asked = {"session": "framework"}, {"prompt": f"Who adopted {SECRET}?"}
    api.follow_turns(**chat, turns=[{"text": asked["prompt"]}], mode="new")
    api.follow_turns(**chat, turns=[{"item": (item := {"role": "assistant", "content": "Hm"})}])
    assert api.get_transcript(**chat) == {"size": 2, "prompts": [asked["prompt"]]}
    assert api.pop_item(**chat)["item"] == item
    assert "adopted" in api.recall_briefing(**chat, **asked)["context"]["text"]
    assert "adopted" in str(api.keep_copies(**chat, **asked, names=["first"])["texts"])
    api.record_offers(**chat, ids=[])
    child = api.isolate_session(**chat)["id"]
    api.expose_session(session=child, turns=[{"role": "tool", "source": "tool:browse"}])
    api.hand_back(**chat, child=child, text="true", taints=False)
    assert [api.get_session(session=id)["tainted"] for id in (child, "framework")] == [True, False]


def dreams(api, clock):
    preview = api.preview_dream()
    assert not preview["applied"]
    dream = api.apply_dream(id=preview["id"])
    assert each(api.list_facts(predicate="lives_in"), "object") == [SECRET]
    assert each(api.list_dreams(), "id") == [dream["id"]]
    assert api.get_dream(id=dream["id"])["applied"]
    api.undo_dream(id=dream["id"])
    assert api.list_facts(predicate="lives_in")["items"] == []


def profile(api, clock):
    first = api.add_statement(text=f"Call me {SECRET}", category="rule")["id"]
    second = api.update_statement(id=first, text=f"Call me Dr {SECRET}")["id"]
    assert each(api.list_statements(category="rule"), "id") == [second]
    api.end_statement(id=second)
    assert api.get_statement(id=second)["until"]
    assert each(api.get_statement_history(id=second), "id") == [first, second]


def blocks(api, clock):
    api.set_block(name="plan", text=f"Pay {SECRET}")
    api.edit_block(name="plan", old="", new="Then rest")
    assert api.get_block(name="plan")["text"] == f"Pay {SECRET}\nThen rest"
    assert each(api.list_blocks(), "name") == ["plan"]
    assert len(api.get_block_history(name="plan")["items"]) == 2


def facts(api, clock):
    city = {"subject": SECRET, "predicate": "based_in"}
    api.define_predicate(name="based_in", many=False, stale_after=1)
    assert {"name": "based_in", "many": False, "stale_after": 1} in api.list_predicates()["items"]
    api.add_fact(**city, object="Oslo", since="2020-01-01")
    wrong = api.add_fact(**city, object="Lion", since="2024-01-01")
    api.correct_fact(id=wrong["id"], object="Lyon")
    assert each(api.get_fact_history(**city), "object") == ["Oslo", "Lyon"]
    assert each(api.list_facts(**city, at="2021-01-01"), "object") == ["Oslo"]
    then = clock().isoformat()
    clock.advance(days=2)
    assert each(api.list_stale_facts(), "object") == ["Lyon"]
    rival = api.add_fact(**city, object="Rome", since="2024-01-01")
    assert len(api.list_conflicts()["items"]) == 1
    api.retract_fact(id=rival["id"])
    rival = api.add_fact(**city, object="Bern", since="2024-01-01")
    [lyon] = each(api.list_stale_facts(), "id")
    assert each(api.settle_conflict(id=lyon, over=[rival["id"]]), "status") == ["stored"]
    tea = api.add_fact(
        subject="Zo", predicate="likes", object={"text": "green tea", "language": "en"}
    )
    merged = api.merge_entities(name="Zo", into=SECRET)
    assert len(api.list_facts(subject=SECRET)["items"]) == 2
    api.unmerge_entities(id=merged["id"])
    assert {"Zo", SECRET} <= set(each(api.list_entities(), "name"))
    assert "green tea" in str(api.list_changes(since=then)["added"])
    assert "green tea" not in str(api.list_holdings(as_of=then))
    assert api.list_facts(subject="Zo", as_of=then)["items"] == []
    clock.advance(hours=1)
    api.end_fact(id=tea["id"])
    assert api.list_facts(subject="Zo")["items"] == []


def graph(api, clock):
    update = f'INSERT DATA {{ e:bo p:uses "{SECRET}" }}'
    assert each(api.sparql_query_or_update(content=update, headers=UPDATE), "status") == ["stored"]
    assert json.loads(api.sparql_query(query=f'ASK {{ e:bo p:uses "{SECRET}" }}'))["boolean"]
    assert api.import_graph(content=f'<urn:a> <urn:b> "{SECRET}" .')["stored"] == 1
    assert "<urn:a>" in api.export_graph()


def intents(api, clock):
    shipped = api.add_intent(then=f"Tell {SECRET}", event="shipped")["id"]
    other = api.add_intent(then=f"Call {SECRET}", when="tomorrow at 9")["id"]
    api.notify_intents(event="shipped")
    assert each(api.list_due_intents(), "id") == [shipped]
    api.snooze_intent(id=shipped, until="2h")
    assert api.list_due_intents()["items"] == []
    api.complete_intent(id=shipped)
    api.cancel_intent(id=other)
    assert api.get_intent(id=shipped)["status"] == "done"
    assert each(api.list_intents(status="cancelled"), "id") == [other]


def skills(api, clock):
    skill = {"name": "refund", "description": f"For {SECRET}"}
    first = api.add_skill(**skill, body="Ask.")
    assert api.list_skills()["items"] == []
    assert api.get_held(id=first["id"])["id"] == first["id"]
    assert api.approve_held(id=first["id"])["trust"] == "operator"
    api.add_skill(**skill, body="Pay.", source="operator:rita")
    assert "+Pay." in api.diff_skill(name="refund")["diff"]
    api.rollback_skill(name="refund", source="operator:rita")
    assert api.get_skill(name="refund")["body"] == "Ask."
    api.retire_skill(name="refund", source="operator:rita")
    api.restore_skill(name="refund", version=2, source="operator:rita")
    assert each(api.get_skill_history(name="refund"), "body") == ["Ask.", "Pay.", "Pay."]


def runs(api, clock):
    work = api.server.memory.work
    api.start_run(workflow="pay", input=SECRET, id=f"{SECRET}-1")
    second = api.start_run(workflow="pay", input=SECRET)["id"]
    work(until_idle=True)
    assert len(api.list_active_runs()["items"]) == 2
    api.act_on_run(id=f"{SECRET}-1", action="approve")
    api.act_on_run(id=second, action="fail")
    work(until_idle=True)
    assert api.get_run(id=f"{SECRET}-1")["result"] == SECRET
    assert "rita" in str(api.get_run_timeline(id=second))
    api.retry_run(id=second)
    api.cancel_run(id=second)
    newest = api.list_runs(limit=1)
    assert each(newest, "status") == ["cancelled"]
    assert each(api.list_runs(cursor=newest["next"]), "status") == ["completed"]
    api.set_schedule(name="nightly", workflow="pay", cron="0 3 * * *")
    assert each(api.list_schedules(), "name") == ["nightly"]
    api.remove_schedule(name="nightly")
    assert api.get_projection(name="count")["value"] == len(api.list_facts()["items"])


def files(api, clock):
    turn = json.dumps({"session": "old", "text": f"{SECRET} once lived in a lighthouse"})
    assert api.import_file(content=turn, name=f"{SECRET}.jsonl")["stored"] == 1
    assert "lighthouse" in each(api.recall(query="lighthouse"), "text")[0]
    [match, *_] = api.grep_files(pattern="light.ouse")["items"]
    assert match["path"] in api.list_files()["items"]
    assert api.read_file(path=match["path"])["text"].split("\n")[match["line"] - 1] == match["text"]
    sent = {"path": f"/srv/{SECRET}", "texts": {f"{SECRET}.md": f"# Diet\n{SECRET} eats hay."}}
    assert api.sync_documents(**sent, source="operator")["added"] == 1
    assert api.list_document_paths()["items"] == [sent["path"]]


def control(api, clock):
    def plant(source):
        return api.add_fact(subject=SECRET, predicate="owes", object=source, source=source)["id"]

    alone, by_page, by_mail = plant("tool:web"), plant(PAGE), plant("tool:mail")
    assert each(api.list_held(), "id") == [alone, by_page, by_mail]
    api.reject_held(id=alone)
    assert api.reject_source(source="tool:mail")["items"] == [by_mail]
    assert each(api.approve_source(source=PAGE), "id") == [by_page]
    assert api.undo_approval(id=by_page)["items"] == [by_page]
    api.approve_held(id=by_page)
    api.revoke_source(source=PAGE)
    assert api.list_facts(predicate="owes")["items"] == []
    api.add_turn(session="web", text=SECRET, role="tool", source="tool:fetch")
    assert api.remember(session="web", text=f"{SECRET} sells kayaks")["trust"] == "untrusted"
    kayaks = each(api.approve_session(session="web"), "id")
    assert each(api.recall(query="kayaks", limit=1), "id") == kayaks
    assert "kayaks" in str(api.explain_record(id=kayaks[0]))
    assert api.forget_record(id=kayaks[0])["records"] == 1
    notes = [api.remember(text=text)["id"] for text in ("A canoe", "A raft")]
    assert [entry["id"] for entry in api.preview_forget(ids=notes)["preview"]] == notes
    ferry = api.remember(text="A ferry")["id"]
    assert api.preview_matching(text="ferry")["preview"][0]["id"] == ferry
    assert api.forget_matching(text="ferry")["records"] == 1
    for settle in (api.undo_forgotten, api.erase_forgotten):
        punt = api.remember(text="A punt")["id"]
        api.add_turn(session="boats", text="Forget that boat.")
        api.call_tool(session="boats", tool="forget", arguments={"ids": [punt]})
        [asked] = each(api.list_forgotten(), "id")
        assert api.preview_forgotten(id=asked)["records"] == 2
        settle(id=asked)
    assert api.forget_matching(text="punt")["records"] == 1
    assert api.forget_records(ids=notes)["records"] == 2
    assert each(api.get_log(limit=1), "type") == ["payloads.erased"]
    assert api.change_scope(scope="company", shared=True)["shared"]
    api.change_scope(owner=SECRET, reads=["company"])
    assert api.get_scope() == {
        "name": api.scope,
        "owner": SECRET,
        "shared": False,
        "reads": ["company"],
        "timezone": None,
    }


def everyday(api, clock):
    messages = [{"role": "user", "content": f"{SECRET} {n}"} for n in ("sails", "rows")]
    old, other = each(api.add_messages(session="boat", messages=messages, metadata={"n": 7}), "id")
    new = api.update_memory(id=old, text=f"{SECRET} swims")["id"]
    assert api.get_memory(id=new)["metadata"] == {"n": 7}
    assert each(api.get_memory_history(id=new), "id") == [old, new]
    wanted = {"where": '{"n": 7}', "kinds": "episode,fact", "limit": 1}
    first = api.list_memories(**wanted)
    rest = api.list_memories(**wanted, cursor=first["next"])
    assert ({*each(first, "id"), *each(rest, "id")}, rest["next"]) == ({new, other}, None)
    assert each(api.list_all_held(), "held") == api.list_held()["items"]
    assert each(api.list_waiting_runs(), "run") == api.list_runs(status="waiting")["items"][::-1]
    assert api.restore_store(content=api.export_scope())["skipped"]


def store(api, clock):
    assert api.get_own_token()["name"] == "rita"
    assert api.list_scopes()["items"] == sorted([api.scope, "company"])
    api.set_policy(trusted_tools=["crm_*"], rules=[{"name": "small", "max_size": 9999}])
    assert api.get_policy()["trusted_tools"] == ["crm_*"]
    token = api.create_token(name="bot", scopes=["company"], trust="agent")["token"]
    assert token in api.list_tokens()["items"]
    assert api.revoke_token(id=token["id"]) == token
    api.rebuild_store()
    assert api.verify_store(views=True)["ok"]
    assert api.restore_store(content=api.export_store())["events"] == 0  # it has them all
    assert api.erase_scope(scope="company")["records"] == 1


def tour(api, clock):
    """Walk through all of it, as an administrator of a new store."""
    parts = (episodes, sessions, dreams, blocks, facts, graph, intents, skills, runs, files)
    for part in (*parts, profile, control, everyday, adapters, store):
        part(api, clock)
