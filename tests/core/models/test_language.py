"""The real provider clients, over HTTP on loopback."""

import asyncio
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import BaseModel

from evoca.base.errors import InvalidInput, MissingExtra
from evoca.core.models.language import ModelError, Reply, load_model
from evoca.testing import ScriptedModel
from tests.core.models.server import (
    INPUT_TOKENS,
    KEY,
    OUTPUT_TOKENS,
    ModelServer,
    Stall,
    Status,
    Truncated,
)

LIMA = {"city": "Lima"}
providers = pytest.mark.parametrize("name", ["openai:local", "anthropic:claude-haiku-4-5"])


class Home(BaseModel):
    city: str


@pytest.fixture
def server(monkeypatch):
    with ModelServer([LIMA]) as server:
        for variable, value in server.env.items():
            monkeypatch.setenv(variable, value)
        yield server


def ask(model, prompt="I live in Lima.", **limits):
    return load_model(model, **limits).ask("Find the city.", prompt, Home)


def failure(model, **limits):
    with pytest.raises(ModelError) as caught:
        ask(model, **limits)
    assert caught.value.cause in str(caught.value)
    return caught.value


@pytest.mark.parametrize(
    "name", ["openai:local", "ollama:qwen3:4b", "anthropic:claude-haiku-4-5", "anthropic:other"]
)
def test_reply_is_typed_and_counted_and_the_model_has_no_tools(server, name):
    assert ask(name) == Reply(Home(city="Lima"), INPUT_TOKENS, OUTPUT_TOKENS)
    [request] = server.requests
    assert request.prompt == "I live in Lima."
    assert request.body["model"] == name.partition(":")[2]
    assert "Find the city." in str(request.body)
    assert not request.body.get("tools")
    assert request.body.get("temperature") == (0 if name.startswith("ollama") else None)


@providers
def test_silent_server_is_a_timeout(server, name):
    server.script = [Stall()]
    assert failure(name, timeout=0.3).cause == "timeout"


@providers
def test_rate_limit_is_retried_a_bounded_number_of_times(server, name):
    server.script = [Status(429)]
    assert failure(name, retries=1).cause == "rate limit"
    assert len(server.requests) == 2
    server.script = [Status(429), LIMA]
    assert ask(name).output.city == "Lima"


@providers
@pytest.mark.parametrize("reply", [Truncated('{"city": "Li'), '{"city": "Li'])
def test_truncated_json_is_named_whether_or_not_the_server_admits_it(server, name, reply):
    server.script = [reply]
    error = failure(name)
    assert error.cause == "truncated output"
    assert error.input_tokens == INPUT_TOKENS * len(server.requests)


@providers
def test_invalid_output_is_asked_for_once_more_and_both_are_counted(server, name):
    server.script = [{"town": "Lima"}, LIMA]
    assert ask(name) == Reply(Home(city="Lima"), 2 * INPUT_TOKENS, 2 * OUTPUT_TOKENS)
    server.script = ["I would rather not."]
    assert failure(name).cause == "invalid output"
    assert len(server.requests) == 4


@providers
@pytest.mark.parametrize(("status", "cause"), [(401, "rejected key"), (500, "failed request")])
def test_key_that_the_server_echoes_is_not_in_the_error(server, name, status, cause):
    server.script = [Status(status, f"cannot serve {KEY} today")]
    error = failure(name, retries=0)
    assert error.cause == cause
    assert "cannot serve" in str(error)
    assert KEY not in "".join(traceback.format_exception(error))


@providers
def test_stopped_server_is_unreachable(monkeypatch, name):
    with ModelServer() as server:
        for variable, value in server.env.items():
            monkeypatch.setenv(variable, value)
    error = failure(name, retries=0)
    assert error.cause == "unreachable"
    assert server.url in str(error)


def test_missing_key_names_its_variable(server, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert "(missing key): set ANTHROPIC_API_KEY" in str(failure("anthropic:claude-haiku-4-5"))


def test_compatible_server_needs_no_key(server, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    assert ask("openai:local").output.city == "Lima"


def test_unknown_provider_is_a_bad_setup():
    assert failure("nobody:model").cause == "bad setup"


def test_call_works_inside_an_event_loop_and_from_many_threads(server):
    server.script = lambda prompt: {"city": prompt}

    async def call(city):
        return ask("openai:local", city).output.city

    cities = ["Lima", "Oslo", "Rome", "Quito"]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda city: asyncio.run(call(city)), cities)) == cities


def test_any_stored_text_can_be_sent(server):
    ask("openai:local", "a\x00b\ud800c")
    assert server.requests[0].prompt == "a\x00b?c"


def test_pydantic_ai_model_and_fallback_chain_can_be_called_again(server):
    from pydantic_ai.models.fallback import FallbackModel
    from pydantic_ai.models.openai import OpenAIChatModel

    model = OpenAIChatModel("local")
    assert load_model(model).name == "openai:local"
    for each in (model, model, FallbackModel(model, OpenAIChatModel("spare"))):
        assert ask(each).output.city == "Lima"


def test_language_model_is_used_as_it_is():
    model = ScriptedModel([])
    assert load_model(model) is model


@pytest.mark.parametrize("value", ["gpt", "", "openai:", ":name", 3, None])
def test_value_that_names_no_model_is_refused(value):
    with pytest.raises(InvalidInput, match="provider:name"):
        load_model(value)


def test_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pydantic_ai", None)
    with pytest.raises(MissingExtra, match="the 'llm' extra"):
        load_model("openai:local")


@pytest.mark.slow
def test_loading_imports_no_heavy_library():
    code = (
        "import sys; from evoca.core.models import language; language.load_model('openai:x');"
        "print({'pydantic', 'pydantic_ai', 'asyncio', 'openai'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
