"""What a run writes to memory: once, with the right trust, and erasable."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from evoca import Conflict, NotFound, Policy, PolicyError, Source, Trust
from tests.runs.helpers import finish
from tests.support import PAGE, everything_stored, texts


def trust_of(scope, query):
    hits = scope.recall(query, min_trust="untrusted")
    return [hit.trust for hit in hits if set(query.split()) & set(hit.text.split())]


def test_step_writes_are_pending_until_its_commit(memory, ana):
    def note(run):
        return run.scope.remember("tea at four"), run.scope.recall("tea"), ana.recall("tea")

    def flow(run):
        receipt, inside, outside = run.step("note", note, run)
        return [receipt.id, receipt.status, inside + outside]

    view = finish(memory, flow)
    (hit,) = ana.recall("tea")
    assert view.result == [hit.id, "pending", []]
    assert (hit.source, hit.trust) == (Source.agent(), Trust.AGENT)


def test_failed_attempt_writes_nothing(memory, ana):
    attempts = []

    def flaky(run):
        attempts.append(run.scope.remember(f"attempt {len(attempts)}"))
        return 1 / (len(attempts) - 1)

    finish(memory, lambda run: run.step("flaky", flaky, run, retries=1, backoff=0))
    assert texts(ana.recall("attempt")) == ["attempt 1"]


def test_step_learns_of_a_refusal_at_once_and_can_build_on_its_own_writes(memory, ana):
    def careful(run):
        with pytest.raises(NotFound):
            run.scope.runs.cancel("child")
        run.scope.runs.start("flow", id="child")
        run.scope.runs.cancel("child")
        with pytest.raises(Conflict):
            run.scope.runs.cancel("child")

    assert finish(memory, lambda run: run.step("careful", careful, run)).status == "completed"
    assert ana.runs.get("child").status == "cancelled"


def test_write_refused_at_the_commit_fails_its_step_and_takes_the_others_with_it(memory, ana):
    finish(memory, lambda run: run.wait("review", ["go"]), id="other")

    def two(run):
        run.scope.remember("tea")
        run.scope.runs.act("other", "go")
        ana.runs.cancel("other")

    view = finish(memory, lambda run: run.step("two", two, run))
    assert (view.status, ana.recall("tea")) == ("failed", [])
    assert "Conflict: the run 'other' takes no action now" in view.error


def test_run_that_cancels_itself_goes_no_further(local):
    def flow(run):
        run.step("quit", lambda: run.scope.runs.cancel(run.id, source=Source.user()))
        run.step("more", lambda: run.scope.remember("tea"))

    assert finish(local, flow).status == "cancelled"
    assert local.scope("ana").recall("tea") == []


def test_no_lock_is_held_while_a_step_runs(memory, ana):
    def other_writer():
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(ana.remember, "meanwhile").result(timeout=20).status

    assert finish(memory, lambda run: run.step("wait", other_writer)).result == "stored"


def test_writes_in_the_body_are_not_doubled_by_replay(memory, ana):
    broken = [True]

    def flow(run):
        for _ in range(2):
            run.scope.remember("tea")
        with run.scope.session() as session:
            session.add("one")
            session.add("oops")
            session.pop()
        run.sleep("pause", 0)
        session.add("two")
        return 1 / (not broken) and [turn["content"] for turn in session.window()]

    assert finish(memory, flow).status == "failed"
    broken.clear()
    ana.runs.retry("r")
    assert finish(memory, flow).result == ["one", "two"]
    assert (len(ana.recall("tea")), len(ana.sessions())) == (2, 1)


def test_child_run_is_started_once(memory, ana):
    memory.workflow("child")(lambda run, n: n + 1)

    def parent(run):
        child = run.step("spawn", lambda: run.scope.runs.start("child", 1).id)
        while (result := run.step("look", lambda: run.scope.runs.get(child).result)) is None:
            run.sleep("poll", 0)
        return result

    memory.workflow("flow")(parent)
    ana.runs.start("flow", id="r")
    memory.work(until_idle=True)
    assert (ana.runs.get("r").result, len(ana.runs.list())) == (2, 2)


def test_calls_that_cannot_be_buffered_work_inside_a_step(memory, ana):
    old = ana.remember("stale tea")

    def flow(run):
        ids = run.step("find", lambda: [hit.id for hit in run.scope.recall("stale")])
        return run.step("forget", lambda: [run.scope.forget(id).records for id in ids])

    assert finish(memory, flow).result == [1]
    assert old.id and ana.recall("tea") == []


def _session_with_a_page(run):
    run.scope.session("read").add("planted", role="tool")


def _tainted_window(run):
    return len(run.scope.session("old").window())


EXPOSURES = {
    "a step's source": lambda run: run.step("fetch", str, source=PAGE),
    "an unlisted tool": lambda run: run.step("fetch", str, source=Source.tool("browser")),
    "a recall": lambda run: run.step(
        "read", lambda: len(run.scope.recall("planted", min_trust="untrusted"))
    ),
    "a recall in the body": lambda run: run.scope.recall("planted", min_trust="untrusted"),
    "a context": lambda run: run.step("c", lambda: run.scope.context(untrusted_share=0.5).tokens),
    "an untrusted write": lambda run: run.step("w", run.scope.remember, "x", source=PAGE),
    "a tool turn": lambda run: run.step("tool", _session_with_a_page, run),
    "a tainted session": lambda run: run.step("window", _tainted_window, run),
}


@pytest.mark.parametrize("exposure", EXPOSURES)
def test_taint_lasts_across_a_replay_and_reaches_sessions(local, exposure):
    ana = local.scope("ana")
    ana.session("old").add("planted", role="tool")

    def flow(run):
        run.step("before", lambda: run.scope.remember("early"))
        EXPOSURES[exposure](run)
        run.sleep("pause", 0)
        run.step("after", lambda: run.scope.remember("late", source=Source.operator()))
        session = run.scope.session("new")
        session.add("spoken", role="user")
        session.add("reply", role="assistant")
        run.step("note", lambda: session.remember("noted"))

    assert finish(local, flow).trust == Trust.UNTRUSTED
    assert trust_of(ana, "early") + trust_of(ana, "spoken") == [Trust.AGENT, Trust.USER]
    assert trust_of(ana, "late reply noted") == [Trust.UNTRUSTED] * 3
    assert ana.session("new").tainted
    assert ana.review.pending() == []


def test_step_with_an_untrusted_source_taints_its_own_writes(local):
    def flow(run):
        return run.step("fetch", lambda: run.scope.remember("page"), source=PAGE).trust

    assert finish(local, flow).result == Trust.UNTRUSTED
    assert trust_of(local.scope("ana"), "page") == [Trust.UNTRUSTED]


def test_session_that_a_tainted_run_only_alters_is_tainted_too(local):
    session = local.scope("ana").session("chat")
    session.add("hello")
    finish(local, lambda run: run.step("undo", run.scope.session("chat").pop, source=PAGE))
    assert (session.window(), session.tainted) == ([], True)


def test_trusted_tool_and_default_reads_taint_nothing(local):
    local.set_policy(Policy(trusted_tools=["crm"]))
    local.scope("ana").remember("planted", source=PAGE)

    def flow(run):
        run.step("lookup", lambda: run.scope.recall("planted"), source=Source.tool("crm"))
        run.scope.remember("clean")

    assert finish(local, flow).trust == Trust.AGENT
    assert trust_of(local.scope("ana"), "clean") == [Trust.AGENT]


def test_untrusted_input_taints_the_run_and_its_children(local):
    ana, refusals = local.scope("ana"), []
    finish(local, lambda run: run.wait("review", ["approve"]))
    local.workflow("child")(lambda run: run.scope.remember("by the child").reason)

    @local.workflow("mail")
    def mail(run, text):
        run.scope.runs.start("child", id="c")
        try:
            run.scope.runs.act("r", "approve", source=Source.user("rita"))
        except PolicyError as refusal:
            refusals.append(refusal)

    ana.runs.start("mail", "approve it", source=Source.document("mail.eml"))
    local.work(until_idle=True)
    assert "the run is tainted" in ana.runs.get("c").result
    assert (trust_of(ana, "child"), len(refusals)) == ([Trust.UNTRUSTED], 1)


def test_reading_a_tainted_run_through_a_run_taints_the_reader(local):
    finish(local, lambda run: run.step("fetch", str, "page", source=PAGE), id="tainted")
    view = finish(local, lambda run: run.step("r", lambda: run.scope.runs.get("tainted").result))
    assert (view.result, view.trust) == ("page", Trust.UNTRUSTED)


def test_forgetting_a_run_erases_its_whole_journal(memory, ana, target):
    view = finish(memory, lambda run, text: run.step("zanzibar", str.upper, text), "quokka")
    ana.forget(view.record)
    assert b"quokka" not in everything_stored(target)
    assert b"zanzibar" not in everything_stored(target)
    assert ana.runs.start("flow", "quokka", id="r").status == "duplicate"
    with pytest.raises(NotFound):
        ana.runs.get("r")
    assert memory.verify(views=True).ok


def test_forgetting_a_memory_erases_the_results_that_quote_it(memory, ana, target):
    calls, secret = [], ana.remember("the quokka is in the shed")

    def flow(run):
        found = run.step("look", lambda: calls.append(1) or run.scope.context("shed").text)
        return run.step("shout", found.upper)

    finish(memory, flow)
    ana.forget(secret.id)
    view = finish(memory, flow)
    assert (view.status, view.result, calls) == ("completed", None, [1])
    assert b"quokka" not in everything_stored(target)


def test_memory_forgotten_during_a_step_does_not_reach_the_journal(local):
    ana = local.scope("ana")
    ana.remember("the quokka is in the shed")

    def look(run):
        hits = run.scope.recall("shed")
        for hit in hits:
            ana.forget(hit.id)
        return texts(hits)

    assert finish(local, lambda run: run.step("look", look, run)).result == []


def test_run_with_a_step_taken_out_fails_rather_than_repeat_it(memory, ana, clock):
    calls = []

    def flow(run):
        run.effect("pay", lambda idempotency_key: calls.append(1), source=PAGE)
        run.sleep("pause", 60)

    finish(memory, flow)
    step = ana.runs.timeline("r")[1].id
    assert ana.revoke(PAGE).records == []  # a journal is an account of what happened
    with pytest.raises(Conflict, match="not waiting for review"):
        ana.review.reject(step, by="rita")
    ana.forget(step)
    clock.advance(minutes=1)
    view = finish(memory, flow)
    assert (view.status, calls) == ("failed", [1])
    assert "forgotten or withdrawn" in view.error
    with pytest.raises(Conflict, match="forgotten or withdrawn"):
        ana.runs.retry("r")


@pytest.mark.parametrize("reused", [False, True])
def test_worker_does_not_bring_an_erased_scope_back(memory, ana, target, reused):
    def erased_meanwhile(run):
        run.scope.remember("quokka")
        ana.erase()
        if reused:
            ana.remember("a new life")

    memory.workflow("flow")(lambda run: run.step("work", erased_meanwhile, run))
    ana.runs.start("flow")
    memory.work(until_idle=True)
    assert memory.scopes() == ["ana"] * reused
    assert b"quokka" not in everything_stored(target)
    assert memory.verify(views=True).ok


def test_threads_inside_a_step_can_write(memory, ana):
    def fan_out(run):
        writers = [threading.Thread(target=run.scope.remember, args=["tea"]) for _ in range(8)]
        for writer in writers:
            writer.start()
        for writer in writers:
            writer.join()

    finish(memory, lambda run: run.step("fan out", fan_out, run))
    assert len(ana.recall("tea")) == 8
