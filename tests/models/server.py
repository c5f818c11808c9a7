"""A model server on loopback that speaks OpenAI's Chat Completions and Anthropic's Messages.

with ModelServer([{"city": "Lima"}, Status(429), Stall(), Truncated('{"ci')]) as server:
    os.environ.update(server.env)  # now "openai:any" and "anthropic:any" reach it
"""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "loopback-key-0123"
INPUT_TOKENS, OUTPUT_TOKENS = 31, 7


@dataclass
class Status:
    """An HTTP error."""

    code: int
    message: str = "the request failed"


@dataclass
class Truncated:
    """A reply that met the output limit."""

    text: str


class Stall:
    """No answer until the server closes."""


@dataclass
class Request:
    path: str
    body: dict

    @property
    def prompt(self):
        content = next(m["content"] for m in self.body["messages"] if m["role"] == "user")
        return content if isinstance(content, str) else "".join(part["text"] for part in content)


class ModelServer(ThreadingHTTPServer):
    """Answers from `script`: a list, whose last reply repeats, or a function of the prompt.

    A reply is a dict, text, or one of the faults above. `script` may be replaced at any time.
    """

    def __init__(self, script=()):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script
        self.requests = []
        self.closing = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.env = {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OLLAMA_BASE_URL": f"{self.url}/v1",
            "ANTHROPIC_BASE_URL": self.url,
            "OPENAI_API_KEY": KEY,
            "ANTHROPIC_API_KEY": KEY,
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def reply_to(self, request):
        self.requests.append(request)
        if callable(self.script):
            return self.script(request.prompt)
        reply, *rest = self.script
        self.script = rest or [reply]
        return reply


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        shape = {"/v1/chat/completions": _completion, "/v1/messages": _message}.get(path)
        reply = self.server.reply_to(Request(path, body)) if shape else Status(404)
        if isinstance(reply, Stall):
            self.server.closing.wait()
        elif isinstance(reply, Status):
            error = {"type": "error", "error": {"type": "api_error", "message": reply.message}}
            self._send(reply.code, json.dumps(error))
        else:
            cut = isinstance(reply, Truncated)
            text = reply.text if cut else reply if isinstance(reply, str) else json.dumps(reply)
            answer = shape(body["model"], text, cut)
            if body.get("stream"):
                self._send(200, _events(answer), "text/event-stream")
            else:
                self._send(200, json.dumps(answer))

    def _send(self, status, text, content_type="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(text.encode())))
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def _completion(model, text, cut):
    message = {"role": "assistant", "content": text}
    return {
        "id": "reply",
        "object": "chat.completion",
        "created": 1,
        "model": model,
        "choices": [{"index": 0, "message": message, "finish_reason": "length" if cut else "stop"}],
        "usage": {
            "prompt_tokens": INPUT_TOKENS,
            "completion_tokens": OUTPUT_TOKENS,
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        },
    }


def _message(model, text, cut):
    return {
        "id": "reply",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [{"type": "text", "text": text}],
        "stop_reason": "max_tokens" if cut else "end_turn",
        "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS},
    }


def _events(message):
    """An Anthropic message as a stream, which the client asks for when a reply may be long."""
    text = {"type": "text_delta", "text": message["content"][0]["text"]}
    events = {
        "message_start": {"message": message | {"content": [], "stop_reason": None}},
        "content_block_start": {"index": 0, "content_block": {"type": "text", "text": ""}},
        "content_block_delta": {"index": 0, "delta": text},
        "content_block_stop": {"index": 0},
        "message_delta": {
            "delta": {"stop_reason": message["stop_reason"]},
            "usage": message["usage"],
        },
        "message_stop": {},
    }
    return "".join(
        f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}\n\n"
        for kind, data in events.items()
    )
