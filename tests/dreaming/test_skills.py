import pytest

from evoca import Policy
from tests.support import PAGE


@pytest.fixture
def books(memory):
    memory.set_policy(Policy(trusted_tools=["*"]))
    return memory.scope("books")


def run(scope, number, *, session=None, success=True, tainted=False, detour=()):
    session = scope.session(session)
    if tainted:
        session.add("a page", role="tool", source=PAGE)
    for place, name in enumerate(("read_ledger", *detour, "match", "post")):
        arguments = {"invoice": number, "currency": "EUR"}
        call = {"id": f"c{place}", "name": name, "arguments": arguments}
        session.add("", role="assistant", tool_calls=[call])
        session.add("ok", role="tool", tool_call_id=call["id"])
    session.outcome(f"Reconcile invoice {chr(66 + number % 9)}-{number}", success=success)


def test_three_clean_runs_earn_a_draft_that_waits_for_approval(books):
    for number, detour in enumerate([(), ("ask_ben",), ("search", "search")]):
        assert books.dream(apply=True).proposals == []
        run(books, 890 + number, detour=detour)

    [proposal] = books.dream(apply=True).proposals
    assert proposal.text == "reconcile-invoice: read_ledger → match → post"
    assert (proposal.status, books.skills.list()) == ("quarantined", [])
    books.review.approve(proposal.id, by="rita")
    body = books.skills.get("reconcile-invoice").body
    assert '2. Call `match(invoice=…, currency="EUR")`.' in body

    run(books, 900)
    assert books.dream().proposals == []


@pytest.mark.parametrize("third", [{"success": False}, {"tainted": True}, {"session": "one"}])
def test_failed_tainted_or_repeated_run_does_not_count(books, third):
    run(books, 891, session="one")
    run(books, 892)
    run(books, 893, **third)
    assert books.dream().proposals == []


def test_claims_of_success_in_text_are_no_precedent(books):
    for _ in range(5):
        books.session().add("Reconcile invoice succeeded with read_ledger.", role="assistant")
    assert books.dream().proposals == []
