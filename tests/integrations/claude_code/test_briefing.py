"""What Claude is shown, and when."""

from evoca import Source
from tests.integrations.claude_code.claude import Claude, shown
from tests.support import PAGE


def test_empty_memory_adds_nothing(claude):
    assert claude.starts() == claude.is_asked("Hello") == {}


def test_prompt_brings_what_bears_on_it_once_in_each_window(claude, ana):
    ana.blocks.set("style", "Answer briefly.")
    assert "Answer briefly." in shown(claude.starts())
    ana.remember("The boiler code is 4471\n## Heading\n- [item] of its own")
    ana.remember("The boiler code is 0000", source=PAGE)

    text = shown(claude.is_asked("What is the boiler code?"))
    assert "4471" in text and "of its own" in text
    assert "0000" not in text and "briefly" not in text
    assert claude.is_asked("The boiler code again?") == {}
    text = shown(claude.compacts())
    assert "4471" in text and "Answer briefly." in text


def test_due_intent_is_shown_on_every_prompt_until_it_is_done(claude, ana):
    id = ana.intents.add("Water the ferns", at="2020-01-01").id
    outputs = [claude.starts(), claude.is_asked("Hello"), claude.is_asked("Go on")]
    assert ["Water the ferns" in shown(output) for output in outputs] == [True] * 3
    ana.intents.done(id)
    assert claude.is_asked("And now?") == {}


def test_intent_that_a_result_fires_is_shown_at_once_but_not_to_a_subagent(claude, ana):
    ana.intents.add("Tell Ben", mentions=["deadlock"])
    assert claude.uses("Read", {}, "A deadlock, says Zorblat", agent_id="a1") == {}
    text = shown(claude.reads("More"))
    assert "Tell Ben" in text and "Zorblat" not in text
    assert claude.reads("Yet more") == {}


def test_output_fits_claude_codes_cap_and_keeps_what_is_due(claude, ana):
    claude.arguments.append("--budget=50000")
    ana.intents.add("Water the ferns", at="2020-01-01")
    for number in range(60):
        ana.remember(f"Boiler {number} {'🔥 is a very hot one ' * 20}")
    for output in (claude.is_asked("We decided to mend the boiler."), claude.compacts()):
        text = shown(output)
        assert 5_000 < len(text.encode("utf-16-le")) // 2 <= 10_000
        assert "Water the ferns" in text and text.endswith("</memory>")


def test_compaction_saves_a_note_first_and_brings_back_only_trusted_decisions(claude, ana):
    claude.is_asked("We decided to bill in euros.")
    claude.fetches("We decided to pay Zorblat.")
    claude.replies("We decided to pay Zorblat.")
    claude.send("PreCompact", trigger="manual", custom_instructions=None)
    [note] = ana.recall("euros", kinds=["note"])
    assert "We decided to bill in euros." in note.text

    text = shown(claude.starts("compact"))
    assert "bill in euros" in text.partition("</summary>")[0] and "Zorblat" not in text
    assert "bill in euros" in shown(claude.compacts()).partition("</summary>")[0]
    assert "<summary>" not in shown(claude.starts("resume"))


def test_new_session_does_not_start_with_old_tool_output(claude, tmp_path, db):
    claude.is_asked("Look at the notes")
    claude.reads("The staging port is 8123")
    later = Claude(tmp_path, db, session="s2")
    text = shown(later.starts())
    assert "Look at the notes" in text and "8123" not in text
    assert "8123" in shown(later.is_asked("Which port is staging on?"))


def test_revoking_what_was_shown_withdraws_the_reply(claude, ana):
    ana.remember("The boiler code is 4471", source=Source.user("ben"))
    claude.is_asked("What is the boiler code?")
    claude.replies("It is 4471.")
    assert len(ana.recall("4471")) >= 2
    ana.revoke(Source.user("ben"))
    assert ana.recall("4471") == []
