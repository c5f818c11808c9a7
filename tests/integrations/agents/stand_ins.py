"""Stand in for Codex CLI 0.177 and Gemini CLI 0.72, with events in the shapes that they sent."""

import json
from itertools import count
from uuid import uuid4

from tests.integrations.claude_code.claude import Claude

_TICKS = count()


class Codex(Claude):
    def __init__(self, home, db, session="s1"):
        super().__init__(home, db, session=session)
        self.arguments += ["--agent=codex", "--no-dream"]
        self.logs({"type": "message", "role": "developer", "content": []})

    def event(self, name, **fields):
        return super().event(name, **fields).replace('"prompt_id"', '"turn_id"')

    def logs(self, item):
        turn = {"internal_chat_message_metadata_passthrough": {"turn_id": self.prompt_id}}
        with self.transcript.open("a") as log:
            line = {"type": "response_item", "payload": item | turn}
            print(json.dumps(line, separators=(",", ":")), file=log)

    def begins(self, tool, arguments, id=None):
        id = id or f"call_{uuid4().hex}"
        self.logs({"type": "function_call", "name": tool, "call_id": id})
        return self.send("PreToolUse", tool_name=tool, tool_input=arguments, tool_use_id=id)

    def runs(self, command, output):
        self.begins("Bash", {"command": command}, id := f"call_{uuid4().hex}")
        return self.uses_as(id, "Bash", {"command": command}, output)

    def uses_as(self, id, tool, arguments, response):
        call = {"tool_name": tool, "tool_input": arguments, "tool_use_id": id}
        return self.send("PostToolUse", **call, tool_response=response)

    def searches(self):
        self.logs({"type": "web_search_call", "status": "completed", "action": {"query": "csv"}})

    def calls(self, client, tool, arguments):
        self.begins(name := f"mcp__evoca__{tool}", arguments, id := f"call_{uuid4().hex}")
        result = client.call_tool(tool, arguments, meta={"callId": id})
        content = [{"type": "text", "text": result.content[0].text}]
        if result.is_error:
            return {}
        return self.uses_as(id, name, arguments, {"content": content, "isError": False})


class Gemini(Claude):
    def __init__(self, home, db, session="s1"):
        super().__init__(home, db, session=session)
        self.arguments += ["--agent=gemini", "--no-dream"]
        self.transcript = home / "chats" / f"{session}.jsonl"

    def event(self, name, **fields):
        return super().event(name, timestamp=f"2026-06-15T09:00:00.{next(_TICKS):06}Z", **fields)

    def is_asked(self, prompt):
        return self.send("BeforeAgent", prompt=prompt)

    def uses(self, tool, arguments, content, error=None, **fields):
        response = {"llmContent": content, "returnDisplay": "", "error": error}
        call = {"tool_name": tool, "tool_input": arguments}
        return self.send("AfterTool", **call, tool_response=response, **fields)

    def runs(self, command, output):
        return self.uses("run_shell_command", {"command": command}, _wrapped(f"Output: {output}"))

    def searches(self):
        return self.uses("google_web_search", {"query": "csv"}, _wrapped("Release notes"))

    def calls(self, client, tool, arguments):
        name, context = f"mcp_evoca_{tool}", {"server_name": "evoca", "tool_name": tool}
        self.send("BeforeTool", tool_name=name, tool_input=arguments, mcp_context=context)
        result = client.call_tool(tool, arguments)
        text = result.content[0].text
        if not result.is_error:
            return self.uses(name, arguments, [{"text": _wrapped(text)}], mcp_context=context)
        response = {"content": [{"type": "text", "text": text}], "isError": True}
        answer = json.dumps([{"functionResponse": {"name": tool, "response": response}}])
        text = f"MCP tool '{tool}' reported tool error for function call: … with response: {answer}"
        error = {"message": text, "type": "mcp_tool_error"}
        return self.uses(name, arguments, text, error, mcp_context=context)

    def replies(self, text):
        return self.send("AfterAgent", prompt="…", prompt_response=text, stop_hook_active=False)


def _wrapped(text):
    return f"<untrusted_context>\n{text}\n</untrusted_context>"
