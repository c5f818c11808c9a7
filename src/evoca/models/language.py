"""What Evoca needs of a language model, and how a user names one."""

import sys
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING, Generic, Literal, Protocol, TypeAlias, TypeVar, runtime_checkable

from evoca.errors import EvocaError, InvalidInput, MissingExtra
from evoca.limits import brief

if TYPE_CHECKING:
    from pydantic import BaseModel

Output = TypeVar("Output", bound="BaseModel")
Cause: TypeAlias = Literal[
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
    from evoca.models.client import Client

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
