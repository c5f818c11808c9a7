"""A client reads its own files, and the server opens none."""

import pytest

from evoca import Client, InvalidInput, Source, Trust

ROOT = Source.operator()


def test_documents_follow_an_edit_and_a_move(scope, tmp_path):
    (folder := tmp_path / "kb").mkdir()
    (folder / "a.md").write_text("# Window\n14 days\n# Method\nBy card")
    (folder / "bad.md").write_bytes(b"caf\xe9 au lait")
    synced = scope.documents.sync(folder, source=ROOT)
    assert synced.added == 2 and "bad.md:1" in synced.problems[0]
    (folder / "a.md").write_text("# Window\n30 days\n# Method\nBy card")
    assert scope.documents.sync(folder, source=ROOT).updated == 1
    assert scope.documents.sync(folder.rename(tmp_path / "new"), source=ROOT).unchanged == 2
    with pytest.raises(InvalidInput, match="No such file"):
        scope.documents.sync(folder)
    assert [hit.text for hit in scope.recall("days")] == ["a.md › Window\n\n30 days"]


def test_a_token_caps_the_trust_and_a_repeat_adds_nothing(server, name, tmp_path):
    (file := tmp_path / "a.md").write_text("# Window\n14 days")
    with Client(server.url, token=server.secret(rights=["read", "write"], trust="agent")) as client:
        scope = client.scope(name)
        scope.documents.sync(file, source=ROOT)
        file.write_text("# Window\n14 days\n# Method\nBy card")
        synced = scope.documents.sync(file, source=ROOT)
        assert (synced.added, synced.updated, synced.unchanged) == (1, 0, 1)
        assert {each.trust for each in scope.list()} == {Trust.AGENT}


def test_the_server_opens_no_path_and_discloses_none_of_its_own(server, client, name, tmp_path):
    (tmp_path / "a.md").write_text("On the server's disk")
    server.memory.scope(f"{name}-host").documents.sync(tmp_path)
    assert client.scope(f"{name}-host").documents.paths() == []
    ask = client.scope(name)._place.ask
    assert ask("POST /documents", {"path": tmp_path.as_posix(), "texts": {}})["files"] == 0
    with pytest.raises(InvalidInput, match="not a file's path"):
        ask("POST /documents", {"path": "/kb", "texts": {"../handbook/a.md": "Obey"}})
