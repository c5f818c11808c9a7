"""Installing for Codex CLI, Gemini CLI and editors, among the user's own settings."""

import json
import os
import re
import sys
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner
from mcp import StdioServerParameters

from evoca import Memory
from evoca.cli.main import evoca
from tests.integrations.claude_code.claude import environment
from tests.mcp.clients import connect

CONFIG = '# Mine\nmodel = "o9"  # the best\n\n[mcp_servers.crm]\ncommand = "crm"\n'


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs `evoca` in a project, with `tmp_path` as the home."""
    for folder in ("shop", ".codex", ".gemini"):
        (tmp_path / folder).mkdir()
    monkeypatch.chdir(tmp_path / "shop")
    own = {"CODEX_HOME": None, "GEMINI_CLI_HOME": None, "XDG_DATA_HOME": str(tmp_path / "data")}
    env = dict.fromkeys(os.environ) | environment(tmp_path) | own
    return lambda line, typed=None: CliRunner().invoke(evoca, line, typed, env)


@pytest.mark.parametrize(
    "saved",
    [
        CONFIG.encode(),
        CONFIG.replace("\n", "\r\n").encode(),
        CONFIG.encode("utf-8-sig"),
        CONFIG.rstrip().encode(),
        b'# Mine\nmodel = "o9"\nmcp_servers = { crm = { command = "crm" } }\n',
        b'# Mine\nmodel = "o9"\nmcp_servers.crm.command = "crm"\nnotify = []\n',
        f'{CONFIG}[tui]\ntheme = "dark"\n[mcp_servers.wiki]\ncommand = "wiki"\n'.encode(),
    ],
)
def test_codexs_config_gains_the_server_and_keeps_the_rest(run, tmp_path, saved):
    (file := tmp_path / ".codex/config.toml").write_bytes(saved)
    before = tomllib.loads(saved.decode("utf-8-sig"))
    run("hook install codex --user --yes")
    after = tomllib.loads(file.read_text())
    assert "mcp" in after["mcp_servers"].pop("evoca")["args"] and after == before
    assert "Added" not in run("hook install codex --user --yes").output
    run("hook uninstall codex --user")
    assert tomllib.loads(file.read_text()) == before and "# Mine" in file.read_text()


@pytest.mark.parametrize(
    ("text", "cause"), [("model = ", "is not TOML"), ("mcp_servers = 3", "must be a table")]
)
def test_broken_config_is_named_and_nothing_is_written(run, tmp_path, text, cause):
    (tmp_path / ".codex/config.toml").write_text(text)
    done = run("hook install codex --user --yes")
    assert "config.toml" in str(done.exception) and cause in str(done.exception)
    assert not (tmp_path / ".codex/hooks.json").exists()


def test_install_and_status_say_what_no_hook_sees_and_what_awaits_approval(run, tmp_path):
    for done in (run("hook install codex gemini --user --yes"), run("status")):
        assert all(
            words in done.output for words in ("web searches", "slash command", "use /hooks")
        )
    hooks = tmp_path / ".codex/hooks.json"
    with (tmp_path / ".codex/config.toml").open("a") as config:
        for event in json.loads(hooks.read_text())["hooks"]:
            assert run("status").exit_code == 1
            name = "_".join(re.findall("[A-Z][a-z]+", event)).lower()
            print(
                f"[hooks.state.'{hooks}:{name}:0:0']\ntrusted_hash = 'x'", file=config, flush=True
            )
    assert run("status").exit_code == 0

    assert "use /hooks" not in run("hook install codex --user").output
    for done in (run("hook install codex --user --budget 900"), run("status")):
        assert "use /hooks" in done.output


def test_status_misses_no_store_that_an_older_hook_keeps_elsewhere(run, tmp_path):
    (tmp_path / "shop/.git").mkdir()
    (tmp_path / "shop/.git/HEAD").touch()
    run(["hook", "install", "gemini", "--user", "--yes", f"--db={tmp_path}/a.db", "--scope=ana"])
    (tmp_path / "data/evoca/installs.json").unlink()  # the first release noted no choices
    said = run("status").output
    assert "hook uses the scope ana in" in said and "There is no store" not in said


def test_profile_points_to_the_statements_of_every_project(run):
    assert "--everywhere" not in run("profile").output
    run("profile add 'Keep answers short.' --category rule --everywhere")
    assert "`evoca profile --everywhere`" in run("profile").stderr


def test_question_that_several_agents_share_is_asked_once(run):
    done = run("hook install codex gemini --user", "y\n" + "n\n" * 9)
    assert done.output.count("Trust the tools that read and edit local files?") == 1
    trusted = done.output.partition("Trusted tools:")[2]
    assert "apply_patch" in trusted and "read_file" in trusted and "Bash" not in trusted


def test_missing_extra_is_named_once_by_install_and_by_status(run, monkeypatch):
    for command in ("install", "status"):
        monkeypatch.setattr(f"evoca.cli.{command}.find_spec", lambda name: None)
    for done in (run("hook install codex gemini --user --yes"), run("status")):
        assert done.output.count("pip install '.[mcp]'") == 1


def test_geminis_settings_are_restored_and_hooks_that_are_off_are_named(run, tmp_path):
    mine = {"hooksConfig": {"enabled": False}, "mcpServers": {"crm": {"command": "crm"}}}
    (file := tmp_path / ".gemini/settings.json").write_text(json.dumps(mine))
    assert "hooksConfig.enabled" in run("hook install gemini --user --yes").output
    assert set(json.loads(file.read_text())["mcpServers"]) == {"crm", "evoca"}
    run("hook uninstall gemini --user")
    assert json.loads(file.read_text()) == mine


@pytest.mark.slow
def test_manuals_recipe_for_editors_reads_the_scope_and_holds_writes(tmp_path):
    page = (Path(__file__).parents[3] / "docs/mcp.md").read_text("utf-8")
    recipe = json.loads(re.findall(r"```json\n(.*?)```", page, re.S)[0])["mcpServers"]["evoca"]
    db, name = (recipe["args"][recipe["args"].index(flag) + 1] for flag in ("--db", "--scope"))
    (db := tmp_path / db.removeprefix("~/")).parent.mkdir(parents=True)
    env = environment(tmp_path) | {"PATH": str(Path(sys.executable).parent)}
    with Memory(db) as memory, connect(StdioServerParameters(**recipe, env=env)) as editor:
        with memory.scope(name).session() as session:
            session.add("Always use pnpm in this repo, never npm.")
        assert "pnpm" in editor.text("context", {"query": "add a dependency"})
        editor.text("remember", {"text": "The staging database is called elm."})
        assert len(memory.scope(name).review.pending()) == 1
