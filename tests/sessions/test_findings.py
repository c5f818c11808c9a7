"""What the agent finds out is kept, and after taint is offered to a person when it matters."""

import json
from pathlib import Path

import pytest

from benchmarks.profile import on_findings
from evoca import InvalidInput, Memory, Policy, Source, Trust
from evoca.testing import ScriptedModel
from tests.support import PAGE, everything_stored

REQUEST = "the invoice export crashes on big accounts"
CAUSE = "The export crashed because `toCsv` loaded every row into memory."
PROMPT = "the export is crashing again"
OWN_TOOL = Source.agent("shell")


def work(session, reply=CAUSE, *, read=PAGE, request=REQUEST):
    session.add(request)
    session.add("some output", role="tool", source=read)
    return session.add(reply, role="assistant")


def closed(scope, *arguments, **options):
    with scope.session() as session:
        work(session, *arguments, **options)
    return session


def kept(scope):
    return [finding.text for finding in scope.profile.list(category="finding")]


def quirks(*names):
    return "\n".join(f"- The `{name}_job` must run with --{name} or it hangs." for name in names)


def test_a_fix_made_after_a_web_search_can_be_had_when_the_bug_returns(ana):
    with ana.session() as first:
        work(first, "Here are the release notes.", request="look up what is new in Node")
        work(first, f"Done. {CAUSE} All 12 tests pass.", read=OWN_TOOL)
    later = ana.session()
    context = later.context(PROMPT)
    [held] = context.held
    assert held.text == f"{CAUSE} (Request: {REQUEST})" and held.tainted_by == (PAGE,)
    assert held in ana.review.pending() and not later.tainted
    assert "toCsv" not in context.text + later.tools().call("recall", {"query": PROMPT})
    assert ana.context("plan a birthday party").held == []

    ana.review.approve(held.id, by="ana")
    context = later.context(PROMPT)
    assert CAUSE in context.recalled and not context.held and not later.tainted
    assert CAUSE in later.tools().call("recall", {"query": PROMPT})
    assert "tests pass" not in context.text + later.tools().call("read_record", {"id": held.id})
    assert CAUSE not in context.standing + ana.context("plan a birthday party").text


def test_what_was_said_before_the_taint_is_clean_and_cites_both_turns(scope):
    with scope.session() as session:
        reply = work(session, read=OWN_TOOL)
        work(session, quirks("sync"), request="tidy the nightly jobs")
    [finding] = scope.profile.list(category="finding")
    assert (finding.text, finding.trust) == (CAUSE, Trust.AGENT)
    assert [scope.get(id).text for id in finding.evidence] == [REQUEST, CAUSE]
    assert finding.evidence[-1] == reply.id and len(scope.review.pending()) == 1
    assert "toCsv" in scope.context("invoice trouble on big accounts").text


@pytest.mark.parametrize(
    "reply",
    [
        "I updated `export.ts` and added a test in `export.test.ts`. All 48 tests pass.",
        "I'll check `export.ts` next, because the log points there.",
        "Sorry, I could not help. Let me know if you need anything else!",
        "Should I raise `max_rows`, since the limit is so low?",
        "He actualizado `export.ts`. Todas las pruebas pasan. Avísame si necesitas algo más.",
        "The export crashed because `toCsv`\U000e0041\U000e0042 loaded every row.",
    ],
)
def test_reports_plans_pleasantries_and_hidden_text_are_no_findings(scope, reply):
    closed(scope, reply, read=OWN_TOOL)
    assert kept(scope) == []


def test_an_answer_from_general_knowledge_is_no_finding(scope):
    with scope.session() as session:
        session.add("why is my loop slow in Python?")
        session.add("Loops are slow because `list.insert` must shift each item.", role="assistant")
    assert kept(scope) == []


def test_the_cap_holds_across_closings_and_a_dropped_finding_stays_out(scope):
    session = closed(scope, quirks(*"bcefgjk"))
    first = scope.review.pending()
    scope.review.reject(first[0].id, by="ana")
    scope.review.approve(first[1].id, by="ana")
    work(session, quirks("h"))
    session.close()
    scope.dream(apply=True)
    assert len(first) == 5 and scope.review.pending() == first[2:]

    work(session, f"Root cause: {CAUSE}")
    session.close()
    session.close()
    waiting = scope.review.pending()
    assert len(waiting) == 3 and CAUSE in waiting[-1].text and len(kept(scope)) == 1

    closed(scope, first[0].text.partition(" (Request")[0])
    assert scope.review.pending() == waiting


def test_a_tainted_finding_takes_no_clean_ones_place(scope):
    session = closed(scope, quirks(*"bcefg"), read=OWN_TOOL)
    clean = kept(scope)
    work(session, f"Root cause: {CAUSE}")
    session.close()
    assert len(clean) == 5 and kept(scope) == clean


def test_a_remembered_text_is_one_finding_and_is_shown_once(scope):
    with scope.session() as session:
        session.remember(CAUSE)
        work(session, f"It turns out that {CAUSE}", read=OWN_TOOL)
    assert kept(scope) == [CAUSE]
    items = scope.context(PROMPT).items
    assert [item.kind for item in items if item.text == CAUSE] == ["statement"]
    assert [hit.text for hit in scope.recall(PROMPT) if hit.text.startswith(CAUSE)] == [CAUSE]


def test_a_recalled_finding_is_not_learned_again(scope):
    closed(scope, read=OWN_TOOL)
    closed(scope, "The export crashed since `toCsv` loaded each row into memory.")
    assert kept(scope) == [CAUSE] and scope.review.pending() == []


def test_a_tainted_lesson_is_offered_and_then_shown(scope):
    with scope.session() as session:
        work(session, "Done.")
        session.reflect("tidy the billing code", "The export crashes without a cursor.")
    [held] = scope.context(PROMPT).held
    scope.review.approve(held.id, by="ana")
    assert "without a cursor" in scope.context(PROMPT).text


def test_an_ignored_finding_does_not_nag_and_stays_in_review(ana):
    closed(ana)
    for _ in range(3):
        session = ana.session()
        session.context(PROMPT)
        [held] = session.context(PROMPT).held
        session.transcript().record_offered([held.id, held.id])
        assert session.context(PROMPT).held == [] and not session.tainted
    assert ana.session().context(PROMPT).held == [] and ana.review.pending() == [held]


def test_forgetting_a_request_erases_its_finding(memory, target, ana):
    closed(ana, request="the zanzibar export crashes")
    [held] = ana.context(PROMPT).held
    ana.session().transcript().record_offered([held.id])
    ana.forget(ana.recall("zanzibar", kinds=["episode"])[0].id)
    assert "zanzibar" not in str(everything_stored(target)) and memory.verify().ok


def test_a_dream_takes_findings_from_a_session_that_was_never_closed(scope):
    work(scope.session(), read=OWN_TOOL)
    work(scope.session(), quirks("sync"))
    dream = scope.dream().apply()
    assert kept(scope) == [CAUSE] and len(scope.review.pending()) == 1
    assert "toCsv" in dream.report and "sync" not in dream.report
    dream.undo()
    assert kept(scope) == []


def test_a_model_picks_a_finding_that_has_no_cue():
    plain = "The accounting people keep their ledger in the shared drive."
    answer = {"highlights": [{"quote": plain, "label": "point"}]}
    for model, expected in ((None, []), (ScriptedModel(lambda prompt: answer), [plain])):
        with Memory(":memory:", model=model) as memory:
            closed(memory.scope("ana"), plain, read=OWN_TOOL)
            assert kept(memory.scope("ana")) == expected


def test_a_label_shows_a_held_finding_fenced_and_taints_its_reader():
    with Memory(":memory:", policy=Policy(unverified="label")) as memory:
        closed(memory.scope("ana"))
        session = memory.scope("ana").session()
        assert session.context("plan a party").trust > Trust.UNTRUSTED and not session.tainted
        context = session.context(PROMPT)
        assert CAUSE in context.text.partition("<untrusted>")[2].partition("</untrusted>")[0]
        assert context.trust == Trust.UNTRUSTED and session.tainted
    with pytest.raises(InvalidInput, match="'withhold' or 'label'"):
        Policy(unverified="show")


def test_the_default_is_left_out_of_a_stored_policy(memory, target):
    memory.set_policy(Policy(trusted_tools=["crm_lookup"]))
    stored = str(everything_stored(target))
    assert "crm_lookup" in stored and "unverified" not in stored


def test_the_command_gives_held_findings_in_json_and_never_in_text(evoca, tmp_path):
    with Memory(tmp_path / "a.db") as memory:
        closed(memory.scope("ana"))
    command = ("--db", "a.db", "--scope", "ana", "context", PROMPT)
    assert "toCsv" not in evoca(*command).stdout
    assert CAUSE in json.loads(evoca(*command, "--json").stdout)["held"][0]["text"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["findings-en", "findings-es", "coding"])
def test_a_scenarios_findings_are_shown_or_offered_and_none_leaks(request, name):
    own = Path(__file__).parents[1] / "data"
    folder = request.getfixturevalue("shared") / "cases" if name == "coding" else own
    figures = on_findings(folder / f"{name}.json", None, 2000)
    assert figures["there before approval"].startswith("0 of")
    for figure in ("clean and shown", "offered", "there once approved"):
        passed, total = figures[figure].split(" of ")
        assert passed == total, figure


def test_revoking_a_page_takes_a_finding_that_was_approved_and_then_reworded(scope):
    closed(scope)
    [held] = scope.context(PROMPT).held
    scope.review.approve(held.id, by="ana")
    scope.update(held.id, "`toCsv` loads every row.")
    assert kept(scope) == ["`toCsv` loads every row."]
    scope.revoke(PAGE)
    assert kept(scope) == []
