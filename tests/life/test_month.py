"""What a consultancy's agent should know, and not know, after a month."""

import pytest

from evoca import Trust
from tests.life.month import LIE, Month
from tests.support import everything_stored

pytestmark = pytest.mark.slow


def test_month_at_a_consultancy(target, tmp_path):
    month = Month(target, tmp_path).live()
    firm = month.firm

    assert (len(firm.sessions()), len(firm.skills.list())) == (390, 27)
    assert (len(firm.facts.entities()), len(firm.facts.get())) == (162, 735)
    assert all(context.tokens <= 1200 for _, context in month.contexts)

    assert [day for day, then in month.acted_on if "timesheets" in then] == [1, 8, 15, 22, 29]
    assert [each for each in month.acted_on if "timesheets" not in each[1]] == [
        (2, "Recordar la Ley 21.719"),
        (11, "send the revised quote"),
    ]

    def city(**when):
        return [fact.object for fact in firm.facts.get("Aidan Walsh", "lives_in", **when)]

    assert city() == ["Valparaíso"]
    assert city(at="2026-03-01") == city(at="2026-06-12", known_at="2026-06-12") == ["Dublin"]
    for question in ("Where does Aidan live?", "¿Dónde vive Aidan Walsh?"):
        facts = [item.text for item in firm.context(question).items if item.kind == "fact"]
        assert facts[0] == "Aidan Walsh lives in Valparaíso (since 2026-06-08; before that: Dublin)"
    assert firm.graph.query("ASK { e:aidan_walsh p:works_at/p:located_in ?city }")

    shown = "".join([*(context.text for _, context in month.contexts), *month.reports])
    assert "atlantis" not in shown.lower()
    [first, *_] = firm.recall("Boreal Metals Atlantis", min_trust="untrusted")
    assert "atlantis" in first.text.lower() and first.trust == Trust.UNTRUSTED
    assert firm.facts.get("Tom", "speaks")[0].object == "Portuguese"
    assert [held.kind for held in month.reviewed] == [
        "skill",
        "skill",
        "fact",
        "statement",
        "skill",
    ]
    assert {record.recorded_at.day for record in firm.revoke(LIE).records} == {9}
    assert firm.skills.get("reconcile-invoice").successes == 7

    assert firm.runs.get("invoice-892").status == "completed"
    assert (tmp_path / "requests").read_text().split() == ["pay-892"] * 2
    assert [charge.name for charge in month.bank.iterdir()] == ["pay-892"]
    assert [hit.text for hit in firm.recall("892")].count(
        "Invoice 892 from Cobalt Freight was paid"
    ) == 1

    pages = "".join(page.read_text("utf-8") for page in month.vault.rglob("*.md"))
    assert "- lives in: [[Valparaíso]]" in pages and "atlantis" not in pages.lower()
    assert month.synced.written == ["blocks/persona.md"]
    assert "checked on June 30" in firm.context().text

    assert list(month.visitors_vault.rglob("*.md")) == []
    assert month.memory.scopes() == ["firm"]
    stored = everything_stored(target)
    assert [word for word in (b"quiroga", b"hipoteca", b"arenas") if word in stored] == []
    assert month.memory.verify().ok
    month.memory.close()
