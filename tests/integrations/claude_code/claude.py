"""Stands in for Claude Code: sends events to `evoca hook`, in the shapes that it does."""

import json
import os
import re
import shlex
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from uuid import uuid4

from click.testing import CliRunner

from evoca.cli.main import evoca


def environment(home):
    """In which all that the hook keeps for the user is under `home`."""
    own = ("EVOCA_", "CLAUDE_", "CODEX_", "GEMINI_")
    kept = {k: v for k, v in os.environ.items() if not k.startswith(own)}
    folders = ("HOME", "USERPROFILE", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "APPDATA")
    return kept | dict.fromkeys(folders, str(home))


class Claude:
    """Runs the command in this process, which is quick. Each method gives the hook's output."""

    def __init__(self, home, db, scope="ana", session="s1"):
        self.home, self.session, self.prompt_id = home, session, None
        self.arguments = ["hook", f"--db={db}", f"--scope={scope}", "--timeout=600"]
        self.transcript = home / f"{session}.jsonl"

    def event(self, name, **fields):
        base = {"session_id": self.session, "transcript_path": str(self.transcript)}
        turn = {"prompt_id": self.prompt_id} if self.prompt_id else {}
        return json.dumps({**base, **turn, "cwd": "/", "hook_event_name": name, **fields})

    def send(self, name, **fields):
        output = json.loads(self.run(self.event(name, **fields)) or "{}")
        assert set(output) <= {"hookSpecificOutput", "systemMessage", "decision", "reason"}
        assert output.get("hookSpecificOutput", {"hookEventName": name})["hookEventName"] == name
        return output

    def run(self, event):
        env = dict.fromkeys(os.environ) | environment(self.home)
        done = CliRunner().invoke(evoca, self.arguments, event, env, catch_exceptions=False)
        assert done.exit_code == 0, done.stderr
        return done.stdout

    def starts(self, source="startup"):
        return self.send("SessionStart", source=source)

    def is_asked(self, prompt):
        self.prompt_id = str(uuid4())
        return self.send("UserPromptSubmit", prompt=prompt)

    def uses(self, tool, arguments, response, **fields):
        call = {"tool_name": tool, "tool_input": arguments, "tool_use_id": f"toolu_{uuid4().hex}"}
        return self.send("PostToolUse", **call, tool_response=response, **fields)

    def reads(self, text):
        file = {"filePath": "notes.txt", "content": text, "numLines": 1}
        return self.uses("Read", {"file_path": "notes.txt"}, {"type": "text", "file": file})

    def fetches(self, text, url="https://example.com/"):
        return self.uses("WebFetch", {"url": url, "prompt": "Read it"}, {"result": text})

    def calls(self, client, tool, arguments):
        """Call a tool of `evoca mcp`."""
        id = f"toolu_{uuid4().hex}"
        call = {"tool_name": f"mcp__evoca__{tool}", "tool_input": arguments, "tool_use_id": id}
        assert self.send("PreToolUse", **call) == {}
        result = client.call_tool(tool, arguments, meta={"claudecode/toolUseId": id})
        text = result.content[0].text
        if result.is_error:
            return self.send("PostToolUseFailure", **call, error=text)
        return self.send("PostToolUse", **call, tool_response=[{"type": "text", "text": text}])

    def replies(self, text):
        return self.send("Stop", stop_hook_active=False, last_assistant_message=text)

    def compacts(self):
        self.send("PreCompact", trigger="auto", custom_instructions=None)
        return self.starts("compact")

    def ends(self):
        return self.send("SessionEnd", reason="other")


class InstalledClaude(Claude):
    """Works in `folder`, and runs what the settings say for each event, in this process."""

    def __init__(self, home, folder, session="s1"):
        super().__init__(home, None, session=session)
        self.folder = folder

    def run(self, event):
        files = (self.folder / ".claude/settings.local.json", self.home / ".claude/settings.json")
        hooks = json.loads(next(filter(Path.exists, files)).read_text("utf-8"))["hooks"]
        [[hook]] = [group["hooks"] for group in hooks[json.loads(event)["hook_event_name"]]]
        words = hook.get("args") or shlex.split(hook["command"])
        self.arguments = [*words[words.index("evoca") + 1 :], "--timeout=600"]
        with chdir(self.folder):
            return super().run(event)


class RealClaude(Claude):
    """Starts a process for each event, as Claude Code does."""

    def process(self, event, *python_options):
        return subprocess.run(
            [sys.executable, *python_options, "-m", "evoca", *self.arguments],
            input=event,
            cwd=self.home,
            env=environment(self.home),
            capture_output=True,
            encoding="utf-8",
            timeout=120,
        )

    def run(self, event):
        done = self.process(event)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout


def shown(output):
    """The text that the hook's output adds to Claude's window."""
    return output.get("hookSpecificOutput", {}).get("additionalContext", "")


def offered(output):
    """What the person is shown of each held finding, by its code."""
    found = re.findall(r"((?:^    .*\n)+)\nkeep (\w+)", output.get("systemMessage", ""), re.M)
    return {code: text for text, code in found}
