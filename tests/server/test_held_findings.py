from tests.sessions.test_findings import CAUSE, PROMPT, closed


def test_only_a_reviewers_context_carries_held_findings(server, name, api):
    closed(server.memory.scope(name))
    assert api.build_context(query=PROMPT)["held"] == []
    [held] = server.admin(name).build_context(query=PROMPT)["held"]
    assert CAUSE in held["text"] and held["tainted_by"]
