"""mem0's side of the comparisons: `python -m benchmarks.mem0_side TRANSCRIPT...`.

Run it in an environment of its own that has mem0ai, fastembed, spacy and en_core_web_sm. It uses
hybrid search, MiniLM, a local Qdrant and `infer=False`, and prints its figures as JSON.

Its BM25 is given spaCy's stop words. Its recall moves by a few points with such choices.
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean

MODEL = "Xenova/all-MiniLM-L6-v2"


def open_mem0(folder: str):
    os.environ.update(
        MEM0_TELEMETRY="False",
        ORT_DISABLE_TELEMETRY="1",
        HF_HUB_DISABLE_TELEMETRY="1",
        MEM0_DIR=folder,
        OPENAI_API_KEY="unused",
    )
    import en_core_web_sm  # noqa: F401 (mem0 would otherwise download it, or do without)
    from fastembed import SparseTextEmbedding, TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType
    from mem0 import Memory
    from spacy.lang.en import STOP_WORDS

    TextEmbedding.add_custom_model(MODEL, PoolingType.MEAN, True, ModelSource(hf=MODEL), 384)
    store = {"path": f"{folder}/qdrant", "embedding_model_dims": 384, "on_disk": True}
    memory = Memory.from_config(
        {
            "embedder": {"provider": "fastembed", "config": {"model": MODEL}},
            "vector_store": {"provider": "qdrant", "config": store},
            "history_db_path": f"{folder}/history.db",
        }
    )
    # All that this "model" downloads is a list of stop words.
    memory.vector_store._bm25_encoder = SparseTextEmbedding(
        "Qdrant/bm25", specific_model_path=folder, stopwords=set(STOP_WORDS)
    )
    return memory


def read_lines(path: Path) -> list[dict]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def main() -> None:
    writes, searches, shares = [], [], []
    with tempfile.TemporaryDirectory() as folder:
        memory = open_mem0(folder)
        memory.add("Ana: warm up", user_id="warm", infer=False)
        memory.search("Is Ana warm?", filters={"user_id": "warm"})
        for path in map(Path, sys.argv[1:]):
            for turn in read_lines(path):
                text = f"{turn['speaker']}: {turn['text']}" if "speaker" in turn else turn["text"]
                message, metadata = {"role": turn["role"], "content": text}, turn["metadata"]
                start = time.perf_counter()
                memory.add(
                    [message], user_id=path.stem, metadata={"turn": metadata["id"]}, infer=False
                )
                writes.append(time.perf_counter() - start)
            for question in read_lines(path.parent / "questions" / path.name):
                start = time.perf_counter()
                hits = memory.search(question["question"], top_k=10, filters={"user_id": path.stem})
                searches.append(time.perf_counter() - start)
                found, evidence = (
                    {h["metadata"]["turn"] for h in hits["results"]},
                    question["evidence"],
                )
                shares.append(len(found.intersection(evidence)) / len(set(evidence)))
        memory.vector_store.client.close()
    print(json.dumps({"write": mean(writes), "recall": mean(searches), "quality": mean(shares)}))


if __name__ == "__main__":
    main()
