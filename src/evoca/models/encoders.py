"""The embedders that a name stands for: a model on this machine, or a provider's."""

import json
import os
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from evoca.errors import InvalidInput, MissingExtra

MAX_TOKENS = 256
"""A local model reads this much of a text. The keyword index reads all of it."""

_HOSTED_SECONDS = 30
_WEIGHTS = (
    "onnx/model_quantized.onnx",
    "onnx/model.onnx",
    "model_quantized.onnx",
    "model.onnx",
    "model.safetensors",
)


class LocalEmbedder:
    """A sentence encoder from a folder or from Hugging Face, loaded at the first call."""

    def __init__(self, place: str | Path) -> None:
        self.name = place.name if isinstance(place, Path) else place
        self._place = place
        self._encoder: Callable[[str], Sequence[float]] | None = None
        self._loading = threading.Lock()
        # The E5 family was trained with these words in front of each text.
        self._marked = "e5" in self.name.rpartition("/")[2].lower().split("-")

    def __repr__(self) -> str:
        return f"LocalEmbedder({self.name!r})"

    def embed(self, texts: list[str]) -> list[Sequence[float]]:
        """One text at a time: in a quantised model, a batch would let texts alter each other."""
        return [self._encode(f"passage: {text}" if self._marked else text) for text in texts]

    def embed_query(self, text: str) -> Sequence[float]:
        """The vector for a question."""
        return self._encode(f"query: {text}" if self._marked else text)

    def _encode(self, text: str) -> Sequence[float]:
        with self._loading:
            encoder = self._encoder = self._encoder or self._load()
        return encoder(text)

    def _load(self) -> Callable[[str], Sequence[float]]:
        os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
        from tokenizers import Tokenizer

        settings = Tokenizer.from_file(str(self._file("tokenizer.json")))
        settings.padding = settings.truncation = None
        tokenizer, weights = settings.compile(), self._file(*_WEIGHTS)
        model: Callable[[list[int]], Any]
        if weights.suffix == ".onnx":
            model = _onnx(weights)
        else:
            from evoca.models.bert import Bert

            model = Bert(weights, json.loads(self._file("config.json").read_bytes()))

        def encode(text: str) -> list[float]:
            tokens = list(tokenizer.encode(text).ids)
            if len(tokens) > MAX_TOKENS:
                tokens[MAX_TOKENS - 1 : -1] = []  # the last token marks the end
            vector: list[float] = model(tokens).mean(axis=0).tolist()
            return vector

        return encode

    def _file(self, *names: str) -> Path:
        """The first of these files that the model has. One on disk costs no request."""
        if isinstance(self._place, Path):
            found = [path for name in names if (path := self._place / name).is_file()]
            if not found:
                raise InvalidInput(f"the folder {self._place} has no {' or '.join(names)}")
            return found[0]

        from huggingface_hub import hf_hub_download
        from huggingface_hub.errors import EntryNotFoundError

        for on_disk in (True, False):
            for name in names:
                try:
                    return Path(hf_hub_download(self.name, name, local_files_only=on_disk))
                except EntryNotFoundError:
                    continue
        raise InvalidInput(
            f"cannot download {' or '.join(names)} of {self.name}; check the name and the network"
        )


class HostedEmbedder:
    """A provider's model, through pydantic-ai. The texts are sent to that provider."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._client: Any = None

    def __repr__(self) -> str:
        return f"HostedEmbedder({self.name!r})"

    def embed(self, texts: list[str]) -> Sequence[Sequence[float]]:
        """One request for all of `texts`."""
        return self._request(texts, "document")

    def embed_query(self, text: str) -> Sequence[float]:
        """The vector for a question."""
        return self._request([text], "query")[0]

    def _request(self, texts: list[str], input_type: str) -> Sequence[Sequence[float]]:
        import asyncio

        from pydantic_ai import Embedder

        from evoca.models.client import request_loop

        # A host's tracing would copy memories elsewhere.
        self._client = self._client or Embedder(self.name, instrument=False)
        call = asyncio.wait_for(self._client.embed(texts, input_type=input_type), _HOSTED_SECONDS)
        future = asyncio.run_coroutine_threadsafe(call, request_loop(os.getpid()))
        try:
            vectors: Sequence[Sequence[float]] = future.result().embeddings
        finally:
            future.cancel()
        return vectors


def _onnx(path: Path) -> Callable[[list[int]], Any]:
    try:
        from onnxruntime import InferenceSession, SessionOptions
    except ImportError:
        raise MissingExtra(
            "an ONNX model needs onnxruntime, which the semantic extra installs up to Python 3.14"
        ) from None

    options = SessionOptions()
    # Idle workers would otherwise spin, and take the cores from the host's own work.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    names = [given.name for given in session.get_inputs()]

    def run(tokens: list[int]) -> Any:
        inputs = {
            "input_ids": tokens,
            "attention_mask": [1] * len(tokens),
            "token_type_ids": [0] * len(tokens),
        }
        return session.run(None, {name: [inputs[name]] for name in names})[0][0]

    return run
