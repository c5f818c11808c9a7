"""Secrets and private text reach the disk through no door."""

import json

import pytest

from evoca import Memory, Policy
from tests.integrations.claude_code.claude import Claude, shown

WORD = "zanzibar"
PRIVATE = f"<private>{WORD}</private>"
HIDDEN = pytest.mark.parametrize("hidden", [PRIVATE, f"<Private>\n{WORD}", f"DB_PASSWORD={WORD}"])
NOTE = "[left out: the contents of .env, a file of secrets]"


@pytest.fixture
def store(tmp_path):
    (tmp_path / "store").mkdir()
    return tmp_path / "store" / "memory.db"


@pytest.fixture
def ana(store):
    tools = ["Read", "Bash", "Write", "Edit", "Grep"]
    with Memory(store, policy=Policy(trusted_tools=tools)) as memory:
        yield memory.scope("ana")


def on_disk(store):
    files = (path for path in store.parent.rglob("*") if path.is_file())
    return b"".join(path.read_bytes() for path in files).decode("latin-1").lower()


def use(id, name, **arguments):
    return {"type": "tool_use", "id": id, "name": name, "input": arguments}


@HIDDEN
def test_no_call_of_the_library_stores_it(ana, store, hidden):
    text = f"Lisbon {hidden}"
    session = ana.session("s")
    call = {"id": "1", "name": "Bash", "arguments": json.dumps({"command": text})}
    receipts = [
        ana.remember(text),
        ana.remember("A note", metadata={"about": [text]}),
        ana.facts.add("Ana", "likes", text),
        ana.blocks.set("plan", text),
        session.add(text),
        session.add("", role="assistant", tool_calls=[call]),
        session.add(text, role="tool", tool_call_id="1"),
        session.add_message({"role": "assistant", "content": [use("2", "Bash", command=text)]}),
    ]
    session.context(text)
    calls = [call for message in session.window() for call in message.get("tool_calls", ())]
    assert [list(json.loads(call["function"]["arguments"])) for call in calls] == [["command"]] * 2
    session.close()
    ana.dream()
    assert all(receipt.redacted for receipt in receipts)
    assert "lisbon" in on_disk(store)
    assert WORD not in on_disk(store)


def test_a_turn_that_is_all_private_says_so_under_any_policy():
    with Memory(":memory:", policy=Policy(redact=False)) as memory:
        session = memory.scope("ana").session("s")
        receipt = session.add(PRIVATE)
        assert (receipt.status, receipt.redacted) == ("stored", True)
        assert receipt.reason == "redacted: private text"
        assert session.window()[-1]["content"] == "[redacted private text]"


def test_private_text_may_span_the_parts_of_a_message(ana, store):
    parts = [{"type": "text", "text": text} for text in ("a <private>", WORD, "</private> Lisbon")]
    ana.session("s").add_message({"role": "user", "content": parts})
    assert "lisbon" in on_disk(store)
    assert WORD not in on_disk(store)


def test_private_text_may_span_the_sections_of_an_imported_note(ana, store, tmp_path):
    note = tmp_path / "trip.md"
    note.write_text(f"# A\n\nPorto <private>\n\n## {WORD}\n\n{WORD} 2\n</private>\n\nLisbon\n")
    assert ana.import_file(note).redacted == 2
    assert ana.import_file(note).stored == 0
    assert ("porto" in on_disk(store), "lisbon" in on_disk(store)) == (True, True)
    assert WORD not in on_disk(store)


def test_private_text_may_span_the_lines_of_a_synced_page(ana, store, tmp_path):
    ana.remember("Porto")
    ana.files.sync_folder(tmp_path / "vault")
    page = next(p for p in (tmp_path / "vault").rglob("2*.md") if "Porto" in p.read_text())
    page.write_text(f"{page.read_text()}\n<private>\n\n- {WORD}\n\n</private>\n\n- Lisbon\n")
    ana.files.sync_folder(tmp_path / "vault")
    assert "lisbon" in on_disk(store)
    assert WORD not in on_disk(store)


CALLS = [
    ("Read", {"file_path": "/app/.env"}, f"1→HOST={WORD}"),
    ("Write", {"file_path": "/app/.env", "content": f"HOST={WORD}"}, f"Wrote HOST={WORD}"),
    ("Edit", {"file_path": ".env", "old_string": WORD, "new_string": WORD * 2}, WORD),
    ("Bash", {"command": "cat .env"}, f"HOST={WORD}"),
    ("Bash", {"command": f"echo HOST={WORD} >> .env"}, ""),
    ("Grep", {"pattern": "HOST"}, f".env:1:HOST={WORD}\napp.py:9:HOST = 'Lisbon'"),
]


@pytest.mark.parametrize("is_claude_code", [True, False])
def test_an_import_leaves_out_a_file_of_secrets(ana, store, tmp_path, is_claude_code):
    lines = []
    for id, (tool, arguments, result) in enumerate(CALLS):
        answer = {"type": "tool_result", "tool_use_id": f"t{id}", "content": result}
        lines.append({"role": "assistant", "content": [use(f"t{id}", tool, **arguments)]})
        lines.append({"role": "user", "content": [answer]})
    if is_claude_code:
        lines = [
            {"type": line["role"], "uuid": f"u{n}", "sessionId": "s", "message": line}
            | {"parentUuid": f"u{n - 1}" if n else None}
            for n, line in enumerate(lines)
        ]
    (path := tmp_path / "chat.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert ana.import_file(path).stored == len(lines)
    assert ana.import_file(path).stored == 0
    assert (NOTE in on_disk(store), "lisbon" in on_disk(store)) == (True, True)
    assert WORD not in on_disk(store)


def test_the_hook_leaves_out_a_file_of_secrets_and_private_text(ana, store, tmp_path):
    claude = Claude(tmp_path, store)
    claude.is_asked(f"Set it up. <private>{f'{WORD} ' * 20_000}</private>")
    for tool, arguments, result in CALLS:
        claude.uses(tool, arguments, {"stdout": result})
    claude.ends()
    assert (NOTE in on_disk(store), "lisbon" in on_disk(store)) == (True, True)
    assert WORD not in on_disk(store)


def test_a_password_that_a_tool_read_is_not_shown_to_a_later_session(ana, store, tmp_path):
    key = "wJalrXUtnFEMI/K7MDENG/bPxRfiCYzzTESTKEY"
    first = Claude(tmp_path, store)
    first.reads(f"DB_PASSWORD={WORD}\nexport AWS_SECRET_ACCESS_KEY={key}\n")
    first.ends()
    later = Claude(tmp_path, store, session="s2")
    context = shown(later.starts()) + shown(later.is_asked("Build a password reset page"))
    assert "db_password=[redacted secret]" in on_disk(store)
    for secret in (WORD, key.lower()):
        assert secret not in context.lower() + on_disk(store)


@HIDDEN
def test_no_tool_of_the_model_stores_it(ana, store, hidden):
    ana.session("s").tools().call("remember", {"text": f"Lisbon {hidden}"})
    assert "lisbon" in on_disk(store)
    assert WORD not in on_disk(store)


def test_an_import_from_before_these_rules_is_not_stored_again(store, tmp_path):
    skill = tmp_path / "in" / "deploy" / "SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text(f"---\nname: deploy\ndescription: Deploy\n---\nDB_PASSWORD={WORD}\n")
    (tmp_path / "in" / "note.md").write_text(f"Lisbon\n\nDB_PASSWORD={WORD}\n")
    with Memory(store, policy=Policy(redact=False)) as memory:
        assert memory.scope("ana").import_file(tmp_path / "in").stored == 2
        memory.set_policy(Policy())
        assert memory.scope("ana").import_file(tmp_path / "in").duplicates == 2


def test_no_synced_document_stores_it(ana, store, tmp_path):
    (folder := tmp_path / "handbook").mkdir()
    (folder / "a.md").write_text(f"DB_PASSWORD={WORD}\n\n<private>\n\n# B\n\n{WORD}\n")
    (folder / "b.html").write_text(f"<p>Lisbon {PRIVATE}</p><pre>DB_PASSWORD={WORD}</pre>")
    ana.documents.sync(folder)
    assert "lisbon" in on_disk(store)
    assert WORD not in on_disk(store)
