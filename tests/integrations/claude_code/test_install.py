"""`evoca hook install` and `uninstall`, which share a file with the user's other settings."""

import json
import os
import subprocess
import sys
from functools import partial

import pytest

from evoca import Conflict, InvalidInput, Memory, Policy
from evoca.integrations.hooks.events import HANDLED
from evoca.integrations.hooks.settings import HookFile
from tests.integrations.claude_code.claude import Claude, environment, shown

OURS = ["evoca", "hook"]
THEIRS = {
    "permissions": {"allow": ["Bash(echo café)"]},
    "hooks": {
        "Stop": [{"hooks": [{"type": "command", "command": "evoca hook && notify-send done"}]}],
        "PostToolUse": [{"matcher": "Edit", "hooks": [{"type": "command", "command": "ruff"}]}],
        "Notification": [{"hooks": [{"type": "prompt", "prompt": "evoca hook"}]}],
    },
    "model": "opus",
}
TEXT = json.dumps(THEIRS, indent=4, ensure_ascii=False) + "\n"


@pytest.fixture
def file(tmp_path):
    path = tmp_path / ".claude" / "settings.local.json"
    path.parent.mkdir()
    path.write_text(TEXT, "utf-8")
    return path


@pytest.fixture
def evoca(evoca, tmp_path_factory):
    return partial(evoca, env=environment(tmp_path_factory.mktemp("home")))


def trusted(db):
    with Memory(db) as memory:
        return set(memory.policy.trusted_tools)


def read(file):
    return HookFile(file, dict.fromkeys(HANDLED), 60)


def edit(file, change, *arguments):
    settings = read(file)
    change(settings, *arguments)
    return settings.save()


def run(hook, event, folder, home):
    """As Claude Code does: with `args` there is no shell."""
    command = [hook["command"], *hook["args"]] if "args" in hook else hook["command"]
    output = subprocess.check_output(
        command, shell="args" not in hook, input=event, cwd=folder, env=environment(home)
    )
    return json.loads(output)


@pytest.mark.slow
def test_hook_for_windows_needs_no_shell_and_replaces_one_that_did(tmp_path, file):
    db = tmp_path / "it's $HOME & more.db"
    with Memory(db) as memory:
        memory.scope("a b").blocks.set("style", "Answer briefly.")
    command = [sys.executable, "-P", "-m", "evoca", "hook", f"--db={db}", "--scope=a b"]
    direct = partial(HookFile.add, shell=False)
    assert edit(file, partial(HookFile.add, shell=True), command)
    assert edit(file, direct, command) and not edit(file, direct, command)

    [[start]] = [g["hooks"] for g in json.loads(file.read_text("utf-8"))["hooks"]["SessionStart"]]
    assert [start["command"], *start["args"]] == command
    event = Claude(tmp_path, db).event("SessionStart", source="startup").encode()
    assert "Answer briefly." in shown(run(start, event, tmp_path, tmp_path))
    assert edit(file, HookFile.remove) and file.read_text("utf-8") == TEXT


@pytest.mark.parametrize(
    ("hook", "is_ours"),
    [
        ({"command": "'C:/Program Files/Python/python.exe' -P -m evoca hook '--db=C:/a b'"}, True),
        ({"command": "C:\\Program Files\\evoca.exe", "args": ["hook"]}, True),
        ({"command": "echo", "args": ["evoca", "hook"]}, False),
    ],
)
def test_uninstall_knows_the_hook_in_either_form(file, hook, is_ours):
    file.write_text(json.dumps({"hooks": {"Stop": [{"hooks": [{"type": "command", **hook}]}]}}))
    assert edit(file, HookFile.remove) == is_ours


@pytest.mark.slow
def test_installed_command_runs_from_any_folder_and_uninstall_restores_the_file(
    evoca, tmp_path, file
):
    db = tmp_path / "it's $HOME.db"
    with Memory(db, policy=Policy.strict(trusted_tools=["crm_*"])) as memory:
        memory.scope("a b").blocks.set("style", "Answer briefly.")
    install = ("hook", "install", "--db", db.name, "--scope", "a b", "--trust-tool", "Read")
    assert "Added the MCP server" in evoca(*install).stdout
    assert "already" in evoca(*install).stdout
    with Memory(db) as memory:
        assert memory.policy == Policy.strict(trusted_tools=["crm_*", "Read"])

    hooks = json.loads(file.read_text("utf-8"))["hooks"]
    assert hooks["Stop"][0] == THEIRS["hooks"]["Stop"][0]
    [[start]] = [group["hooks"] for group in hooks["SessionStart"]]
    (file.parent / "click.py").write_text("raise SystemExit(2)")  # a project's own module
    event = Claude(tmp_path, db).event("SessionStart", source="startup").encode()
    assert "Answer briefly." in shown(run(start, event, file.parent, tmp_path))

    assert "Removed" in evoca("hook", "uninstall").stdout
    assert file.read_text("utf-8") == TEXT


@pytest.mark.parametrize(
    ("arguments", "answers", "expected"),
    [
        ([], "\n\n\n\n", {"Read", "Bash"}),
        ([], "y\nn\nn\ny\n", {"Read", "WebFetch"}),
        (["--yes"], "", {"Read", "Bash"}),
        (["--trust-none"], "", set()),
    ],
)
def test_local_tools_are_suggested_and_the_web_is_not(
    evoca, tmp_path, arguments, answers, expected
):
    env = environment(tmp_path) | {"CLAUDE_CONFIG_DIR": str(tmp_path / "own")}
    evoca("hook", "install", "claude", "--user", *arguments, input=answers, env=env)
    assert trusted(tmp_path / "evoca/memory.db") & {"Read", "Bash", "WebFetch"} == expected
    assert "SessionEnd" in (tmp_path / "own" / "settings.json").read_text()


def test_install_that_cannot_go_ahead_changes_nothing(evoca, tmp_path):
    assert "--yes" in evoca("hook", "install", input="y\n", status=1).stderr
    url = f"postgresql://ana:hunter2@/memory?host={tmp_path}"
    refusal = evoca("hook", "install", "-y", "--db", url, status=1).stderr
    assert "PGPASSWORD" in refusal and "hunter2" not in refusal
    assert "contradicts" in evoca("hook", "install", "-y", "--trust-none", status=2).stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_file_saved_on_windows_keeps_its_settings_and_line_ends(file, encoding):
    file.write_text(TEXT, encoding, newline="\r\n")
    assert edit(file, HookFile.add, OURS) and edit(file, HookFile.remove)
    assert file.read_bytes() == TEXT.replace("\n", "\r\n").encode()


def test_earlier_hook_is_replaced_even_in_a_group_with_others(file):
    other = {"type": "command", "command": "date"}
    old = {"type": "command", "command": "/old/bin/evoca --db old.db hook"}
    file.write_text(json.dumps({"hooks": {"Stop": [{"hooks": [old, other]}]}}))
    edit(file, partial(HookFile.add, shell=True), OURS)
    groups = json.loads(file.read_text())["hooks"]["Stop"]
    assert [[hook["command"] for hook in g["hooks"]] for g in groups] == [["date"], ["evoca hook"]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{\n  "model": "opus", // the best\n}', r"json:2:20: this is not JSON"),
        ('{"env": {"A": "1", "A": "2"}}', "'A' is set twice"),
        ("[]", "a JSON object"),
        ('{"hooks": []}', "hooks must be an object"),
        ('{"hooks": {"Stop": {}}}', r"hooks\.Stop must be a list"),
    ],
)
def test_file_that_cannot_be_rewritten_faithfully_is_refused(file, text, cause):
    file.write_text(text)
    with pytest.raises(InvalidInput, match=cause):
        read(file)


def test_change_made_meanwhile_is_not_overwritten(file):
    settings = read(file)
    settings.add(OURS)
    file.write_text("{}")
    with pytest.raises(Conflict):
        settings.save()
    assert [path.read_text() for path in file.parent.iterdir()] == ["{}"]


@pytest.mark.skipif(os.name != "posix", reason="links and modes")
def test_link_and_mode_are_kept(file, tmp_path):
    file.chmod(0o640)
    (link := tmp_path / "link.json").symlink_to(file)
    edit(link, HookFile.add, OURS)
    assert link.is_symlink() and file.stat().st_mode & 0o777 == 0o640
    assert "SessionEnd" in file.read_text("utf-8")


def test_uninstall_creates_no_file(tmp_path):
    assert not edit(tmp_path / "absent" / "settings.json", HookFile.remove)
    assert list(tmp_path.iterdir()) == []
