"""Naming an embedder, and the real models behind the names."""

import json
import shutil
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from evoca import InvalidInput, Memory, MissingExtra
from evoca.core.models.embedder import ALIASES, load_embedder
from tests.support import needed, texts

pytestmark = pytest.mark.slow


def downloaded(choice):
    embedder = load_embedder(choice)
    try:
        embedder.embed(["hello"])
    except InvalidInput as error:
        needed(False, str(error))
    return embedder


def recalled(embedder, query, stored=("I adopted a puppy", "The invoice is overdue")):
    with Memory(":memory:", embedder=embedder) as memory:
        for text in stored:
            memory.scope("ana").remember(text)
        return texts(memory.scope("ana").recall(query))


@pytest.mark.parametrize("value", ["", "best", "./missing", "a/b/c", "~nobody/x", "x" * 5000, 3])
def test_what_names_no_embedder_is_refused(value):
    with pytest.raises(InvalidInput, match="embedder"):
        load_embedder(value)


def test_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr("evoca.core.models.embedder.find_spec", lambda name: None)
    with pytest.raises(MissingExtra, match="the 'semantic' extra"):
        load_embedder("default")


def test_folder_without_a_model_says_what_it_lacks(tmp_path):
    with pytest.raises(InvalidInput, match=r"has no tokenizer\.json"):
        load_embedder(tmp_path).embed(["hello"])


def test_default_model_finds_a_paraphrase_and_takes_any_text():
    stored = ("I adopted a puppy", "The invoice is overdue", "\x00\ud800 " + "tax " * 5000)
    assert recalled(downloaded("default"), "Which dog?", stored) == ["I adopted a puppy"]


def test_multilingual_model_crosses_languages():
    assert recalled(downloaded("multilingual"), "facturas sin pagar")[0] == "The invoice is overdue"


def test_default_model_runs_without_onnx_runtime(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert recalled(downloaded("default"), "Which dog?") == ["I adopted a puppy"]


def test_numpy_forward_pass_agrees_with_onnx():
    pytest.importorskip("onnxruntime")
    text = ["The dentist moved Ana's appointment to Thursday."]
    [ours] = downloaded("sentence-transformers/all-MiniLM-L6-v2").embed(text)
    [theirs] = downloaded("default").embed(text)
    lengths = (sum(x * x for x in ours) * sum(x * x for x in theirs)) ** 0.5
    assert sum(x * y for x, y in zip(ours, theirs, strict=True)) / lengths > 0.98


def test_commands_take_a_folder_and_reindex_after_a_change(evoca, tmp_path):
    from huggingface_hub import hf_hub_download

    pytest.importorskip("onnxruntime")
    downloaded("default")
    (tmp_path / "mine").mkdir()
    for name in ("tokenizer.json", "onnx/model_quantized.onnx"):
        shutil.copy(
            hf_hub_download(ALIASES["default"], name, local_files_only=True), tmp_path / "mine"
        )
    evoca("remember", "I adopted a puppy")
    assert "puppy" in evoca("recall", "dog", env={"EVOCA_EMBEDDER": "mine"}).stdout
    assert "evoca reindex" in evoca("--embedder", "default", "recall", "puppy").stderr
    status = json.loads(evoca("reindex", "--embedder", "default", "--json").stdout)
    assert (status["model"], status["embedded"]) == (ALIASES["default"], 1)
    assert "--embedder" in evoca("reindex", status=2).stderr


@pytest.fixture
def folder(tmp_path):
    """A real model, with nothing to say how it is pooled."""
    from huggingface_hub import hf_hub_download

    name = "sentence-transformers/all-MiniLM-L6-v2"
    downloaded(name)
    (tmp_path / "mine" / "1_Pooling").mkdir(parents=True)
    for file in ("tokenizer.json", "config.json", "model.safetensors"):
        shutil.copy(hf_hub_download(name, file, local_files_only=True), tmp_path / "mine")
    return tmp_path / "mine"


def pooled(folder, config):
    (folder / "1_Pooling" / "config.json").write_text(json.dumps(config))
    return load_embedder(folder)


def test_pooling_is_the_one_that_the_model_names(folder):
    from tokenizers import Tokenizer

    from evoca.core.models.bert import Bert

    settings = Tokenizer.from_file(str(folder / "tokenizer.json"))
    settings.padding = None
    model = Bert(folder / "model.safetensors", json.loads((folder / "config.json").read_text()))
    tokens = model(list(settings.compile().encode("A puppy").ids))
    for config, expected in (
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, tokens[0]),
        ({"pooling_mode_mean_sqrt_len_tokens": True}, tokens.mean(axis=0)),
        ({"pooling_mode_max_tokens": True}, tokens.max(axis=0)),
        ({"pooling_mode": "lasttoken"}, tokens[-1]),
    ):
        assert pooled(folder, config).embed(["A puppy"])[0] == pytest.approx(expected, abs=1e-5)


def test_pooling_that_cannot_be_done_is_refused(folder):
    both = {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": True}
    for config in ({"pooling_mode": "weightedmean"}, both, {}, []):
        with pytest.raises(InvalidInput, match=r"config\.json: (Evoca pools by|this is not)"):
            pooled(folder, config).embed(["hello"])


def test_vectors_that_were_pooled_another_way_are_stale(folder, tmp_path):
    def opened(config):
        return Memory(tmp_path / "pooled.db", embedder=pooled(folder, config))

    with opened({"pooling_mode": "mean"}) as memory:
        memory.scope("ana").remember("I adopted a puppy")
        assert memory.scope("ana").vectors.reindex().model == "mine"
    with opened({"pooling_mode": "cls"}) as memory:
        assert memory.scope("ana").recall("dog") == []
        assert memory.scope("ana").vectors.status().needs_reindex
        assert memory.scope("ana").vectors.reindex().model == "mine, cls pooling"
    with opened({"pooling_mode": "cls"}) as memory:
        assert texts(memory.scope("ana").recall("dog")) == ["I adopted a puppy"]


class Embeddings(BaseHTTPRequestHandler):
    """OpenAI's embeddings endpoint, for a model that knows only dogs."""

    def do_POST(self):
        given = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        vectors = [[1.0, 0.0] if "pupp" in text or "dog" in text else [0.0, 1.0] for text in given]
        data = [{"object": "embedding", "index": i, "embedding": v} for i, v in enumerate(vectors)]
        usage = {"prompt_tokens": 1, "total_tokens": 1}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"data": data, "model": "any", "usage": usage}).encode())


def test_hosted_model_is_reached_through_its_provider(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Embeddings) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "loopback-key")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        try:
            assert recalled(load_embedder("openai:any"), "dog") == ["I adopted a puppy"]
        finally:
            server.shutdown()
