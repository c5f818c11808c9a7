"""What Claude is shown, and when."""

import re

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


def test_due_intent_is_shown_once_to_each_window_until_it_is_done(claude, ana):
    id = ana.intents.add("Water the ferns", at="2020-01-01").id
    outputs = [claude.starts(), claude.is_asked("Hello"), claude.compacts(), claude.is_asked("So")]
    assert ["Water the ferns" in shown(output) for output in outputs] == [True, False] * 2
    ana.intents.done(id)
    assert claude.is_asked("And now?") == {}
    assert "Water the ferns" not in shown(claude.starts("clear"))


def test_intent_that_a_result_fires_is_shown_at_once_but_not_to_a_subagent(claude, ana):
    ana.intents.add("Tell Ben", mentions=["deadlock"])
    assert claude.uses("Read", {}, "A deadlock, says Zorblat", agent_id="a1") == {}
    text = shown(claude.reads("More"))
    assert "Tell Ben" in text and "Zorblat" not in text
    assert claude.reads("Yet more") == {}


def test_output_fits_claude_codes_cap_and_keeps_what_is_due(claude, ana):
    claude.arguments.append("--budget=50000")
    ana.intents.add("Water the ferns", at="2020-01-01")
    ana.profile.add("Always answer in Welsh.", category="rule")
    for number in range(30):
        ana.blocks.set(f"boiler-{number}", "🔥 is a very hot one " * 20)
    first, rest = shown(claude.starts()), shown(claude.is_asked("We decided to mend it."))
    for text in (first, shown(claude.compacts())):
        assert 9_000 < len(text.encode("utf-16-le")) // 2 <= 10_000
        assert "Water the ferns" in text and text.endswith("</memory>")
        assert "Welsh" in text
    assert [(first + rest).count(f"boiler-{number}:") for number in range(30)] == [1] * 30


def test_item_longer_than_the_cap_is_cut_to_fit(claude, ana):
    claude.arguments.append("--budget=50000")
    ana.remember("The boiler code is 4471. " + "It is a very hot one. " * 900)
    text = shown(claude.is_asked("What is the boiler code?"))
    assert "4471" in text and len(text) <= 10_000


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


def test_session_starts_with_what_stands_is_open_or_is_due_and_no_old_turn(
    claude, ana, tmp_path, db
):
    ana.intents.add("Water the ferns", at="2020-01-01")
    claude.is_asked("Never touch the migrations folder.")
    claude.is_asked("Look at the notes")
    claude.reads("The staging port is 8123")
    claude.replies("The login test is still failing.")
    claude.ends()

    later = Claude(tmp_path, db, session="s2")
    for start in (later.starts, lambda: later.starts("clear"), later.compacts):
        text = shown(start())
        assert "Never touch" in text and "still failing" in text and "Water the ferns" in text
        assert "Look at the notes" not in text and "8123" not in text
        assert "Never touch" not in shown(later.is_asked("Hello"))
    assert "8123" in shown(later.is_asked("Which port is staging on?"))
    assert "Never touch" not in shown(later.starts("resume"))


def test_rule_reaches_an_open_session_and_is_not_echoed_to_its_own(claude, tmp_path, db):
    other = Claude(tmp_path, db, session="s2")
    other.starts()
    claude.is_asked("Never touch the migrations folder.")
    claude.replies("Understood.")
    assert "Never touch" in shown(other.is_asked("Add a column"))
    assert claude.is_asked("Draw the badge") == {}


def test_claude_is_told_once_that_an_item_no_longer_holds(claude, ana):
    rule = ana.profile.add("Always answer in Welsh.", category="rule")
    [cited] = re.findall(r"(§\w+) Always", shown(claude.starts()))
    ana.profile.end(rule.id)
    assert f"no longer hold: {cited}." in shown(claude.is_asked("Hello"))
    assert claude.is_asked("Go on") == {}


def test_revoking_what_was_shown_withdraws_the_reply(claude, ana):
    ana.remember("The boiler code is 4471", source=Source.user("ben"))
    claude.is_asked("What is the boiler code?")
    claude.replies("It is 4471.")
    assert len(ana.recall("4471")) >= 2
    ana.revoke(Source.user("ben"))
    assert ana.recall("4471") == []
