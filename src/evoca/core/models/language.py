"""What Evoca needs of a language model, and the client that reaches one by pydantic-ai."""

import os
import re
import sys
import threading
from collections.abc import Coroutine
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Generic, Literal, Protocol, TypeVar, runtime_checkable

from evoca.base.credentials import redact
from evoca.base.errors import EvocaError, InvalidInput, MissingExtra
from evoca.base.limits import brief

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from pydantic import BaseModel
    from pydantic_ai.models import Model
    from pydantic_ai.settings import ModelSettings
    from pydantic_ai.usage import RunUsage

T = TypeVar("T")
Output = TypeVar("Output", bound="BaseModel")
Cause = Literal[
    "timeout",
    "rate limit",
    "truncated output",
    "invalid output",
    "unreachable",
    "missing key",
    "rejected key",
    "bad setup",
    "failed request",
]

TIMEOUT = 120.0
RETRIES = 2

_OLLAMA = "http://localhost:11434/v1"
_URL = re.compile(r"(https?://)(?:[^\s/@]*@)?([^\s?'\"]*)(?:\?[^\s'\"]*)?")


class ModelError(EvocaError):
    """A call to a language model gave no usable output. The message never holds a key."""

    cause: Cause
    input_tokens: int
    """With `output_tokens`, what the failed call is known to have used."""
    output_tokens: int

    def __init__(
        self,
        message: str,
        cause: Cause = "failed request",
        input_tokens: int = 0,
        output_tokens: int = 0,
    ) -> None:
        super().__init__(message)
        self.cause, self.input_tokens, self.output_tokens = cause, input_tokens, output_tokens


@dataclass(frozen=True, slots=True)
class Reply(Generic[Output]):
    """A model's validated output, and the tokens that it took."""

    output: Output
    input_tokens: int
    output_tokens: int


@runtime_checkable
class LanguageModel(Protocol):
    """Answers one prompt with a typed value. It has no tools and keeps no history."""

    @property
    def name(self) -> str:
        """What reports and records call the model."""

    def ask(self, instructions: str, prompt: str, output: type[Output]) -> Reply[Output]:
        """The model's answer as an `output`. Raises `ModelError` if there is none."""


def load_model(value: object, *, timeout: float = TIMEOUT, retries: int = RETRIES) -> LanguageModel:
    """The model for "provider:name", a pydantic-ai model or a `LanguageModel`. It calls nothing.

    A call may take `timeout` seconds in all, within which a request that fails in transit or meets
    a rate limit is sent `retries` more times. Raises `InvalidInput` or `MissingExtra`.
    """
    if isinstance(value, LanguageModel):
        return value
    if isinstance(value, str):
        provider, _, name = value.partition(":")
        if not provider.strip() or not name.strip():
            raise InvalidInput(
                f"the model {brief(value)} must be written provider:name, as in ollama:llama3.2"
            )
        if find_spec("pydantic_ai") is None:
            raise MissingExtra.named("llm", f"the model {value}")
        return Client(value, timeout, retries)
    # Whoever holds a pydantic-ai model has imported the library already.
    if (models := sys.modules.get("pydantic_ai.models")) and isinstance(value, models.Model):
        return Client(value, timeout, retries)
    raise InvalidInput(
        "model must be 'provider:name', a pydantic-ai model or a LanguageModel, "
        f"not {type(value).__name__}"
    )


class Client:
    """One provider's model. Any thread may call it, even one that runs an event loop."""

    def __init__(self, model: "str | Model", timeout: float, retries: int) -> None:
        self.name = model if isinstance(model, str) else f"{model.system}:{model.model_name}"
        self._model, self._timeout, self._retries = model, timeout, retries

    def __repr__(self) -> str:
        return f"Client({self.name!r})"

    def ask(self, instructions: str, prompt: str, output: type[Output]) -> Reply[Output]:
        """The model's answer as an `output`. Raises `ModelError` or `MissingExtra`."""
        return wait_for_request(self._ask(_sendable(instructions), _sendable(prompt), output))

    async def _ask(self, instructions: str, prompt: str, output: type[Output]) -> Reply[Output]:
        import asyncio

        from pydantic_ai import Agent, NativeOutput, PromptedOutput
        from pydantic_ai.usage import RunUsage

        usage, model = RunUsage(), None
        try:
            async with AsyncExitStack() as stack:
                if isinstance(self._model, str):
                    model = await stack.enter_async_context(_model_named(self._model))
                else:
                    model = self._model
                # pydantic-ai's default is to ask for the output as a tool call.
                shape = NativeOutput(output) if _takes_schema(model) else PromptedOutput(output)
                agent = Agent(model, output_type=shape, instructions=instructions, retries=1)
                agent.instrument = False  # A host's tracing would copy memories elsewhere.
                async with asyncio.timeout(self._timeout):
                    result = await agent.run(prompt, usage=usage, model_settings=self._settings())
        except ImportError as error:
            if self.name.startswith(("openai", "anthropic:", "ollama:")):
                raise MissingExtra.named("llm", f"the model {self.name}") from None
            raise MissingExtra(f"the model {self.name} needs another package: {error}") from None
        except Exception as error:  # noqa: BLE001 (each provider's SDK has errors of its own)
            # The original is not chained, since a server may echo the key in it.
            raise self._failure(error, model, usage) from None
        return Reply(result.output, usage.input_tokens, usage.output_tokens)

    def _settings(self) -> "ModelSettings":
        settings: ModelSettings = {"max_retries": self._retries}
        # Ollama samples at 1 unless told, whatever a model's own file says, and a small model then
        # invents its quotes. Others are not told, since some hosted models refuse a temperature.
        if isinstance(self._model, str) and self._model.startswith("ollama:"):
            settings["temperature"] = 0
        return settings

    def _failure(self, error: Exception, model: "Model | None", usage: "RunUsage") -> ModelError:
        cause = _cause(error)
        detail = str(error) or type(error).__name__
        if cause == "timeout":
            detail = f"no answer within {self._timeout:g} s"
        elif cause == "missing key" and (variable := re.search(r"[A-Z_]+_API_KEY", detail)):
            detail = f"set {variable[0]}"
        elif cause == "unreachable" and model is not None and model.base_url:
            detail = f"cannot connect to {model.base_url}"
        elif cause == "truncated output":
            detail = "the reply stopped before its JSON was complete"
        elif cause == "invalid output":
            detail = "the reply was not JSON of the requested shape"
        detail = " ".join(_without_keys(detail, model).split())[:300]
        message = f"the model {self.name} failed ({cause}): {detail}"
        return ModelError(message, cause, usage.input_tokens, usage.output_tokens)


def wait_for_request(call: Coroutine[Any, Any, T]) -> T:
    """The result of a call to a provider, which runs on this process's own event loop."""
    import asyncio

    future = asyncio.run_coroutine_threadsafe(call, _request_loop(os.getpid()))
    try:
        return future.result()
    finally:
        future.cancel()  # After Ctrl-C, the request must not go on.


def _model_named(value: str) -> "Model":
    from pydantic_ai.models import infer_model

    provider, _, name = value.partition(":")
    if provider == "openai" and os.environ.get("OPENAI_BASE_URL"):
        # To pydantic-ai `openai:` means the Responses API, which few compatible servers have.
        return infer_model(f"openai-chat:{name}")
    if provider == "ollama" and not os.environ.get("OLLAMA_BASE_URL"):
        from pydantic_ai.providers.ollama import OllamaProvider

        return infer_model(value, lambda _: OllamaProvider(_OLLAMA))
    return infer_model(value)


def _takes_schema(model: "Model") -> bool:
    try:
        return bool(model.profile.get("supports_json_schema_output"))
    except NotImplementedError:  # A fallback chain has no profile of its own.
        return False


def _cause(error: BaseException) -> Cause:
    from pydantic_ai import exceptions as raised

    if isinstance(error, ExceptionGroup):  # Every model of a fallback chain failed.
        return _cause(error.exceptions[-1])
    if isinstance(error, raised.UnexpectedModelBehavior) and "EOF while" in str(error.__cause__):
        return "truncated output"
    if isinstance(error, raised.UserError):
        return "missing key" if "_API_KEY" in str(error) else "bad setup"
    causes: dict[type[BaseException], Cause] = {
        TimeoutError: "timeout",
        raised.ModelTimeoutError: "timeout",
        raised.ModelRequestTimeout: "timeout",
        raised.ModelRateLimitError: "rate limit",
        raised.ModelQuotaExceededError: "rate limit",
        raised.ModelAuthenticationError: "rejected key",
        raised.ModelNotFoundError: "bad setup",
        raised.ModelConnectionError: "unreachable",
        raised.OutputTokenLimitExceeded: "truncated output",
        raised.UnexpectedModelBehavior: "invalid output",
    }
    return next((causes[kind] for kind in causes if isinstance(error, kind)), "failed request")


def _without_keys(text: str, model: "Model | None") -> str:
    for member in getattr(model, "models", [model]):
        key = getattr(getattr(member, "client", None), "api_key", None)
        if isinstance(key, str) and key:
            text = text.replace(key, "[redacted API key]")
    return str(redact(_URL.sub(r"\1\2", text), set()))


def _sendable(text: str) -> str:
    """`text` without lone surrogates, which a store keeps but UTF-8 cannot carry."""
    return text.encode(errors="replace").decode()


@cache
def _request_loop(process: int) -> "AbstractEventLoop":
    """The loop for a process's calls. It lasts, because open connections are bound to it."""
    import asyncio

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=f"evoca-model-{process}", daemon=True).start()
    return loop
