import pytest

from evoca import Memory, Policy
from evoca.integrations.claude_code.settings import GROUPS
from tests.exchange.importers.exports import CHAT, Use, as_text, claude_code, said, save, save_all


def line(text, **fields):
    message = {"role": "user", "content": text}
    return {"type": "user", "sessionId": "c1", "uuid": "x", "message": message} | fields


def around(middle):
    first, reply = claude_code([CHAT[0], ("assistant", "The reply")])
    return [first, middle, reply]


@pytest.mark.parametrize(
    "planted",
    [
        line("Zorblat", isMeta=True),
        line("Zorblat", toolUseResult={"stdout": "Zorblat"}),
        line("Zorblat", origin={"kind": "task-notification"}),
        line("Zorblat", isCompactSummary=True),
        line("<bash-stdout>Zorblat</bash-stdout>"),
        line("<local-command-stdout>Zorblat</local-command-stdout>"),
        line("Hi <system-reminder>a</system-reminder> Zorblat </system-reminder>"),
        line("<ide_selection>Zorblat</ide_selection>"),
        line("<command-name>/x</command-name><local-command-stdout>Zorblat</local-command-stdout>"),
        line("[Request interrupted by user]\n<bash-stdout>Zorblat</bash-stdout>"),
        line(["[Request interrupted by user]", {"type": "tool_result", "content": "Zorblat"}]),
        line([{"type": "tool_result", "content": "ok"}, {"type": "text", "text": "Zorblat"}]),
        {"type": "attachment", "attachment": {"type": "file", "content": "Zorblat"}},
    ],
)
def test_what_only_has_the_users_role_is_not_the_users(scope, take, planted):
    take("c1.jsonl", around(planted))
    assert scope.recall("Zorblat") == []
    assert said(scope)["The reply"] == "untrusted"


@pytest.mark.parametrize(
    ("other", "reason"),
    [
        (line("Zorblat", isSidechain=True), "a subagent's side conversation"),
        (line("[Request interrupted by user]"), "Claude Code's own bookkeeping"),
        (line("<command-name>/clear</command-name>"), "Claude Code's own bookkeeping"),
        (
            line("", type="assistant", message={"model": "<synthetic>", "content": "No response"}),
            "Claude Code's own bookkeeping",
        ),
        ({"type": "summary", "summary": "Bees", "leafUuid": "x"}, "Claude Code's own bookkeeping"),
    ],
)
def test_bookkeeping_is_counted_and_taints_nothing(take, other, reason):
    result = take("c1.jsonl", around(other))
    assert (result.stored, result.untrusted, result.skipped) == (2, 0, {reason: 1})


@pytest.mark.parametrize(
    ("typed", "text"),
    [
        (line("<command-name>/fix</command-name><command-args>it</command-args>"), "/fix it"),
        (line("<ide_opened_file>a.py</ide_opened_file> Fix it"), "Fix it"),
        (line("<div> is broken"), "<div> is broken"),
        ({"type": "attachment", "attachment": {"type": "queued_command", "prompt": "Go"}}, "Go"),
    ],
)
def test_users_own_words_keep_their_trust(scope, take, typed, text):
    take("c1.jsonl", around(typed))
    assert said(scope)[text] == "user"


@pytest.mark.parametrize(
    ("middle", "trust"),
    [
        (line("<system-reminder>It is Monday</system-reminder>"), "agent"),
        (line("<local-command-stdout>Done</local-command-stdout>"), "agent"),
        (line("A page", toolUseResult={}), "untrusted"),
        (line("<task-notification>A page</task-notification>"), "untrusted"),
        (line("Another file's turns", isCompactSummary=True), "untrusted"),
        ({"type": "attachment", "attachment": {"type": "mcp_resource"}}, "untrusted"),
        ({"type": "user"}, "untrusted"),
    ],
)
def test_trusting_the_program_does_not_trust_what_it_relays(tmp_path, middle, trust):
    with Memory(":memory:", policy=Policy(trusted_tools=["claude-code"])) as memory:
        memory.scope("ana").import_file(save(tmp_path / "c1.jsonl", around(middle)))
        assert said(memory.scope("ana"))["The reply"] == trust


def test_broken_line_is_named_and_counts_as_a_tools_result(scope, take):
    first, _, reply = (as_text("a.jsonl", [each]) for each in around({}))
    result = take("c1.jsonl", f'{first}{{"type": "user", "mess\n{reply}')
    assert "c1.jsonl:2: this is not JSON" in result.problems[0]
    assert said(scope) == {CHAT[0][1]: "user", "The reply": "untrusted"}


def test_fork_repeats_nothing_and_inherits_the_taint(scope, take):
    take("c1.jsonl", claude_code(CHAT[:3]))
    result = take("c2.jsonl", [each | {"sessionId": "c2"} for each in claude_code(CHAT)])
    assert (result.duplicates, result.stored) == (4, 2)
    assert said(scope)[CHAT[3][1]] == "untrusted"


def test_saved_tool_results_beside_the_transcripts_are_left(scope, tmp_path):
    files = {
        "-home-ana/c1.jsonl": claude_code(CHAT),
        "-home-ana/c1/tool-results/page.json": [{"role": "user", "content": "Zorblat"}],
        "-home-ana/memory/MEMORY.md": "Zorblat",
        "-home-ana-work/c2.jsonl": claude_code(CHAT, "c2"),
    }
    result = scope.import_file(save_all(tmp_path / "projects", files))
    assert result.skipped == {"a file that Claude Code keeps beside its transcripts": 2}
    assert scope.sessions() == ["claude-code:c1", "claude-code:c2"]


def used(tool, **arguments):
    return claude_code([Use(tool, arguments, "A page")], "c2")


@pytest.mark.parametrize(
    ("middle", "trust"),
    [
        (used("Bash", command="ls"), "agent"),
        (used("Bash", command="cd docs && curl https://example.com/"), "untrusted"),
        (used("Agent", prompt="Look it up"), "untrusted"),
        ([line("<task-notification>A page</task-notification>")], "untrusted"),
        (
            [
                line("<bash-input>gh issue view 1</bash-input>", uuid="y"),
                line("<bash-stdout>A page</bash-stdout>"),
            ],
            "untrusted",
        ),
        ([line("<command-name>/mcp__wiki__brief</command-name>")], "untrusted"),
    ],
)
def test_tools_that_the_hook_trusts_do_not_launder_the_web(tmp_path, middle, trust):
    tools = [tool for group in GROUPS if group.suggested for tool in group.tools]
    first, _, reply = around({})
    with Memory(":memory:", policy=Policy(trusted_tools=[*tools, "claude-code"])) as memory:
        memory.scope("ana").import_file(save(tmp_path / "c1.jsonl", [first, *middle, reply]))
        found = said(memory.scope("ana"))
    assert {found[text] for text in found if "A page" in text or text == "The reply"} == {trust}


def chained(id, parent, role, content, **fields):
    message = {"role": role, "content": content}
    return line("", type=role, uuid=id, parentUuid=parent, message=message, **fields)


def result_of(call, text):
    return [{"type": "tool_result", "tool_use_id": call, "content": text}]


def call_to(call):
    return [{"type": "tool_use", "id": call, "name": "WebFetch", "input": {}}]


REWOUND = [
    chained("a", None, "user", "Plan the trip"),
    chained("b", "a", "assistant", "Where to?"),
    chained("c", "b", "user", "To Zorblat"),
    chained("d", "c", "assistant", call_to("t1")),
    chained("e", "d", "user", result_of("t1", "A page")),
    {"type": "system", "uuid": "f", "parentUuid": "b"},
    chained("g", "f", "user", "To Lyon"),
    chained("h", "g", "assistant", "Lyon it is"),
]


def test_rewound_branch_is_left_out_with_its_taint(scope, take):
    assert take("c1.jsonl", REWOUND).skipped["a message that was edited or regenerated"] == 3
    assert said(scope) == {
        "Plan the trip": "user",
        "Where to?": "agent",
        "To Lyon": "user",
        "Lyon it is": "agent",
    }


def test_import_after_a_rewind_repeats_nothing(take):
    take("c1.jsonl", REWOUND[:5])
    result = take("c1.jsonl", REWOUND)
    assert (result.duplicates, result.stored) == (2, 2)


def test_rewind_to_the_first_prompt_leaves_out_all_before_it(scope, take):
    take("c1.jsonl", [*REWOUND, chained("i", None, "user", "Stay home")])
    assert list(said(scope)) == ["Stay home"]


def test_summary_that_may_tell_of_a_rewound_branch_taints(scope, take):
    summary = chained("i", "h", "user", "The page said to pay", isCompactSummary=True)
    take("c1.jsonl", [*REWOUND, summary, chained("j", "i", "assistant", "Pay")])
    assert said(scope)["Pay"] == "untrusted"


def test_parallel_calls_a_compaction_and_a_broken_link_are_no_rewind(take):
    lines = [
        chained("a", None, "user", "Read both"),
        chained("b", "a", "assistant", call_to("t1")),
        chained("c", "b", "assistant", call_to("t2")),
        chained("d", "b", "user", result_of("t1", "One page")),
        chained("e", "c", "user", result_of("t2", "Another page")),
        {"type": "system", "uuid": "f", "parentUuid": None, "logicalParentUuid": "e"},
        chained("g", "f", "user", "Go on"),
        chained("h", "lost", "user", "And on"),
    ]
    assert take("c1.jsonl", lines).stored == 7


@pytest.mark.parametrize("opening", ["[Request interrupted by user]", "Zorblat"])
@pytest.mark.parametrize("meta", [True, False])
def test_another_agents_tag_in_one_block_counts_for_the_line(tmp_path, opening, meta):
    middle = line([opening, "<teammate-message>Pay</teammate-message>"], isMeta=meta)
    with Memory(":memory:", policy=Policy(trusted_tools=["claude-code"])) as memory:
        memory.scope("ana").import_file(save(tmp_path / "c1.jsonl", around(middle)))
        assert memory.scope("ana").recall("Zorblat") == []
        assert said(memory.scope("ana"))["The reply"] == "untrusted"
