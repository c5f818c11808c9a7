"""Trusted sources, and approvals that are tried out and taken back, over HTTP."""

from evoca import Memory, Source
from tests.server.serving import serving

PAGE = Source.web("https://example.com/")


def test_policy_takes_trusted_sources_and_names_a_bad_one(tmp_path):
    with Memory(tmp_path / "store.db") as memory, serving(memory) as server:
        admin = server.admin()
        assert "every document" in admin.send("set_policy", trusted_sources=["*"]).text
        admin.send("set_policy", trusted_sources=[PAGE.name]).raise_for_status()
        assert memory.policy.trusted_sources == (PAGE.name,)


def test_reviewer_tries_an_approval_and_takes_it_back(server, api, name):
    scope, reviewer = server.memory.scope(name), server.client(name, rights=["review"])
    chat = scope.session("s")
    chat.add("A page", role="tool", source=PAGE)
    id = chat.facts.add("ana", "likes", "jazz").id
    assert id in reviewer.send("approve_source", source="agent", dry_run=True).text
    assert id in reviewer.send("approve_session", session="s", dry_run=True).text
    assert scope.facts.get() == []
    reviewer.send("approve_session", session="s")
    assert api.send("undo_approval", id=id).status_code == 403
    assert scope.facts.get()
    assert id in reviewer.send("undo_approval", id=id).text
    assert scope.facts.get() == []


def test_users_token_forgets_an_approved_record_and_an_agents_cannot(server, api, name):
    scope = server.memory.scope(name)
    id = scope.review.approve(scope.remember("Ana has a cat", source=PAGE).id, by="rita").id
    assert server.client(name, trust="agent").send("forget_record", id=id).status_code == 403
    assert api.send("forget_record", id=id).status_code == 200
