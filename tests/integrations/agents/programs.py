"""The real Codex CLI and Gemini CLI, in a home of their own, with a scripted model on loopback."""

import json
import os
import subprocess
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4


@dataclass
class Call:
    """The model's call of a tool. Codex puts an MCP server's tools in a namespace."""

    name: str
    arguments: dict
    namespace: str | None = None


class Model(ThreadingHTTPServer):
    """Answers each request with the next step of `script`: a text, a `Call`, or a list of them.

    It is also the programs' proxy, so an outside call that their settings missed ends in `strays`.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.requests, self.strays = [], [], []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        is_codex = self.path == "/v1/responses"
        if not (is_codex or self.path.startswith("/v1beta/")) or not self.server.script:
            self.do_CONNECT()
            return
        self.server.requests.append(json.loads(body))
        step = self.server.script.pop(0)
        events = (_for_codex if is_codex else _for_gemini)(step if type(step) is list else [step])
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write("".join(f"data: {json.dumps(each)}\n\n" for each in events).encode())

    def do_CONNECT(self):
        self.server.strays.append(self.path)
        self.send_error(400)

    def do_GET(self):
        self.do_CONNECT()

    def log_message(self, *_):
        pass


def _for_codex(parts):
    response = {"id": f"resp_{uuid4().hex}"}
    yield {"type": "response.created", "response": response}
    for part in parts:
        if isinstance(part, Call):
            part = vars(part) | {"arguments": json.dumps(part.arguments)}
            part |= {"type": "function_call", "call_id": f"call_{uuid4().hex}"}
        elif isinstance(part, str):
            content = [{"type": "output_text", "text": part}]
            part = {"type": "message", "role": "assistant", "content": content}
        yield {"type": "response.output_item.done", "item": part}
    yield {"type": "response.completed", "response": response}


def _for_gemini(parts):
    parts = [
        {"functionCall": {"name": part.name, "args": part.arguments}}
        if isinstance(part, Call)
        else {"text": part}
        for part in parts
    ]
    yield {"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}]}


CODEX_CONFIG = """\
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
otel = {{ exporter = "none", metrics_exporter = "none", trace_exporter = "none" }}

[features]
apps = false
plugins = false
remote_plugin = false
api_key_model_discovery = false
daemon_auto_start = false
daemon_updates = false
shell_snapshot = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
request_max_retries = 0
stream_max_retries = 0

[projects."{project}"]
trust_level = "trusted"
"""

GEMINI_SETTINGS = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "model": {"name": "gemini-2.5-flash"},
    "tools": {"useRipgrep": False},
}


class Programs:
    """Runs either program once in `project`. Each method gives what was sent to the model."""

    def __init__(self, home, project, model):
        self.project, self.model, self.printed = project, model, ""
        for folder in (".codex", ".gemini"):
            (home / folder).mkdir(parents=True, exist_ok=True)
        config = CODEX_CONFIG.format(url=model.url, project=project)
        (home / ".codex/config.toml").write_text(config)
        (home / ".gemini/settings.json").write_text(json.dumps(GEMINI_SETTINGS))
        trusted = {str(project): "TRUST_FOLDER"}
        (home / ".gemini/trustedFolders.json").write_text(json.dumps(trusted))
        self.environment = {
            **{name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ},
            **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "GOOGLE_GEMINI_BASE_URL"), model.url),
            "NO_PROXY": "127.0.0.1",
            "HOME": str(home),
            "GEMINI_API_KEY": "unused",
            "GEMINI_CLI_NO_RELAUNCH": "true",
        }

    def codex(self, prompt, *script):
        # A person approves new hooks with /hooks; this flag is how a script does.
        command = ["codex", "exec", "--dangerously-bypass-hook-trust", "--sandbox"]
        # It would otherwise send its first request while the server is still starting.
        server = '--config=mcp_servers.evoca={required=true, env_vars=["PYTHONPATH"]}'
        return self._run([*command, "danger-full-access", server, prompt], script)

    def gemini(self, prompt, *script):
        return self._run(["gemini", "--approval-mode=yolo", "--prompt", prompt], script)

    def _run(self, command, script):
        self.model.script, self.model.requests = list(script), []
        done = subprocess.run(
            command,
            cwd=self.project,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=180,
        )
        self.printed = done.stdout + done.stderr
        assert (done.returncode, self.model.script, self.model.strays) == (0, [], []), self.printed
        return [json.dumps(request, ensure_ascii=False) for request in self.model.requests]
