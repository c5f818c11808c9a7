import json
import sqlite3
from contextlib import closing

import pytest

from evoca import Memory, NotFound, Source
from tests.support import everything_stored, texts


def test_forgotten_record_is_gone_for_another_open_process(target, memory, ana):
    """Field report 16."""
    secret = ana.remember("my zyxwvut diagnosis", source=Source.user("qponmlk"))
    ana.remember("my dentist's diagnosis")
    with Memory(target) as other:
        assert other.scope("ana").recall("zyxwvut")
        assert ana.forget(secret.id).records == 1
        assert texts(other.scope("ana").recall("zyxwvut diagnosis")) == ["my dentist's diagnosis"]
    assert b"zyxwvut" not in everything_stored(target)
    assert b"qponmlk" not in everything_stored(target)
    assert memory.verify(views=True).ok


def test_forgotten_key_keeps_a_repeat_out(ana):
    ana.forget(ana.remember("a secret", key="k").id)
    again = ana.remember("a secret", key="k")
    assert again.status == "duplicate" and "forgotten" in again.reason
    assert ana.recall("secret") == []


def test_another_scopes_id_is_not_found(memory, ana):
    receipt = ana.remember("I like tea")
    with pytest.raises(NotFound):
        memory.scope("ben").forget(receipt.id)
    assert memory.scopes() == ["ana"]


def test_erased_scope_leaves_no_text_and_no_name(target, memory, ana, tmp_path):
    lines = [{"text": f"zyxwvut {n} " * 20, "session": "hgfedcb"} for n in range(1500)]
    transcript = tmp_path / "chat.jsonl"
    transcript.write_text("\n".join(map(json.dumps, lines)))
    gone = memory.scope("qponmlk")
    gone.import_file(transcript)
    ana.remember("I stay")

    assert gone.erase().records == 1500
    stored = everything_stored(target)
    assert not any(word in stored for word in (b"zyxwvut", b"qponmlk", b"hgfedcb"))
    assert memory.scopes() == ["ana"]
    assert memory.verify(views=True).ok
    assert gone.remember("a new start").status == "stored"


def test_erasure_says_when_a_reader_keeps_text_on_disk(tmp_path):
    path = str(tmp_path / "a.db")
    with Memory(path) as memory, closing(sqlite3.connect(path, isolation_level=None)) as reader:
        ana = memory.scope("ana")
        secret = ana.remember("zyxwvut")
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM payloads").fetchall()
        assert "a reader" in ana.forget(secret.id).remains

        reader.execute("COMMIT")
        assert ana.forget(secret.id).remains is None
        assert b"zyxwvut" not in everything_stored(path)
