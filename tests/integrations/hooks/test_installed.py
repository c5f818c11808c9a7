"""One command gives each repository a memory, which its hooks, server and commands all reach."""

import json
import shlex
import sys
from datetime import UTC, datetime, timedelta

import pytest
from mcp import StdioServerParameters

from evoca import Memory
from evoca.integrations.hooks.events import HANDLED
from tests.integrations.claude_code.claude import environment, shown
from tests.integrations.hooks.machine import Machine, git, repository
from tests.mcp.clients import connect

RULE = "Never deploy to acme-prod-7 on Fridays."


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path / "home")


@pytest.fixture
def shop(tmp_path):
    return repository(tmp_path / "acme" / "shop")


@pytest.fixture
def other(tmp_path):
    return repository(tmp_path / "zenith" / "shop")


def as_released(file, *options):
    """Write the settings as the first release's installer did."""
    command = shlex.join([sys.executable, "-P", "-m", "evoca", "hook", *options])
    group = {"hooks": [{"type": "command", "command": command, "timeout": 60}]}
    hooks = {event: [group] for event in HANDLED}
    hooks["PreToolUse"] = [{"matcher": "mcp__.*", **group}]
    file.parent.mkdir()
    file.write_text(json.dumps({"hooks": hooks}, indent=2) + "\n")


def test_users_install_keeps_projects_apart_and_worktrees_together(machine, shop, other, tmp_path):
    machine.install(shop, "--user", "--yes")
    machine.tell(shop, RULE)
    git(shop, "worktree", "add", tmp_path / "fix")
    assert RULE in machine.opening(tmp_path / "fix")
    assert RULE in machine.evoca(tmp_path / "fix", "profile")
    assert "acme" not in machine.opening(other) + machine.evoca(other, "recall", "deploy")
    assert git(shop, "status", "--porcelain") == ""


def test_commands_keep_their_defaults_where_nothing_is_installed(machine, shop, other, tmp_path):
    machine.install(shop, "--yes")
    machine.evoca(other, "remember", "The till is broken")
    machine.install(shop, "--user", "--yes")
    assert "when an agent first works here" in machine.evoca(tmp_path, "status")
    machine.evoca(tmp_path, "remember", "The till is broken")  # no repository, and no agent
    machine.evoca(shop, "remember", "The till is broken", "--db", "own.db")
    assert "till" in machine.evoca(other, "recall", "till")
    for store in (other / "evoca.db", tmp_path / "evoca.db", shop / "own.db"):
        with Memory(store) as memory:
            assert memory.scopes() == ["default"]


def test_install_in_a_plain_folder_covers_its_subfolders(machine, tmp_path):
    (drafts := tmp_path / "notes" / "drafts").mkdir(parents=True)
    machine.install(drafts.parent, "--yes")
    machine.tell(drafts.parent, RULE)
    assert RULE in machine.evoca(drafts, "profile") and machine.status(drafts)["installed"]


def test_installing_again_asks_nothing_and_keeps_each_choice(machine, shop):
    chosen = ("--db", "../team.db", "--scope", "team", "--budget", 700, "--no-dream")
    machine.install(shop, "--trust-tool", "Read", *chosen)
    files = (shop / ".claude/settings.local.json", machine.home / ".claude.json")
    files[1].write_text(files[1].read_text().replace('"--scope=team"', '"--scope=team", "--hold"'))
    before = [file.read_text() for file in files]
    assert "Added" not in machine.install(shop)
    assert [file.read_text() for file in files] == before
    machine.install(shop, "--budget", 900)
    assert files[0].read_text() == before[0].replace("=700", "=900") != before[0]


def test_released_hook_keeps_its_store_and_scope_until_told_otherwise(machine, shop, other):
    store = machine.home / "old.db"
    as_released(machine.home / ".claude/settings.json", f"--db={store}", "--scope=default")
    machine.tell(shop, RULE)
    assert "--per-repository gives" in machine.install(shop, "--user", "--yes")
    assert RULE in machine.opening(other) and RULE in machine.evoca(other, "profile")
    machine.install(shop, "--user", "--per-repository")
    assert RULE not in machine.opening(other) and machine.status(other)["store"] == str(store)


def test_rule_follows_the_user_only_where_they_let_it(machine, shop, other, tmp_path):
    machine.install(shop, "--user", "--yes")
    machine.tell(other, RULE)
    rule = "Keep answers short."
    added = machine.evoca(shop, "profile", "add", rule, "--category=rule", "--everywhere")
    later = repository(tmp_path / "later")
    assert all(rule in machine.opening(each) for each in (shop, other, later))
    assert RULE not in machine.opening(later)
    machine.evoca(later, "share", "--stop", "everywhere")
    assert rule not in machine.opening(later)
    machine.evoca(other, "profile", "end", added.split()[1], "--everywhere")
    assert rule not in machine.opening(shop)


@pytest.mark.slow
def test_installed_server_reaches_the_hooks_memory_and_uninstall_undoes_all(machine, shop):
    state, theirs = machine.home / ".claude.json", {"mcpServers": {"crm": {"command": "crm"}}}
    state.write_text(json.dumps(theirs))
    machine.install(shop, "--yes")
    machine.tell(shop, RULE)
    entry = json.loads(state.read_text())["projects"][shop.as_posix()]["mcpServers"]["evoca"]
    command = {"command": entry["command"], "args": entry["args"]}
    with connect(StdioServerParameters(**command, cwd=shop, env=environment(machine.home))) as mcp:
        assert "acme-prod-7" in mcp.text("recall", {"query": "deploy on Fridays"})

    assert str(machine.store) in machine.evoca(shop, "hook", "uninstall")
    assert json.loads(state.read_text()) == theirs
    assert machine.status(shop)["scope"] == "default" and machine.store.exists()


@pytest.mark.parametrize("dream", ["--dream", "--no-dream"])
def test_dream_runs_when_a_session_ends(machine, shop, dream):
    machine.install(shop, "--yes", dream)
    machine.tell(shop, "I live in Lyon.")
    assert ("Lyon" in machine.evoca(shop, "facts")) == (dream == "--dream")
    assert bool(machine.status(shop)["dreamt"]) == (dream == "--dream")


def test_turn_is_dreamt_over_a_day_later_though_no_session_ever_ends(machine, shop):
    machine.install(shop, "--yes", "--scope=ana")
    claude = machine.claude(shop)
    with Memory(machine.store, clock=lambda: datetime.now(UTC) - timedelta(days=1)) as memory:
        memory.scope("ana").session().add("I live in Lyon.")
    claude.is_asked("Go on")
    assert machine.status(shop)["dreamt"] is None  # a prompt never waits for one
    claude.replies("Done.")
    claude.is_asked("I work at Initech."), claude.replies("Good.")
    facts = machine.evoca(shop, "facts")
    assert "Lyon" in facts and "Initech" not in facts


def test_dream_that_has_no_time_takes_one_step_and_goes_on_from_there():
    with Memory(":memory:") as memory:
        chat = (ana := memory.scope("ana")).session()
        for text in ("I live in Lyon.", *["ok"] * 120, "I work at Initech."):
            chat.add(text)
        for known in (1, 2):
            memory.dream_if_due("ana", timedelta(0), 0)
            assert len(ana.facts.get("user")) == known


def test_status_names_each_fault_and_installing_again_mends_it(machine, shop, tmp_path):
    machine.install(shop, "--yes")
    claude = machine.claude(shop)
    claude.is_asked("the export crashes"), claude.fetches("Release notes")
    claude.replies("The export crashed because `toCsv` loaded every row into memory.")
    found = machine.status(shop)
    assert (found["store"], found["held"]) == (str(machine.store), 1) and found["recorded"]

    file = shop / ".claude/settings.local.json"
    file.write_text(file.read_text().replace(sys.executable, "/gone/python"))
    moved = shop.rename(tmp_path / "moved")
    gone, no_server = machine.status(moved, 1)["problems"]
    assert "/gone/python, which no longer exists" in gone and "no MCP server" in no_server
    machine.install(moved)
    assert machine.status(moved)["scope"] == found["scope"]

    git(moved, "worktree", "add", tmp_path / "fix")
    assert "not in this worktree's" in machine.evoca(tmp_path / "fix", "status", status=1)
    machine.store.write_text("This is no database. " * 50)
    (machine.home / ".claude.json").write_text("{,}")
    settings, store = machine.status(moved, 1)["problems"]
    assert ".claude.json:1:2" in settings and "cannot be read" in store


def test_session_starts_with_what_stands_and_a_prompt_adds_what_bears_on_it(machine, shop):
    machine.install(shop, "--yes")
    machine.evoca(shop, "remember", "The invoice export runs from `jobs/export.py`.")
    machine.tell(shop, RULE)
    claude = machine.claude(shop)
    assert "jobs/export.py" not in shown(claude.starts())
    assert shown(claude.is_asked("Write a haiku about autumn")) == ""
    added = shown(claude.is_asked("Where does the invoice export run?"))
    assert "jobs/export.py" in added and RULE not in added
