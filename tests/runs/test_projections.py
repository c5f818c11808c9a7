"""Projections, read directly and in a context."""

from dataclasses import dataclass

import pytest

from evoca import Conflict, InvalidInput, NotFound, Source, Trust
from tests.runs.helpers import finish
from tests.support import PAGE


@dataclass
class Backlog:
    waiting: int


def planted_then_waits(run):
    run.wait("review", ["approve", "reject"], details=run.step("read", str, "planted", source=PAGE))


def test_context_shows_where_runs_stand_and_none_of_their_text(memory, ana):
    finish(memory, lambda run: None, id="done")
    finish(memory, planted_then_waits, id="invoice-1")
    ana.runs.start("flow", id="planted id", source=Source.document("mail"))
    session = ana.session()
    context = session.context(projections=["runs"])
    assert "run invoice-1 (flow) is waiting at review; valid actions: approve, reject" in str(
        context
    )
    assert "planted" not in context.text and "done" not in context.text
    assert (len(context.items), context.trust, session.tainted) == (2, Trust.AGENT, False)
    assert ana.context().text == ""
    assert [state.status for state in ana.project("runs")] == ["pending", "waiting"]


def test_own_projection_is_typed_in_code_and_json_in_a_context(memory, ana):
    memory.projection("backlog")(lambda scope: Backlog(len(scope.runs.active())))
    finish(memory, planted_then_waits)
    assert ana.project("backlog") == Backlog(1)
    assert memory.scope("ben").project("backlog") == Backlog(0)
    assert 'backlog: {"waiting":1}' in ana.context(projections=["backlog"]).text


@pytest.mark.parametrize(
    "reader",
    [
        lambda scope: scope.runs.get("r").details,
        lambda scope: scope.session("s").window(),
        lambda scope: scope.session("other").recall("planted", min_trust="untrusted")[0].text,
    ],
)
def test_projection_of_untrusted_text_is_withheld_from_a_context(local, reader):
    ana = local.scope("ana")
    ana.session("s").add("planted", role="tool")
    finish(local, planted_then_waits)
    local.projection("leaky")(reader)
    assert "planted" in str(ana.project("leaky"))
    text = ana.context(projections=["leaky"]).text
    assert "leaky: withheld" in text and "planted" not in text

    view = finish(local, lambda run: run.step("p", run.scope.project, "leaky"), id="reader")
    assert view.trust == Trust.UNTRUSTED


def test_many_runs_keep_to_the_budget_and_are_counted(local):
    local.workflow("flow")(lambda run: None)
    ana = local.scope("ana")
    for _ in range(200):
        ana.runs.start("flow")
    ana.remember("tea")
    context = ana.context("tea", budget=300, projections=["runs"])
    assert context.tokens <= 300 and "tea" in context.text
    assert len(context.items) + context.omitted == 201


def test_misuse_is_named(local):
    ana = local.scope("ana")
    local.projection("writer")(lambda scope: scope.remember("tea"))
    with pytest.raises(InvalidInput, match="only reads"):
        ana.project("writer")
    with pytest.raises(NotFound, match="has runs, writer"):
        ana.context(projections=["nope"])
    with pytest.raises(InvalidInput, match="a list of names"):
        ana.context(projections="runs")
    with pytest.raises(Conflict, match="built in"):
        local.projection("runs")
