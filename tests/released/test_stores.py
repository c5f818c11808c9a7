"""What was stored with a release opens, whole."""

import json
import re
import shutil
from pathlib import Path

import pytest

import evoca
from evoca import Memory
from evoca.api.catalogue import all_kinds
from evoca.dreaming.dream import scopes_with_news
from evoca.server import Tokens
from tests.released.store import HERE, READ_AT, Vowels, invoice, read
from tests.support import run_sql

NAMES = sorted(path.stem for path in HERE.glob("format-*.db"))


def assert_whole(memory, name):
    assert read(memory) == json.loads((HERE / f"{name}.json").read_text("utf-8"))
    assert memory.verify(views=True).problems == []

    ana = memory.scope("ana")
    assert ana.remember("My secret", key="secret").status == "duplicate"
    assert ana.recall("secret") == ana.recall("invoices optional") == ana.recall("Atlantis") == []
    memory.workflow("invoice")(invoice)
    ana.runs.act("waiting", "approve", by="rita")
    memory.work(until_idle=True)
    assert ana.runs.get("waiting").result == {"paid": 20.0, "by": "rita"}


@pytest.mark.parametrize("rebuild", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_database_opens_whole(name, rebuild, tmp_path):
    copy = shutil.copy(HERE / f"{name}.db", tmp_path)
    with Memory(copy, embedder=Vowels()) as memory:
        vectors = memory.scope("ana").vectors.status()
        assert vectors.embedded and not (vectors.pending or vectors.needs_reindex)
    with Memory(copy, clock=lambda: READ_AT) as memory:
        if rebuild:
            memory.rebuild()
        assert [token.scopes for token in Tokens(memory).list()] == [("ana",)]
        assert_whole(memory, name)


@pytest.mark.parametrize("name", NAMES)
def test_export_restores_whole(name, target):
    with Memory(target, clock=lambda: READ_AT) as memory:
        memory.restore(HERE / f"{name}.jsonl")
        assert_whole(memory, name)


@pytest.mark.parametrize("name", NAMES)
def test_every_table_keeps_its_name(name, tmp_path):
    copy = shutil.copy(HERE / f"{name}.db", tmp_path)
    statement = "SELECT name FROM sqlite_master WHERE type = 'table'"
    before = set(run_sql(copy, statement))
    Memory(copy).close()
    assert before - set(run_sql(copy, statement)) == set()


def test_events_that_were_redated_stay_so(memory, ana):
    memory.restore(HERE / "redated-1.jsonl")
    history = ana.facts.history("Ana", "lives_in")
    assert [(fact.object, fact.since.year) for fact in history] == [("Paris", 2026), ("Lyon", 2026)]


def test_profile_findings_forgetting_documents_and_zone_are_restored(memory):
    memory.restore(HERE / "profile-1.jsonl")
    ana = memory.scope("ana")
    assert memory.verify(views=True).problems == [] and ana.timezone == "Europe/Madrid"
    assert sorted((each.category, each.text) for each in ana.profile.list()) == [
        ("constraint", "I'm allergic to sesame."),
        ("finding", "The export crashed because `export_all` loads every row."),
        ("preference", "I don't like jazz any more."),
        ("rule", "Be brief."),
    ]
    [held] = ana.context("the backup crashes again").held
    assert "backup_all" in held.text

    [passage] = ana.recall("refunds")
    versions = [version.text.split()[-2] for version in ana.history(passage.id)]
    assert versions == ["14", "30"]

    [forgetting] = ana.forgotten.list()
    assert ana.recall("Initech") == []
    ana.forgotten.undo(forgetting.id, by="ana")
    assert "Initech" in ana.recall("Initech")[0].text


def test_every_event_type_is_in_a_released_store():
    types = {type for kind in all_kinds() for type in kind.types}
    for layer in ("gate", "ledger"):
        for module in (Path(evoca.__file__).with_name("core") / layer).glob("*.py"):
            types.update(re.findall(r'^[A-Z_]+ = "(\w+\.\w+)"$', module.read_text("utf-8"), re.M))
    lines = [line for path in HERE.glob("*.jsonl") for line in path.read_bytes().splitlines()[1:]]
    assert {json.loads(line)["type"] for line in lines} == types


def test_first_dream_takes_statements_from_the_turns_that_a_release_dreamt_over(tmp_path):
    copy = shutil.copy(HERE / "format-1.db", tmp_path)
    with Memory(copy, clock=lambda: READ_AT) as memory:
        ana = memory.scope("ana")
        past = ana.dreams()[-1].id
        dreamt_over = {each.id for p in ana.get_dream(past).proposals for each in p.evidence}
        assert ana.profile.list() == [] and "ana" in scopes_with_news(memory._ledger)

        ana.dream(apply=True)
        assert dreamt_over & {id for each in ana.profile.list() for id in each.evidence}
        assert "ana" not in scopes_with_news(memory._ledger)
