"""A held finding is put to the client's person in a form, and never to its model."""

import pytest
from mcp_types import INTERNAL_ERROR, ErrorData

from evoca import Memory
from evoca.mcp.server import Caller, create_server
from tests.mcp.clients import Person, connect, on_stdio
from tests.sessions.test_findings import CAUSE, PROMPT, closed
from tests.support import PAGE

ASKED = {"query": PROMPT}


@pytest.fixture(params=["legacy", "auto"], ids=["handshake", "newest"])
def client(request, scope):
    """Connects in each era of the protocol, to a scope that holds a finding."""
    closed(scope)

    def client(person, reviewer="rita"):
        server = create_server(Caller(scope.session(), reviewer=reviewer))
        return connect(server, mode=request.param, elicitation_callback=person)

    return client


def test_kept_finding_is_in_the_result_of_the_same_call(client, scope):
    [held], person = scope.review.pending(), Person("keep")
    with client(person) as model:
        assert CAUSE in model.text("context", ASKED)
    [form] = person.forms
    assert held.text in form.message and PAGE.name in form.message
    assert "default" not in str(form.requested_schema) and scope.review.pending() == []


@pytest.mark.parametrize(
    ("answer", "waiting"),
    [(("drop",), 0), (("later",), 1), (("keep", "decline"), 1), (("keep", "cancel"), 1)],
)
def test_any_other_answer_shows_the_model_nothing_and_is_not_asked_for_again(
    client, scope, answer, waiting
):
    with client(person := Person(*answer)) as model:
        assert "toCsv" not in model.text("context", ASKED) + model.text("context", ASKED)
    assert (len(person.forms), len(scope.review.pending())) == (1, waiting)


def test_client_with_no_forms_is_sent_nothing_and_uses_up_no_offer(client, scope):
    for _ in range(3):
        with client(None) as model:
            results = model.call_tool("context", ASKED), model.get_prompt("context", ASKED)
            assert "toCsv" not in f"{results} {model.resource('evoca://context?query=export')}"
    assert scope.context(PROMPT).held


def test_nobody_is_asked_without_a_reviewer_or_for_a_wrong_call(client):
    with client(person := Person("keep"), reviewer=None) as model:
        assert "toCsv" not in model.text("context", ASKED)
    with client(person) as model:
        assert model.call_tool("context", ASKED | {"budget": 1}).is_error
    assert person.forms == []


def test_form_that_fails_does_not_cost_the_model_its_context(scope):
    async def broken(*_):
        return ErrorData(code=INTERNAL_ERROR, message="no display")

    closed(scope)
    scope.blocks.set("style", "Answer briefly.")
    server = create_server(Caller(scope.session(), reviewer="rita"))
    with connect(server, mode="legacy", elicitation_callback=broken) as model:
        text = model.text("context", ASKED)
    assert "briefly" in text and "toCsv" not in text


@pytest.mark.slow
def test_command_asks_on_stdio_unless_told_not_to(tmp_path):
    with Memory(db := tmp_path / "store.db") as memory:
        closed(memory.scope("ana"))
    for flags in (["--no-review"], []):
        with on_stdio("--db", db, "--scope=ana", *flags, elicitation_callback=Person("keep")) as c:
            assert (CAUSE in c.text("context", ASKED)) == (not flags)
