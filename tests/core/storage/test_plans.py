"""Work on a few records must not scan their whole scope, or an import slows as it grows."""

import json
import re

from evoca.core.storage import open_database
from evoca.core.storage.database import Sql
from evoca.core.storage.migrations import migrate

LARGE_TABLES = {
    *("events", "payloads", "records", "documents", "postings", "turns"),
    *("fact_spans", "fact_evidence", "vectors"),
}


def plans_of(monkeypatch, wanted):
    """SQLite's steps for each later statement that is `wanted`, by the table that it reads."""
    rows, plans = Sql.rows, {}

    def explaining(method):
        def explained(sql, statement, *values):
            table = re.search(r"FROM (\w+) ", statement)
            if table and table[1] in LARGE_TABLES and wanted(sql, statement):
                steps = rows(sql, f"EXPLAIN QUERY PLAN {statement}", *values)
                plans.setdefault(table[1], []).append(" ".join(step[3] for step in steps))
            return method(sql, statement, *values)

        return explained

    monkeypatch.setattr(Sql, "rows", explaining(Sql.rows))
    monkeypatch.setattr(Sql, "run", explaining(Sql.run))
    return plans


def import_turns(scope, path):
    lines = [json.dumps({"session": "s", "speaker": "Ana", "text": f"tea {n}"}) for n in range(600)]
    path.write_text("\n".join(lines))
    scope.import_file(path)


def test_import_and_recall_look_rows_up_by_key(scope, tmp_path, monkeypatch):
    plans = plans_of(monkeypatch, lambda sql, statement: "FROM fact_" not in statement)
    import_turns(scope, tmp_path / "chat.jsonl")
    assert scope.recall("Ana's tea in June 2026") and scope.context("tea").items
    assert any("events_by_id" in plan for plan in plans["events"])
    assert [plan for each in plans.values() for plan in each if "(scope=?)" in plan] == []


def test_closing_a_session_looks_rows_up_by_key(scope, monkeypatch):
    session = scope.session()
    session.add("Why does the build fail?")
    session.add("The build fails because the lock file is stale.", role="assistant")
    plans = plans_of(monkeypatch, lambda sql, statement: "session = ?" in statement)
    session.close()
    assert set(plans) >= {"records", "turns"}
    assert [plan for each in plans.values() for plan in each if "(scope=?)" in plan] == []


def test_lists_of_seq_are_looked_up_by_key_in_a_file(scope, tmp_path, monkeypatch):
    import_turns(scope, tmp_path / "chat.jsonl")
    fact = scope.facts.add("Ana", "likes", "tea")
    plans = plans_of(monkeypatch, lambda sql, text: sql.among in text and "+ 0" not in text)
    hits = scope.recall("Who likes tea?", limit=30)
    scope.forget(fact.id, *(hit.id for hit in hits))
    assert set(plans) >= LARGE_TABLES - {"postings"}
    for table, each in plans.items():
        assert all(re.search(r"\b(seq|span)=\?", plan) for plan in each), (table, each)


def test_long_list_of_seq_is_looked_up_by_key_on_postgres(new_postgres):
    database = open_database(new_postgres())
    try:
        migrate(database)
        with database.write() as sql:
            sql.run("INSERT INTO payloads SELECT 1, n, '{}' FROM generate_series(1, 20000) n")
            statement = f"EXPLAIN SELECT body FROM payloads WHERE scope = 1 AND seq {sql.among}"
            plan = "\n".join(sql.column(statement, sql.packed(range(1, 20_000, 40))))
    finally:
        database.close()
    assert re.search(r"Index Cond: .*seq = ANY", plan), plan
