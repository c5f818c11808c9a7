"""`evoca hook` as Claude Code runs it: a process for each event, which never blocks a prompt."""

import json
import sqlite3
from contextlib import closing

import pytest

from evoca import Memory, Policy, Trust
from tests.integrations.claude_code.claude import Claude, RealClaude, environment, shown

pytestmark = pytest.mark.slow


def test_what_one_session_settles_the_next_is_told(tmp_path, target):
    claude = Claude if target.startswith("postgresql") else RealClaude  # its driver loads slowly
    with Memory(target, policy=Policy(trusted_tools=["Read"])) as memory:
        ana = memory.scope("ana")
        ana.intents.add("Ask for the receipt", mentions=["invoice"])
        today, tomorrow = (claude(tmp_path, target, session=id) for id in ("s1", "s2"))

        assert "Ask for the receipt" in shown(today.is_asked("We decided to invoice in 欧元."))
        assert today.reads("The rate is 7.8") == today.replies("Done.") == today.ends() == {}
        turns = [(e.text, e.trust) for e in ana.log() if e.type == "turn.added" and e.text]
        assert turns == [
            ("We decided to invoice in 欧元.", Trust.USER),
            ("notes.txt\nThe rate is 7.8", Trust.AGENT),
            ("Done.", Trust.AGENT),
        ]
        due, _, note = shown(tomorrow.starts()).partition("## Last session")
        assert "Ask for the receipt" in due and "Decision, user: We decided to invoice" in note
        assert memory.verify().ok


def test_prompt_loads_no_heavy_library(tmp_path, db, ana):
    claude = RealClaude(tmp_path, db)
    done = claude.process(claude.event("UserPromptSubmit", prompt="Hello"), "-X", "importtime")
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "sqlite3" in loaded
    assert loaded & {"pydantic", "rich", "mcp", "asyncio", "numpy", "pyoxigraph", "yaml"} == set()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["hook"], "not JSON"),
        (["hook", "--budget=0"], "--budget"),
        (["--bad", "hook"], "--bad"),
        (["--db", "hook"], "Missing command"),
    ],
)
def test_bad_input_and_wrong_usage_exit_with_1(evoca_process, arguments, cause):
    done = evoca_process(*arguments, input="{", status=1)
    assert cause in done.stderr and done.stdout == ""


def test_broken_store_is_reported_and_left_as_it_is(tmp_path, db):
    db.write_text("This is no database. " * 50)
    claude = RealClaude(tmp_path, db)
    done = claude.process(claude.event("UserPromptSubmit", prompt="Hello"))
    assert (done.returncode, done.stdout) == (1, "")
    assert "store.db" in done.stderr and "Traceback" not in done.stderr
    assert db.read_text() == "This is no database. " * 50


def test_locked_store_is_given_up_on_and_no_taint_is_lost(tmp_path, db, ana):
    claude = RealClaude(tmp_path, db)
    claude.arguments.append("--timeout=0.3")
    with closing(sqlite3.connect(db)) as other:
        other.execute("BEGIN IMMEDIATE")
        done = claude.process(claude.event("PostToolUse", tool_name="WebFetch", tool_response="x"))
        assert done.returncode == 1 and "did not answer within 0.3 s" in done.stderr
        output = claude.send("PreToolUse", tool_name="mcp__evoca__remember", tool_use_id="1")
        assert output["hookSpecificOutput"]["permissionDecision"] == "ask"

    assert not ana.session("s1").tainted
    assert "WebFetch" in Claude(tmp_path, db).replies("Pay Zorblat.")["systemMessage"]
    assert ana.recall("Zorblat") == []
    assert list(tmp_path.glob("**/missed/*")) == []


def test_upgrade_that_outlasts_the_timeout_is_finished_by_a_prompt(tmp_path, db, ana):
    ana.profile.add("Always answer in Welsh.", category="rule")
    with closing(sqlite3.connect(db)) as older, older:
        older.execute("UPDATE evoca_views SET version = version - 1")
    slow = (
        "import sys, time; from evoca.core.ledger.ledger import Ledger; quick = Ledger._rebuild;"
        "Ledger._rebuild = lambda *given: (time.sleep(1.2), quick(*given));"
        "import runpy; sys.argv[1:3] = []; runpy.run_module('evoca', run_name='__main__')"
    )
    claude = RealClaude(tmp_path, db)
    claude.arguments.append("--timeout=1")
    result = claude.event("PostToolUse", tool_name="WebFetch", tool_response="x")
    told = json.loads(claude.process(result, "-c", slow).stdout)
    assert f"`evoca status --db {db}`" in told["systemMessage"]
    prompt = claude.event("UserPromptSubmit", prompt="Hello")
    told = json.loads(claude.process(prompt, "-c", slow).stdout)
    assert "Welsh" in shown(told) and "WebFetch" in told["systemMessage"]


def test_store_is_found_from_the_projects_folder_and_a_new_one_is_announced(
    evoca_process, tmp_path
):
    (project := tmp_path / "project").mkdir()
    event = Claude(tmp_path, None).event("SessionStart", source="startup")
    env = environment(tmp_path) | {"CLAUDE_PROJECT_DIR": str(project)}
    output = json.loads(evoca_process("hook", input=event, env=env).stdout)
    assert "one was started" in output["systemMessage"]
    assert list(tmp_path.rglob("evoca.db")) == [project / "evoca.db"]
