"""mem0 as a library: its embedded Qdrant, its BM25 on, `infer=False`."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from fastembed import SparseTextEmbedding
from mem0 import Memory
from tokenizers import Tokenizer

from benchmarks.peers.drivers.serving import serve
from thyma.shared.text.stop_words import STOP_WORDS


class SameModel:
    """Embeds with Thyma's ONNX file, which mem0's own embedders cannot load."""

    def __init__(self, folder: Path) -> None:
        self._tokenizer: Any = Tokenizer.from_file(str(folder / "tokenizer.json"))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(str(folder / "model.onnx"), options)

    def embed(self, text: str, _action: str | None = None) -> list[float]:
        ids = np.array([self._tokenizer.encode(text).ids])
        feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        return list(self._session.run(None, feed)[0][0].mean(axis=0).tolist())


class Mem0:
    def __init__(self, folder: Path, model: Path) -> None:
        embedder = SameModel(model)
        # mem0 requires API keys for a language model and an embedder. Neither is called.
        unused = {"provider": "openai", "config": {"api_key": "unused"}}
        qdrant = {"path": str(folder / "qdrant"), "embedding_model_dims": len(embedder.embed("a"))}
        self._memory = Memory.from_config(
            {
                "llm": unused,
                "embedder": unused,
                "vector_store": {"provider": "qdrant", "config": qdrant | {"on_disk": True}},
                "history_db_path": str(folder / "history.db"),
            }
        )
        self._memory.embedding_model = embedder
        # mem0 downloads stop words for BM25, and turns BM25 off if that fails. Give it ours.
        self._memory.vector_store._bm25_encoder = SparseTextEmbedding(
            "Qdrant/bm25", specific_model_path=str(folder), stopwords=set(STOP_WORDS)
        )

    def add(self, texts: list[str]) -> None:
        messages = [{"role": "user", "content": text} for text in texts]
        self._memory.add(messages, user_id="team", infer=False)

    def search(self, query: str, limit: int) -> list[str]:
        found = self._memory.search(query, top_k=limit, filters={"user_id": "team"})
        return [result["memory"] for result in found["results"]]


if __name__ == "__main__":
    serve(Mem0(*map(Path, sys.argv[1:])))
