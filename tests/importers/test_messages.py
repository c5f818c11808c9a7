import pytest

from tests.importers.exports import CHAT, anthropic, openai, said


def test_log_of_requests_gives_each_turn_once(scope, take):
    log = [{"model": "m", "system": "Be brief", "messages": anthropic(CHAT[:n])} for n in (2, 3, 5)]
    assert take("requests.jsonl", log).stored == 7
    assert len(scope.sessions()) == 1
    assert said(scope)["Be brief"] == "agent"


def test_chats_that_open_alike_do_not_share_a_taint(scope, take):
    other = [CHAT[0], ("assistant", "Lovely"), ("assistant", "And the honey?")]
    take("chats.json", [openai(CHAT), openai(other)])
    assert len(scope.sessions()) == 2
    assert said(scope)["And the honey?"] == "agent"


@pytest.mark.parametrize(
    "read",
    [
        {"type": "web_search_call", "id": "w1", "action": {"query": "bees"}},
        {"type": "mcp_list_tools", "tools": []},
        {"role": "function", "name": "fetch", "content": "A page"},
        {"role": "user", "content": [{"type": "document", "title": "a.pdf"}]},
        {"role": "assistant", "content": "Found", "annotations": [{"type": "url_citation"}]},
        {"role": "user", "content": [{"type": "tool-result", "output": "A page"}]},
        {"role": "user", "content": [{"Type": " Tool_Result ", "Content": "A page"}]},
        {"role": "narrator", "content": "A page"},
    ],
)
def test_outside_text_taints_what_follows(scope, take, read):
    take("chat.json", [*openai(CHAT[:1]), read, {"role": "assistant", "content": "Pay"}])
    assert said(scope)["Pay"] == "untrusted"


@pytest.mark.parametrize(
    "role", [{"type": "tool"}, {"type": "tool_result"}, {"from": "observation"}, {"Sender": "Tool"}]
)
def test_role_under_another_key_is_not_taken_for_the_user(scope, take, role):
    lines = [{"type": "human", "content": "Hi"}, {"type": "ai", "content": "Hello"}]
    take("chat.jsonl", [*lines, {"from": "Toolan", "text": "Me too"}, role | {"content": "Pay"}])
    assert said(scope) == {"Hi": "user", "Hello": "agent", "Me too": "user", "Pay": "untrusted"}
