"""What Evoca needs of an embedding model, and the embedders that a name stands for.

The default is MiniLM, though E5 recalls a little more. E5 takes about five times the CPU and six
times the download, puts "ok" and "Thanks!" nearer to a short query than its answer, and fires far
fewer intents by meaning.
"""

import json
import logging
import os
import re
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol, TypeAlias, runtime_checkable

from evoca.base.decoding import read_text
from evoca.base.errors import InvalidInput, MissingExtra
from evoca.base.limits import brief
from evoca.core.models.language import wait_for_request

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
_POOLING_FILE = "1_Pooling/config.json"
_POOLINGS: dict[str, Callable[[Any], Any]] = {
    "mean": lambda tokens: tokens.mean(axis=0),
    "cls": lambda tokens: tokens[0],
    "max": lambda tokens: tokens.max(axis=0),
    "lasttoken": lambda tokens: tokens[-1],
}
_log = logging.getLogger("evoca")

ALIASES = {
    "default": "Xenova/all-MiniLM-L6-v2",
    "multilingual": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}

_WITHOUT_ONNX = {"default": "sentence-transformers/all-MiniLM-L6-v2"}
"""The same model, for a Python that ONNX Runtime has no build for."""

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_HOSTED_NAME = re.compile(r"[a-z][a-z/-]+:\S+")


@runtime_checkable
class Embedder(Protocol):
    """Turns texts into vectors that lie close together when the texts mean the same.

    It may also have a `name`, which is stored with its vectors so that a change of model is
    noticed, and an `embed_query(text)`, for a model that reads questions in a way of their own.
    """

    def embed(self, texts: list[str]) -> Sequence[Sequence[float]]:
        """One vector for each text, all of the same length."""


EmbedderChoice: TypeAlias = Embedder | str | os.PathLike[str]


def load_embedder(value: EmbedderChoice) -> Embedder:
    """The embedder that `value` names. Nothing is downloaded or loaded until it is first used.

    `value` is `"default"`, `"multilingual"`, a folder, a Hugging Face `owner/name`, a hosted
    `provider:name`, or an object with `embed(texts)`. Raises `InvalidInput` for anything else, and
    `MissingExtra` if what it needs is not installed.
    """
    if not isinstance(value, str | os.PathLike):
        if not isinstance(value, Embedder):
            raise InvalidInput(
                f"embedder must be a name or have an embed(texts) method, not {brief(value)}"
            )
        _require("semantic", "numpy")
        return value

    aliases = ALIASES if find_spec("onnxruntime") else ALIASES | _WITHOUT_ONNX
    name = aliases.get(value, value) if isinstance(value, str) else ""
    folder = Path(os.path.expanduser(name or value))  # noqa: PTH111 (Path raises for ~nobody)
    is_folder = value != "" and os.path.isdir(folder)  # noqa: PTH112 (and for a long name)
    if is_folder or _HUB_NAME.fullmatch(name):
        _require("semantic", "numpy", "tokenizers", "huggingface_hub", "safetensors")
        if is_folder:
            return LocalEmbedder(folder.resolve())
        return LocalEmbedder(name, "mean" if name in aliases.values() else None)
    if _HOSTED_NAME.fullmatch(name):
        _require("semantic", "numpy")
        _require("llm", "pydantic_ai")
        return HostedEmbedder(name)
    raise InvalidInput(
        f"{brief(os.fspath(value))} names no embedder: give default, multilingual, a folder that "
        "exists, a Hugging Face owner/name, or a hosted provider:name"
    )


def name_of(embedder: Embedder) -> str:
    """The name that is stored with an embedder's vectors."""
    name = getattr(embedder, "name", None)
    return name if isinstance(name, str) else type(embedder).__name__


class LocalEmbedder:
    """A sentence encoder from a folder or from Hugging Face, loaded at the first call.

    It is pooled by mean, CLS, maximum or last token, and any other mode is refused. Layers after
    the pooling are not applied.
    """

    def __init__(self, place: str | Path, pooling: str | None = None) -> None:
        self._model = place.name if isinstance(place, Path) else place
        self._place, self._pooling = place, pooling
        self._encoder: Callable[[str], Sequence[float]] | None = None
        self._loading: dict[int, threading.Lock] = {}  # by process: a fork may copy one held
        # The E5 family was trained with these words in front of each text.
        self._takes_prefixes = "e5" in self._model.rpartition("/")[2].lower().split("-")

    def __repr__(self) -> str:
        return f"LocalEmbedder({self._model!r})"

    @property
    def name(self) -> str:
        """The model's name, with its pooling unless that is the mean, which gives other vectors."""
        pooling = self._pooling or self._declared_pooling
        return self._model if pooling == "mean" else f"{self._model}, {pooling} pooling"

    @cached_property
    def _declared_pooling(self) -> str:
        """A read asks for the name before the model is loaded. Loading reports any fault."""
        with suppress(InvalidInput, OSError, ValueError):
            return self._read_pooling()
        return "mean"

    def embed(self, texts: list[str]) -> list[Sequence[float]]:
        """One text at a time: in a quantised model, a batch would let texts alter each other."""
        return [self._encode("passage", text) for text in texts]

    def embed_query(self, text: str) -> Sequence[float]:
        """The vector for a question."""
        return self._encode("query", text)

    def _encode(self, prefix: str, text: str) -> Sequence[float]:
        with self._loading.setdefault(os.getpid(), threading.Lock()):
            encoder = self._encoder = self._encoder or self._load()
        return encoder(f"{prefix}: {text}" if self._takes_prefixes else text)

    def _load(self) -> Callable[[str], Sequence[float]]:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        from tokenizers import Tokenizer

        settings = Tokenizer.from_file(str(self._file("tokenizer.json")))
        settings.padding = settings.truncation = None
        tokenizer, weights = settings.compile(), self._file(*_WEIGHTS)
        self._pooling = self._pooling or self._read_pooling()
        pool = _POOLINGS[self._pooling]
        model: Callable[[list[int]], Any]
        if weights.suffix == ".onnx":
            model = _onnx(weights)
        else:
            from evoca.core.models.bert import Bert

            model = Bert(weights, json.loads(read_text(self._file("config.json"))))

        def encode(text: str) -> list[float]:
            tokens = list(tokenizer.encode(text).ids)
            if len(tokens) > MAX_TOKENS:
                tokens[MAX_TOKENS - 1 : -1] = []  # the last token marks the end
            vector: list[float] = pool(model(tokens)).tolist()
            return vector

        return encode

    def _read_pooling(self) -> str:
        """How the model turns its tokens' vectors into one: by their mean, if it does not say."""
        try:
            path = self._file(_POOLING_FILE)
        except InvalidInput:
            if isinstance(self._place, str):
                _log.info("found no %s for %s, so it is mean-pooled", _POOLING_FILE, self._model)
            return "mean"
        return _pooling_in(path)

    def _file(self, *names: str) -> Path:
        """The first of these files that the model has. One on disk costs no request."""
        if isinstance(self._place, Path):
            found = [path for name in names if (path := self._place / name).is_file()]
            if not found:
                raise InvalidInput(f"the folder {self._place} has no {' or '.join(names)}")
            return found[0]

        os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
        from huggingface_hub import hf_hub_download, try_to_load_from_cache
        from huggingface_hub.errors import EntryNotFoundError

        for on_disk in (True, False):
            for name in names:
                if not isinstance(try_to_load_from_cache(self._model, name), str | None):
                    continue  # the cache has recorded that the model lacks it
                try:
                    return Path(hf_hub_download(self._model, name, local_files_only=on_disk))
                except EntryNotFoundError:
                    continue
        raise InvalidInput(
            f"cannot download {' or '.join(names)} of {self._model}; check the name and the network"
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

        # A host's tracing would copy memories elsewhere.
        self._client = self._client or Embedder(self.name, instrument=False)
        call = asyncio.wait_for(self._client.embed(texts, input_type=input_type), _HOSTED_SECONDS)
        vectors: Sequence[Sequence[float]] = wait_for_request(call).embeddings
        return vectors


def _pooling_in(path: Path) -> str:
    """Sentence Transformers writes the mode's name, or a flag for each mode."""
    try:
        config = json.loads(read_text(path))
        flags = [key for key, on in config.items() if key.startswith("pooling_mode_") and on]
    except (ValueError, AttributeError):
        raise InvalidInput(f"{path}: this is not a JSON object") from None
    named = config.get("pooling_mode") or flags
    modes = [
        re.sub(r"^pooling_mode_|(_sqrt_len)?(_tokens?)?$", "", str(mode))  # length is normalised
        for mode in (named if isinstance(named, list) else [named])
    ]
    if len(modes) != 1 or modes[0] not in _POOLINGS:
        raise InvalidInput(
            f"{path}: Evoca pools by one of {', '.join(_POOLINGS)}, not by {brief(modes)}"
        )
    return modes[0]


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
        ones, zeros = [1] * len(tokens), [0] * len(tokens)
        inputs = {"input_ids": tokens, "attention_mask": ones, "token_type_ids": zeros}
        return session.run(None, {name: [inputs[name]] for name in names})[0][0]

    return run


def _require(extra: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise MissingExtra.named(extra, "this embedder")
